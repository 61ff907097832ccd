"""What the HTTP status of a FHIR server or a webhook says of a message."""

from http import HTTPStatus

from nodulecad.connections import CHECK_ADDRESS
from nodulecad.errors import DeliveryError

_MAY_HAVE_ACTED = (
    HTTPStatus.SEE_OTHER,
    HTTPStatus.INTERNAL_SERVER_ERROR,
    HTTPStatus.BAD_GATEWAY,
    HTTPStatus.GATEWAY_TIMEOUT,
)
NOT_LET_IN = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)


def check_status(status: int, comment: str = "") -> None:
    if HTTPStatus.OK <= status < HTTPStatus.MULTIPLE_CHOICES:
        return
    cause = f"The destination answered HTTP {status}"
    if status < HTTPStatus.BAD_REQUEST:
        cause += ": redirects are not followed, so give its final url"
    elif status in NOT_LET_IN:
        cause += f": {CHECK_ADDRESS}"
    raise DeliveryError(cause, comment, may_be_stored=status in _MAY_HAVE_ACTED)
