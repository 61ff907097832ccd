"""Sending a file to a destination by C-STORE."""

import socket
import ssl
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

import pydicom
from pydicom.uid import UID, ExplicitVRLittleEndian, ImplicitVRLittleEndian
from pynetdicom import build_context
from pynetdicom.dsutils import encode, split_dataset
from pynetdicom.pdu import A_ASSOCIATE_AC, A_ASSOCIATE_RJ, A_ASSOCIATE_RQ
from pynetdicom.status import code_to_category

from nodulecad.dicom.dimse.commands import C_ECHO, C_STORE, VERIFICATION, Command
from nodulecad.dicom.dimse.link import ASSOCIATE_AC, ASSOCIATE_RJ, Link, ProtocolError
from nodulecad.dicom.dimse.terms import Terms, malformed, our_statement
from nodulecad.errors import DeliveryError, InvalidInputError
from nodulecad.logs import describe

_CONTEXT = 1
_SYNTAXES = [ExplicitVRLittleEndian, ImplicitVRLittleEndian]


@dataclass(frozen=True, kw_only=True)
class DicomNode:
    """A Storage SCP. Each call has an association of its own, and raises ``DeliveryError`` if it fails."""

    ae_title: str
    host: str
    port: int
    our_ae_title: str
    timeout_seconds: float
    tls: ssl.SSLContext | None = None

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
        with self._association(command.class_uid) as (link, terms):
            if (syntax := terms.syntaxes[_CONTEXT]) != meta.TransferSyntaxUID:
                data = _converted(file, syntax)
            _ask(link, terms, command, data)

    def echo(self) -> None:
        with self._association(VERIFICATION) as (link, terms):
            _ask(link, terms, Command(field=C_ECHO, class_uid=VERIFICATION), b"")

    @contextmanager
    def _association(self, sop_class: str) -> Iterator[tuple[Link, Terms]]:
        with self._connect() as connection, closing(Link(connection)) as link:
            try:
                terms = self._negotiate(link, sop_class)
                try:
                    if terms.syntaxes.get(_CONTEXT) not in _SYNTAXES:
                        raise DeliveryError(f"The destination does not accept {UID(sop_class).name}")
                    yield link, terms
                except DeliveryError:
                    link.release()
                    raise
                link.release()
            except (OSError, ProtocolError) as error:
                link.abort()
                raise DeliveryError(f"The destination {_fault(error)}") from error

    def _connect(self) -> socket.socket:
        try:
            connection = socket.create_connection((self.host, self.port), self.timeout_seconds)
        except (OSError, UnicodeError) as error:
            raise DeliveryError(f"Cannot connect to {self.host}:{self.port}: {describe(error)}") from error
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        try:
            return self.tls.wrap_socket(connection, server_hostname=self.host) if self.tls else connection
        except OSError as error:
            raise DeliveryError(f"TLS failed with {self.host}:{self.port}: {describe(error)}") from error

    def _negotiate(self, link: Link, sop_class: str) -> Terms:
        request = our_statement(self.our_ae_title, self.ae_title)
        context = build_context(sop_class, list(_SYNTAXES))
        context.context_id = _CONTEXT
        request.presentation_context_definition_list = [context]
        link.send(A_ASSOCIATE_RQ(request).encode())
        encoded = link.association_pdu(ASSOCIATE_AC, ASSOCIATE_RJ)
        if encoded[0] == ASSOCIATE_RJ:
            raise DeliveryError(f"The destination rejected the association: {_reason(encoded)}")
        with malformed("Its acceptance of the association"):
            answer = A_ASSOCIATE_AC()
            answer.decode(encoded)
            stated = answer.to_primitive()
            return Terms.of(stated, peer=stated)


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


def _ask(link: Link, terms: Terms, command: Command, data: bytes) -> None:
    link.send_part(command.request(), _CONTEXT, terms.largest_pdu, command=True)
    link.send_part(data, _CONTEXT, terms.largest_pdu, command=False)
    status = command.status_in(link.receive((_CONTEXT,), command=True))
    if code_to_category(status) not in ("Success", "Warning"):
        raise DeliveryError(f"The destination answered with status 0x{status:04X}")


def _fault(error: Exception) -> str:
    if isinstance(error, TimeoutError):
        return "did not answer in time"
    if isinstance(error, ConnectionError):
        return "aborted the association"
    return f"could not be understood: {describe(error)}"
