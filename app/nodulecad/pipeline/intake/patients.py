"""Whose an input is, and whether two statements are of one patient."""

import dataclasses
import re
import unicodedata
from collections.abc import Sequence

from nodulecad.ct.lists import MarkerList, Patient
from nodulecad.dicom.identity import Identity
from nodulecad.storage.tables import Input, JsonObject, Report

_OF_ONE_OBJECT = ("series_uid", "instance_uid", "class_uid", "frame_of_reference_uid", "modality")
_FIELDS = [
    each.name for each in dataclasses.fields(Identity) if each.name not in ("study_uid", *_OF_ONE_OBJECT)
]
_PLACEHOLDER_ID = re.compile(
    r"(anon|anonym|anonymous|anonymi[sz]ed|deidentified|removed|redacted|unknown|unk|unidentified|unbekannt|inconnu"
    r"|none|null|nil|na|no|not(available|given|known|set)|missing|empty|default|dummy|test|temp|tmp|tbd"
    r"|emergency|trauma|(john|jane)?doe|new)?(patient|pat)?(id|mrn)?(0*|9{4,}|1{4,}|x+|12345(6(7(8(90?)?)?)?)?)"
)
"""What is typed, or left by an anonymiser, in place of an ID. ANON0042 is somebody's, and ANON000 is not."""


def stated_fields(identity: Identity) -> JsonObject:
    """The patient and study fields that are not empty, as they are stored."""
    return {field: value for field in _FIELDS if (value := getattr(identity, field)) not in ("", None)}


def listed_fields(marker_list: MarkerList) -> JsonObject:
    return patient_fields(marker_list.patient, marker_list.accession_number)


def patient_fields(patient: Patient | None, accession_number: str | None = None) -> JsonObject:
    patient = patient or Patient()
    identity = Identity(
        study_uid="",
        patient_id=patient.id or "",
        patient_name=patient.name or "",
        sex=patient.sex if patient.sex in ("M", "F") else "",  # A list's O also stands for unknown.
        accession_number=accession_number or "",
    )
    return stated_fields(identity)


def identity_of(row: Input) -> Identity:
    return Identity(study_uid=row.study.uid, **row.identity)


def is_other_patient(one: JsonObject, other: JsonObject) -> bool:
    """The IDs decide. Where one has none, a name, birth date or sex that contradicts the other's does."""
    if _differ(one, other, "patient_id_issuer"):
        return True
    if _both_state(one, other, "patient_id"):
        return _differ(one, other, "patient_id")
    name, other_name = _name_words(one), _name_words(other)
    is_one_name = name <= other_name or other_name <= name
    return not is_one_name or _differ(one, other, "birth_date") or _is_other_sex(one, other)


def can_be_linked(fields: JsonObject) -> bool:
    """Whether the patient ID is one person's, and so neither empty nor a placeholder."""
    return not _PLACEHOLDER_ID.fullmatch(re.sub(r"[\W_]", "", fields.get("patient_id", "")).casefold())


def is_same_patient(one: JsonObject, other: JsonObject) -> bool:
    """Whether two studies may be shown together: one ID of one issuer, and nothing that contradicts it.

    This asks for far more than that ``is_other_patient`` is false. Two CTs' lungs have to match as well.
    """
    is_one_id = all(one.get(field) == other.get(field) for field in ("patient_id", "patient_id_issuer"))
    is_contradicted = (
        _differ(one, other, "birth_date") or _is_other_sex(one, other) or _only_id_agrees(one, other)
    )
    return is_one_id and can_be_linked(one) and not is_contradicted


def clashes(stated: JsonObject, known: Sequence[JsonObject]) -> bool:
    """Whether something new must be kept out of a study that holds these patients."""
    alike = [each for each in known if not (is_other_patient(each, stated) or _only_id_agrees(each, stated))]
    return len(alike) < len(known) and not any(_both_state(each, stated, "patient_id") for each in alike)


def is_misfiled(report: Report, row: Input) -> bool:
    """Whether a PACS files the report elsewhere than the input. It does so by patient ID and study UID."""
    return report.study_uid != row.study.uid or _is_other_folder(report.identity, row.identity)


def is_filed_apart(one: Report, other: Report) -> bool:
    """Whether two reports go to different patients or studies, so that neither can correct the other."""
    return one.study_uid != other.study_uid or _is_other_folder(one.identity, other.identity)


def _is_other_folder(one: JsonObject, other: JsonObject) -> bool:
    return one.get("patient_id") != other.get("patient_id") or is_other_patient(one, other)


def _only_id_agrees(one: JsonObject, other: JsonObject) -> bool:
    """As with a mistyped ID, or one that is given to every unknown patient."""
    name, other_name = _name_words(one), _name_words(other)
    is_born_alike = _both_state(one, other, "birth_date") and not _differ(one, other, "birth_date")
    return bool(name and other_name) and name.isdisjoint(other_name) and not is_born_alike


def _is_other_sex(one: JsonObject, other: JsonObject) -> bool:
    return {one.get("sex"), other.get("sex")} == {"M", "F"}


def _both_state(one: JsonObject, other: JsonObject, field: str) -> bool:
    return field in one and field in other


def _differ(one: JsonObject, other: JsonObject, field: str) -> bool:
    return _both_state(one, other, field) and one[field] != other[field]


def _name_words(fields: JsonObject) -> set[str]:
    """Order, letter case and accents vary between systems."""
    letters = unicodedata.normalize("NFKD", fields.get("patient_name", "")).casefold()
    return set(re.findall(r"\w+", "".join(each for each in letters if not unicodedata.combining(each))))
