"""C-FIND with C-GET or C-MOVE, in the Study Root model (PS3.4 annex C)."""

import socket
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from pydicom import Dataset, uid
from pydicom.config import IGNORE
from pydicom.datadict import dictionary_VR
from pydicom.dataelem import DataElement
from pynetdicom import AE, _config, build_context, build_role, evt
from pynetdicom.association import Association
from pynetdicom.presentation import PresentationContext
from pynetdicom.status import code_to_category

from nodulecad.dicom import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION_NAME
from nodulecad.dicom.archive.protocol import MOST_MATCHES, FindResult, Keys, Level, Spool
from nodulecad.dicom.dimse.association import PDU_BYTES
from nodulecad.dicom.peers import DicomPeer
from nodulecad.dicom.statuses import OUT_OF_RESOURCES, SUCCESS, status_of
from nodulecad.dicom.transfer_syntaxes import NATIVE, TRANSFER_SYNTAXES
from nodulecad.dicom.triage import CT_CLASSES, RADIOGRAPH_CLASSES, SEGMENTATION_CLASSES
from nodulecad.dicom.values import integer, text
from nodulecad.errors import ArchiveError, ArchiveUnreachableError, NodulecadError
from nodulecad.logs import describe

_MOVE_PATIENCE = 10
"""A C-MOVE may be silent until its last object has gone, so it gets this many times the time limit."""

_FIND, _MOVE, _GET = (uid.UID(f"1.2.840.10008.5.1.4.1.2.2.{number}") for number in (1, 2, 3))
_UNKNOWN_MOVE_DESTINATION = 0xA801
_UNCOMPRESSED: list[str | uid.UID] = [uid.ExplicitVRLittleEndian, uid.ImplicitVRLittleEndian]
_IMAGE_CLASSES = sorted({*RADIOGRAPH_CLASSES, *CT_CLASSES, uid.SecondaryCaptureImageStorage})
_OTHER_CLASSES = [
    *sorted(SEGMENTATION_CLASSES),
    *(uid.EnhancedSRStorage, uid.ComprehensiveSRStorage, uid.Comprehensive3DSRStorage),
    # These are of no use, but a series that holds one could not be retrieved whole without them.
    *(uid.RawDataStorage, uid.EncapsulatedPDFStorage, uid.GrayscaleSoftcopyPresentationStateStorage),
    uid.MultiFrameGrayscaleByteSecondaryCaptureImageStorage,
    uid.MultiFrameGrayscaleWordSecondaryCaptureImageStorage,
    uid.MultiFrameTrueColorSecondaryCaptureImageStorage,
]

# pynetdicom would format each message for its log, and drop an answer whose values it cannot format.
_config.LOG_HANDLER_LEVEL = "none"
_config.LOG_REQUEST_IDENTIFIERS = _config.LOG_RESPONSE_IDENTIFIERS = False


@dataclass(frozen=True, kw_only=True)
class DimseArchive(DicomPeer):
    """Each call has an association of its own. Without a ``method``, C-GET is used where it is accepted."""

    method: Literal["get", "move"] | None = None

    def find(self, level: Level, keys: Keys) -> FindResult:
        matches: list[Keys] = []
        messages: list[evt.Event] = []
        contexts, counting = [build_context(_FIND, _UNCOMPRESSED)], [(evt.EVT_DIMSE_RECV, messages.append)]
        with self._association(contexts, "C-FIND", handlers=counting) as association:
            for response, found in association.send_c_find(_identifier(level, keys), _FIND):
                status = _status(response)
                if code_to_category(status) != "Pending":
                    break
                if found is None:
                    raise ArchiveError("The archive's answer to C-FIND cannot be decoded")
                matches.append({keyword: text(found, keyword) for keyword in keys})
                if len(matches) > MOST_MATCHES:
                    association.abort()
                    return FindResult(matches, is_capped=True)
        if len(messages) != len(matches) + 1:  # pynetdicom's own thread can take one from its queue.
            raise ArchiveError("Part of the archive's answer to C-FIND was lost")
        # No status is set aside for "too many". Orthanc says Cancel, others a warning or a failure.
        if code_to_category(status) == "Failure" and status != OUT_OF_RESOURCES and not matches:
            raise ArchiveError(f"The archive answered C-FIND with status 0x{status:04X}")
        return FindResult(matches, is_capped=status != SUCCESS)

    def retrieve(self, study_uid: str, series_uid: str, spool: Spool) -> None:
        wanted = _identifier(Level.SERIES, {"StudyInstanceUID": study_uid, "SeriesInstanceUID": series_uid})
        faults: list[NodulecadError] = []

        def store(event: evt.Event) -> int:
            try:
                file = spool.new_file()
                file.write(event.encoded_dataset())
                file.close()
            except NodulecadError as error:
                faults.append(error)
                return status_of(error)
            return SUCCESS

        with self._retrieval([(evt.EVT_C_STORE, store)]) as (association, model):
            if model == _GET:
                last = _last_response(association.send_c_get(wanted, _GET))
            else:
                association.dimse_timeout = patience = _MOVE_PATIENCE * self.timeout_seconds
                with spool.expecting_move(patience):
                    last = _last_response(association.send_c_move(wanted, self.our_ae_title, _MOVE))
        if faults:
            raise faults[0]
        self._check_whole(last, model, len(spool))

    def describe(self) -> str:
        with self._retrieval([]) as (_, model):
            return "C-FIND and C-GET" if model == _GET else f"C-FIND and C-MOVE to {self.our_ae_title}"

    def _check_whole(self, response: Dataset, model: str, received: int) -> None:
        status = _status(response)
        sent, warned, failed = (
            integer(response, f"NumberOf{kind}Suboperations") for kind in ("Completed", "Warning", "Failed")
        )
        hint = f": it must know {self.our_ae_title} as the running service's DICOM port" * (model == _MOVE)
        if status == _UNKNOWN_MOVE_DESTINATION:
            raise ArchiveError(f"The archive does not know where to move to{hint}")
        if failed:
            raise ArchiveError(f"The archive could not send {failed} object(s) of a series{hint}")
        if status != SUCCESS and not (code_to_category(status) == "Warning" and warned):
            raise ArchiveError(f"The archive ended a retrieval with status 0x{status:04X}{hint}")
        if received < sent + warned:
            raise ArchiveError(f"The archive sent {sent + warned} object(s), and {received} came{hint}")

    @contextmanager
    def _retrieval(self, handlers: Sequence[Any]) -> Iterator[tuple[Association, uid.UID]]:
        """An association, and the model to retrieve by."""
        models = {"get": [_GET], "move": [_MOVE], None: [_GET, _MOVE]}[self.method]
        contexts = [build_context(model, _UNCOMPRESSED) for model in models]
        roles = []
        if _GET in models:
            contexts += _storage_contexts()
            roles = [build_role(each, scp_role=True) for each in (*_IMAGE_CLASSES, *_OTHER_CLASSES)]
        services = " or ".join("C-GET" if model == _GET else "C-MOVE" for model in models)
        with self._association(contexts, services, roles, handlers) as association:
            accepted = {context.abstract_syntax for context in association.accepted_contexts}
            if not any(context.as_scp for context in association.accepted_contexts):
                accepted.discard(_GET)
            model = next((model for model in models if model in accepted), None)
            if model is None:
                raise ArchiveUnreachableError(f"The archive does not accept {services}")
            yield association, model

    @contextmanager
    def _association(
        self,
        contexts: list[PresentationContext],
        services: str,
        roles: Sequence[Any] = (),
        handlers: Sequence[Any] = (),
    ) -> Iterator[Association]:
        entity = AE(self.our_ae_title)
        entity.implementation_class_uid = IMPLEMENTATION_CLASS_UID
        entity.implementation_version_name = IMPLEMENTATION_VERSION_NAME
        entity.connection_timeout = entity.acse_timeout = entity.dimse_timeout = self.timeout_seconds
        entity.network_timeout = None
        connection = _Connection(self.timeout_seconds)

        try:
            association = entity.associate(
                self.host,
                self.port,
                contexts,
                self.ae_title,
                max_pdu=PDU_BYTES,
                ext_neg=list(roles),
                tls_args=(self.tls, self.host) if self.tls else None,
                evt_handlers=[
                    (evt.EVT_ACSE_SENT, connection.note),
                    (evt.EVT_CONN_OPEN, connection.opened),
                    *handlers,
                ],
            )
        except (OSError, UnicodeError) as error:
            raise ArchiveUnreachableError(f"Cannot connect to {self.address}: {describe(error)}") from error
        try:
            if not connection.was_opened:
                raise ArchiveUnreachableError(f"Cannot connect to {self.address}{' by TLS' * bool(self.tls)}")
            if association.rejected_contexts and not association.accepted_contexts:
                raise ArchiveUnreachableError(f"The archive does not accept {services}")
            if not association.is_established:
                raise ArchiveUnreachableError(
                    "The archive rejected the association or did not answer: check both AE titles"
                )
            yield association
            association.release()
        except RuntimeError as error:  # pynetdicom's word for an association that has just ended.
            raise ArchiveError("The archive aborted the association") from error
        finally:
            if association.is_established:
                association.abort()
            connection.close()


class _Connection:
    """pynetdicom leaves a failed socket open, and waits without end for an archive that stalls in mid-PDU."""

    def __init__(self, timeout_seconds: float) -> None:
        self.was_opened = False
        self._timeout_seconds = timeout_seconds
        self._socket: socket.socket | None = None

    def note(self, event: evt.Event) -> None:
        transport = event.assoc.dul.socket
        self._socket = (transport and transport.socket) or self._socket

    def opened(self, event: evt.Event) -> None:
        self.note(event)  # TLS has replaced the socket.
        self.was_opened = True
        if self._socket:
            self._socket.settimeout(self._timeout_seconds)
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)

    def close(self) -> None:
        if self._socket:
            self._socket.close()


def _storage_contexts() -> list[PresentationContext]:
    """Each compression has a context of its own, so that the archive need not decode what it stores."""
    compressed = [syntax for syntax in TRANSFER_SYNTAXES if syntax not in NATIVE]
    return [
        *(build_context(each, _UNCOMPRESSED) for each in (*_IMAGE_CLASSES, *_OTHER_CLASSES)),
        *(build_context(each, syntax) for each in _IMAGE_CLASSES for syntax in compressed),
    ]


def _identifier(level: Level, keys: Keys) -> Dataset:
    identifier = Dataset()
    if not all(value.isascii() for value in keys.values()):
        identifier.SpecificCharacterSet = "ISO_IR 192"
    for keyword, value in {"QueryRetrieveLevel": str(level), **keys}.items():
        identifier.add(DataElement(keyword, dictionary_VR(keyword), value, validation_mode=IGNORE))
    return identifier


def _last_response(responses: Iterable[tuple[Dataset, Dataset | None]]) -> Dataset:
    *_, (last, _) = responses
    return last


def _status(response: Dataset) -> int:
    if "Status" not in response:
        raise ArchiveError("The archive broke off or did not answer in time. It may not allow us to ask")
    return integer(response, "Status")
