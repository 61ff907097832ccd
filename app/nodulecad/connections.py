"""Reaching a destination by TCP or HTTP, whatever is then said to it. Each fault is a ``DeliveryError``."""

import socket
import ssl
import time
from contextlib import suppress
from dataclasses import dataclass, field

from nodulecad.errors import DeliveryError
from nodulecad.logs import describe

CHECK_ADDRESS = "check its url and authorization"

_LONGEST_ANSWER_BYTES = 16 * 2**20
_REFUSAL_SECONDS = 0.3


@dataclass(frozen=True, kw_only=True)
class HttpAnswer:
    status: int
    media_type: str
    body: bytes


def connect(host: str, port: int, timeout_seconds: float, tls: ssl.SSLContext | None) -> socket.socket:
    try:
        connection = socket.create_connection((host, port), timeout_seconds)
    except (OSError, UnicodeError) as error:
        raise DeliveryError(f"Cannot connect to {host}:{port}: {describe(error)}") from error
    connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    try:
        return tls.wrap_socket(connection, server_hostname=host) if tls else connection
    except OSError as error:
        raise DeliveryError(f"TLS failed with {host}:{port}: {describe(error)}") from error


def check_connection(host: str, port: int, timeout_seconds: float, tls: ssl.SSLContext | None) -> None:
    """Connect and say nothing. Under TLS 1.3 a server refuses our certificate only after the handshake."""
    with connect(host, port, timeout_seconds, tls) as connection:
        connection.settimeout(_REFUSAL_SECONDS)
        with suppress(ConnectionError, ssl.SSLError):
            try:
                if connection.recv(1):
                    raise DeliveryError(f"{host}:{port} speaks first, so it is another kind of service")
            except TimeoutError:
                return
    raise DeliveryError(f"{host}:{port} closes the connection: check its TLS settings, and whom it lets in")


@dataclass(frozen=True, kw_only=True)
class HttpPeer:
    """A server that we call. Its URL may hold a secret too, so no error names it."""

    url: str = field(repr=False)
    timeout_seconds: float
    tls: ssl.SSLContext
    authorization: str | None = field(default=None, repr=False)

    def request(self, method: str, url: str, body: bytes | None, headers: dict[str, str]) -> HttpAnswer:
        """Only to this URL, and never to a redirect's target or a proxy that the environment names."""
        import httpx

        if self.authorization:
            headers = headers | {"Authorization": self.authorization}
        try:
            with httpx.stream(
                method,
                url,
                content=body,
                headers=headers,
                timeout=self.timeout_seconds,
                verify=self.tls,
                trust_env=False,
                follow_redirects=False,
            ) as response:
                answer, deadline = bytearray(), time.monotonic() + self.timeout_seconds
                for piece in response.iter_bytes():
                    answer += piece
                    if len(answer) > _LONGEST_ANSWER_BYTES or time.monotonic() > deadline:
                        raise DeliveryError("The destination's answer does not end", may_be_stored=True)
        except httpx.HTTPError as error:
            was_connected = not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
            raise DeliveryError(
                f"Cannot reach the destination: {describe(_system_error(error))}", may_be_stored=was_connected
            ) from error
        media_type = response.headers.get("content-type", "").lower()
        return HttpAnswer(status=response.status_code, media_type=media_type, body=bytes(answer))


def _system_error(error: BaseException) -> BaseException:
    """What lies under httpx's own error, such as a refused connection or a certificate that has expired."""
    cause: BaseException | None = error
    while cause and not isinstance(cause, OSError):
        cause = cause.__cause__ or cause.__context__
    return cause or error
