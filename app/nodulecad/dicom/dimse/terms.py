"""What both sides of an association state, and what they agree on (PS3.8 7.1)."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

from pydicom.uid import UID
from pynetdicom import PYNETDICOM_IMPLEMENTATION_UID, PYNETDICOM_IMPLEMENTATION_VERSION
from pynetdicom.pdu_primitives import A_ASSOCIATE, ImplementationVersionNameNotification

from nodulecad.dicom.dimse.link import PDU_BYTES, ProtocolError

_APPLICATION_CONTEXT = UID("1.2.840.10008.3.1.1.1")


@dataclass(frozen=True, kw_only=True)
class Terms:
    """The transfer syntax of each accepted context, and the largest PDU that the peer takes; 0 is any."""

    syntaxes: dict[int, str]
    largest_pdu: int

    @classmethod
    def of(cls, acceptance: A_ASSOCIATE, *, peer: A_ASSOCIATE) -> Self:
        results = acceptance.presentation_context_definition_results_list
        return cls(
            syntaxes={c.context_id: c.transfer_syntax[0] for c in results if c.context_id and c.result == 0},
            largest_pdu=peer.maximum_length_received or 0,
        )


def our_statement(calling_ae_title: str, called_ae_title: str) -> A_ASSOCIATE:
    """A request or an acceptance without its contexts. With no extended negotiation, the defaults hold."""
    statement = A_ASSOCIATE()
    statement.application_context_name = _APPLICATION_CONTEXT
    statement.calling_ae_title, statement.called_ae_title = calling_ae_title, called_ae_title
    statement.maximum_length_received = PDU_BYTES
    statement.implementation_class_uid = PYNETDICOM_IMPLEMENTATION_UID
    version = ImplementationVersionNameNotification()
    version.implementation_version_name = PYNETDICOM_IMPLEMENTATION_VERSION
    statement.user_information.append(version)
    return statement


@contextmanager
def malformed(what: str) -> Iterator[None]:
    try:
        yield
    except Exception as error:  # pynetdicom raises many kinds on bad bytes, AssertionError among them.
        raise ProtocolError(f"{what} is malformed") from error
