"""Another DICOM node, as we call it."""

import ssl
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class DicomPeer:
    ae_title: str
    host: str
    port: int
    our_ae_title: str
    timeout_seconds: float
    tls: ssl.SSLContext | None = None

    @property
    def address(self) -> str:
        return f"{self.host}:{self.port}"
