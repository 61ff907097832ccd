"""Resident memory as images go by."""

import re
from contextlib import closing
from pathlib import Path

from benchmarks import workload
from benchmarks.fault_run import children_of
from nodulecad.demo.local_pacs import LocalPacs
from nodulecad.settings import usable_cores
from tests.support.service import Service

BATCH = 250


def megabytes(pid, field):
    return int(re.search(rf"{field}:\s+(\d+)", Path(f"/proc/{pid}/status").read_text())[1]) // 1024


def measure(folder, scale):
    files = workload.radiograph_files(folder / "images")
    with (
        closing(LocalPacs(folder / "pacs")) as pacs,
        Service(folder, workers=usable_cores(), destinations=[pacs.destination]) as service,
    ):
        for done in range(BATCH, round(5000 * scale) + 1, BATCH):
            rate = workload.images_per_second(service, pacs, files, BATCH)
            for file in service.stored_files():  # 5,000 would take 40 GB.
                file.unlink()
            if done == BATCH or done % (4 * BATCH) == 0:
                workers = children_of(service.process.pid)
                now, peak = (max(megabytes(pid, field) for pid in workers) for field in ("VmRSS", "VmHWM"))
                main = megabytes(service.process.pid, "VmRSS")
                yield f"{done:,} images, {rate:.2f}/s: a worker {now} MB (peak {peak}), the service {main} MB"
