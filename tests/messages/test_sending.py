"""What counts as delivered, and what may have been stored, for each answer that a receiver can give."""

import itertools
import json
import socket
import ssl
import threading
import time
from contextlib import closing, contextmanager, suppress

import pytest

from nodulecad.demo.local_service import free_port
from nodulecad.errors import DeliveryError
from nodulecad.messages import mllp
from nodulecad.messages.fhir_server import FhirServer
from nodulecad.messages.mllp import MllpReceiver
from nodulecad.messages.webhook import WebhookReceiver
from nodulecad.pipeline.delivery.peers import peer_for
from nodulecad.settings import Destination, Settings
from tests.support.peers import certificates
from tests.support.receivers import SECRET, Hook, HttpPeer, Ris, server_tls

SILENCE = object()


def oru(name="m1"):
    return {"id": name, "body": f"MSH|^~\\&|US||||20250101||ORU^R01|{name}|P|2.5.1\rPID|1||Müller\r"}


def ack(code, name="m1", more=""):
    return f"\x0bMSH|^~\\&|RIS||||20250101||ACK|9|P|2.5.1\rMSA|{code}|{name}{more}\r\x1c\r".encode("latin-1")


@contextmanager
def scripted_ris(pieces):
    def serve():
        with listener.accept()[0] as connection, suppress(OSError):
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connection.recv(2**16)
            for piece in pieces:
                connection.recv(1) if piece is SILENCE else connection.sendall(piece)
                time.sleep(0.001)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=serve)).start()
        seconds = 0.2 if pieces == [SILENCE] else 20
        yield MllpReceiver(host="127.0.0.1", port=listener.getsockname()[1], timeout_seconds=seconds)
        thread.join()


def failure(peer, *messages):
    with pytest.raises(DeliveryError) as raised:
        peer.send(messages)
    return raised.value


ACCEPTED = {
    "plain": [ack("AA"), SILENCE],
    "byte by byte": [bytes([each]) for each in ack("AA")],
    "line feeds": [ack("AA").replace(b"\r", b"\r\n")],
    "other delimiters": [ack("AA").replace(b"|", b"#")],
    "not UTF-8": [ack("AA", more="|Müller")],
    "commit, then closed": [ack("CA")],
    "commit, then silence": [ack("CA"), SILENCE],
    "commit, then accept": [ack("CA") + ack("AA")],
    "after a stale refusal": [ack("AE", "m0") + ack("AA")],
}
NOT_ACCEPTED = {
    **{code: ([ack(code)], f"with {code}", False) for code in ("AE", "AR", "CE", "CR")},
    "commit, then refusal": ([ack("CA") + ack("AE")], "with AE", True),
    "another's": ([ack("AA", "m10"), SILENCE], "not for this message", True),
    "nobody's": ([ack("AA", "")], "not for this message", True),
    "unknown code": ([ack("OK")], "no HL7", True),
    "an echo": ([b"\x0b" + oru()["body"].encode() + b"\x1c\r"], "no HL7", True),
    "cut short": ([ack("AA")[:-2]], "no HL7", True),
    "stumps": ([b"\x0b\x1c\r\x0bMSH\x1c\r\x0bMSH|\x1c\r\x0bMSH|^~\\&\rMSA\x1c\r"], "no HL7", True),
    "HTTP": ([b"HTTP/1.1 400 Bad Request\r\n\r\n"], "no HL7", True),
    "endless": (itertools.repeat(b"x" * 5000), "does not end", True),
    "silence": ([SILENCE], "in time", True),
    "closed": ([], "closed the connection", True),
}


@pytest.fixture(autouse=True)
def _short_follow_up(monkeypatch):
    monkeypatch.setattr(mllp, "_FOLLOW_UP_SECONDS", 0.05)


@pytest.mark.parametrize("case", ACCEPTED)
def test_positive_acknowledgements(case):
    with scripted_ris(ACCEPTED[case]) as peer:
        assert peer.send([oru()]) is None


@pytest.mark.parametrize("case", NOT_ACCEPTED)
def test_other_answers(case):
    pieces, cause, may_be_stored = NOT_ACCEPTED[case]
    with scripted_ris(pieces) as peer:
        error = failure(peer, oru())
    assert cause in str(error)
    assert error.may_be_stored is may_be_stored


def test_the_receivers_words_stay_out_of_the_log(caplog):
    with scripted_ris([ack("AE", more="\rERR|||204|E||||No patient \\Zz\\ Doe")]) as peer:
        error = failure(peer, oru())
    assert "Doe" in error.explanation
    assert "Doe" not in str(error) + caplog.text


def test_a_refused_withdrawal_does_not_hold_up_the_result():
    with closing(Ris()) as ris:
        peer = MllpReceiver(host="127.0.0.1", port=ris.port, timeout_seconds=20)
        ris.verdict = lambda message: "AE" if message["MSH.10"] == "w" else "AA"
        assert "could not be withdrawn" in peer.send([oru("w"), oru()])
        assert [each["PID.3"] for each in ris.stored] == ["Müller"]
        ris.verdict = lambda message: None
        assert not failure(peer, oru("w"), oru()).may_be_stored
        assert len(ris.seen) == 3


def test_tls(tmp_path):
    files = certificates(tmp_path)
    only_ca = {"ca": files["ca"]}

    def peer(receiver, tls):
        return peer_for(Destination(**receiver.destination, tls=tls), Settings())

    with (
        closing(Ris(server_tls(files))) as ris,
        closing(Ris(server_tls(files, mutual=True))) as strict,
        closing(Hook(server_tls(files))) as hook,
    ):
        for receiver, tls in ((ris, only_ca), (strict, files), (hook, only_ca)):
            assert "nothing was" in peer(receiver, tls).check()
            assert receiver.seen == []
            message = {"id": "m1", "body": "{}"} if receiver is hook else oru()
            peer(receiver, tls).send([message])
            untrusted = failure(peer(receiver, {}), message)
            assert "CERTIFICATE_VERIFY_FAILED" in str(untrusted)
            assert not untrusted.may_be_stored
            assert len(receiver.stored) == 1
        failure(peer(strict, only_ca), oru())
        failure(peer(ris, None), oru())
        with pytest.raises(DeliveryError, match="closes the connection"):
            peer(strict, only_ca).check()
        assert len(strict.stored) == len(ris.stored) == 1


def test_nobody_listens():
    error = failure(MllpReceiver(host="127.0.0.1", port=free_port(), timeout_seconds=20), oru())
    assert "Connection refused" in str(error)
    assert not error.may_be_stored


BUNDLE = {"id": "m1", "body": json.dumps({"entry": [{}, {}]})}
TOKEN = "t0ken-of-the-test"


def responses(*statuses, kind="transaction-response"):
    return {"resourceType": "Bundle", "type": kind, "entry": [{"response": {"status": s}} for s in statuses]}


@pytest.fixture(scope="module")
def web():
    with closing(HttpPeer()) as peer:
        yield peer


def client(kind, web, status, document=None, headers=None, **fields):
    web.seen.clear()
    web.answer = lambda *_: (status, headers or {}, [json.dumps(document).encode()])
    address = {"url": f"{web.url}/base/?key={TOKEN}", "authorization": f"Bearer {TOKEN}"}
    return kind(**address, timeout_seconds=20, tls=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), **fields)


@pytest.mark.parametrize(
    ("status", "document", "cause", "may_be_stored"),
    [
        (200, "<html>Sign in</html>", "not for each entry", True),
        (202, None, "not for each entry", True),
        (200, responses("201"), "not for each entry", True),
        (200, responses("201", "201", kind="batch-response"), "not for each entry", True),
        (200, responses("201 Created", "412 Precondition Failed"), "1 of the 2", True),
        (
            400,
            {"issue": [{"diagnostics": f"No patient for {TOKEN}"}]},
            "HTTP 400 (No patient for ...)",
            False,
        ),
        (401, {"issue": [{"diagnostics": TOKEN}]}, "authorization", False),
        (503, None, "HTTP 503", False),
        (504, None, "HTTP 504", True),
    ],
)
def test_a_transaction_that_did_not_go_through(web, status, document, cause, may_be_stored):
    peer = client(FhirServer, web, status, document)
    error = failure(peer, BUNDLE)
    assert cause in error.explanation
    assert error.may_be_stored is may_be_stored
    assert TOKEN not in error.explanation + repr(peer)


def test_a_fhir_server_is_checked_by_reading(web):
    client(FhirServer, web, 200, responses("200 OK", "201")).send([BUNDLE])
    assert "4.0.1" in client(FhirServer, web, 200, {"fhirVersion": "4.0.1"}).check()
    assert [request[:2] for request in web.seen] == [("GET", f"/base/metadata?key={TOKEN}")]
    for document, cause in (({"fhirVersion": "3.0.2"}, "not R4"), ("<html>", "not FHIR")):
        with pytest.raises(DeliveryError, match=cause):
            client(FhirServer, web, 200, document).check()


@pytest.mark.parametrize("kind", [FhirServer, WebhookReceiver])
@pytest.mark.parametrize("status", [301, 303, 307])
def test_redirects_are_not_followed(web, kind, status):
    peer = client(kind, web, status, headers={"Location": f"{web.url}/elsewhere"})
    assert "redirects are not followed" in str(failure(peer, BUNDLE))
    assert len(web.seen) == 1


def test_an_endless_http_answer(web):
    peer = client(WebhookReceiver, web, 200, secret=SECRET)
    web.answer = lambda *_: (200, {}, itertools.repeat(b"x" * 2**20))
    assert "does not end" in str(failure(peer, BUNDLE))
    assert SECRET not in repr(peer)
