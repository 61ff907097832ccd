"""Push radiographs and CT series while killing processes at random, and count what was lost.

python -m benchmarks.fault_run [--images 1000] [--scans 20] [--corrections 50] [--kills 20]

Results go to a PACS, a RIS, a FHIR server and a webhook. It needs 'make install-medplum'.
"""

import argparse
import json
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
from functools import cache, partial
from pathlib import Path

import httpx
import pydicom

from nodulecad.demo.local_pacs import LocalPacs
from tests.service.corrections import OTHER_PATIENT, changed, resolve
from tests.service.ct_studies import CtStudy
from tests.support.receivers import Fhir, Hook, Ris, observed
from tests.support.service import Service, chest, eventually

SENDERS = 4
PATIENCE_SECONDS = 120


@dataclass(frozen=True)
class Result:
    acknowledged: int
    corrected: int
    kills: int
    lost: int
    not_done: int
    under_two_uids: int
    not_current: int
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


def correct(service, image, of_patient):
    """Another patient, whom an administrator accepts; or only another accession number."""
    study = image.StudyInstanceUID
    send_until_acknowledged(
        service, changed(image, AccessionNumber="FIXED", **OTHER_PATIENT if of_patient else {})
    )
    deadline = time.monotonic() + PATIENCE_SECONDS
    while of_patient and time.monotonic() < deadline:
        with suppress(httpx.HTTPError):
            if service.study(study).get("patient_id") == OTHER_PATIENT["PatientID"]:
                break
            resolve(service, study)
        time.sleep(0.3)
    return study


@dataclass(frozen=True)
class Heard:
    """What one destination has of one study.

    Attributes:
        copies: For each arrival, its ID and the patient ID and accession number that it is filed under.
        standing: For each result that it still shows, those two and the number of findings if it counts them.
    """

    copies: list
    standing: list


def heard_by_pacs(reports):
    copies = [(each.SOPInstanceUID, (each.PatientID, each.AccessionNumber)) for each in reports]
    return Heard(copies, [(*whose, None) for _, whose in copies[-1:]])


def heard_by_ris(ris, study):
    def whose(message):
        return message["PID.3"], message["OBR.18"]

    results = [each for each in ris.of_study(study) if observed(each, "ANSWER") != "withdrawn"]
    standing = [(*whose(message), count) for message, count in ris.standing(study)]
    return Heard([(each["MSH.10"], whose(each)) for each in results], standing)


def heard_by_fhir(fhir, study):
    def whose(report):
        orders = [each["identifier"]["value"] for each in report.get("basedOn", ())]
        return report["subject"]["identifier"]["value"], "".join(orders)

    bundles = (json.loads(body) for *_, body in fhir.seen if study.encode() + b'"' in body)
    copies = [(each["identifier"]["value"], whose(each["entry"][-1]["resource"])) for each in bundles]
    return Heard(copies, [(*whose(report), count) for report, count in fhir.standing(study)])


def heard_by_hook(hook, study):
    def whose(document):
        return tuple(document["report"]["filed_under"][name] for name in ("patient_id", "accession_number"))

    standing = [(*whose(each), len(each["markers"] or ())) for each in hook.standing(study)]
    return Heard([(each["report"]["id"], whose(each)) for each in hook.of_study(study)], standing)


def is_current(heard, current):
    return heard.standing in ([current], [(*current[:2], None)])


def fault_run(
    folder, images, kills, extra_workers, scans=0, corrections=0, messages=False, seed=0, **database
):
    rng, start = random.Random(seed), time.monotonic()
    with ExitStack() as stack:
        pacs = stack.enter_context(closing(LocalPacs(folder / "pacs")))
        kinds = {Ris: heard_by_ris, Fhir: heard_by_fhir, Hook: heard_by_hook} if messages else {}
        receivers = {stack.enter_context(closing(kind())): heard for kind, heard in kinds.items()}
        settings = {"destinations": [each.destination for each in (pacs, *receivers)], **database}
        settings |= {"data_dir": folder / "data", "ct_detection": bool(scans), "series_quiet_seconds": 1}
        service = stack.enter_context(Service(folder, **settings))
        workers = [
            stack.enter_context(Service(folder / f"{n}", "worker", **settings)) for n in range(extra_workers)
        ]

        # One wave for each kill, so that every kill meets intake, analysis, delivery and corrections.
        studies, corrected, earlier = [], [], []
        senders = stack.enter_context(ThreadPoolExecutor(SENDERS))
        for wave in range(kills):
            # A patient for each scan, so that no comparison with another replaces its report.
            series = [CtStudy(folder, PatientID=f"CT{n}").series(1) for n in range(wave, scans, kills)]
            chests = [chest() for _ in range(wave, images, kills)]
            batch = [senders.submit(send_until_acknowledged, service, each) for each in series + chests]
            fixes = [
                senders.submit(correct, service, image, rng.random() < 0.5)
                for image, _ in zip(earlier, range(wave - 1, corrections, max(kills - 1, 1)), strict=False)
            ]
            rng.choice(batch).result()
            time.sleep(rng.uniform(0, 0.2))
            kill_one(rng, [service, service, *workers])
            studies += [sent.result() for sent in batch]
            corrected += [fix.result() for fix in fixes]
            earlier = chests

        current, not_done = {}, 0
        for study in studies:
            # A replacement waits two minutes for an attempt whose process was killed.
            with suppress(AssertionError):
                eventually(partial(is_through, service, study), 5 * PATIENCE_SECONDS)
            details = service.study(study)
            not_done += details.get("status") != "done"
            markers = service.http.get(f"/studies/{study}/markers").json().get("markers") or ()
            current[study] = details.get("patient_id"), details.get("accession_number"), len(markers)
        reports = defaultdict(list)
        while not pacs.received.empty():
            report = pydicom.dcmread(pacs.received.get())
            reports[report.StudyInstanceUID].append(report)
        for receiver in receivers:
            if isinstance(receiver, Fhir):  # Listing it anew for each study would take minutes.
                receiver.resources = cache(receiver.resources)
        heard = [(study, heard_by_pacs(reports[study])) for study in studies]
        heard += [(study, ask(receiver, study)) for receiver, ask in receivers.items() for study in studies]
    return Result(
        acknowledged=len(studies),
        corrected=len(corrected),
        kills=kills,
        lost=sum(not each.copies for _, each in heard),
        not_done=not_done,
        under_two_uids=sum(
            len(set(each.copies)) > len({whose for _, whose in each.copies}) for _, each in heard
        ),
        not_current=sum(not is_current(each, current[study]) for study, each in heard),
        sent_again=sum(len(each.copies) - len(set(each.copies)) for _, each in heard),
        seconds=round(time.monotonic() - start),
    )


def is_through(service, study):
    details = service.study(study)
    statuses = {each["status"] for each in details.get("deliveries", ())}
    return statuses == {"sent"} and details["status"] not in ("queued", "running")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--scans", type=int, default=20, help="CT series, which are searched")
    parser.add_argument("--corrections", type=int, default=50, help="Of a patient or an accession number")
    parser.add_argument("--kills", type=int, default=20)
    parser.add_argument("--extra-workers", type=int, default=2)
    parser.add_argument("--database-url", help="An empty PostgreSQL database; by default SQLite")
    options = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    with tempfile.TemporaryDirectory() as folder:
        result = fault_run(Path(folder), messages=True, **options)
    print(result)
    raise SystemExit(bool(result.lost or result.not_done or result.under_two_uids or result.not_current))


if __name__ == "__main__":
    main()
