"""Results as they are stored with their reports, by this release and by 0.1.0."""

from dataclasses import replace

import pytest

from nodulecad.messages.marks import ct_marks
from nodulecad.results.base import Result
from nodulecad.results.ct import CtResult
from nodulecad.results.radiograph import RadiographResult
from nodulecad.results.stored import from_stored, says_the_same, to_stored
from nodulecad.results.wording import finding_line
from tests.support.reports import OUTLINED, SIZED

IMAGE = {"series_uid": "1.2", "instance_uid": "1.2.3", "class_uid": "1.2.840.10008.5.1.4.1.1.2"}
FINDING = {"x": 1.0, "y": 2.0, "z": 3.0, "nodule_score": 0.9, "score": 0.09, "malignancy_probability": 0.1}
FINDING |= {"diameter_mm": 9.0, "volume_mm3": 380.0, "type": "solid", "lobe": "LLL"}
FINDING["circle"] = {"image": IMAGE, "x": 10.5, "y": 20.5, "radius_px": 6.0, "pixel_aspect": 1.0}
FINDING["notes"] = [
    "Lung-RADS 4A (by size, for baseline screening only)",
    "Partly calcified",
    "The lobe is an estimate",
    "Assumed for the risk: family history, spiculated",
]
FIRST_RELEASE = {"status": "done", "model": "m", "findings": [FINDING], "images": [IMAGE]}
FIRST_RELEASE["series"] = {"frame_of_reference_uid": "1.9"}
RADIOGRAPH = RadiographResult(status="done", model="m", markers=(SIZED,), other_markers=(OUTLINED,))


def test_the_prose_of_a_first_release_finding_becomes_fields():
    result = from_stored(CtResult, FIRST_RELEASE)
    (found,) = result.findings
    assert (found.lung_rads, found.flags, found.lobe_estimated) == ("4A", ("partly_calcified",), True)
    assert found.assumed == ("family_history", "spiculated")
    assert (result.image_of(found).instance_uid, found.image_x, result.frame_of_reference_uid) == (
        "1.2.3",
        10.5,
        "1.9",
    )


def test_a_first_release_finding_keeps_its_score_and_is_not_called_a_readers():
    result = from_stored(CtResult, FIRST_RELEASE)
    assert "nodule score 0.90" in finding_line(1, result.findings[0])
    assert 0.9 in [value for _, value, _ in ct_marks(result)[0].numbers]


@pytest.mark.parametrize(
    ("change", "is_same"),
    [
        ({"systems": ("cad",), "long_axis_mm": 10.0}, True),
        ({"lung_rads": "3"}, False),
        ({"flags": ()}, False),
        ({"x": 5.0}, False),
    ],
)
def test_only_what_the_earlier_report_said_can_differ_from_it(change, is_same):
    result = from_stored(CtResult, FIRST_RELEASE)
    later = replace(result, model="newer", findings=(result.findings[0].model_copy(update=change),))
    assert says_the_same(FIRST_RELEASE, later) is is_same


def test_a_result_survives_storage_and_differs_from_another_answer():
    stored = to_stored(RADIOGRAPH)
    assert from_stored(RadiographResult, stored) == RADIOGRAPH
    assert says_the_same(stored, replace(RADIOGRAPH, other_markers=()))
    others = [
        replace(RADIOGRAPH, markers=()),
        replace(RADIOGRAPH, markers=(replace(SIZED, side="left"),)),
        replace(RADIOGRAPH, not_assessed=("The left base is cut off",)),
        Result(status="failed", model="m"),
    ]
    assert not any(says_the_same(stored, other) for other in others)
