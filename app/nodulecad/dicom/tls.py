"""TLS contexts, of version 1.2 or later."""

import ssl
from pathlib import Path

from nodulecad.errors import ConfigurationError


def tls_context(
    certificate: Path | None, key: Path | None, ca: Path | None, *, server: bool
) -> ssl.SSLContext:
    """The peer must prove who it is. A client also checks that the server's certificate names the host.

    Args:
        certificate: Ours, which a client need not have.
        ca: The authority that signs the peer's. By default the system's.
    """
    try:
        context = ssl.create_default_context(
            ssl.Purpose.CLIENT_AUTH if server else ssl.Purpose.SERVER_AUTH, cafile=ca
        )
        if certificate:
            context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        files = ", ".join(str(each) for each in (certificate, key, ca) if each)
        raise ConfigurationError(f"Not a PEM certificate, key or CA: {files}") from error
    context.verify_mode = ssl.CERT_REQUIRED
    return context
