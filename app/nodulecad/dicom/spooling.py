"""Receiving a C-STORE's data set straight into a file, in bounded memory.

pynetdicom either holds the whole object in memory, or writes it to a temporary file that a dropped link
leaves behind; and it reads the socket 4 kB at a time. This module replaces just those parts.
"""

import socket
import struct
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

from pydicom import Dataset
from pynetdicom.association import Association
from pynetdicom.dimse import DIMSEServiceProvider
from pynetdicom.pdu_primitives import P_DATA

from nodulecad.errors import NodulecadError

PDU_BYTES = 2**20
"""The largest PDU that we ask for."""

_LARGEST_PDU = 16 * PDU_BYTES
_LARGEST_COMMAND = 2**16
_MOST_UNANSWERED = 4
_IS_COMMAND, _IS_LAST = 1, 2
"""Bits of a fragment's message control header (PS3.8 E.2)."""


class Sink(Protocol):
    def write(self, data: bytes | memoryview) -> None: ...

    def discard(self) -> None: ...


S = TypeVar("S", bound=Sink)


@dataclass
class Arrival(Generic[S]):
    """A data set as a DICOM file, or why it could not be written."""

    file: S | None = None
    error: NodulecadError | None = None

    def discard(self) -> None:
        if self.file is not None:
            self.file.discard()
            self.file = None


def receive_bytes(connection: socket.socket, count: int) -> bytearray:
    """That many bytes, or fewer where the peer closes first."""
    if count > _LARGEST_PDU:
        raise ConnectionAbortedError
    buffer, filled = bytearray(count), 0
    with memoryview(buffer) as view:
        while filled < count and (received := connection.recv_into(view[filled:])):
            filled += received
    del buffer[filled:]
    if hasattr(socket, "TCP_QUICKACK"):
        # A sender that leaves Nagle's algorithm on would otherwise wait 40 ms for each acknowledgement.
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_QUICKACK, 1)
    return buffer


class SpoolingProvider(DIMSEServiceProvider, Generic[S]):
    """Puts each data set into ``arrivals``, and lets pynetdicom see it as empty."""

    def __init__(self, association: Association, new_file: Callable[[], S]) -> None:
        super().__init__(association)
        self.arrivals: deque[Arrival[S]] = deque()
        self._new_file = new_file
        self._current: Arrival[S] | None = None

    def receive_primitive(self, primitive: P_DATA) -> None:
        for context_id, fragment in primitive.presentation_data_value_list:
            is_command = fragment[0] & _IS_COMMAND
            if not is_command:
                self._spool(context_id, fragment)
            elif self.message and self.message.encoded_command_set.tell() > _LARGEST_COMMAND:
                return self._abort()
            if max(len(self.arrivals), self.msg_queue.qsize()) > _MOST_UNANSWERED:
                return self._abort()
            passed = P_DATA()
            passed.presentation_data_value_list.append((context_id, fragment if is_command else fragment[:1]))
            super().receive_primitive(passed)
        return None

    def discard_all(self) -> None:
        for arrival in (*self.arrivals, self._current):
            if arrival is not None:
                arrival.discard()

    def _abort(self) -> None:
        self.dul.event_queue.put("Evt19")  # The state machine's "invalid PDU received".

    def _spool(self, context_id: int, fragment: bytes) -> None:
        first = self._current is None
        arrival = self._current = self._current or Arrival()
        try:
            if first:
                arrival.file = self._new_file()
                arrival.file.write(self._file_start(context_id))
            if arrival.file is not None:
                arrival.file.write(memoryview(fragment)[1:])
        except NodulecadError as error:
            arrival.error = error
            arrival.discard()
        if fragment[0] & _IS_LAST:
            self.arrivals.append(arrival)
            self._current = None

    def _file_start(self, context_id: int) -> bytes:
        """The preamble and file meta information (PS3.10 7.1); pydicom's writer takes a millisecond."""
        command = self.message.command_set if self.message else Dataset()
        context = next((c for c in self.assoc.accepted_contexts if c.context_id == context_id), None)
        uids = {
            0x02: command.get("AffectedSOPClassUID"),
            0x03: command.get("AffectedSOPInstanceUID"),
            0x10: context and context.transfer_syntax[0],
            0x12: self.assoc.ae.implementation_class_uid,
        }
        group = struct.pack("<HH2sHI2s", 2, 1, b"OB", 0, 2, b"\0\1")
        for element, uid in uids.items():
            value = str(uid or "").encode("ascii", "replace")[:64]
            value += b"\0" * (len(value) % 2)
            group += struct.pack("<HH2sH", 2, element, b"UI", len(value)) + value
        return bytes(128) + b"DICM" + struct.pack("<HH2sHI", 2, 0, b"UL", 4, len(group)) + group
