"""A radiograph's report and the worklist, while CT scans wait to be searched."""

import time
from contextlib import closing

import numpy as np
import pydicom

from benchmarks import workload
from benchmarks.fault_run import children_of
from benchmarks.memory import megabytes
from nodulecad.demo.local_pacs import LocalPacs
from tests.support.environment import SHARED_DATA
from tests.support.service import Service, eventually

RADIOGRAPHS = 30
PATIENCE_SECONDS = 600
"""For one scan. Scans have the lowest priority, so on a busy machine they take many times as long."""


def push_scan(service, slices, folder):
    """LIDC-IDRI-0003, as a new study."""
    workload.push(service.settings["dicom_port"], workload.as_new_study(slices, folder), offer="-xu")
    return slices[0].StudyInstanceUID


def waiting(service, studies):
    return sum(service.study(uid)["status"] in ("queued", "running") for uid in studies)


def resident_mb(service):
    return sum(megabytes(pid, "VmRSS") for pid in (service.process.pid, *children_of(service.process.pid)))


def radiograph_waits(service, pacs, files):
    """From the start of the C-STORE to the report, and the worklist's answers in between."""
    reports, worklists = [], []
    for number in range(RADIOGRAPHS):
        start = time.perf_counter()
        workload.push(service.settings["dicom_port"], [files[number % len(files)]], 1)
        pacs.received.get(timeout=60)
        reports.append(time.perf_counter() - start)
        worklists.append(service.http.get("/studies").elapsed.total_seconds())
    report, worklist = (workload.spread(np.array(each)) for each in (reports, worklists))
    return f"report {report}, slowest {1000 * max(reports):.0f} ms; worklist {worklist}"


def measure(folder, scale):
    slices = [pydicom.dcmread(file) for file in sorted(SHARED_DATA.glob("dicom/ct_lidc_0003/*"))]
    if not slices:
        yield "skipped: it needs LIDC-IDRI-0003 in ../shared"
        return
    files, count = workload.radiograph_files(folder / "images"), round(20 * scale)
    with closing(LocalPacs(folder / "pacs")) as pacs, closing(LocalPacs(folder / "ct-pacs")) as ct_pacs:
        # The scans arrive while nothing is analysed, so that all of them wait. Their reports go elsewhere.
        for_scans = ct_pacs.destination | {"name": "ct"}
        service = Service(
            folder, workers=0, ct_detection=True, series_quiet_seconds=1, destinations=[for_scans]
        )
        with service:
            studies = [push_scan(service, slices, folder) for _ in range(count + 2)]
        service.settings |= {"workers": 1, "destinations": [pacs.destination, for_scans]}
        with service:
            eventually(lambda: ct_pacs.received.qsize(), PATIENCE_SECONDS)
            with_scan_process = len(children_of(service.process.pid))
            start, at_start = time.perf_counter(), waiting(service, studies)
            waits = radiograph_waits(service, pacs, files)
            yield f"WORKERS=1, {at_start} to {waiting(service, studies)} scans waiting: {waits}"
            sizes = []

            def is_done():
                sizes.append(resident_mb(service))
                time.sleep(1)
                return not waiting(service, studies)

            eventually(is_done, PATIENCE_SECONDS * len(studies))
            seconds = (time.perf_counter() - start) / at_start
            yield f"{len(slices)} slices, searched and measured: {seconds:.1f} s a scan"
            assert not service.http.get("/failures").json()["failures"]
            eventually(lambda: len(children_of(service.process.pid)) < with_scan_process)
            yield f"resident: at most {max(sizes)} MB, and {resident_mb(service)} MB once the scans are done"
            yield f"no scan waiting: {radiograph_waits(service, pacs, files)}"
