"""Who may call what. It is checked before any route runs or any body is read, so no route can forget it."""

import hashlib
import hmac
import logging
import re

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from nodulecad import limits
from nodulecad.api.problems import problem
from nodulecad.logs import event
from nodulecad.settings import ApiKey, Settings
from nodulecad.storage.audit import Actor

_LOOPBACK_NAMES = ("localhost", "127.0.0.1", "[::1]")
_PROBES = ("/health", "/ready")
_WITHOUT_KEY = re.compile(r"/(health|ready|docs|openapi\.json|static/.*)?")
"""These hold no patient data. The pages ask for a key themselves."""

_FEEDBACK = re.compile(r"/studies/[^/]+/(feedback(/[^/]+)?|series/[^/]+/review)")
"""All that the review role may change."""

_SAFETY_HEADERS = {
    "Cache-Control": "no-store",
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob: data:; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


class AccessControl:
    """Checks host, origin, key, role and size, and leaves the caller in ``request.state``."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._hosts = {name.lower() for name in (*_LOOPBACK_NAMES, settings.host, *settings.allowed_hosts)}
        if settings.public_url:
            self._hosts.add(str(settings.public_url.host))
        self._hosts.discard("0.0.0.0")  # A web page can reach a loopback service by this address.
        self._origins = settings.allowed_origins
        self._keys = [(_hashed(key.key.get_secret_value().encode()), key) for key in settings.api_keys]

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        headers = Headers(scope=scope)
        key = self._key(headers)
        address = scope["client"][0] if scope.get("client") else ""
        scope.setdefault("state", {})["actor"] = Actor(name=key.name if key else "local", address=address)
        scope["state"]["role"] = key.role if key else "write"
        refusal = self._foreign(scope, headers) or self._unauthorised(scope, key)
        if refusal is not None:
            event("request refused", logging.WARNING, address=address, status=refusal.status_code)

        async def send_safely(message: Message) -> None:
            if message["type"] == "http.response.start":
                outgoing = MutableHeaders(scope=message)
                for name, value in _SAFETY_HEADERS.items():
                    outgoing.setdefault(name, value)
            await send(message)

        await (refusal or self._app)(scope, _limited(receive, headers), send_safely)

    def _key(self, headers: Headers) -> ApiKey | None:
        scheme, _, offered = headers.get("authorization", "").partition(" ")
        digest = _hashed(offered.strip().encode("latin-1"))
        matches = [key for known, key in self._keys if hmac.compare_digest(known, digest)]
        return matches[0] if matches and scheme.lower() == "bearer" else None

    def _foreign(self, scope: Scope, headers: Headers) -> Response | None:
        """A page on another site can make a browser call us, by its own name (DNS rebinding) or by ours."""
        host = headers.get("host", "").lower()
        if re.sub(r":\d+$", "", host) not in self._hosts and scope["path"] not in _PROBES:
            return problem(400, "This host name is not in ALLOWED_HOSTS")
        origin = headers.get("origin")
        if origin is not None and origin.lower() not in (f"http://{host}", f"https://{host}", *self._origins):
            return problem(403, "This origin is not in ALLOWED_ORIGINS")
        return None

    def _unauthorised(self, scope: Scope, key: ApiKey | None) -> Response | None:
        if not self._keys or _WITHOUT_KEY.fullmatch(scope["path"]):
            return None
        if key is None:
            return problem(
                401, "Send an API key as 'Authorization: Bearer KEY'", {"WWW-Authenticate": "Bearer"}
            )
        if scope["method"] in ("GET", "HEAD") or key.role == "write":
            return None
        if not _FEEDBACK.fullmatch(scope["path"]):
            return problem(403, "This call needs a key with the write role")
        return (
            None
            if key.role == "review"
            else problem(403, "This call needs a key with the review or write role")
        )


def _hashed(key: bytes) -> bytes:
    """Digests are all of one length, so not even a key's length shows in the time of a comparison."""
    return hashlib.sha256(key).digest()


def _limited(receive: Receive, headers: Headers) -> Receive:
    """Uploads of files go to the disk as they come; any other body is held in memory."""
    is_upload = headers.get("content-type", "").lower().startswith(("application/dicom", "multipart/"))
    limit = limits.MAX_FILE_BYTES if is_upload else limits.MAX_TEXT_BYTES
    declared, received = int(headers.get("content-length", 0)), 0

    async def receive_within_limit() -> Message:
        nonlocal received
        if declared <= limit:
            message = await receive()
            received += len(message.get("body", b""))
            if received <= limit:
                return message
        raise HTTPException(413, f"The body exceeds the limit of {limit:,} bytes")

    return receive_within_limit
