"""Reading an association request, and accepting or rejecting it (PS3.8 7.1)."""

from dataclasses import dataclass
from enum import Enum

from pydicom.uid import UID, MediaStorageDirectoryStorage
from pynetdicom import (
    PYNETDICOM_IMPLEMENTATION_UID,
    PYNETDICOM_IMPLEMENTATION_VERSION,
    AllStoragePresentationContexts,
    build_context,
)
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RJ, A_ASSOCIATE_RQ
from pynetdicom.pdu_primitives import A_ASSOCIATE, ImplementationVersionNameNotification
from pynetdicom.presentation import negotiate_as_acceptor

from nodulecad.dicom.listener.link import PDU_BYTES, Link, ProtocolError
from nodulecad.dicom.sender import VERIFICATION
from nodulecad.dicom.transfer_syntaxes import TRANSFER_SYNTAXES

_APPLICATION_CONTEXT = UID("1.2.840.10008.3.1.1.1")
_SOP_CLASSES = {
    VERIFICATION,
    MediaStorageDirectoryStorage,
    *(context.abstract_syntax for context in AllStoragePresentationContexts),
}


class Rejection(Enum):
    """Result, source and reason (PS3.8 9.3.4)."""

    CALLING_AE_TITLE = 1, 1, 3
    CALLED_AE_TITLE = 1, 1, 7
    LOCAL_LIMIT = 2, 3, 2

    def send(self, link: Link) -> None:
        answer = A_ASSOCIATE()
        answer.result, answer.result_source, answer.diagnostic = self.value
        link.send(A_ASSOCIATE_RJ(answer).encode())


@dataclass(frozen=True, kw_only=True)
class Terms:
    """What was agreed: the transfer syntax of each accepted context, and the largest PDU the peer takes."""

    syntaxes: dict[int, str]
    largest_pdu: int


class Request:
    """What a peer asks for, and the answer that accepts all of it that we can."""

    def __init__(self, encoded: bytes) -> None:
        try:
            pdu = A_ASSOCIATE_RQ()
            pdu.decode(encoded)
            request = pdu.to_primitive()
            answer = _acceptance(request)
            self._answer = A_ASSOCIATE_AC(answer).encode()
        except Exception as error:  # pynetdicom raises many kinds on bad bytes, AssertionError among them.
            raise ProtocolError("The association request is malformed") from error
        self.calling_ae_title = request.calling_ae_title.strip()
        self.called_ae_title = request.called_ae_title.strip()
        results = answer.presentation_context_definition_results_list
        self._terms = Terms(
            syntaxes={c.context_id: c.transfer_syntax[0] for c in results if c.context_id and c.result == 0},
            largest_pdu=request.maximum_length_received or 0,
        )

    def accept(self, link: Link) -> Terms:
        link.send(self._answer)
        return self._terms


def _acceptance(request: A_ASSOCIATE) -> A_ASSOCIATE:
    """Extended negotiation goes unanswered, which leaves the default roles and limits (PS3.7 D.3.3)."""
    offered = request.presentation_context_definition_list
    # Building a context for every class that we take would copy thousands of UIDs for each association.
    wanted = {context.abstract_syntax for context in offered} & _SOP_CLASSES
    supported = [build_context(str(sop_class), list(TRANSFER_SYNTAXES)) for sop_class in wanted]
    answer = A_ASSOCIATE()
    answer.application_context_name = _APPLICATION_CONTEXT
    answer.calling_ae_title, answer.called_ae_title = request.calling_ae_title, request.called_ae_title
    answer.result = 0
    answer.presentation_context_definition_results_list, _ = negotiate_as_acceptor(offered, supported)
    answer.maximum_length_received = PDU_BYTES
    answer.implementation_class_uid = PYNETDICOM_IMPLEMENTATION_UID
    version = ImplementationVersionNameNotification()
    version.implementation_version_name = PYNETDICOM_IMPLEMENTATION_VERSION
    answer.user_information.append(version)
    return answer
