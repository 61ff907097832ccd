"""Sending a file to a destination, by C-STORE or by STOW-RS."""

import socket
import ssl
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pydicom
from pydicom.uid import ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import AE, evt
from pynetdicom.association import Association
from pynetdicom.status import code_to_category

from nodulecad.errors import DeliveryError
from nodulecad.logs import describe

VERIFICATION = "1.2.840.10008.1.1"


@dataclass(frozen=True, kw_only=True)
class DicomNode:
    """A Storage SCP."""

    ae_title: str
    host: str
    port: int
    our_ae_title: str
    timeout_seconds: float
    tls: ssl.SSLContext | None = None

    def store(self, file: Path) -> None:
        dataset = pydicom.dcmread(file)
        with self._association(dataset.SOPClassUID) as association:
            _check(association.send_c_store(dataset))

    def echo(self) -> None:
        with self._association(VERIFICATION) as association:
            _check(association.send_c_echo())

    @contextmanager
    def _association(self, sop_class: str) -> Iterator[Association]:
        ae = AE(self.our_ae_title)
        ae.connection_timeout = ae.acse_timeout = ae.dimse_timeout = ae.network_timeout = self.timeout_seconds
        ae.add_requested_context(sop_class, [ExplicitVRLittleEndian, ImplicitVRLittleEndian])
        connected = []

        def on_open(event: evt.Event) -> None:
            connection = event.assoc.dul.socket.socket  # type: ignore[union-attr]
            connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # type: ignore[union-attr]
            # pynetdicom would block for ever on a peer that stops reading.
            connection.settimeout(self.timeout_seconds)  # type: ignore[union-attr]
            connected.append(True)

        try:
            association = ae.associate(
                self.host,
                self.port,
                ae_title=self.ae_title,
                tls_args=(self.tls, self.host) if self.tls else None,
                evt_handlers=[(evt.EVT_CONN_OPEN, on_open)],
            )
        except OSError as error:
            raise DeliveryError(f"Cannot reach {self.host}: {describe(error)}") from error
        if not association.is_established:
            raise DeliveryError(self._refusal(association, sop_class, connected=bool(connected)))
        try:
            yield association
        except RuntimeError as error:
            raise DeliveryError("The destination ended the association") from error
        finally:
            association.release()

    def _refusal(self, association: Association, sop_class: str, *, connected: bool) -> str:
        if not connected:
            return f"Cannot connect to {self.host}:{self.port}{', or TLS failed' if self.tls else ''}"
        if association.is_rejected and (answer := association.acceptor.primitive):
            return f"The destination rejected the association: {answer.reason_str}"
        if association.rejected_contexts:
            return f"The destination does not accept {pydicom.uid.UID(sop_class).name}"
        return "The destination did not answer the association request, or aborted it"


def _check(response: pydicom.Dataset) -> None:
    if "Status" not in response:
        raise DeliveryError("The destination did not answer in time, or aborted")
    if code_to_category(response.Status) not in ("Success", "Warning"):
        raise DeliveryError(f"The destination answered with status 0x{response.Status:04X}")


@dataclass(frozen=True, kw_only=True)
class DicomWebServer:
    """A DICOMweb service; ``url`` is its root, to which ``/studies`` is added (PS3.18 10.5)."""

    url: str
    timeout_seconds: float
    tls: ssl.SSLContext
    authorization: str | None = None

    def store(self, file: Path) -> None:
        boundary = uuid.uuid4().hex
        head, tail = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
        content_type = f'multipart/related; type="application/dicom"; boundary={boundary}'
        body = head.encode() + file.read_bytes() + tail.encode()
        status, answer = self._request("POST", "/studies", body, {"Content-Type": content_type})
        # 202 means warnings or failures; failures are listed in the Failed SOP Sequence.
        if status not in (200, 202) or (status == 202 and b'"00081197"' in answer):
            raise DeliveryError(f"The destination did not store the report: HTTP {status}")

    def echo(self) -> None:
        """Search for a study that cannot exist. A service that only stores answers 404, 405 or 501."""
        status, _ = self._request("GET", "/studies?StudyInstanceUID=2.25.0", None, {})
        if status not in (200, 204, 404, 405, 501):
            raise DeliveryError(f"The destination answered HTTP {status}")

    def _request(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, bytes]:
        import httpx

        headers = headers | {"Accept": "application/dicom+json"}
        if self.authorization:
            headers["Authorization"] = self.authorization
        try:
            # A proxy named in the environment is not a destination, and must not see patient data.
            response = httpx.request(
                method,
                self.url.rstrip("/") + path,
                content=body,
                headers=headers,
                timeout=self.timeout_seconds,
                verify=self.tls,
                trust_env=False,
            )
        except httpx.HTTPError as error:
            raise DeliveryError(f"Cannot reach the destination: {describe(error)}") from error
        return response.status_code, response.content
