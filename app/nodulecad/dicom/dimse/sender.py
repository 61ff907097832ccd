"""Sending a file to a destination by C-STORE."""

import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import pydicom
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.dsutils import encode, split_dataset
from pynetdicom.pdu import A_ASSOCIATE_RJ, A_ASSOCIATE_RQ
from pynetdicom.status import code_to_category

from nodulecad.connections import connect
from nodulecad.dicom.dimse.association import ASSOCIATE_AC, ASSOCIATE_RJ, Association, ProtocolError
from nodulecad.dicom.dimse.commands import C_ECHO, C_STORE, VERIFICATION, Command
from nodulecad.dicom.dimse.negotiation import AcceptedContexts, malformed, new_a_associate, read_a_associate
from nodulecad.dicom.peers import DicomPeer
from nodulecad.dicom.statuses import DUPLICATE_INSTANCE
from nodulecad.errors import DeliveryError, InvalidInputError
from nodulecad.logs import describe

_CONTEXT = 1
_SYNTAXES = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]


class DicomNode(DicomPeer):
    """A Storage SCP. Each call has an association of its own, and raises ``DeliveryError`` if it fails."""

    def store(self, file: Path) -> None:
        """The file must be uncompressed and little endian."""
        meta, start = split_dataset(file)
        data = file.read_bytes()[start:]
        command = Command(
            field=C_STORE,
            class_uid=meta.MediaStorageSOPClassUID,
            instance_uid=meta.MediaStorageSOPInstanceUID,
            has_data_set=True,
        )
        with self._association(command.class_uid) as (association, accepted):
            if (syntax := accepted.syntaxes[_CONTEXT]) != meta.TransferSyntaxUID:
                data = _converted(file, syntax)
            _ask(association, accepted, command, data)

    def echo(self) -> None:
        with self._association(VERIFICATION) as (association, accepted):
            _ask(association, accepted, Command(field=C_ECHO, class_uid=VERIFICATION), b"")

    @contextmanager
    def _association(self, sop_class: str) -> Iterator[tuple[Association, AcceptedContexts]]:
        connection = connect(self.host, self.port, self.timeout_seconds, self.tls)
        with connection, closing(Association(connection)) as association:
            has_begun = False
            try:
                accepted = self._negotiate(association, sop_class)
                try:
                    if accepted.syntaxes.get(_CONTEXT) not in _SYNTAXES:
                        raise DeliveryError(f"The destination does not accept {UID(sop_class).name}")
                    has_begun = True
                    yield association, accepted
                except DeliveryError:
                    association.release()
                    raise
                association.release()
            except (OSError, ProtocolError) as error:
                association.abort()
                raise DeliveryError(f"The destination {_fault(error)}", may_be_stored=has_begun) from error

    def _negotiate(self, association: Association, sop_class: str) -> AcceptedContexts:
        request = new_a_associate(self.our_ae_title, self.ae_title)
        context = build_context(sop_class, list(_SYNTAXES))
        context.context_id = _CONTEXT
        request.presentation_context_definition_list = [context]
        association.send(A_ASSOCIATE_RQ(request).encode())
        encoded = association.association_pdu(ASSOCIATE_AC, ASSOCIATE_RJ)
        if encoded[0] == ASSOCIATE_RJ:
            raise DeliveryError(f"The destination rejected the association: {_reason(encoded)}")
        answer = read_a_associate(encoded)
        with malformed("The accepted Presentation Context"):
            return AcceptedContexts.of(answer, peer=answer)


def _reason(encoded: bytes) -> str:
    rejection = A_ASSOCIATE_RJ()
    try:
        rejection.decode(encoded)
        return rejection.reason_str
    except (ValueError, LookupError, struct.error):
        return "No valid reason given"


def _converted(file: Path, syntax: str) -> bytes:
    data = encode(pydicom.dcmread(file), syntax == ImplicitVRLittleEndian, is_little_endian=True)
    if data is None:
        raise InvalidInputError("The file cannot be converted to the transfer syntax of the destination")
    return data


def _ask(association: Association, accepted: AcceptedContexts, command: Command, data: bytes) -> None:
    association.send_part(command.request(), _CONTEXT, accepted.largest_pdu, command=True)
    association.send_part(data, _CONTEXT, accepted.largest_pdu, command=False)
    status, comment = command.status_in(association.receive((_CONTEXT,), command=True))
    if status != DUPLICATE_INSTANCE and code_to_category(status) not in ("Success", "Warning"):
        raise DeliveryError(f"The destination answered with status 0x{status:04X}", comment)


def _fault(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "did not answer in time"
    if isinstance(error, ConnectionError):
        return "aborted the association"
    return f"could not be understood: {describe(error)}"
