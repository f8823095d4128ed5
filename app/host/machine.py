"""How much of the machine this process may use, which in a container is less than it can see."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")


def usable_cores() -> int:
    """Return the number of cores, or fewer under a quota of processor time."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    quotas = [*_limits("", "cpu.max"), *_limits("cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([cores, *(math.ceil(time / period) for time, period in quotas)])


def usable_bytes() -> int:
    """Return the size of the memory, or less under a limit. It works on Linux alone."""
    limits = [*_limits("", "memory.max"), *_limits("memory", "memory.limit_in_bytes")]
    return min([os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *(size for (size,) in limits)])


def _limits(controller: str, *files: str) -> Iterator[list[int]]:
    """Yield the numbers in these files of our control group and of those above it, where they set a limit.

    Version 2 of Linux's control groups has one tree, whose `controller` is "".
    """
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else []:
        _, controllers, group = line.split(":", 2)
        if controller in controllers.split(","):
            own = Path(group.lstrip("/"))
            for folder in (own, *own.parents):
                with suppress(OSError):
                    words = " ".join((_GROUPS / controller / folder / file).read_text() for file in files)
                    if all(map(str.isdecimal, words.split())):
                        yield list(map(int, words.split()))
