"""Push images from four senders while killing processes at random, and count what was lost.

python -m benchmarks.fault_run [--images 1000] [--kills 20] [--database-url URL]
"""

import argparse
import os
import random
import signal
import subprocess
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path

import pydicom

from nodulecad.demo.local_pacs import LocalPacs
from tests.support.service import Service, chest

SENDERS = 4
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Result:
    acknowledged: int
    kills: int
    lost: int
    not_done: int
    under_two_uids: int
    sent_again: int
    seconds: int


def children_of(pid):
    """A service's analysing processes."""
    listing = subprocess.run(
        ["ps", "-ww", "-o", "pid=,args=", "--ppid", str(pid)], capture_output=True, text=True
    )
    return [int(line.split()[0]) for line in listing.stdout.splitlines() if "spawn_main" in line]


def send_until_acknowledged(service, image):
    """As a PACS does: whatever was not answered with Success is sent again."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while time.monotonic() < deadline:
        with suppress(RuntimeError):
            if service.push(image).get("Status") == 0:
                return image.StudyInstanceUID
        time.sleep(0.3)
    raise TimeoutError("The service acknowledges nothing")


def kill_one(rng, processes):
    victim = rng.choice(processes)
    children = children_of(victim.process.pid)
    if children and rng.random() < 0.3:
        os.kill(rng.choice(children), signal.SIGKILL)
    else:
        victim.kill()
        victim.start()


def fault_run(folder, images, kills, extra_workers, seed=0, **database):
    rng, start = random.Random(seed), time.monotonic()
    with ExitStack() as stack:
        pacs = stack.enter_context(closing(LocalPacs(folder / "pacs")))
        settings = {"destinations": [pacs.destination], "data_dir": folder / "data", **database}
        service = stack.enter_context(Service(folder, **settings))
        workers = [
            stack.enter_context(Service(folder / f"{n}", "worker", **settings)) for n in range(extra_workers)
        ]

        # One wave of images for each kill, so that every kill meets intake, analysis and delivery.
        studies, senders = [], stack.enter_context(ThreadPoolExecutor(SENDERS))
        for wave in range(kills):
            batch = [
                senders.submit(send_until_acknowledged, service, chest()) for _ in range(wave, images, kills)
            ]
            rng.choice(batch).result()
            time.sleep(rng.uniform(0, 0.2))
            kill_one(rng, [service, service, *workers])
            studies += [sent.result() for sent in batch]

        not_done = 0
        for study in studies:
            with suppress(AssertionError):
                service.delivered(study)
            not_done += service.study(study).get("status") != "done"
        reports = defaultdict(list)
        while not pacs.received.empty():
            report = pydicom.dcmread(pacs.received.get())
            reports[report.StudyInstanceUID].append(report.SOPInstanceUID)
    return Result(
        acknowledged=len(studies),
        kills=kills,
        lost=sum(study not in reports for study in studies),
        not_done=not_done,
        under_two_uids=sum(len(set(uids)) > 1 for uids in reports.values()),
        sent_again=sum(len(uids) - 1 for uids in reports.values()),
        seconds=round(time.monotonic() - start),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--extra-workers", type=int, default=2)
    parser.add_argument("--database-url", help="An empty PostgreSQL database; by default SQLite")
    options = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    with tempfile.TemporaryDirectory() as folder:
        result = fault_run(Path(folder), **options)
    print(result)
    raise SystemExit(bool(result.lost or result.not_done or result.under_two_uids))


if __name__ == "__main__":
    main()
