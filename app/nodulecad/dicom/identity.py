"""Whose image it is, and which study it belongs to."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import date
from typing import Self

from pydicom.dataset import Dataset

from nodulecad.dicom.values import is_uid, one_line, text

KEYWORDS = {
    "study_uid": "StudyInstanceUID",
    "series_uid": "SeriesInstanceUID",
    "instance_uid": "SOPInstanceUID",
    "class_uid": "SOPClassUID",
    "frame_of_reference_uid": "FrameOfReferenceUID",
    "patient_id": "PatientID",
    "patient_id_issuer": "IssuerOfPatientID",
    "patient_name": "PatientName",
    "birth_date": "PatientBirthDate",
    "sex": "PatientSex",
    "accession_number": "AccessionNumber",
    "study_date": "StudyDate",
    "study_time": "StudyTime",
    "utc_offset": "TimezoneOffsetFromUTC",
    "study_id": "StudyID",
    "study_description": "StudyDescription",
    "referring_physician": "ReferringPhysicianName",
    "modality": "Modality",
}
_UNITS_PER_YEAR = {"": 1, "Y": 1, "M": 12, "W": 52, "D": 365}
_OLDEST = 120
_LONGEST_TEXT = 256


@dataclass(frozen=True, kw_only=True, repr=False)
class Identity:
    """Tidied on construction: what is unknown or makes no sense is empty. No repr, so no log holds it.

    Attributes:
        birth_date: YYYYMMDD, like ``study_date``.
        sex: M, F or O.
        utc_offset: Of the study's dates and times, such as -0500.
        age_years: Completed years at the time of the study.
    """

    study_uid: str
    series_uid: str = ""
    instance_uid: str = ""
    class_uid: str = ""
    frame_of_reference_uid: str = ""
    patient_id: str = ""
    patient_id_issuer: str = ""
    patient_name: str = ""
    birth_date: str = ""
    sex: str = ""
    age_years: int | None = None
    accession_number: str = ""
    study_date: str = ""
    study_time: str = ""
    utc_offset: str = ""
    study_id: str = ""
    study_description: str = ""
    referring_physician: str = ""
    modality: str = ""

    def __post_init__(self) -> None:
        for field in KEYWORDS:
            tidy = _uid if field.endswith("_uid") else _TIDIERS.get(field, str)
            object.__setattr__(self, field, tidy(one_line((getattr(self, field) or "")[:_LONGEST_TEXT])))

    @classmethod
    def from_header(cls, header: Dataset) -> Self:
        values = {field: text(header, keyword) for field, keyword in KEYWORDS.items()}
        return cls(**values, age_years=age_years(header))


def age_years(header: Dataset) -> int | None:
    """From Patient's Age, else from the dates. Anonymisers write 000Y, which counts as not given."""
    stated = re.fullmatch(r"([0-9]{1,3}) ?([YMWD]?)", text(header, "PatientAge").upper())
    born, seen = _date(text(header, "PatientBirthDate")), _date(text(header, "StudyDate"))
    if stated and (int(stated[1]) or stated[2] not in ("", "Y")):
        age = int(stated[1]) // _UNITS_PER_YEAR[stated[2]]
    elif born and seen:
        age = (int(seen) - int(born)) // 10_000
    else:
        return None
    return age if 0 <= age <= _OLDEST else None


def name_parts(group: str) -> list[str]:
    """The family, given and middle name, prefix and suffix in one way of writing a name."""
    return [*group.split("^"), "", "", "", ""][:5]


def _uid(value: str) -> str:
    return value if is_uid(value) else ""


def _date(value: str) -> str:
    digits = re.sub(r"[-./]", "", value)
    if not re.fullmatch(r"[12][0-9]{7}", digits):
        return ""
    try:
        date.fromisoformat(digits)
    except ValueError:
        return ""
    return digits


def _time(value: str) -> str:
    digits = value.replace(":", "")
    return (
        digits if re.fullmatch(r"([01][0-9]|2[0-3])([0-5][0-9]([0-5][0-9](\.[0-9]{1,6})?)?)?", digits) else ""
    )


def _utc_offset(value: str) -> str:
    digits = value.replace(":", "")
    return digits if re.fullmatch(r"[-+](0[0-9]|1[0-4])[0-5][0-9]", digits) else ""


def _sex(value: str) -> str:
    return value[0].upper() if value.upper() in ("M", "F", "O", "MALE", "FEMALE", "OTHER") else ""


def _person_name(value: str) -> str:
    """At most three ways of writing it, of five parts and 64 characters each (PS3.5, 6.2)."""
    groups = ("^".join(group.split("^")[:5])[:64].rstrip() for group in value.split("=")[:3])
    return "=".join(groups).rstrip("=")


_TIDIERS: dict[str, Callable[[str], str]] = {
    "patient_name": _person_name,
    "referring_physician": _person_name,
    "birth_date": _date,
    "study_date": _date,
    "study_time": _time,
    "utc_offset": _utc_offset,
    "sex": _sex,
    "modality": lambda value: value.upper()[:16],
}
