"""Two worker processes against one, on PostgreSQL, each working off the same backlog."""

import time
from contextlib import ExitStack, closing

from benchmarks import workload
from nodulecad.demo.local_pacs import LocalPacs
from tests.support.peers import Postgres
from tests.support.service import Service, eventually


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
        start, before = time.perf_counter(), pacs.received.qsize()
        eventually(lambda: pacs.received.qsize() == count, 60 + count)
        return (count - before) / (time.perf_counter() - start)


def measure(folder, scale):
    files = workload.radiograph_files(folder / "images")
    with closing(Postgres()) as postgres:
        one, two = (rate(folder / str(n), postgres, files, n, round(70 * n * scale)) for n in (1, 2))
    yield f"one worker {one:.2f} images/s, two {two:.2f}, {two / one:.2f} times"
