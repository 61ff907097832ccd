"""A result as a FHIR R4 transaction: a DiagnosticReport, with an Observation for the answer and each mark."""

import json
import re
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any
from urllib.parse import quote

from nodulecad import RESEARCH_NOTICE
from nodulecad.dicom.identity import Identity, name_parts
from nodulecad.dicom.reports import codes
from nodulecad.dicom.reports.codes import Code
from nodulecad.messages.formats import Message
from nodulecad.messages.marks import Mark
from nodulecad.messages.statement import (
    ABNORMAL,
    ANSWER,
    FINDING,
    GONE,
    INDETERMINATE,
    NORMAL,
    REPORT,
    WITHDRAWN,
    HeldResult,
    Statement,
)
from nodulecad.results.base import Conclusion
from nodulecad.results.wording import summary

Json = dict[str, Any]

_RESULT_SYSTEM = "urn:nodulecad:result"
_TERMINOLOGY = "http://terminology.hl7.org/CodeSystem"
_SYSTEMS = {
    codes.OUR_SCHEME: "urn:nodulecad:code",
    "DCM": "http://dicom.nema.org/resources/ontology/DCM",
    "RADLEX": "http://radlex.org",
    "SCT": "http://snomed.info/sct",
    "UCUM": "http://unitsofmeasure.org",
}
_FLAGS = {ABNORMAL: "Abnormal", INDETERMINATE: "Indeterminate", NORMAL: "Normal"}
_CATEGORIES = {
    "DiagnosticReport": Code("RAD", f"{_TERMINOLOGY}/v2-0074", "Radiology"),
    "Observation": Code("imaging", f"{_TERMINOLOGY}/observation-category", "Imaging"),
}
_ACCESSION = Code("ACSN", f"{_TERMINOLOGY}/v2-0203", "Accession ID")
_RETRACTED = "entered-in-error"


def write_fhir(statement: Statement, patient_system: str | None = None) -> Message:
    """Each resource is put under an ID of our making, so a repeat changes nothing. No Patient is written.

    Args:
        patient_system: Of the patient's ID. With it, the server links the result to its own Patient.
    """
    entries = [entry for held in statement.withdrawn for entry in _withdrawal(held, statement.created_at)]
    bundle = {
        "resourceType": "Bundle",
        "identifier": {"system": "urn:nodulecad:message", "value": statement.message_id},
        "type": "transaction",
        "timestamp": _instant(statement.created_at),
        "entry": entries + _result(statement, patient_system),
    }
    return Message(id=statement.message_id, body=json.dumps(_without_empties(bundle), ensure_ascii=False))


@dataclass(frozen=True)
class _Entries:
    """Makes those of one result."""

    result_id: str
    identity: Identity
    issued: datetime
    patient_system: str | None = None

    def report(self, status: str, conclusion: str, observations: Sequence[Json] = (), **fields: Any) -> Json:
        study = {"system": "urn:dicom:uid", "value": f"urn:oid:{self.identity.study_uid}"}
        fields |= {
            "imagingStudy": [{"type": "ImagingStudy", "identifier": study}],
            "result": [{"reference": each["fullUrl"]} for each in observations],
            "conclusion": f"{conclusion} {RESEARCH_NOTICE}",
        }
        return self._entry("DiagnosticReport", self.result_id, REPORT, status, fields)

    def observation(self, rank: int, status: str, text: str, flag: str | None = None, **fields: Any) -> Json:
        """Rank 0 is the answer."""
        if flag:
            system = f"{_TERMINOLOGY}/v3-ObservationInterpretation"
            fields["interpretation"] = [_concept(Code(flag, system, _FLAGS[flag]))]
        fields["note"] = [{"text": text}, {"text": RESEARCH_NOTICE}]
        name = f"{self.result_id}-{rank or 'answer'}"
        return self._entry("Observation", name, FINDING if rank else ANSWER, status, fields)

    def _entry(self, kind: str, name: str, code: Code, status: str, fields: Json) -> Json:
        accession = self.identity.accession_number
        order = {"type": "ServiceRequest", "identifier": {"type": _concept(_ACCESSION), "value": accession}}
        own = uuid.uuid5(uuid.NAMESPACE_URL, f"{_RESULT_SYSTEM}:{name}")
        resource = {
            "resourceType": kind,
            "id": str(own),
            "identifier": [{"system": _RESULT_SYSTEM, "value": name}],
            "basedOn": accession and [order],
            "status": status,
            "category": [_concept(_CATEGORIES[kind])],
            "code": _concept(code),
            "subject": _subject(self.identity, self.patient_system),
            "effectiveDateTime": _study_time(self.identity),
            "issued": _instant(self.issued),
        }
        return {
            "fullUrl": own.urn,
            "resource": resource | fields,
            "request": {"method": "PUT", "url": f"{kind}/{own}"},
        }


def _result(statement: Statement, patient_system: str | None) -> list[Json]:
    entries = _Entries(statement.result_id, statement.identity, statement.created_at, patient_system)
    result, words, answer = statement.result, summary(statement.result), _concept(statement.answer)
    status = "amended" if statement.is_correction else "final"
    source = {"system": "urn:dicom:uid", "value": f"urn:oid:{statement.input_uid}"}
    origin = {"device": {"display": f"nodulecad, {result.model}"}, "derivedFrom": [{"identifier": source}]}
    observations = [
        entries.observation(0, status, words, statement.flag, valueCodeableConcept=answer, **origin),
        *(
            entries.observation(rank, status, mark.text, ABNORMAL, **_values(mark), **origin)
            for rank, mark in enumerate(statement.marks, 1)
        ),
    ]
    link = {"contentType": "text/html", "url": statement.review_url, "title": "Review page"}
    is_whole = result.status == Conclusion.DONE and not result.not_assessed
    report = entries.report(
        status if is_whole or statement.is_correction else "partial",
        words,
        observations,
        conclusionCode=[answer],
        presentedForm=[link],
    )
    gone = [entries.observation(rank, _RETRACTED, GONE) for rank in statement.gone_ranks]
    return [*observations, *gone, report]


def _withdrawal(held: HeldResult, issued: datetime) -> list[Json]:
    """It asks for no link to the wrong Patient, whom the hospital may have merged away since."""
    entries = _Entries(held.result_id, held.identity, issued)
    observations = [entries.observation(rank, _RETRACTED, WITHDRAWN) for rank in range(held.mark_count + 1)]
    return [*observations, entries.report(_RETRACTED, WITHDRAWN)]


def _values(mark: Mark) -> Json:
    components: list[tuple[Code, Json]] = [
        *((name, {"valueQuantity": _quantity(value, unit)}) for name, value, unit in mark.numbers),
        *((name, {"valueCodeableConcept": _concept(value)}) for name, value in mark.evaluations),
    ]
    if mark.tracking_uid:
        components.append((codes.TRACKING_UID, {"valueString": mark.tracking_uid}))
    return {
        "valueCodeableConcept": _concept(mark.kind) | {"text": mark.text},
        "bodySite": _concept(codes.LUNG),
        "component": [{"code": _concept(name)} | value for name, value in components],
    }


def _subject(identity: Identity, system: str | None) -> Json:
    assigner = {"display": identity.patient_id_issuer}
    identifier = {"system": system, "value": identity.patient_id, "assigner": assigner}
    return {
        "reference": system and _patient_search(system, identity.patient_id),
        "type": "Patient",
        "identifier": identity.patient_id and identifier,
        "display": _spoken(identity.patient_name) or "Name not given",
    }


def _spoken(name: str) -> str:
    """DICOM's "Family^Given^Middle^Prefix^Suffix" as "Family, Prefix Given Middle Suffix"."""
    groups = []
    for group in name.split("="):
        family, given, middle, prefix, suffix = name_parts(group)
        others = " ".join(filter(None, [prefix, given, middle, suffix]))
        groups.append(", ".join(filter(None, [family, others])))
    return " / ".join(filter(None, groups))


def _patient_search(system: str, value: str) -> str:
    """Unescaped, a comma in an ID would mean "or", and find another patient."""
    system, value = (quote(re.sub(r"([\\,|$])", r"\\\1", each), safe=":/") for each in (system, value))
    return f"Patient?identifier={system}%7C{value}"


def _concept(code: Code) -> Json:
    coding = {"system": _SYSTEMS.get(code.scheme, code.scheme), "code": code.value, "display": code.meaning}
    return {"coding": [coding], "text": code.meaning}


def _quantity(value: float, unit: Code) -> Json:
    return {"value": value, "unit": unit.meaning, "system": _SYSTEMS[unit.scheme], "code": unit.value}


def _instant(moment: datetime) -> str:
    return moment.isoformat(timespec="seconds")


def _study_time(identity: Identity) -> str | None:
    """FHIR allows a time of day only with its zone."""
    if not identity.study_date:
        return None
    if not (identity.study_time and identity.utc_offset):
        return date.fromisoformat(identity.study_date).isoformat()
    time = identity.study_time.ljust(6, "0")[:6]
    return _instant(datetime.fromisoformat(f"{identity.study_date}T{time}{identity.utc_offset}"))


def _without_empties(value: Any) -> Any:
    """FHIR's JSON has no null, and no empty string, list or object."""
    if isinstance(value, dict):
        kept = {name: _without_empties(each) for name, each in value.items()}
        return {name: each for name, each in kept.items() if each not in (None, "", [], {})}
    return [_without_empties(each) for each in value] if isinstance(value, list) else value
