"""From C-STORE to the report received: sustained, and one image at a time."""

import multiprocessing
import time
from contextlib import closing

from threadpoolctl import threadpool_limits

from benchmarks import workload
from benchmarks.plain_scipy import PlainScipy
from nodulecad.demo.local_pacs import LocalPacs
from nodulecad.radiograph.chest import find_chest
from nodulecad.radiograph.image import Radiograph
from nodulecad.settings import usable_cores
from tests.support.service import Service


def plain_scipy_rate(number):
    threadpool_limits(1)
    chest = find_chest(Radiograph(pixels=workload.picture(number, 2048), stored_shape=(2048, 2048)))
    field, baseline = chest.sample(2048), PlainScipy()
    return 1 / workload.times(lambda: baseline.find(field, chest.lungs), 6)[1:].mean()


def measure(folder, scale):
    cores, count = usable_cores(), round(100 * scale)
    with multiprocessing.get_context("spawn").Pool(cores) as pool:
        baseline = sum(pool.map(plain_scipy_rate, range(cores)))
    yield f"the paper's method in plain SciPy on {cores} cores, no I/O: {baseline:.2f} images/s"

    with (
        closing(LocalPacs(folder / "pacs")) as pacs,
        Service(folder, workers=cores, destinations=[pacs.destination]) as service,
    ):
        usual = workload.radiograph_files(folder / "images")
        workload.images_per_second(service, pacs, usual, 2 * cores)
        for name, files, offer, number in (
            ("2048 x 2048", usual, "-xe", count),
            ("3000 x 3000", workload.radiograph_files(folder / "images", 3000), "-xe", count // 2),
            (
                "2048 x 2048, JPEG lossless",
                workload.radiograph_files(folder / "images", 2048, "dcmcjpeg"),
                "-xs",
                count // 2,
            ),
        ):
            rate = workload.images_per_second(service, pacs, files, number, offer)
            yield f"{number} of {name}: {rate:.2f} images/s, {rate / baseline:.1f} times the baseline"

        while not pacs.received.empty():
            pacs.received.get()
        waits = []
        for number in range(count // 2):
            time.sleep(0.05)
            start = time.perf_counter()
            workload.push(service.settings["dicom_port"], [usual[number % len(usual)]], 1)
            pacs.received.get(timeout=60)
            waits.append(time.perf_counter() - start)
        yield f"one image on an idle service, {len(waits)} times: {workload.spread(waits)}"
