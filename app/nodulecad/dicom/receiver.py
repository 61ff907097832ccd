"""The DICOM listener: C-ECHO and C-STORE."""

import ipaddress
import logging
import socket
import ssl
import threading
from collections.abc import Callable, Sequence
from contextlib import closing
from functools import partial
from typing import Any, Generic

from pydicom import Dataset
from pydicom.uid import MediaStorageDirectoryStorage
from pynetdicom import AE, AllStoragePresentationContexts, _config, build_context, evt, register_uid
from pynetdicom.association import Association
from pynetdicom.service_class import StorageServiceClass
from pynetdicom.transport import RequestHandler, ThreadedAssociationServer

from nodulecad import limits
from nodulecad.dicom.sender import VERIFICATION
from nodulecad.dicom.spooling import PDU_BYTES, S, SpoolingProvider, receive_bytes
from nodulecad.dicom.statuses import SUCCESS, status_of
from nodulecad.dicom.transfer_syntaxes import TRANSFER_SYNTAXES
from nodulecad.errors import InvalidInputError, NodulecadError
from nodulecad.logs import describe, event

Network = ipaddress.IPv4Network | ipaddress.IPv6Network

_GREETING_SECONDS = 10
_IDLE_SECONDS = 120
_SOP_CLASSES = {
    VERIFICATION,
    MediaStorageDirectoryStorage,
    *(context.abstract_syntax for context in AllStoragePresentationContexts),
}


class Receiver(Generic[S]):
    """Listens from construction until ``close``.

    Args:
        callers: The AE titles and networks that may call. If there are none, anyone may.
        new_file: Makes the file that an object is written to.
        accept: Takes over a whole file, with the caller's AE title and address. Success is answered when it
            returns, and a failure status when it raises.
    """

    def __init__(
        self,
        *,
        address: tuple[str, int],
        ae_title: str,
        callers: Sequence[tuple[str, Network]],
        tls: ssl.SSLContext | None,
        new_file: Callable[[], S],
        accept: Callable[[S, str, str], object],
    ) -> None:
        self._callers, self._tls, self._new_file, self._accept = callers, tls, new_file, accept
        self._open_connections = threading.BoundedSemaphore(4 * limits.MAX_ASSOCIATIONS)
        _config.LOG_HANDLER_LEVEL = "none"
        register_uid(MediaStorageDirectoryStorage, "MediaStorageDirectoryStorage", StorageServiceClass)

        self._ae = AE(ae_title)
        self._ae.add_supported_context(VERIFICATION)
        self._ae.require_called_aet = True
        self._ae.maximum_pdu_size = PDU_BYTES
        self._ae.maximum_associations = limits.MAX_ASSOCIATIONS
        self._ae.acse_timeout = _GREETING_SECONDS
        self._ae.network_timeout = _IDLE_SECONDS
        handlers: list[Any] = [(evt.EVT_REQUESTED, self._on_request), (evt.EVT_C_STORE, self._on_store)]
        self._server = self._ae.make_server(
            address, evt_handlers=handlers, server_class=_Server, request_handler=self._converse
        )
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()

    def close(self, grace_seconds: float = 10) -> None:
        """Stop listening, let open associations finish for a while, and abort those that do not."""
        self._ae._servers.append(self._server)  # Its shutdown expects to be listed there.
        self._server.shutdown()
        associations = self._ae.active_associations
        for association in associations:
            association.join(grace_seconds / len(associations))
        self._ae.shutdown()

    def _allows(self, address: str, ae_title: str | None = None) -> bool:
        peer = ipaddress.ip_address(address)
        peer = getattr(peer, "ipv4_mapped", None) or peer
        return not self._callers or any(
            peer in network and ae_title in (None, title) for title, network in self._callers
        )

    def _converse(self, connection: socket.socket, peer: Any, server: ThreadedAssociationServer) -> None:
        """One connection from start to end, in a thread of its own."""
        if not self._allows(peer[0]) or not self._open_connections.acquire(blocking=False):
            event("connection refused", logging.WARNING, address=peer[0])
            connection.close()
            return
        try:
            with closing(connection):
                connection.settimeout(_GREETING_SECONDS)
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                # A health check connects and leaves. It must not count as an association.
                if connection.recv(1, socket.MSG_PEEK):
                    secured = self._tls.wrap_socket(connection, server_side=True) if self._tls else connection
                    with closing(secured):
                        secured.settimeout(_IDLE_SECONDS)
                        self._associate(secured, peer, server)
        except OSError as error:
            event("connection failed", logging.WARNING, address=peer[0], cause=describe(error))
        finally:
            self._open_connections.release()

    def _associate(self, connection: socket.socket, peer: Any, server: ThreadedAssociationServer) -> None:
        association = _Preparer(connection, peer, server).association
        association.dul.socket.recv = partial(receive_bytes, connection)  # type: ignore[method-assign, union-attr]
        spool = association.dimse = SpoolingProvider(association, self._new_file)
        association.start()
        association.join()
        spool.discard_all()

    def _on_request(self, request: evt.Event) -> None:
        requestor = request.assoc.requestor
        ae_title = requestor.primitive.calling_ae_title.strip() if requestor.primitive else ""
        if not self._allows(requestor.address, ae_title):
            event("association refused", logging.WARNING, address=requestor.address, ae_title=ae_title)
            request.assoc.acse.send_reject(0x01, 0x01, 0x03)  # Calling AE title not recognised (PS3.8 9.3.4).
            request.assoc.kill()
            return
        # Listing every class beforehand would have pynetdicom copy thousands of UIDs for each association.
        wanted = {context.abstract_syntax for context in requestor.requested_contexts} & _SOP_CLASSES
        contexts = [build_context(str(sop_class), list(TRANSFER_SYNTAXES)) for sop_class in wanted]
        request.assoc.acceptor.supported_contexts = contexts

    def _on_store(self, request: evt.Event) -> Dataset:
        spool: SpoolingProvider[S] = request.assoc.dimse  # type: ignore[assignment]
        requestor = request.assoc.requestor
        answer = Dataset()
        answer.Status = SUCCESS
        try:
            arrival = spool.arrivals.popleft() if spool.arrivals else None
            if arrival is None or arrival.file is None:
                raise (arrival and arrival.error) or InvalidInputError("The request has no data set")
            self._accept(arrival.file, requestor.ae_title.strip(), requestor.address)
        except Exception as error:  # noqa: BLE001 - the edge, where any fault must become a status
            unexpected = None if isinstance(error, NodulecadError) else error
            event(
                "object refused",
                logging.WARNING,
                unexpected,
                ae_title=requestor.ae_title,
                cause=describe(error),
            )
            answer.Status = status_of(error)
            answer.ErrorComment = describe(error)[:64]
        return answer


class _Server(ThreadedAssociationServer):
    daemon_threads = True
    request_queue_size = 128

    def service_actions(self) -> None:
        """pynetdicom collects garbage here every 60 turns, which would stall the whole process."""


class _Preparer(RequestHandler):
    """Sets up pynetdicom's association for a connection, without starting it."""

    association: Association

    def handle(self) -> None:
        self.association = self._create_association()
