import os
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest

from nodulecad.pipeline.pool import WorkerError, WorkerPool
from tests.support.service import eventually


@pytest.fixture(scope="module")
def pool():
    return WorkerPool(1, 60, os.getpid)


def test_work_that_keeps_crashing_fails_alone(pool):
    with pytest.raises(WorkerError, match="crashed"):
        pool.run(partial(os._exit, 1))
    assert pool.run(partial(sum, [1, 2])) == 3


def test_another_library_s_message_is_not_passed_on(pool):
    with pytest.raises(WorkerError, match=r"unexpectedly: ValueError$"):
        pool.run(partial(int, "Test^Patient"))


def test_urgent_work_goes_first(pool, tmp_path):
    os.mkfifo(gate := tmp_path / "gate")
    with ThreadPoolExecutor(5) as threads:
        threads.submit(pool.run, gate.read_text)
        with gate.open("w"):
            ordinary = [threads.submit(pool.run, time.monotonic) for _ in range(3)]
            urgent = threads.submit(pool.run, time.monotonic, urgent=True)
            eventually(lambda: pool._urgent)
    assert urgent.result() < min(each.result() for each in ordinary)
