"""Posting a transaction to a FHIR server, and reading what became of it."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from nodulecad.connections import CHECK_ADDRESS, HttpAnswer, HttpPeer
from nodulecad.errors import DeliveryError
from nodulecad.messages.formats import MEDIA_TYPES, Message, MessageFormat
from nodulecad.messages.http_status import NOT_LET_IN, check_status

_MEDIA_TYPE = MEDIA_TYPES[MessageFormat.FHIR]
_STORED = re.compile(r"20[014]\b")


class _Details(BaseModel):
    text: str = ""


class _Issue(BaseModel):
    diagnostics: str = ""
    details: _Details = _Details()


class _OperationOutcome(BaseModel):
    issue: list[_Issue] = []


class _Response(BaseModel):
    status: str
    outcome: _OperationOutcome = _OperationOutcome()


class _Entry(BaseModel):
    response: _Response


class _TransactionResponse(BaseModel):
    type: Literal["transaction-response"]
    entry: list[_Entry]


class _CapabilityStatement(BaseModel):
    version: str = Field(alias="fhirVersion", pattern=r"^[0-9][\w.-]{0,20}$")


@dataclass(frozen=True, kw_only=True)
class FhirServer(HttpPeer):
    """``url`` is the server's base."""

    def send(self, messages: Sequence[Message]) -> None:
        """Only an answer that has every entry stored counts: a proxy's login page comes with 200 too."""
        headers = {"Content-Type": f"{_MEDIA_TYPE}; charset=utf-8", "Prefer": "return=minimal"}
        for message in messages:
            answer = self._ask("POST", "", message["body"].encode(), headers)
            try:
                entries = _TransactionResponse.model_validate_json(answer.body).entry
            except ValidationError:
                entries = []
            if len(entries) != len(json.loads(message["body"])["entry"]):
                raise DeliveryError(
                    f"The destination answered HTTP {answer.status}, but not for each entry of the "
                    f"transaction: {CHECK_ADDRESS}",
                    may_be_stored=True,
                )
            if failed := [each.response for each in entries if not _STORED.match(each.response.status)]:
                raise DeliveryError(
                    f"The destination did not store {len(failed)} of the {len(entries)} entries",
                    self._comment(failed[0].outcome),
                    may_be_stored=True,
                )

    def check(self) -> str:
        answer = self._ask("GET", "/metadata", None, {})
        try:
            version = _CapabilityStatement.model_validate_json(answer.body).version
        except ValidationError:
            raise DeliveryError(f"The destination's answer is not FHIR: {CHECK_ADDRESS}") from None
        if not version.startswith("4."):
            raise DeliveryError(f"The destination speaks FHIR {version}, not R4")
        return f"answers as FHIR {version}; nothing was stored"

    def _ask(self, method: str, path: str, body: bytes | None, headers: dict[str, str]) -> HttpAnswer:
        base, mark, query = self.url.partition("?")
        url = base.rstrip("/") + path + mark + query
        answer = self.request(method, url, body, headers | {"Accept": _MEDIA_TYPE})
        try:
            comment = self._comment(_OperationOutcome.model_validate_json(answer.body))
        except ValidationError:
            comment = ""
        # A server that turns us away may quote what we gave it.
        check_status(answer.status, "" if answer.status in NOT_LET_IN else comment)
        return answer

    def _comment(self, outcome: _OperationOutcome) -> str:
        comment = "; ".join(filter(None, (each.diagnostics or each.details.text for each in outcome.issue)))
        for credential in (self.url.partition("?")[2], (self.authorization or "").rpartition(" ")[2]):
            comment = comment.replace(credential, "...") if credential else comment
        return comment
