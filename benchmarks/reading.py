"""HTTP on a full database, and while pushed images wait."""

import random

import httpx
import numpy as np

from benchmarks import workload
from benchmarks.filler import fill, study_uid
from nodulecad.pipeline.runtime import Runtime
from nodulecad.settings import Settings, usable_cores
from tests.support.dicom_files import to_bytes
from tests.support.service import Service

FEWEST_WAITING = 250
"""Fewer are analysed before the calls have been timed."""


def marker_times(service, stored):
    rng = random.Random(0)
    with httpx.Client(base_url=service.url, trust_env=False) as client:
        return workload.times(
            lambda: client.get(f"/studies/{study_uid(rng.randrange(stored))}/markers").raise_for_status(), 520
        )[20:]


def detect_times(service):
    bodies = [to_bytes(workload.radiograph(number)) for number in range(workload.VARIETY)]
    return workload.times(lambda: service.detect(bodies.pop()).raise_for_status(), len(bodies))


def list_times(service):
    rng = np.random.default_rng(0)

    def post():
        markers = (
            [
                dict(zip(("x", "y", "z", "score"), row, strict=True))
                for row in (rng.random((50, 4)) * (300, 300, 300, 1)).tolist()
            ]
            for _ in "ab"
        )
        systems = [{"name": name, "markers": each} for name, each in zip("ab", markers, strict=True)]
        service.http.post(
            "/detect", json={"study_uid": f"2.25.{rng.integers(2**62)}", "systems": systems}
        ).raise_for_status()

    return workload.times(post, 42)[2:]


def measure(folder, scale):
    medians = []
    for stored in (1000, round(100_000 * scale)):
        service = Service(folder / str(stored), workers=usable_cores())
        fill(Runtime.open(Settings(data_dir=service.settings["data_dir"])), stored)
        with service:
            seconds = marker_times(service, stored)
            medians.append(np.median(seconds))
            yield f"markers, {stored:,} studies: median {1000 * medians[-1]:.2f} ms"
    yield f"markers, the larger over the smaller: {medians[1] / medians[0]:.2f}"

    with service:
        yield f"POST /detect, two CT lists of 50 markers: {workload.spread(list_times(service))}"
        idle = np.median(detect_times(service))
    waiting = max(round(1000 * scale), FEWEST_WAITING)
    service.settings["workers"] = 0
    side = 2048 if scale <= 1 else 1024  # 10,000 of the larger would take 80 GB.
    with service:
        files = workload.radiograph_files(folder / "images", side)
        workload.push(service.settings["dicom_port"], files, waiting)
    service.settings["workers"] = usable_cores()
    with service:
        busy = np.median(detect_times(service))
        yield f"POST /detect: idle {idle:.3f} s, while {waiting:,} wait {busy:.3f} s, {busy / idle:.1f} times"
        yield f"markers, {stored:,} studies, workers busy: {workload.spread(marker_times(service, stored))}"
        assert service.http.get("/studies", params={"status": "queued"}).json()["studies"], (
            "The queue ran dry"
        )
