"""The forms of a result that are messages, and no DICOM objects."""

from enum import StrEnum
from typing import TypedDict


class MessageFormat(StrEnum):
    """Each is named as the protocol that carries it."""

    HL7 = "hl7"
    FHIR = "fhir"
    WEBHOOK = "webhook"


MEDIA_TYPES = {
    MessageFormat.HL7: "x-application/hl7-v2+er7",
    MessageFormat.FHIR: "application/fhir+json",
    MessageFormat.WEBHOOK: "application/json",
}


class Message(TypedDict):
    """As it is sent, in UTF-8, and as it is stored for a retry."""

    id: str
    body: str
