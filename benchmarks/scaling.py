"""Two worker processes against one, on PostgreSQL, each working off the same backlog."""

import math
import os
import shutil
from contextlib import ExitStack, closing

import numpy as np

from benchmarks import workload
from nodulecad.demo.local_pacs import LocalPacs
from tests.support.peers import Postgres
from tests.support.service import Service, eventually

UNSTEADY = 10
"""Reports of each worker that are left out at either end."""


def rate(folder, postgres, files, workers, count):
    with ExitStack() as stack:
        pacs = stack.enter_context(closing(LocalPacs(folder / "pacs")))
        settings = {
            "database_url": postgres.new_database(),
            "destinations": [pacs.destination],
            "data_dir": folder / "data",
        }
        with Service(folder, workers=0, **settings) as service:
            workload.push(service.settings["dicom_port"], files, count)
        for number in range(workers):
            stack.enter_context(Service(folder / str(number), "worker", **settings))
        before = pacs.received.qsize()
        eventually(lambda: pacs.received.qsize() == count, 60 + count)
        arrivals = sorted(pacs.received.get().stat().st_mtime for _ in range(count))
    shutil.rmtree(folder)
    # The first worker has a head start on the second, and both run dry at the end: neither is timed.
    steady = np.array(arrivals[before + UNSTEADY * workers : -UNSTEADY * workers])
    return 1 / np.polyfit(np.arange(len(steady)), steady - steady[0], 1)[0]


def measure(folder, scale):
    files, count = workload.radiograph_files(folder / "images"), round(100 * max(scale, 1))
    rounds = math.ceil(7 * scale) if scale <= 1 else 1  # Short runs differ by a fifth from one to the next.
    with closing(Postgres()) as postgres:
        rates = np.array(
            [[rate(folder / str(n), postgres, files, n, n * count) for n in (1, 2)] for _ in range(rounds)]
        )
    (one, two), gains = np.median(rates, axis=0), rates[:, 1] / rates[:, 0]
    yield f"one worker {one:.2f} images/s, two {two:.2f}, {np.median(gains):.2f} times"
    yield f"each round: {', '.join(f'{gain:.2f}' for gain in gains)} times"

    # Above, one worker leaves a whole core to the database, the PACS and its own bookkeeping.
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        with closing(Postgres()) as postgres:
            alone = rate(folder / "one core", postgres, files, 1, count)
    finally:
        os.sched_setaffinity(0, cores)
    yield f"one worker with everything on one core {alone:.2f} images/s; two {two / alone:.2f} times that"
