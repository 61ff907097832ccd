"""Sending a file to a destination by STOW-RS."""

import ssl
import uuid
from dataclasses import dataclass
from pathlib import Path

from nodulecad.errors import DeliveryError
from nodulecad.logs import describe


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
