"""Sending HL7 v2 messages by MLLP, and reading their acknowledgements."""

import socket
import ssl
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import hl7

from nodulecad.connections import check_connection, connect
from nodulecad.errors import DeliveryError
from nodulecad.logs import describe
from nodulecad.messages.formats import Message

_START, _END = b"\x0b", b"\x1c"
_LONGEST_ANSWER_BYTES = 2**16
_FOLLOW_UP_SECONDS = 1
"""How long to listen on after an answer that need not be the last."""
_APPLICATION_ACCEPT, _COMMIT_ACCEPT = "AA", "CA"
_REFUSALS = ("AE", "AR", "CE", "CR")
_ERROR_TEXTS = (("MSA", 3), ("ERR", 8), ("ERR", 7), ("ERR", 3), ("ERR", 1))
"""Where receivers of one version or another say what is wrong."""


@dataclass(frozen=True, kw_only=True)
class _Ack:
    code: str
    message_id: str
    comment: str

    @classmethod
    def parse(cls, frame: bytes) -> Self | None:
        """Fields are left escaped: the library logs any that it cannot unescape, names and all."""
        try:
            segments = hl7.parse(frame.decode(errors="replace").replace("\n", "\r"))
        except (hl7.ParseException, LookupError, AssertionError):
            return None

        def field(name: str, number: int) -> str:
            found = (each[number] for each in segments if len(each) > number and str(each[0]) == name)
            return str(next(found, "")).strip()

        if (code := field("MSA", 1)) not in (_APPLICATION_ACCEPT, _COMMIT_ACCEPT, *_REFUSALS):
            return None
        texts = (field(name, number) for name, number in _ERROR_TEXTS)
        return cls(code=code, message_id=field("MSA", 2), comment=next(filter(None, texts), ""))


class _RefusedError(DeliveryError):
    """The receiver has read the message, and has not taken it."""


@dataclass(frozen=True, kw_only=True)
class MllpReceiver:
    """Each message has a connection of its own, so no answer can be left over from another."""

    host: str
    port: int
    timeout_seconds: float
    tls: ssl.SSLContext | None = None

    def send(self, messages: Sequence[Message]) -> str | None:
        """The last message is the result, and any others are withdrawals. They share the time limit.

        Returns:
            Why a withdrawal was refused. That must not keep the result from the right patient.
        """
        *withdrawals, result = messages
        seconds, remark = self.timeout_seconds / max(len(withdrawals), 1), None
        for withdrawal in withdrawals:
            try:
                self._exchange(withdrawal, seconds)
            except _RefusedError as error:
                remark = f"The earlier result could not be withdrawn: remove it there. {error.explanation}"
            except DeliveryError as error:  # The result itself has not gone out.
                raise DeliveryError(str(error), error.comment) from error
        self._exchange(result, self.timeout_seconds)
        return remark

    def check(self) -> str:
        check_connection(self.host, self.port, self.timeout_seconds, self.tls)
        return "takes connections; HL7 has no test message, so nothing was sent"

    def _exchange(self, message: Message, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        with connect(self.host, self.port, seconds, self.tls) as connection:
            try:
                connection.sendall(_START + message["body"].encode() + _END + b"\r")
                _await_acceptance(connection, message["id"], deadline)
            except TimeoutError as error:
                raise DeliveryError("The destination did not answer in time", may_be_stored=True) from error
            except OSError as error:
                raise DeliveryError(
                    f"The connection broke before an acknowledgement came: {describe(error)}",
                    may_be_stored=True,
                ) from error


def _await_acceptance(connection: socket.socket, message_id: str, deadline: float) -> None:
    """A commit accept is enough, unless the application's refusal follows at once."""
    is_committed = False
    fault = DeliveryError("The destination closed the connection without an answer", may_be_stored=True)
    for frame in _frames(connection, deadline):
        ack = _Ack.parse(frame)
        if ack is None:
            fault = DeliveryError("The destination's answer is no HL7 acknowledgement", may_be_stored=True)
        elif ack.message_id != message_id:
            cause = f"The destination answered {ack.code}, but not for this message"
            fault = DeliveryError(cause, ack.comment, may_be_stored=True)
        elif ack.code in _REFUSALS:
            cause = f"The destination refused the message with {ack.code}"
            raise _RefusedError(cause, ack.comment, may_be_stored=is_committed)
        elif ack.code == _APPLICATION_ACCEPT:
            return
        else:
            is_committed = True
    if not is_committed:
        raise fault


def _frames(connection: socket.socket, deadline: float) -> Iterator[bytes]:
    """Until the connection closes. Once one has come, a silence or a broken connection just ends them."""
    pending, total, has_answered = b"", 0, False
    while True:
        try:
            piece = _receive(connection, deadline)
        except OSError:
            if has_answered:
                return
            raise
        if not piece:
            if pending.strip():
                yield b""  # It was cut short, or is no MLLP.
            return
        if (total := total + len(piece)) > _LONGEST_ANSWER_BYTES:
            raise DeliveryError("The destination's answer does not end", may_be_stored=True)
        *frames, pending = (pending + piece).split(_END)
        for frame in frames:
            yield frame.rpartition(_START)[2]
            has_answered, deadline = True, min(deadline, time.monotonic() + _FOLLOW_UP_SECONDS)


def _receive(connection: socket.socket, deadline: float) -> bytes:
    if (seconds := deadline - time.monotonic()) <= 0:
        raise TimeoutError
    connection.settimeout(seconds)
    return connection.recv(_LONGEST_ANSWER_BYTES)
