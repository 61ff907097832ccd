"""Our C-STORE sender beside pynetdicom's: the cost of one report, and what each makes of a bad PACS."""

import multiprocessing
import socket
import threading
import time
from contextlib import closing, contextmanager, suppress

from pydicom.uid import DigitalXRayImageStorageForPresentation, ExplicitVRLittleEndian
from pynetdicom import AE, evt

from benchmarks import messages
from nodulecad.demo.local_pacs import LocalPacs
from nodulecad.demo.local_service import free_port
from nodulecad.dicom.dimse.sender import DicomNode
from nodulecad.errors import DeliveryError
from tests.support.dicom_files import radiograph_dataset, ramp, save
from tests.support.peers import listens
from tests.support.service import eventually

TIMEOUT_SECONDS = 1
PATIENCE_SECONDS = 10 * TIMEOUT_SECONDS
SOP_CLASS = DigitalXRayImageStorageForPresentation


def send_ourselves(port, file, title="PACS"):
    """Whether the association was rejected."""
    node = DicomNode(
        ae_title=title, host="127.0.0.1", port=port, our_ae_title="US", timeout_seconds=TIMEOUT_SECONDS
    )
    try:
        node.store(file)
    except DeliveryError as error:
        return "rejected" in str(error)
    return False


def send_with_pynetdicom(port, file, title="PACS"):
    """With every time-out set, and Nagle's algorithm off."""

    def no_delay(event):
        event.assoc.dul.socket.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    ae = AE("US")
    ae.acse_timeout = ae.dimse_timeout = ae.network_timeout = ae.connection_timeout = TIMEOUT_SECONDS
    ae.add_requested_context(SOP_CLASS, ExplicitVRLittleEndian)
    association = ae.associate(
        "127.0.0.1", port, ae_title=title, evt_handlers=[(evt.EVT_CONN_OPEN, no_delay)]
    )
    if association.is_established:
        association.send_c_store(file)
        association.release()
    return association.is_rejected


def serve(folder, port):
    with closing(LocalPacs(folder, port)) as pacs:
        while True:
            pacs.received.get().unlink()


@contextmanager
def pacs_port(folder):
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(folder, port := free_port()))
    process.start()
    try:
        eventually(lambda: listens(port))
        yield port
    finally:
        process.kill()
        process.join()


def seconds_held_by_a_stalled_pacs(send, port, file):
    """The association is passed on to a real PACS; after that nothing is read."""
    with (
        socket.create_server(("127.0.0.1", 0)) as relay,
        socket.create_connection(("127.0.0.1", port)) as pacs,
    ):
        sender = threading.Thread(target=send, args=(relay.getsockname()[1], file), daemon=True)
        start = time.perf_counter()
        sender.start()
        with relay.accept()[0] as connection, suppress(OSError):
            pacs.sendall(connection.recv(2**16))
            connection.sendall(pacs.recv(2**16))
            sender.join(PATIENCE_SECONDS)
            return f"{'over ' * sender.is_alive()}{time.perf_counter() - start:.0f} s"


def measure(folder, scale):
    report, picture = (
        save(radiograph_dataset(ramp(side, side), SOPClassUID=SOP_CLASS), folder / f"{side}.dcm")
        for side in (70, 2048)
    )
    count = round(200 * scale)
    with pacs_port(folder / "pacs") as port:
        for name, send in (("nodulecad", send_ourselves), ("pynetdicom", send_with_pynetdicom)):
            wall, cpu = time.perf_counter(), time.process_time()
            for _ in range(count):
                send(port, report)
            wall, cpu = time.perf_counter() - wall, time.process_time() - cpu
            yield f"{name}: 10 kB in {1000 * wall / count:.1f} ms, {1000 * cpu / count:.1f} ms of CPU"
            told = sum(send(port, report, "OTHER") for _ in range(count))
            yield f"{name}: {told} of {count} rejections told as such"
            held = seconds_held_by_a_stalled_pacs(send, port, picture)
            yield f"{name}: held {held} by a stall in mid-file, with a limit of {TIMEOUT_SECONDS} s"
    yield from messages.measure(count)
