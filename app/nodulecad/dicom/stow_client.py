"""Sending a file to a destination by STOW-RS."""

import json
import uuid
from http import HTTPStatus
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

from pynetdicom.dsutils import split_dataset

from nodulecad.connections import CHECK_ADDRESS, HttpPeer
from nodulecad.dicom.statuses import DUPLICATE_INSTANCE
from nodulecad.errors import DeliveryError

Attributes = dict[str, list[Any]]
"""The values of each tag. Those of a sequence are attributes again."""

# Of the Store Instances Response Module (PS3.18 annex I).
_STORED, _FAILED, _OTHER_FAILURES = "00081199", "00081198", "0008119A"
_INSTANCE_UID, _FAILURE_REASON, _ERROR_COMMENT = "00081155", "00081197", "00000902"

_WITH_RESPONSE_MODULE = (HTTPStatus.OK, HTTPStatus.ACCEPTED, HTTPStatus.CONFLICT)
_WITHOUT_SEARCH = (HTTPStatus.METHOD_NOT_ALLOWED, HTTPStatus.NOT_IMPLEMENTED)
_FROM_GATEWAY = (HTTPStatus.BAD_GATEWAY, HTTPStatus.GATEWAY_TIMEOUT)


class DicomWebServer(HttpPeer):
    """A DICOMweb service; ``url`` is its root, to which ``/studies`` is added (PS3.18 10.5)."""

    def store(self, file: Path) -> None:
        """Only an answer that names the instance counts: a proxy's login page comes with 200 too."""
        boundary = uuid.uuid4().hex
        head, tail = f"--{boundary}\r\nContent-Type: application/dicom\r\n\r\n", f"\r\n--{boundary}--\r\n"
        content_type = f'multipart/related; type="application/dicom"; boundary={boundary}'
        body = head.encode() + file.read_bytes() + tail.encode()
        status, media_type, answer = self._request("POST", "/studies", body, {"Content-Type": content_type})

        response = _response_module(media_type, answer) if status in _WITH_RESPONSE_MODULE else {}
        if failures := response.get(_FAILED, []) + response.get(_OTHER_FAILURES, []):
            reason = _first(failures[0], _FAILURE_REASON)
            if reason == str(DUPLICATE_INSTANCE):
                return
            code = f"failure reason 0x{int(reason):04X}" if reason.isdecimal() else "no reason given"
            raise DeliveryError(
                f"The destination did not store the report: {code}", _first(failures[0], _ERROR_COMMENT)
            )
        if status not in (HTTPStatus.OK, HTTPStatus.ACCEPTED):
            raise DeliveryError(
                f"The destination did not store the report: HTTP {status}",
                may_be_stored=status in _FROM_GATEWAY,
            )
        stored = [_first(item, _INSTANCE_UID) for item in response.get(_STORED, [])]
        if split_dataset(file)[0].MediaStorageSOPInstanceUID not in stored:
            raise DeliveryError(
                f"The destination answered HTTP {status}, but does not list the report as stored: "
                + CHECK_ADDRESS,
                may_be_stored=True,
            )

    def echo(self) -> None:
        """Search for a study that cannot exist. A service that only stores answers 405 or 501."""
        status, media_type, answer = self._request("GET", "/studies?StudyInstanceUID=2.25.0", None, {})
        if status not in (HTTPStatus.OK, HTTPStatus.NO_CONTENT, *_WITHOUT_SEARCH):
            raise DeliveryError(f"The destination answered HTTP {status}: {CHECK_ADDRESS}")
        is_no_match = b"".join(answer.split()) in (b"", b"[]") or "dicom" in media_type
        if status == HTTPStatus.OK and not is_no_match:
            raise DeliveryError(f"The destination's answer is not DICOMweb: {CHECK_ADDRESS}")

    def _request(
        self, method: str, path: str, body: bytes | None, headers: dict[str, str]
    ) -> tuple[int, str, bytes]:
        """The answer's status, media type and body."""
        url = self.url.rstrip("/") + path
        answer = self.request(method, url, body, headers | {"Accept": "application/dicom+json"})
        return answer.status, answer.media_type, answer.body


def _response_module(media_type: str, body: bytes) -> Attributes:
    """Empty where the body is something else. Some servers answer in XML whatever they are asked for."""
    try:
        if "xml" in media_type:
            return _from_xml(ElementTree.fromstring(body))
        document = json.loads(body)
        return _from_json(document[0] if isinstance(document, list) else document)
    except (ValueError, LookupError, TypeError, AttributeError, ElementTree.ParseError):
        return {}


def _from_json(dataset: dict[str, Any]) -> Attributes:
    """PS3.18 annex F."""
    return {
        tag.upper(): [_from_json(v) if isinstance(v, dict) else v for v in attribute.get("Value") or []]
        for tag, attribute in dataset.items()
    }


def _from_xml(dataset: ElementTree.Element) -> Attributes:
    """PS3.19 A.1."""
    return {
        attribute.attrib["tag"].upper(): [
            _from_xml(v) if v.tag.endswith("Item") else v.text for v in attribute
        ]
        for attribute in dataset
    }


def _first(item: object, tag: str) -> str:
    values = item.get(tag) if isinstance(item, dict) else None
    return str(values[0]).strip(" \0") if values else ""
