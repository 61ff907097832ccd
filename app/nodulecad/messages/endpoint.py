"""What a FHIR server and a webhook have in common."""

import ssl
from dataclasses import dataclass, field
from http import HTTPStatus

from nodulecad.connections import CHECK_ADDRESS, HttpAnswer, http_request
from nodulecad.errors import DeliveryError

_MAY_HAVE_ACTED = (
    HTTPStatus.SEE_OTHER,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.GATEWAY_TIMEOUT,
)
NOT_LET_IN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


@dataclass(frozen=True, kw_only=True)
class Endpoint:
    """A URL may hold a secret too, so no error names it."""

    url: str = field(repr=False)
    timeout_seconds: float
    tls: ssl.SSLContext
    authorization: str | None = field(default=None, repr=False)

    def request(self, method: str, url: str, body: bytes | None, headers: dict[str, str]) -> HttpAnswer:
        return http_request(
            method,
            url,
            body,
            headers,
            authorization=self.authorization,
            timeout_seconds=self.timeout_seconds,
            tls=self.tls,
        )


def check_status(status: int, comment: str = "") -> None:
    if HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
        return
    cause = f"The destination answered HTTP {status}"
    if status < HTTPStatus.BAD_REQUEST:
        cause += ": redirects are not followed, so give its final url"
    elif status in NOT_LET_IN:
        cause += f": {CHECK_ADDRESS}"
    raise DeliveryError(cause, comment, may_be_stored=status in _MAY_HAVE_ACTED)
