"""Structured reports: their content items (PS3.3, C.17.3), and the document around them."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from pydicom.dataset import Dataset

from nodulecad import RESEARCH_NOTICE
from nodulecad.dicom import PRODUCT_NAME
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.reports import codes
from nodulecad.dicom.reports.attributes import dataset, decimal, referenced
from nodulecad.dicom.reports.codes import Code
from nodulecad.dicom.reports.filing import Filing
from nodulecad.dicom.reports.formats import ReportFormat
from nodulecad.dicom.reports.instance import created, model_name, new_instance, report_reference
from nodulecad.dicom.reports.shapes import Shape
from nodulecad.dicom.values import one_line
from nodulecad.results.base import Conclusion, Result
from nodulecad.results.references import ImageReference

CONTAINS = "CONTAINS"
MODIFIER = "HAS CONCEPT MOD"
CONTEXT = "HAS OBS CONTEXT"
PROPERTY = "HAS PROPERTIES"
INFERRED_FROM = "INFERRED FROM"

_LONGEST_NAME = 63
_DETECTION_OUTCOMES = {
    Conclusion.DONE: codes.SUCCEEDED,
    Conclusion.SKIPPED: codes.NOT_ATTEMPTED,
    Conclusion.FAILED: codes.FAILED,
}


def detection_outcome(result: Result) -> Code:
    """The value of Summary of Detections (CID 6042)."""
    if result.status == Conclusion.DONE and result.not_assessed:
        return codes.PARTIALLY_SUCCEEDED
    return _DETECTION_OUTCOMES[result.status]


def container(
    relationship: str, name: Code, children: Sequence[Dataset], template: str | None = None
) -> Dataset:
    return _item(relationship, "CONTAINER", name, children, **_container_attributes(template))


def code(relationship: str, name: Code, value: Code, children: Sequence[Dataset] = ()) -> Dataset:
    return _item(relationship, "CODE", name, children, ConceptCodeSequence=value)


def text(relationship: str, name: Code, value: str) -> Dataset:
    return _item(relationship, "TEXT", name, TextValue=one_line(value))


def person(relationship: str, name: Code, typed: str) -> Dataset:
    """A name as it was typed. Its parts are not known, so it all stands as the family name."""
    letters = one_line(re.sub(r"[\^=]", " ", typed)).encode()[:_LONGEST_NAME].decode(errors="ignore")
    return _item(relationship, "PNAME", name, PersonName=f"{letters}^")


def uid(relationship: str, name: Code, value: str) -> Dataset:
    return _item(relationship, "UIDREF", name, UID=value)


def number(
    relationship: str, name: Code, value: float, unit: Code, children: Sequence[Dataset] = ()
) -> Dataset:
    measured = dataset(NumericValue=decimal(value), MeasurementUnitsCodeSequence=unit)
    return _item(relationship, "NUM", name, children, MeasuredValueSequence=[measured])


def percentage(relationship: str, name: Code, share: float) -> Dataset:
    return number(relationship, name, round(100 * share, 2), codes.PERCENT)


def image(relationship: str, reference: ImageReference, frame: int | None = None) -> Dataset:
    cited = referenced(reference, ReferencedFrameNumber=frame)
    return _item(relationship, "IMAGE", None, ReferencedSOPSequence=[cited])


def drawing(
    relationship: str, name: Code, shape: Shape, on: ImageReference, frame: int | None = None
) -> Dataset:
    """A shape in an image's pixels."""
    selected_from = [image("SELECTED FROM", on, frame)]
    return _item(
        relationship, "SCOORD", name, selected_from, GraphicType=shape.graphic_type, GraphicData=shape.points
    )


def point_in_patient(
    relationship: str, name: Code, point: list[float], frame_of_reference_uid: str
) -> Dataset:
    return _item(
        relationship,
        "SCOORD3D",
        name,
        GraphicType="POINT",
        GraphicData=point,
        ReferencedFrameOfReferenceUID=frame_of_reference_uid,
    )


def algorithm(relationship: str, result: Result) -> list[Dataset]:
    """TID 4019."""
    return [
        text(relationship, codes.ALGORITHM_NAME, PRODUCT_NAME),
        text(relationship, codes.ALGORITHM_VERSION, model_name(result)),
    ]


def document(
    form: ReportFormat,
    result: Result,
    filing: Filing,
    *,
    title: Code,
    template: str,
    children: Sequence[Dataset],
    evidence: Iterable[ImageReference],
) -> Dataset:
    """An unverified report in English. ``evidence`` holds at least every image that the children name."""
    day, time = created(filing)
    replaced = [report_reference(form, filing.replaces_seed)] if filing.replaces_seed else []
    return new_instance(
        form,
        result,
        filing,
        Modality="SR",
        ContentDate=day,
        ContentTime=time,
        CompletionFlag="COMPLETE",
        CompletionFlagDescription=RESEARCH_NOTICE,
        VerificationFlag="UNVERIFIED",
        ReferencedPerformedProcedureStepSequence=[],
        PerformedProcedureCodeSequence=[],
        CurrentRequestedProcedureEvidenceSequence=_by_study_and_series(filing.identity, evidence),
        PredecessorDocumentsSequence=_by_study_and_series(filing.identity, replaced),
        ValueType="CONTAINER",
        ConceptNameCodeSequence=title,
        ContentSequence=[code(MODIFIER, codes.LANGUAGE, codes.ENGLISH), *children],
        **_container_attributes(template),
    )


def _item(
    relationship: str, value_type: str, name: Code | None, children: Sequence[Dataset] = (), **value: Any
) -> Dataset:
    return dataset(
        RelationshipType=relationship,
        ValueType=value_type,
        ConceptNameCodeSequence=name,
        ContentSequence=list(children) or None,
        **value,
    )


def _container_attributes(template: str | None) -> dict[str, Any]:
    named = [dataset(MappingResource="DCMR", TemplateIdentifier=template)] if template else None
    return {"ContinuityOfContent": "SEPARATE", "ContentTemplateSequence": named}


def _by_study_and_series(identity: Identity, instances: Iterable[ImageReference]) -> list[Dataset] | None:
    by_series: dict[str, list[Dataset]] = {}
    for instance in dict.fromkeys(instances):
        by_series.setdefault(instance.series_uid, []).append(referenced(instance))
    series = [dataset(SeriesInstanceUID=key, ReferencedSOPSequence=value) for key, value in by_series.items()]
    return [dataset(StudyInstanceUID=identity.study_uid, ReferencedSeriesSequence=series)] if series else None
