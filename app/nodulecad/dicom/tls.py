"""TLS contexts in which each side proves who it is."""

import ssl
from pathlib import Path

from nodulecad.errors import ConfigurationError


def mutual_context(certificate: Path, key: Path, ca: Path, *, server: bool) -> ssl.SSLContext:
    """TLS 1.2 or later. A client also checks that the server's certificate names the host."""
    try:
        context = ssl.create_default_context(
            ssl.Purpose.CLIENT_AUTH if server else ssl.Purpose.SERVER_AUTH, cafile=ca
        )
        context.load_cert_chain(certificate, key, password="")
    except ssl.SSLError as error:
        raise ConfigurationError(
            f"{certificate}, {key} and {ca} are not a PEM certificate, key and CA"
        ) from error
    context.verify_mode = ssl.CERT_REQUIRED
    return context
