"""Results to report, and ways to look into the reports."""

from dataclasses import replace
from datetime import UTC, datetime

from pydicom import dcmread

from nodulecad.dicom.reports.building import build_report, encode_report
from nodulecad.dicom.reports.results import RadiographResult
from nodulecad.radiograph.markers import Marker
from tests.support.dicom_files import radiograph_dataset, ramp, save

PROVENANCE = {"model": "network-0123", "uid_seed": "seed", "created_at": datetime(2025, 3, 4, 12, tzinfo=UTC)}
SIZED = Marker(
    x=120.5, y=300, diameter_px=60, diameter_mm=12, score=0.83, false_marks_per_image=0.1, side="right"
)
OUTLINED = replace(
    SIZED, x=300, y=100, diameter_mm=None, score=0.6, side="left", outline=((290, 90), (310, 90), (300, 110))
)
ANSWERS = {
    "positive": {"markers": (SIZED, OUTLINED)},
    "negative": {},
    "skipped": {"status": "skipped", "reason": "The patient is under 18"},
    "failed": {"status": "failed", "reason": "The JPEG data is damaged"},
}


def radiograph_result(folder, answer="positive", header=None, **fields):
    source = save(radiograph_dataset(ramp(500, 400), **header or {}), folder / "source.dcm")
    return RadiographResult(**{"source": source, "status": "done"} | PROVENANCE | ANSWERS[answer] | fields)


def written(form, result, folder):
    """The report, as read back from its file."""
    path = folder / f"{form}.dcm"
    path.write_bytes(encode_report(build_report(form, result)))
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
