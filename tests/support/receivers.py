"""A RIS on python-hl7's MLLP server, Medplum's FHIR server and a webhook, all on loopback."""

import asyncio
import json
import ssl
import subprocess
import threading
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import hl7
import httpx
from hl7.mllp import start_hl7_server
from standardwebhooks import Webhook

from tests.support.environment import missing, need_tool

MEDPLUM = Path(__file__).resolve().parents[2] / ".medplum"
SECRET = "whsec_" + "dGVzdHMgb25seSwgYW5kIG5vYm9keSdzIHNlY3JldA=="


def server_tls(files, *, mutual=False):
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=files["ca"])
    context.load_cert_chain(files["certificate"], files["key"])
    context.verify_mode = ssl.CERT_REQUIRED if mutual else ssl.CERT_NONE
    return context


def observations(message, name):
    return [each for each in message.segments("OBX") if each.extract_field(1, 3) == name]


def observed(message, name):
    """The value of the one OBX of this name."""
    (found,) = observations(message, name)
    return found.extract_field(1, 5)


class Ris:
    """``verdict`` gives each message's acknowledgement code, or None to keep it and hang up."""

    def __init__(self, tls=None):
        self.seen, self.stored, self.verdict = [], [], lambda message: "AA"
        started = threading.Event()
        self._thread = threading.Thread(target=asyncio.run, args=(self._serve(tls, started),), daemon=True)
        self._thread.start()
        started.wait()

    @property
    def destination(self):
        return {"name": "RIS", "protocol": "hl7", "host": "127.0.0.1", "port": self.port}

    def of_study(self, uid):
        """With the withdrawals of its results."""
        own = {each["OBR.3"] for each in self.stored if observed(each, "110180") == uid}
        return [each for each in self.stored if each["OBR.3"] in own]

    def standing(self, uid):
        """As a RIS files them, by patient, order and result: the last message, and its live findings."""
        last, findings = {}, {}
        for message in self.of_study(uid):
            key = message["PID.3"], message["OBR.18"], message["OBR.3"]
            last[key] = message
            for each in observations(message, "FINDING"):
                findings.setdefault(key, {})[str(each[4])] = str(each[11]) in "FC"
        return [
            (message, sum(findings.get(key, {}).values()))
            for key, message in last.items()
            if message["OBX.11"] != "W"
        ]

    async def _serve(self, tls, started):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        async with await start_hl7_server(
            self._answer, "127.0.0.1", 0, ssl=tls, encoding="utf-8", limit=2**22
        ) as server:
            self.port = server.sockets[0].getsockname()[1]
            started.set()
            await self._stop.wait()

    async def _answer(self, reader, writer):
        with closing(writer), suppress(asyncio.IncompleteReadError, OSError):
            self.seen.append(block := await reader.readblock())
            message = hl7.parse(block)
            code = self.verdict(message)
            if code in ("AA", None):
                self.stored.append(message)
            if code:
                writer.writemessage(message.create_ack(code))
                await writer.drain()

    def close(self):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()


class HttpPeer:
    """``answer`` takes a request's method, path, headers and body, and gives a status, headers and pieces."""

    def __init__(self, answer=None, tls=None):
        self.seen, self.answer = [], answer or self.accept
        peer = self

        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                length = int(self.headers.get("Content-Length", 0))
                if len(body := self.rfile.read(length)) < length:
                    return
                peer.seen.append(request := (self.command, self.path, dict(self.headers), body))
                status, headers, pieces = peer.answer(*request)
                with suppress(OSError):
                    self.send_response(status)
                    for header in headers.items():
                        self.send_header(*header)
                    self.end_headers()
                    self.wfile.writelines(pieces)

            def do_GET(self):
                self.do_POST()

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = f"http{'s' * bool(tls)}://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def accept(self, *_):
        return 204, {}, []

    def close(self):
        self._server.shutdown()
        self._server.server_close()


class Hook(HttpPeer):
    """Keeps the documents whose signature holds."""

    def __init__(self, tls=None):
        self.stored = []
        super().__init__(tls=tls)

    @property
    def destination(self):
        return {"name": "hook", "protocol": "webhook", "url": f"{self.url}/hook", "secret": SECRET}

    def accept(self, _method, _path, headers, body):
        self.stored.append(Webhook(SECRET).verify(body, headers))
        return 204, {}, []

    def of_study(self, uid):
        return [each for each in self.stored if each["study_uid"] == uid]

    def standing(self, uid):
        results = {}
        for document in self.of_study(uid):
            for each in document["report"]["withdraws"]:
                results.pop(each["result_id"], None)
            results[document["report"]["result_id"]] = document
        return list(results.values())


class Fhir(HttpPeer):
    """Medplum's server, which validates what it is sent, behind a front that a test can take down."""

    def __init__(self):
        if not MEDPLUM.is_dir():
            missing("Medplum is not installed: run 'make install-medplum'")
        command = [need_tool("node"), Path(__file__).with_name("fhir_server.mjs"), MEDPLUM]
        self._process = subprocess.Popen(command, stdout=subprocess.PIPE)
        base = f"http://127.0.0.1:{int(self._process.stdout.readline())}"
        self.http = httpx.Client(base_url=base, trust_env=False, timeout=60)
        self._one_at_a_time = threading.Lock()
        super().__init__()

    @property
    def destination(self):
        return {"name": "FHIR", "protocol": "fhir", "url": self.url}

    def accept(self, method, path, _headers, body):
        with self._one_at_a_time:
            response = self.http.request(method, path, content=body)
        return response.status_code, {"Content-Type": "application/fhir+json"}, [response.content]

    def resources(self, kind):
        found = []
        while page := self.http.get(f"/{kind}?_count=1000&_offset={len(found)}").json().get("entry"):
            found += [each["resource"] for each in page]
        return found

    def of_study(self, uid):
        return [each for each in self.resources("DiagnosticReport") if f':{uid}"' in json.dumps(each)]

    def standing(self, uid):
        """Each report that is not retracted, and how many of its findings are not, listed in it or not."""
        names = [
            each["identifier"][0]["value"]
            for each in self.resources("Observation")
            if each["status"] != "entered-in-error" and each["code"]["coding"][0]["code"] == "FINDING"
        ]
        return [
            (report, sum(name.startswith(report["identifier"][0]["value"]) for name in names))
            for report in self.of_study(uid)
            if report["status"] != "entered-in-error"
        ]

    def close(self):
        super().close()
        self.http.close()
        self._process.kill()
        self._process.communicate()
