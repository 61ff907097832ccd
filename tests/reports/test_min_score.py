"""Which results a destination's ``min_score`` may leave out."""

import pytest

from nodulecad.radiograph.markers import Marker
from nodulecad.results.ct import CtResult
from nodulecad.results.radiograph import RadiographResult


def marker(score):
    return Marker(x=1, y=1, diameter_px=9, diameter_mm=None, score=score, false_marks_per_image=0, side=None)


@pytest.mark.parametrize(
    ("kind", "fields", "is_left_out"),
    [
        (RadiographResult, {}, True),
        (RadiographResult, {"markers": (marker(0.49),)}, True),
        (RadiographResult, {"markers": (marker(0.5), marker(0.1))}, False),
        (RadiographResult, {"other_markers": (marker(0.9),)}, True),
        (RadiographResult, {"markers": (marker(0.1),), "not_assessed": ("An apex is cut off",)}, False),
        (RadiographResult, {"status": "skipped"}, False),
        (CtResult, {}, True),
        (CtResult, {"status": "failed"}, False),
        (CtResult, {"set_aside": ("A list could not be read",)}, False),
    ],
)
def test_only_a_whole_analysis_without_a_strong_mark_is_left_out(kind, fields, is_left_out):
    assert kind(**{"status": "done", "model": "any"} | fields).is_clear_below(0.5) == is_left_out
