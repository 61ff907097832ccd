"""Posting to a webhook, signed as Standard Webhooks lays down."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import urlsplit

from standardwebhooks import Webhook

from nodulecad.connections import HttpPeer, check_connection
from nodulecad.messages.formats import MEDIA_TYPES, Message, MessageFormat
from nodulecad.messages.http_status import check_status

_PORTS = {"http": 80, "https": 443}


@dataclass(frozen=True, kw_only=True)
class WebhookReceiver(HttpPeer):
    secret: str | None = field(default=None, repr=False)

    def send(self, messages: Sequence[Message]) -> None:
        """A retry has the same ID and body. Its time and signature are new: receivers refuse old ones."""
        for message in messages:
            moment = datetime.now(UTC)
            headers = {
                "Content-Type": MEDIA_TYPES[MessageFormat.WEBHOOK],
                "webhook-id": message["id"],
                "webhook-timestamp": str(int(moment.timestamp())),
            }
            if self.secret:
                headers["webhook-signature"] = Webhook(self.secret).sign(
                    message["id"], moment, message["body"]
                )
            check_status(self.request("POST", self.url, message["body"].encode(), headers).status)

    def check(self) -> str:
        """Any request might set off whatever the webhook does, so none is made."""
        address = urlsplit(self.url)
        tls = self.tls if address.scheme == "https" else None
        port = address.port or _PORTS[address.scheme]
        check_connection(str(address.hostname), port, self.timeout_seconds, tls)
        unsigned = "" if self.secret else ". It has no secret, so results go unsigned"
        return f"takes connections; nothing was posted{unsigned}"
