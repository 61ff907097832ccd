"""A result as HL7 v2.5.1 ORU^R01."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC

import hl7

from nodulecad import RESEARCH_NOTICE
from nodulecad.dicom.identity import Identity, name_parts
from nodulecad.dicom.reports import codes
from nodulecad.dicom.reports.codes import OUR_SCHEME, Code
from nodulecad.messages.formats import Message
from nodulecad.messages.statement import (
    ABNORMAL,
    ANSWER,
    FINDING,
    GONE,
    INDETERMINATE,
    REPORT,
    WITHDRAWN,
    HeldResult,
    Statement,
    derived_id,
)
from nodulecad.results.wording import summary

Components = Sequence[str]
Value = str | list[Components]
"""Plain text, or a field's repetitions."""

_SUMMARY = Code("SUMMARY", OUR_SCHEME, "Lung nodule CAD summary")
_STUDY = Code("110180", "DCM", "Study Instance UID")
_INPUT = Code("INPUT", OUR_SCHEME, "UID of the image or CT series")
_LINK = Code("LINK", OUR_SCHEME, "Review page")
_NOTICE = Code("NOTICE", OUR_SCHEME, "Notice")
_WITHDRAWN_ANSWER = Code("withdrawn", OUR_SCHEME, "Withdrawn")

_FINAL, _CORRECTED, _DELETED, _WRONG = "F", "C", "D", "W"
"""Of table 0085. The first two are those of a whole report as well (table 0123)."""
_NAME_REPRESENTATIONS = "AIP"
"""Alphabetic, ideographic and phonetic, in the order of a DICOM name's groups (table 0465)."""
_NO_NAME: list[Components] = [("", "", "", "", "", "", "U")]
_NULL, _ESCAPED_NULL = '""', "\\X2222\\"
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]+")
_ASCII = re.compile(r"[ -~]+")


@dataclass(frozen=True, kw_only=True)
class Addressing:
    """MSH-4, MSH-5 and MSH-6."""

    sending_facility: str = ""
    receiving_application: str = ""
    receiving_facility: str = ""


def write_hl7(statement: Statement, addressing: Addressing) -> list[Message]:
    """A withdrawal for each patient or order that wrongly has the result, and last the result itself.

    One message could hold several patients, but a RIS that reads only the first would file all under that.
    """
    accession = statement.identity.accession_number
    misfiled = {
        (each.result_id, each.identity.accession_number): each
        for each in sorted(statement.held, key=lambda each: each.mark_count)
    }
    misfiled.pop((statement.result_id, accession), None)
    withdrawals = [_withdrawal(statement, each, addressing) for each in misfiled.values()]
    return [*withdrawals, write_result(statement, addressing)]


def write_result(statement: Statement, addressing: Addressing) -> Message:
    status = _CORRECTED if statement.is_correction else _FINAL
    oru = _Oru(statement, statement.message_id, addressing)
    oru.add_order(statement.identity, statement.result_id, status)
    oru.add_observation(ANSWER, statement.answer, status, flag=statement.flag)
    oru.add_observation(_SUMMARY, summary(statement.result), status)
    for rank, mark in enumerate(statement.marks, 1):
        oru.add_observation(FINDING, mark.text, status, rank=rank, flag=ABNORMAL)
    for rank in statement.gone_ranks:
        oru.add_observation(FINDING, f"{rank}: {GONE}", _DELETED, rank=rank)
    for name, text in _particulars(statement).items():
        oru.add_observation(name, text, status)
    return oru.encoded()


def _withdrawal(statement: Statement, held: HeldResult, addressing: Addressing) -> Message:
    """It says nothing of the right patient, and takes back the link that would lead to them."""
    message_id = derived_id(statement.message_id, held.result_id, held.identity.accession_number)
    oru = _Oru(statement, message_id, addressing)
    oru.add_order(held.identity, held.result_id, _CORRECTED)
    oru.add_observation(ANSWER, _WITHDRAWN_ANSWER, _WRONG, flag=INDETERMINATE)
    oru.add_observation(_SUMMARY, WITHDRAWN, _WRONG)
    for rank in range(1, held.mark_count + 1):
        oru.add_observation(FINDING, f"{rank}: {GONE}", _WRONG, rank=rank)
    for name in _particulars(statement):
        oru.add_observation(name, RESEARCH_NOTICE if name is _NOTICE else GONE, _WRONG)
    return oru.encoded()


def _particulars(statement: Statement) -> dict[Code, str]:
    return {
        _LINK: statement.review_url,
        _STUDY: statement.identity.study_uid,
        _INPUT: statement.input_uid,
        codes.ALGORITHM_VERSION: statement.result.model,
        _NOTICE: RESEARCH_NOTICE,
    }


class _Oru:
    """A message that is being written. All text passes through ``_escaped``."""

    def __init__(self, statement: Statement, message_id: str, addressing: Addressing) -> None:
        self._id, self._observations = message_id, 0
        self._time = f"{statement.created_at.astimezone(UTC):%Y%m%d%H%M%S%z}"
        self._message = hl7.parse("MSH|^~\\&|NODULECAD")
        header: dict[int, Value] = {
            4: addressing.sending_facility,
            5: addressing.receiving_application,
            6: addressing.receiving_facility,
            7: self._time,
            9: [("ORU", "R01", "ORU_R01")],
            10: message_id,
            11: "P",
            12: "2.5.1",
            18: "UNICODE UTF-8",
        }
        self._fill(self._message[0], header)

    def add_order(self, identity: Identity, result_id: str, status: str) -> None:
        """The filler number is our own: under the accession number, this might replace a doctor's report."""
        patient_id = (identity.patient_id, "", "", identity.patient_id_issuer)
        patient: dict[int, Value] = {
            1: "1",
            3: [patient_id] if identity.patient_id else "",
            5: _names(identity.patient_name) or _NO_NAME,
            7: identity.birth_date,
            8: identity.sex,
        }
        self._add("PID", patient)
        self._add("ORC", {1: "RE", 3: result_id})
        request: dict[int, Value] = {
            1: "1",
            3: result_id,
            4: _coded(REPORT),
            7: _study_time(identity) or self._time,  # A report must have one.
            18: identity.accession_number,
            22: self._time,
            24: "RAD",
            25: status,
        }
        self._add("OBR", request)

    def add_observation(
        self, name: Code, value: Code | str, status: str, *, rank: int = 1, flag: str = ""
    ) -> None:
        self._observations += 1
        fields: dict[int, Value] = {
            1: str(self._observations),
            2: "TX" if isinstance(value, str) else "CE",
            3: _coded(name),
            4: str(rank),
            5: value if isinstance(value, str) else _coded(value),
            8: flag,
            11: status,
        }
        self._add("OBX", fields)

    def encoded(self) -> Message:
        return Message(id=self._id, body=str(self._message))

    def _add(self, name: str, fields: Mapping[int, Value]) -> None:
        segment = self._message.create_segment([self._message.create_field([name])])
        self._fill(segment, fields)
        self._message.append(segment)

    def _fill(self, segment: hl7.Segment, fields: Mapping[int, Value]) -> None:
        for number, value in fields.items():
            for repetition, components in enumerate([(value,)] if isinstance(value, str) else value, 1):
                for component, text in enumerate(components, 1):
                    if text:
                        segment.assign_field(self._escaped(text), number, repetition, component)

    def _escaped(self, text: str) -> str:
        """Only ASCII goes through the library, which would write any other letter as its number."""
        if text == _NULL:  # It would tell the receiver to delete what it has.
            return _ESCAPED_NULL
        return _ASCII.sub(lambda run: self._message.escape(run[0]), _CONTROLS.sub(" ", text))


def _coded(code: Code) -> list[Components]:
    return [(code.value, code.meaning, code.scheme)]


def _names(name: str) -> list[Components]:
    """DICOM puts the prefix before the suffix, and HL7 after it. Each way of writing it is a repetition."""
    groups, names = name.split("="), list[Components]()
    for group, representation in zip(groups, _NAME_REPRESENTATIONS, strict=False):
        family, given, middle, prefix, suffix = name_parts(group)
        if group.strip("^ "):
            names.append((family, given, middle, suffix, prefix, "", "", representation * (len(groups) > 1)))
    return names


def _study_time(identity: Identity) -> str:
    whole_seconds = identity.study_time.partition(".")[0]
    return identity.study_date and identity.study_date + whole_seconds + identity.utc_offset
