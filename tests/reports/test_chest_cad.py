"""No validator knows TID 4100, so these tests walk its tree."""

from dataclasses import replace

import pytest

from nodulecad.dicom.files import read_header
from tests.support.reports import SIZED, child, children, drawn_on, radiograph_result, unit, value, written
from tests.support.validators import assert_valid

WEAKER = tuple(replace(SIZED, score=0.2, false_marks_per_image=rate) for rate in (0.6, 1.0, 3.0, 9.0))


def rows(item):
    return [
        (
            each.RelationshipType,
            each.ValueType,
            *(c.CodeValue for c in each.get("ConceptNameCodeSequence", [])),
        )
        for each in item.ContentSequence
    ]


def test_the_root(tmp_path):
    report = written("chest_cad", radiograph_result(tmp_path), tmp_path)
    assert report.ConceptNameCodeSequence[0].CodeValue == "112000"
    assert report.ContentTemplateSequence[0].TemplateIdentifier == "4100"
    assert rows(report) == [
        ("HAS CONCEPT MOD", "CODE", "121049"),
        ("CONTAINS", "CONTAINER", "111028"),
        ("CONTAINS", "CODE", "111017"),
        ("CONTAINS", "CODE", "111064"),
        ("CONTAINS", "CODE", "111065"),
    ]
    assert rows(child(report, "111028")) == [("CONTAINS", "IMAGE")]
    assert value(child(report, "111065")) == "111225"


def test_a_finding(tmp_path):
    result = radiograph_result(tmp_path)
    sized, outlined = children(child(written("chest_cad", result, tmp_path), "111017"), "111059")
    assert (sized.RelationshipType, value(sized)) == ("INFERRED FROM", "112033")
    assert rows(sized) == [
        ("HAS CONCEPT MOD", "CODE", "112024"),
        ("HAS CONCEPT MOD", "CODE", "111056"),
        ("HAS OBS CONTEXT", "TEXT", "111001"),
        ("HAS OBS CONTEXT", "TEXT", "111003"),
        ("HAS PROPERTIES", "NUM", "111012"),
        ("HAS PROPERTIES", "SCOORD", "111010"),
        ("HAS PROPERTIES", "SCOORD", "111041"),
        ("HAS PROPERTIES", "NUM", "81827009"),
    ]
    modifier, intent, name, version, certainty, centre, outline, diameter = sized.ContentSequence
    assert list(map(value, (modifier, intent, name, version))) == [
        "27925004",
        "111150",
        "nodulecad",
        "network-0123",
    ]
    assert (value(certainty), unit(certainty), value(diameter), unit(diameter)) == (83, "%", 12, "mm")
    assert (centre.GraphicType, centre.GraphicData) == ("POINT", [120.5, 300])
    assert (outline.GraphicType, outline.GraphicData) == ("CIRCLE", [120.5, 300, 90.5, 300])
    assert drawn_on(centre) == drawn_on(outline) == read_header(result.source).SOPInstanceUID
    assert child(outlined, "111041").GraphicType == "POLYLINE"
    assert not children(outlined, "81827009")


@pytest.mark.parametrize(
    ("answer", "summary", "outcome", "lists"),
    [
        ("positive", "111242", "111222", ["111063"]),
        ("negative", "111241", "111222", ["111063"]),
        ("skipped", "111245", "111225", []),
        ("failed", "111245", "111224", ["111025"]),
    ],
)
def test_the_summaries(answer, summary, outcome, lists, tmp_path):
    report = written("chest_cad", radiograph_result(tmp_path, answer), tmp_path)
    detections = child(report, "111064")
    assert (value(child(report, "111017")), value(detections)) == (summary, outcome)
    assert len(detections.get("ContentSequence", [])) == len(lists)
    for heading in lists:
        performed = child(detections, heading, "111022")
        assert value(performed) == "27925004"
        assert [row[1:] for row in rows(performed)[:3]] == [
            ("TEXT", "111001"),
            ("TEXT", "111003"),
            ("IMAGE",),
        ]


def test_weaker_markers_are_optional_from_the_operating_point_that_shows_them(tmp_path):
    report = written(
        "chest_cad", radiograph_result(tmp_path, markers=(SIZED,), other_markers=WEAKER), tmp_path
    )
    required, *optional = (child(each, "111056") for each in children(child(report, "111017"), "111059"))
    assert "ContentSequence" not in required
    assert {value(intent) for intent in optional} == {"111151"}
    points = [child(intent, "111071") for intent in optional]
    assert [(value(point), unit(point)) for point in points] == [(1, "{1:3}"), (1, "{1:3}"), (3, "{1:3}")]

    performed = child(report, "111064", "111063", "111022")
    assert (value(child(performed, "111072")), value(child(performed, "111092"))) == (3, 0)
    table = children(child(performed, "111093"), "111071")
    assert [(value(row), value(child(row, "111086"))) for row in table] == [(0, 0.5), (1, 1), (2, 2), (3, 4)]
    assert_valid(report.filename)


def test_the_loosest_operating_point_offers_no_others(tmp_path):
    result = radiograph_result(tmp_path, other_markers=WEAKER[-1:], false_marks_per_image=4)
    report = written("chest_cad", result, tmp_path)
    assert len(children(child(report, "111017"), "111059")) == 2
    assert not children(child(report, "111064", "111063", "111022"), "111072")
