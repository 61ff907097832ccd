"""What every report has: its UIDs, the patient and study that it joins, and who made it."""

import uuid
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Self

from pydicom.charset import convert_encodings, python_encoding
from pydicom.dataelem import DataElement
from pydicom.dataset import Dataset, FileMetaDataset
from pydicom.uid import ExplicitVRLittleEndian
from pydicom.valuerep import CUSTOMIZABLE_CHARSET_VR

from nodulecad import RESEARCH_NOTICE, __version__
from nodulecad.dicom import IMPLEMENTATION_CLASS_UID, IMPLEMENTATION_VERSION_NAME, PRODUCT_NAME
from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.reports import codes
from nodulecad.dicom.reports.attributes import dataset, mark_ready_to_write
from nodulecad.dicom.reports.filing import Filing
from nodulecad.dicom.reports.formats import SOP_CLASSES, ReportFormat
from nodulecad.dicom.values import one_line
from nodulecad.results.base import Result
from nodulecad.results.references import ImageReference
from nodulecad.results.wording import AT_THIS_OPERATING_POINT, headline

_NAMESPACE = uuid.UUID("6f0c9b0e-4c57-4b0b-9a39-5d1c1f6f3a72")
_FIRST_SERIES_NUMBER = 9001
_SERIES_PER_RESULT = 10
_SHORT_STRING, _LONG_STRING = 16, 64
# Latin-1, Latin-2, Latin-5, Cyrillic, Greek, Arabic and Hebrew
_ONE_BYTE_CHARACTER_SETS = tuple(f"ISO_IR {number}" for number in (100, 101, 148, 144, 126, 127, 138))


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    """The radiograph that a report is about."""

    header: Dataset
    image: ImageReference

    @classmethod
    def of(cls, filing: Filing) -> Self:
        header = read_header(filing.files[0])
        own = Identity.from_header(header)
        image = ImageReference(
            series_uid=own.series_uid, instance_uid=own.instance_uid, class_uid=own.class_uid
        )
        return cls(header=header, image=image)


def derived_uid(*parts: str) -> str:
    """Always the same for the same parts, under the root for UUIDs (PS3.5, B.2)."""
    return f"2.25.{uuid.uuid5(_NAMESPACE, '/'.join(parts)).int}"


def report_reference(form: ReportFormat, uid_seed: str) -> ImageReference:
    """The UIDs of a report, without building it."""
    return ImageReference(
        series_uid=derived_uid(uid_seed, form, "series"),
        instance_uid=derived_uid(uid_seed, form, "instance"),
        class_uid=SOP_CLASSES[form],
    )


def created(filing: Filing) -> tuple[str, str]:
    """Date and time in the study's time zone, where it gives one. Else on the local clock, as its own are."""
    offset = filing.identity.utc_offset
    moment = filing.created_at.astimezone(datetime.strptime(offset, "%z").tzinfo if offset else None)
    return f"{moment:%Y%m%d}", f"{moment:%H%M%S}"


def model_name(result: Result) -> str:
    """In ASCII and within a long string. An analysis may fail before it has a model."""
    return one_line(result.model).encode("ascii", "replace").decode()[:_LONG_STRING] or __version__


def new_instance(form: ReportFormat, result: Result, filing: Filing, **attributes: Any) -> Dataset:
    """A report in a new series of the source's study, with these further attributes."""
    own, (day, time) = report_reference(form, filing.uid_seed), created(filing)
    equipment = {"Manufacturer": PRODUCT_NAME, "ManufacturerModelName": PRODUCT_NAME}
    algorithm = dataset(
        **equipment,
        SoftwareVersions=model_name(result),
        ContributionDescription=RESEARCH_NOTICE,
        PurposeOfReferenceCodeSequence=codes.PROCESSING_EQUIPMENT,
    )
    report = dataset(
        **_patient_and_study(filing.identity),
        **equipment,
        SOPClassUID=own.class_uid,
        SOPInstanceUID=own.instance_uid,
        InstanceCreationDate=day,
        InstanceCreationTime=time,
        InstanceNumber=1,
        SeriesInstanceUID=own.series_uid,
        SeriesNumber=_FIRST_SERIES_NUMBER
        + list(ReportFormat).index(form)
        + _SERIES_PER_RESULT * filing.update_number,
        SeriesDate=day,
        SeriesTime=time,
        SeriesDescription=_series_description(result, filing),
        DeviceSerialNumber="0",
        SoftwareVersions=__version__,
        ContributingEquipmentSequence=[algorithm],
        **attributes,
    )
    report.SpecificCharacterSet = _character_set(report)
    mark_ready_to_write(report, convert_encodings(report.SpecificCharacterSet))
    report.file_meta = FileMetaDataset(
        dataset(
            MediaStorageSOPClassUID=own.class_uid,
            MediaStorageSOPInstanceUID=own.instance_uid,
            TransferSyntaxUID=ExplicitVRLittleEndian,
            ImplementationClassUID=IMPLEMENTATION_CLASS_UID,
            ImplementationVersionName=IMPLEMENTATION_VERSION_NAME,
        )
    )
    return report


def _series_description(result: Result, filing: Filing) -> str:
    """A PACS keeps a replaced report, so its list of series has to show which one is the latest."""
    if not filing.update_number:
        return f"{PRODUCT_NAME}: {headline(result)} (research only)"[:_LONG_STRING]
    answer = headline(result).removesuffix(AT_THIS_OPERATING_POINT)
    return f"{PRODUCT_NAME}: UPDATE {filing.update_number}, {answer} (research)"[:_LONG_STRING]


def _patient_and_study(identity: Identity) -> dict[str, str | None]:
    """An identifier that is too long is never cut, since what is left may be somebody else's.

    The PACS files a report by study UID and patient ID, so that one stays as it came.
    """

    def if_it_fits(value: str, length: int) -> str:
        return value if len(value.encode()) <= length else ""

    return {
        "PatientName": identity.patient_name,
        "PatientID": identity.patient_id,
        "IssuerOfPatientID": if_it_fits(identity.patient_id_issuer, _LONG_STRING) or None,
        "PatientBirthDate": identity.birth_date,
        "PatientSex": identity.sex,
        "StudyInstanceUID": identity.study_uid,
        "StudyDate": identity.study_date,
        "StudyTime": identity.study_time,
        "TimezoneOffsetFromUTC": identity.utc_offset or None,
        "StudyID": if_it_fits(identity.study_id, _SHORT_STRING),
        "AccessionNumber": if_it_fits(identity.accession_number, _SHORT_STRING),
        "ReferringPhysicianName": identity.referring_physician,
        "StudyDescription": identity.study_description.encode()[:_LONG_STRING].decode(errors="ignore")
        or None,
    }


def _character_set(report: Dataset) -> str:
    """One byte a letter where that will do, since some older archives do not take UTF-8."""
    letters = "".join(_texts(report))
    for term in _ONE_BYTE_CHARACTER_SETS:
        if len(letters.encode(python_encoding[term], "ignore")) == len(letters):
            return term
    return "ISO_IR 192"


def _texts(item: Dataset) -> Iterator[str]:
    """All that a character set applies to, but for the code sequences, which are encoded already."""
    for element in item.values():
        if element.VR in CUSTOMIZABLE_CHARSET_VR:
            yield str(element.value)
        elif isinstance(element, DataElement) and element.VR == "SQ":
            for child in element.value:
                yield from _texts(child)
