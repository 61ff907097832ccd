"""One image on each core."""

import multiprocessing
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import TypeVar

import cv2
from joblib import cpu_count
from threadpoolctl import threadpool_limits

from nodulecad.progress import progress

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_all_cores(
    function: Callable[[Item], Result], items: Sequence[Item], description: str
) -> list[Result]:
    """The results in the items' order, under a progress bar."""
    workers = min(cpu_count(), len(items))
    if workers <= 1:
        return [function(item) for item in progress(items, description)]
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), _use_one_thread)
    try:
        return list(progress(pool.map(function, items), description, len(items)))
    finally:
        pool.shutdown(cancel_futures=True)


def _use_one_thread() -> None:
    cv2.setNumThreads(1)
    threadpool_limits(1)
