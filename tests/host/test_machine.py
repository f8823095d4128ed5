"""How many workers and threads a machine or a container gets."""

import os

import pytest

from app.cli.serve import default_workers
from app.host import machine
from app.settings import Settings

V1, V2 = "4:memory:/pod/app\n1:cpu,cpuacct:/pod/app\n", "0::/pod/app\n"


@pytest.mark.parametrize(
    ("groups", "files", "cores", "workers"),
    [
        (V2, {"pod/app/cpu.max": "max 100000", "pod/app/memory.max": "max"}, 16, 4),
        (V2, {"pod/app/cpu.max": "max 100000", "pod/cpu.max": "150000 100000"}, 2, 2),
        (V2, {"cpu.max": "50000 100000"}, 1, 1),
        (V2, {"memory.max": 2**29}, 16, 1),
        (V1, {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100_000}, 16, 4),
        (V1, {"cpu/cpu.cfs_quota_us": 300_000, "cpu/cpu.cfs_period_us": 100_000}, 3, 3),
        (V1, {"memory/pod/app/memory.limit_in_bytes": 2**32}, 16, 2),
    ],
)
def test_quotas_count(tmp_path, monkeypatch, groups, files, cores, workers):
    for name, content in {"own": groups, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{content}".strip() + "\n")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(16))
    monkeypatch.setattr(os, "sysconf", lambda _: 2**18)
    assert (Settings().threads, default_workers(Settings())) == (cores, workers)
    assert default_workers(Settings(threads=8)) == 1
