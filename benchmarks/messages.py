"""Our HL7, FHIR and webhook senders beside the plain library calls: the cost of one, and a silent RIS."""

import json
import socket
import ssl
import threading
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from functools import partial

import httpx
from hl7.client import MLLPClient
from standardwebhooks import Webhook

from nodulecad.errors import DeliveryError
from nodulecad.messages.fhir_bundle import write_fhir
from nodulecad.messages.fhir_server import FhirServer
from nodulecad.messages.hl7_v2 import Addressing, write_hl7
from nodulecad.messages.mllp import MllpReceiver
from nodulecad.messages.webhook import WebhookReceiver
from tests.support.receivers import SECRET, Hook, HttpPeer, Ris
from tests.support.reports import statement

TIMEOUT_SECONDS = 1
PATIENCE_SECONDS = 10 * TIMEOUT_SECONDS


def cost(work, count):
    """The receivers are threads of this process, so only the sending thread's CPU counts."""
    work()
    wall, cpu = time.perf_counter(), time.thread_time()
    for _ in range(count):
        work()
    wall, cpu = time.perf_counter() - wall, time.thread_time() - cpu
    return f"{1000 * wall / count:.2f} ms, {1000 * cpu / count:.2f} ms of CPU"


def hl7_ourselves(port, message, seconds=30):
    MllpReceiver(host="127.0.0.1", port=port, timeout_seconds=seconds).send([message])


def hl7_with_python_hl7(port, message, seconds=None):
    """It has no time limit to set."""
    with MLLPClient("127.0.0.1", port) as client:
        client.send_message(message["body"])


def seconds_held_by_silence(send, message):
    def attempt(port):
        with suppress(DeliveryError, OSError):
            send(port, message, TIMEOUT_SECONDS)

    with socket.create_server(("127.0.0.1", 0)) as silent:
        sender = threading.Thread(target=attempt, args=(silent.getsockname()[1],), daemon=True)
        start = time.perf_counter()
        sender.start()
        sender.join(PATIENCE_SECONDS)
        return f"{'over ' * sender.is_alive()}{time.perf_counter() - start:.0f} s"


def post_with_httpx(url, tls, message, *, signed):
    moment, headers = datetime.now(UTC), {}
    if signed:
        signature = Webhook(SECRET).sign(message["id"], moment, message["body"])
        headers = {"webhook-id": message["id"], "webhook-timestamp": str(int(moment.timestamp()))}
        headers["webhook-signature"] = signature
    httpx.post(url, content=message["body"], headers=headers, verify=tls, trust_env=False).raise_for_status()


def fhir_sink():
    """It accepts any bundle, and adds none of a real server's time."""

    def answer(_method, _path, _headers, body):
        stored = [{"response": {"status": "201"}} for _ in json.loads(body)["entry"]]
        return 200, {}, [json.dumps({"type": "transaction-response", "entry": stored}).encode()]

    return HttpPeer(answer)


def measure(count):
    said, tls = statement(), ssl.create_default_context()
    (oru,), bundle = write_hl7(said, Addressing()), write_fhir(said)
    yield f"writing HL7 with two marks: {cost(partial(write_hl7, said, Addressing()), count)}"
    yield f"writing FHIR with two marks: {cost(partial(write_fhir, said), count)}"

    with closing(Ris()) as ris:
        for name, send in (("nodulecad", hl7_ourselves), ("python-hl7", hl7_with_python_hl7)):
            yield f"{name}: HL7 in {cost(partial(send, ris.port, oru), count)}"
            held = seconds_held_by_silence(send, oru)
            yield f"{name}: held {held} by a silent RIS, with a limit of {TIMEOUT_SECONDS} s"

    with closing(fhir_sink()) as fhir, closing(Hook()) as hook:
        ours = {
            "FHIR": FhirServer(url=fhir.url, timeout_seconds=30, tls=tls),
            "webhook": WebhookReceiver(url=hook.url, timeout_seconds=30, tls=tls, secret=SECRET),
        }
        for form, peer in ours.items():
            plain = partial(post_with_httpx, peer.url, tls, bundle, signed=form == "webhook")
            yield f"nodulecad: {form} in {cost(partial(peer.send, [bundle]), count)}"
            yield f"httpx: {form} in {cost(plain, count)}"
