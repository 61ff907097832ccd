"""Results to report, and ways to look into the reports."""

from dataclasses import dataclass, replace
from datetime import UTC, datetime

from pydicom import dcmread

from nodulecad.ct.findings import Finding
from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.reports.building import build_report, encode_report
from nodulecad.dicom.reports.filing import Filing
from nodulecad.messages.marks import ct_marks, radiograph_marks
from nodulecad.messages.statement import Statement
from nodulecad.radiograph.markers import Marker
from nodulecad.results.base import Result
from nodulecad.results.ct import CtResult
from nodulecad.results.radiograph import RadiographResult
from tests.support.dicom_files import radiograph_dataset, ramp, save

MODEL = "network-0123"
NAMING = {"uid_seed": "seed", "created_at": datetime(2025, 3, 4, 12, tzinfo=UTC)}
SIZED = Marker(
    x=120.5, y=300, diameter_px=60, diameter_mm=12, score=0.83, false_marks_per_image=0.1, side="right"
)
OUTLINED = replace(
    SIZED, x=300, y=100, diameter_mm=None, score=0.6, side="left", outline=((290, 90), (310, 90), (300, 110))
)
ANSWERS = {
    "positive": {"markers": (SIZED, OUTLINED)},
    "negative": {},
    "partial": {"not_assessed": ("The left lung's base is outside the image",)},
    "skipped": {"status": "skipped", "reason": "The patient is under 18"},
    "failed": {"status": "failed", "reason": "The JPEG data is damaged"},
}


@dataclass(frozen=True)
class Filed:
    """A result and its filing."""

    result: Result
    filing: Filing

    @property
    def source(self):
        return self.filing.files[0]

    def refiled(self, **fields):
        return Filed(self.result, replace(self.filing, **fields))

    def with_result(self, **fields):
        return Filed(replace(self.result, **fields), self.filing)


def radiograph_result(folder, answer="positive", header=None, source=None, **fields):
    source = source or save(radiograph_dataset(ramp(500, 400), **header or {}), folder / "source.dcm")
    result = RadiographResult(**{"status": "done", "model": MODEL} | ANSWERS[answer] | fields)
    return Filed(
        result, Filing(identity=Identity.from_header(read_header(source)), files=(source,), **NAMING)
    )


def ct_finding(**fields):
    unknown = dict.fromkeys(["diameter_mm", "volume_mm3", "type", "lobe", "side", "malignancy_probability"])
    bare = {"x": 1, "y": 2, "z": 3, "nodule_score": 0.6, "score": 0.6, "systems": ["cad"], "shown": True}
    return Finding(**unknown | bare | {"assumed": ()} | fields)


PATIENT = Identity(
    study_uid="1.2.3",
    patient_id="P1",
    patient_id_issuer="HOSP",
    patient_name="Curie^Marie^S^Dr^PhD",
    birth_date="19600229",
    sex="F",
    accession_number="A1",
    study_date="20250304",
    study_time="0930",
    utc_offset="-0500",
)


def statement(answer="positive", result=None, **fields):
    result = result or RadiographResult(**{"status": "done", "model": MODEL} | ANSWERS[answer])
    marks = ct_marks(result) if isinstance(result, CtResult) else radiograph_marks(result)
    usual = {"identity": PATIENT, "input_uid": "1.2.3.4", "message_id": "m1", "result_id": "r1"}
    usual["review_url"] = "https://cad.example.org/#/study/1.2.3"
    return Statement(result=result, marks=marks, created_at=NAMING["created_at"], **usual | fields)


def built(form, filed):
    return build_report(form, filed.result, filed.filing)


def written(form, filed, folder):
    """The report, as read back from its file."""
    path = folder / f"{form}.dcm"
    path.write_bytes(encode_report(built(form, filed)))
    return dcmread(path)


def children(item, code_value):
    """The content items with this concept name, directly under an item."""
    return [
        child
        for child in item.get("ContentSequence", [])
        if "ConceptNameCodeSequence" in child and child.ConceptNameCodeSequence[0].CodeValue == code_value
    ]


def child(item, *code_values):
    """Follow concept names down the tree. Each must be there exactly once."""
    for code_value in code_values:
        (item,) = children(item, code_value)
    return item


def value(item):
    """A code's value, a number or a text."""
    if item.ValueType == "CODE":
        return item.ConceptCodeSequence[0].CodeValue
    return item.MeasuredValueSequence[0].NumericValue if item.ValueType == "NUM" else item.TextValue


def unit(item):
    return item.MeasuredValueSequence[0].MeasurementUnitsCodeSequence[0].CodeValue


def drawn_on(scoord):
    (image,) = scoord.ContentSequence
    assert (image.RelationshipType, image.ValueType) == ("SELECTED FROM", "IMAGE")
    return image.ReferencedSOPSequence[0].ReferencedSOPInstanceUID
