"""Real helper processes, which run `eval` so that a test can say what they do."""

import multiprocessing
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import psutil
import pytest

from app.vision.decoding.limited_process import Allowance, AllowanceExceeded, call_limited

AMPLE = Allowance(2**26, 30)
PID = "__import__('os').getpid()"
SLEEP = "__import__('time').sleep(60)"
run = partial(call_limited, eval)


def has_ended(process):
    for _ in range(1000):
        try:
            if process.status() == psutil.STATUS_ZOMBIE and process.num_threads() == 1:
                return True
        except psutil.NoSuchProcess:
            return True
        time.sleep(0.01)
    return False


def test_a_helper_is_kept_through_errors_prints_and_a_servers_stop_signal():
    helper = run(AMPLE, PID)
    with pytest.raises(ZeroDivisionError):
        run(AMPLE, "1 / 0")
    assert run(AMPLE, "print('noise', flush=True) or 5") == 5
    run(AMPLE, "__import__('signal').raise_signal(15)")
    assert run(AMPLE, PID) == helper != os.getpid()


@pytest.mark.parametrize(
    ("work", "allowance", "error"),
    [
        (f"[b'x' * 2**27, {SLEEP}]", AMPLE, AllowanceExceeded),
        ("sum(range(10**10))", Allowance(2**26, 0.2), AllowanceExceeded),
        ("__import__('os')._exit(1)", AMPLE, AllowanceExceeded),
        (SLEEP, Allowance(2**26, 0.03), TimeoutError),
    ],
    ids=["memory", "time", "crash", "stall"],
)
def test_a_helper_that_goes_too_far_is_replaced(work, allowance, error):
    helper = run(AMPLE, PID)
    with pytest.raises(error):
        run(allowance, work)
    assert not psutil.pid_exists(helper)
    assert run(AMPLE, "1 + 1") == 2


def test_a_helper_that_died_while_idle_fails_no_call():
    helper = psutil.Process(run(AMPLE, PID))
    helper.kill()
    assert has_ended(helper)
    assert run(AMPLE, PID) != helper.pid


def test_each_thread_gets_its_own_answer():
    with ThreadPoolExecutor(3) as pool:
        answers = list(pool.map(lambda n: run(AMPLE, f"bytes([{n}]) * 200_000"), range(60)))
    assert answers == [bytes([n]) * 200_000 for n in range(60)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux forks its workers")
def test_a_forked_worker_starts_its_own_helper():
    helper, forking = run(AMPLE, PID), multiprocessing.get_context("fork")
    answers = forking.Queue()
    worker = forking.Process(target=lambda: answers.put(run(AMPLE, PID)))
    worker.start()
    assert answers.get(timeout=30) != helper
    worker.join()
    assert run(AMPLE, PID) == helper


def test_a_busy_helper_ends_when_its_parent_is_killed():
    script = f"""
from app.vision.decoding.limited_process import Allowance, call_limited
ample = Allowance(2**26, 30)
print(call_limited(eval, ample, {PID!r}), flush=True)
call_limited(eval, ample, {SLEEP!r})
"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE) as parent:
        helper = psutil.Process(int(parent.stdout.readline()))
        time.sleep(0.1)
        parent.kill()
    assert has_ended(helper)
