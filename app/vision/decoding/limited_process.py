"""Calling a function in a helper process, which is killed if the call takes too much memory or time.

The caller watches the helper. The system's own limits (`resource`) are missing on Windows and partly ignored
on macOS, and a library that they deny memory reports a damaged file.
"""

import os
import pickle
import signal
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from io import BufferedReader, BufferedWriter
from typing import Any, NamedTuple, TypeVar, cast

import psutil  # type: ignore[import-untyped]

Result = TypeVar("Result")

_WATCH_SECONDS = 0.005
# A helper that gets less than this share of a processor is frozen, or its machine is swamped.
_LEAST_CPU_SHARE = 1 / 20
# A helper starts no threads for NumPy, and glibc gives back what a large call has freed.
_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    "MALLOC_MMAP_THRESHOLD_": str(4 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(8 * 2**20),
}


class Allowance(NamedTuple):
    """What one call may add to its helper's resident memory and CPU time."""

    memory_bytes: int
    cpu_seconds: float


class AllowanceExceeded(Exception):
    """The call took more than it was allowed, or crashed its helper."""


# Helpers are kept by process as well as by function, or a forked process could get its parent's answer.
_idle: defaultdict[tuple[int, Callable[..., Any]], list["_Helper"]] = defaultdict(list)


def call_limited(function: Callable[..., Result], allowance: Allowance, *arguments: Any) -> Result:
    """Return or raise what a module's function does. Raise `AllowanceExceeded`, or `TimeoutError` on a stall.

    A helper is started for each call made at once, and kept.
    """
    idle = _idle[os.getpid(), function]
    try:
        while (helper := idle.pop()).child.poll() is not None:
            helper.end()
    except IndexError:
        helper = _Helper(function)
    try:
        result, error = helper.call(allowance, arguments)
    except BaseException:
        helper.end()
        raise
    idle.append(helper)
    if error:
        raise error
    return cast(Result, result)


class _Helper:
    def __init__(self, function: Callable[..., Any]) -> None:
        self.child = subprocess.Popen(
            [sys.executable, "-P", "-m", __name__],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # a library's complaints may quote its input
            env=os.environ | _ENVIRONMENT | {"PYTHONPATH": os.pathsep.join(sys.path)},
        )
        self._requests = cast(BufferedWriter, self.child.stdin)
        self._answers = cast(BufferedReader, self.child.stdout)
        try:
            # The helper names itself, because on Windows the child may be only a launcher.
            self._process = psutil.Process(self._exchange(function))
        except (EOFError, OSError):
            raise RuntimeError(f"A helper process could not start: status {self.child.wait()}.") from None
        # A thread waits on the pipes, because on Windows that cannot be done for a limited time.
        self._waiter = ThreadPoolExecutor(1)

    def call(self, allowance: Allowance, arguments: tuple[Any, ...]) -> Any:
        memory_before, seconds_before = self._usage()
        deadline = time.monotonic() + allowance.cpu_seconds / _LEAST_CPU_SHARE
        answer = self._waiter.submit(self._exchange, arguments)
        with suppress(psutil.NoSuchProcess):  # then the answer fails
            while not wait([answer], _WATCH_SECONDS).done:
                memory, seconds = self._usage()
                if memory - memory_before > allowance.memory_bytes:
                    raise AllowanceExceeded
                if seconds - seconds_before > allowance.cpu_seconds:
                    raise AllowanceExceeded
                if time.monotonic() > deadline:
                    raise TimeoutError
        try:
            return answer.result()
        except (EOFError, OSError, pickle.UnpicklingError):
            raise AllowanceExceeded from None

    def end(self) -> None:
        with suppress(psutil.NoSuchProcess):
            self._process.kill()
        self.child.wait()
        self._waiter.shutdown()
        # The pipes are closed beneath their buffers, which must not be flushed.
        self._requests.raw.close()
        self._answers.raw.close()

    def _exchange(self, request: Any) -> Any:
        _send(request, self._requests)
        return pickle.load(self._answers)

    def _usage(self) -> tuple[int, float]:
        return self._process.memory_info().rss, sum(self._process.cpu_times()[:2])


def _send(message: Any, pipe: BufferedWriter) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def _serve() -> None:
    """Answer calls until the caller's pipe closes, as it does however the caller ends."""
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # a server that is told to stop still finishes its requests
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "wb")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())  # so that nothing printed is taken for an answer
    function = pickle.load(sys.stdin.buffer)
    _send(os.getpid(), answers)

    def answer(arguments: tuple[Any, ...]) -> None:
        try:
            _send((function(*arguments), None), answers)
        except Exception as error:
            _send((None, error), answers)

    # Calls have a thread of their own, so that this one sees the pipe close in the middle of a call.
    calls = ThreadPoolExecutor(1)
    try:
        while True:
            calls.submit(answer, pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


if __name__ == "__main__":
    _serve()
