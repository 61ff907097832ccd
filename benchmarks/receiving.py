"""Receiving with the workers paused, beside Orthanc as installed and a default pynetdicom handler."""

import multiprocessing
import os
import shutil
from contextlib import contextmanager

import numpy as np
from pynetdicom import AE, AllStoragePresentationContexts, evt

from benchmarks import workload
from nodulecad.demo.local_service import free_port
from tests.support.peers import listens, orthanc
from tests.support.service import Service, eventually

ROUNDS = 3


def serve_with_pynetdicom(folder, port):
    """The handler of pynetdicom's own tutorial, with an fsync."""

    def store(event):
        dataset = event.dataset
        dataset.file_meta = event.file_meta
        with (folder / dataset.SOPInstanceUID).open("wb") as file:
            dataset.save_as(file, enforce_file_format=True)
            file.flush()
            os.fsync(file.fileno())
        return 0

    ae = AE()
    ae.supported_contexts = AllStoragePresentationContexts
    ae.start_server(("127.0.0.1", port), evt_handlers=[(evt.EVT_C_STORE, store)])


@contextmanager
def pynetdicom_port(folder):
    process = multiprocessing.get_context("spawn").Process(
        target=serve_with_pynetdicom, args=(folder, port := free_port())
    )
    process.start()
    try:
        eventually(lambda: listens(port))
        yield port
    finally:
        process.kill()
        process.join()


@contextmanager
def orthanc_port(folder):
    with orthanc(folder, port := free_port()):
        yield port


@contextmanager
def our_port(folder):
    with Service(folder, workers=0) as service:
        yield service.settings["dicom_port"]


def measure(folder, scale):
    os.environ["TCP_NODELAY"] = "1"  # Without it Orthanc waits 40 ms for each image.
    images, slices = (
        workload.radiograph_files(folder / "images"),
        workload.ct_files(folder / "ct", round(500 * scale)),
    )
    count = round(40 * scale)
    receivers = {"nodulecad": our_port, "Orthanc": orthanc_port, "pynetdicom": pynetdicom_port}
    seconds = {name: [] for name in receivers}
    for _ in range(ROUNDS if scale <= 1 else 1):
        for name, receiver in receivers.items():
            (folder / name).mkdir()
            os.sync()
            with receiver(folder / name) as port:
                seconds[name].append(
                    (workload.push(port, images, count) / count, workload.push(port, slices))
                )
            shutil.rmtree(folder / name)
    medians = {name: np.median(rounds, axis=0) for name, rounds in seconds.items()}
    yield "an 8 MB image: " + ", ".join(f"{name} {1000 * each[0]:.1f} ms" for name, each in medians.items())
    yield f"{len(slices)} CT slices: " + ", ".join(
        f"{name} {each[1]:.2f} s" for name, each in medians.items()
    )
