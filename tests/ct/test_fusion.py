from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulecad.ct.analysis import analyse, check_list
from nodulecad.ct.fusion.calibration import Calibration, calibrate
from nodulecad.ct.fusion.grouping import group
from nodulecad.ct.fusion.learned_rule import LearnedRule, learn_rule
from nodulecad.ct.fusion.merging import merge
from nodulecad.ct.lists import ListedMarker
from nodulecad.ct.marks import Marks, System
from nodulecad.ct.risk.lung_rads import lung_rads
from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.luna16 import Reference
from tests.ct.phantoms import listing, marker

WOMAN = {"age": 65, "sex": "F"}


def findings(systems, **fields):
    return analyse([listing(systems, **fields)], {}).findings


def markers(scores):
    near = st.integers(0, 12)
    return st.lists(
        st.builds(
            marker,
            near,
            near,
            score=st.sampled_from(scores),
            diameter_mm=st.sampled_from([None, 4, 9]),
            type=st.sampled_from([None, "solid", "non-solid"]),
        ),
        max_size=8,
    )


@pytest.mark.parametrize(
    ("patient", "size", "lobe", "model", "risk"),
    [
        (WOMAN, 15, "RUL", "2b", "0.2537"),
        (WOMAN, 15, "LUL", "2a", "0.297"),
        ({"age": 62, "sex": "M"}, 4, "RLL", "2b", "0.0014"),
    ],
)
def test_brock_agrees_with_other_implementations(patient, size, lobe, model, risk):
    (found,) = findings({"solid": [marker(diameter_mm=size, lobe=lobe)]}, patient=patient, brock_model=model)
    assert f"{found.malignancy_probability:.{len(risk) - 2}f}" == risk
    assert found.score == pytest.approx(0.9 * found.malignancy_probability)


@pytest.mark.parametrize(("model", "log_odds"), [("1a", -6.5929), ("1b", -6.6144 + 0.9309)])
def test_the_short_models_ignore_age_and_the_middle_lobe(model, log_odds):
    nodule = marker(diameter_mm=4, lobe="RML", spiculated=True)
    (found,) = findings({"a": [nodule]}, patient={"age": 80}, brock_model=model)
    assert found.malignancy_probability == pytest.approx(1 / (1 + np.exp(-log_odds)))
    assert found.assumed == ("sex",)


@pytest.mark.parametrize(
    ("rule", "both", "one"), [("sum", 0.7, 0.45), ("product", 0.48, 0), ("max", 0.8, 0.9)]
)
def test_rules_and_averaging(rule, both, one):
    a = [marker(0, score=0.8, diameter_mm=10, volume_mm3=500), marker(50, diameter_mm=3)]
    shared, alone = findings({"a": a, "b": [marker(8, score=0.6, diameter_mm=8, volume_mm3=300)]}, rule=rule)
    assert (shared.x, shared.diameter_mm, shared.volume_mm3, shared.systems) == (4, 9, 400, ("a", "b"))
    assert (shared.nodule_score, alone.nodule_score) == pytest.approx((both, one))


@pytest.mark.parametrize(("size", "apart", "count"), [(None, 4.9, 1), (None, 5, 2), (8, 7.9, 1), (8, 8, 2)])
def test_markers_merge_within_the_sum_of_their_radii(size, apart, count):
    assert len(findings({"a": [marker(diameter_mm=size)], "b": [marker(apart, diameter_mm=size)]})) == count


@pytest.mark.parametrize("bridge", [0.3, 1.0])
def test_a_chain_does_not_join_two_nodules(bridge):
    assert len(findings({"a": [marker(0)], "b": [marker(4, score=bridge)], "c": [marker(8)]})) == 2


def test_a_system_votes_once_and_keeps_its_touching_nodules_apart():
    assert [f.nodule_score for f in findings({"a": [marker(0), marker(1, score=0.8)]})] == [0.9]
    assert len(findings({"a": [marker(0, diameter_mm=30), marker(17, diameter_mm=6)]})) == 2


@given(markers([0.3, 0.9]), markers([0.3, 0.9]), st.randoms(use_true_random=False))
def test_input_order_does_not_matter(a, b, random):
    assert findings({"a": a, "b": b}) == findings(
        {"b": random.sample(b, len(b)), "a": random.sample(a, len(a))}
    )


@given(markers([0.7, 0.9]), markers([0.7, 0.9]), markers([0.01, 0.05]), markers([0.01, 0.05]))
def test_weak_markers_leave_every_risk_unchanged(a, b, weak_a, weak_b):
    def risks(found):
        return {(f.x, f.y, f.malignancy_probability) for f in found}

    assert risks(findings({"a": a, "b": b})) <= risks(findings({"a": a + weak_a, "b": b + weak_b}))


def test_type_comes_from_the_systems_and_one_kind_of_detector_is_enough_to_be_shown():
    found = findings(
        {"solid": [marker(0), marker(50), marker(150, score=0.4)], "subsolid": [marker(50), marker(100)]}
    )
    assert {f.x: (f.type, f.shown) for f in found} == {
        0: ("solid", True),
        50: ("part-solid", True),
        100: ("non-solid", True),
        150: ("solid", False),
    }
    assert not findings({"a": [marker(score=0.8)], "b": []})[0].shown


def test_no_size_is_invented_and_two_kinds_of_score_are_never_mixed():
    (unsized,) = findings({"a": [marker()]})
    assert (unsized.diameter_mm, unsized.malignancy_probability, unsized.score) == (None, None, 0.9)
    mixed = findings({"a": [marker(score=0.99), marker(50, score=0.6, diameter_mm=5)]})
    assert [(f.x, f.score is None) for f in mixed] == [(50, False), (0, True)]
    assert findings({"a": [marker(volume_mm3=523.6)]})[0].diameter_mm == pytest.approx(10, abs=0.01)


def test_the_count_is_held_to_four_unless_given():
    def risk(count, **patient):
        nodules = [marker(30 * index, diameter_mm=15) for index in range(count)]
        return findings({"a": nodules}, patient=patient)[0].malignancy_probability

    assert risk(1) > risk(4) == risk(36) > risk(1, nodule_count=9)


def test_later_lists_add_systems_and_replace_their_own():
    lists = [
        listing({"a": [marker(70)]}, patient={"sex": "F"}),
        listing({"b": [marker(diameter_mm=15, lobe="RUL")]}),
        listing({"a": [marker()]}),
    ]
    (found,) = analyse(lists, {}, age=65, sex="M").findings
    assert found.systems == ("a", "b")
    assert found.malignancy_probability == pytest.approx(0.2537, abs=5e-5)
    assert {"age", "sex", "lobe"}.isdisjoint(found.assumed)
    assert "type" in found.assumed


def test_an_empty_list_is_a_negative():
    assert findings({"a": []}) == ()


def test_unknown_rules_and_uncalibrated_scales_are_refused_with_the_remedy():
    with pytest.raises(InvalidInputError, match="field rule"):
        check_list(listing({"a": []}, rule="median"), {})
    logits = listing({"a": [marker(score=5)], "b": []})
    with pytest.raises(InvalidInputError, match="nodulecad calibrate"):
        check_list(logits, {})
    calibration = Calibration(scores=(0, 10), probabilities=(0, 1))
    analysis = analyse([logits], {"a": calibration})
    assert analysis.findings[0].nodule_score == 0.25
    assert analysis.calibrations == {"a": calibration.digest, "b": None}
    assert any("b has no calibration" in note for note in analysis.notes)


def marks(*markers):
    return Marks.of([ListedMarker(**each) for each in markers])


def test_calibration_is_the_share_of_true_markers_at_or_above_a_score():
    reference = Reference(
        nodules={"s": np.array([[0, 0, 0, 6], [20, 0, 0, 6]])}, excluded={"s": np.array([[90, 0, 0, 6]])}
    )
    listed = marks(*(marker(x, score=score) for x, score in [(0, 9), (90, 8), (20, 7), (40, 5), (60, 3)]))
    fitted = calibrate({"s": listed}, reference)
    assert fitted(np.array([99, 7, 5, 3, -99])) == pytest.approx([1, 1, 2 / 3, 0.5, 0.5], abs=1e-3)


@given(st.lists(st.booleans(), min_size=2, max_size=30).filter(any))
def test_calibration_keeps_a_systems_own_order(truths):
    listed = marks(*(marker(0 if true else 50, score=score) for score, true in enumerate(truths)))
    fitted = calibrate({"s": listed}, Reference(nodules={"s": np.array([[0, 0, 0, 6]])}, excluded={}))
    assert (np.diff(fitted(listed.scores)) > 0).all()


def test_a_learned_rule_trusts_the_better_system_and_waits_for_all_of_its_own():
    rng = np.random.default_rng(0)
    scans = [str(index) for index in range(60)]
    lists = {
        "good": {scan: marks(marker(score=rng.uniform(0.5, 1))) for scan in scans},
        "poor": {scan: marks(marker(rng.choice([0, 40, 80]), score=rng.random())) for scan in scans},
    }
    reference = Reference(nodules={scan: np.array([[0, 0, 0, 6]]) for scan in scans}, excluded={})
    rule = LearnedRule.parse(learn_rule(lists, reference).model_dump_json().encode(), "rule")

    both = analyse([listing({"good": [marker()], "poor": [marker(40)]}, rule="mine")], {}, rule)
    assert [(f.x, f.shown) for f in both.findings] == [(0, True), (40, False)]
    assert rule.digest in both.rule
    assert analyse([listing({"good": [], "poor": []}, rule="mine")], {}, rule).findings == ()
    early = analyse([listing({"good": [marker()]}, rule="mine")], {}, rule)
    assert early.rule == "sum"
    assert "good, poor" in early.notes[0]
    with pytest.raises(InvalidInputError, match="weights"):
        LearnedRule.parse(rule.model_dump() | {"weights": [1]}, "rule")


@pytest.mark.parametrize(
    ("kind", "size", "solid_part", "category"),
    [
        *[
            ("solid", size, None, c)
            for size, c in [(5.9, "2"), (6, "3"), (8, "4A"), (14.9, "4A"), (15, "4B")]
        ],
        *[("part-solid", 12, part, c) for part, c in [(5.9, "3"), (6, "4A"), (8, "4B"), (None, None)]],
        *[("part-solid", 5, None, "2"), ("non-solid", 29, 0, "2"), ("non-solid", 30, 0, "3")],
        *[(None, 20, None, None), ("solid", None, None, None)],
    ],
)
def test_lung_rads(kind, size, solid_part, category):
    assert lung_rads(kind, size, solid_part) == category


@pytest.mark.parametrize("count", [40, 700])
def test_grouping_agrees_with_comparing_every_pair(count):
    rng = np.random.default_rng(count)
    positions, systems = rng.uniform(0, 12 * count ** (1 / 3), (count, 3)), rng.integers(0, 4, count)
    radii = np.where(rng.random(count) < 0.3, np.nan, rng.lognormal(1, 0.9, count))
    distances = np.linalg.norm(positions[:, None] - positions, axis=2)
    limits = np.where(systems[:, None] == systems, np.maximum.outer(radii, radii), np.add.outer(radii, radii))
    limits = np.where(np.isnan(limits), np.add.outer(np.fmax(radii, 2.5), np.fmax(radii, 2.5)), limits)
    expected = []
    for row, system in enumerate(systems):
        fitting = [
            each for each in expected if all(distances[row, m] < limits[row, m] for m in each.values())
        ]
        if fitting:
            min(fitting, key=lambda each: distances[row, min(each.values())]).setdefault(system, row)
        else:
            expected.append({system: row})
    assert count / 4 < len(expected) < count
    assert group(positions, radii, systems) == expected


@pytest.mark.parametrize(
    ("sizes", "category", "risk_size"),
    [
        ({"long_axis_mm": 8.6, "short_axis_mm": 5}, "3", 8.6),
        ({"long_axis_mm": 16, "diameter_mm": 13}, "4A", 16),
        ({"long_axis_mm": 9, "volume_mm3": 180}, "3", 9),
        ({"long_axis_mm": 9}, None, 9),
    ],
)
def test_the_category_goes_by_the_mean_and_the_risk_by_the_long_axis(sizes, category, risk_size):
    found, plain = (
        analyse([listing({"a": [marker(type="solid", **given)]})], {}).findings[0]
        for given in (sizes, {"diameter_mm": risk_size})
    )
    assert (found.lung_rads, found.malignancy_probability) == (category, plain.malignancy_probability)
    assert found.long_axis_mm == sizes["long_axis_mm"]


@pytest.mark.parametrize("rule", ["sum", "product"])
def test_silence_hides_no_finding_that_one_system_is_sure_of(rule):
    systems = {"a": [marker(score=0.95), marker(50, score=0.7), marker(99, score=0.8)], "b": [marker(99)]}
    agreed, sure, unsure = analyse([listing(systems, rule=rule)], {}).findings
    assert [(f.shown, f.disputed) for f in (agreed, sure, unsure)] == [
        (True, False),
        (True, True),
        (False, False),
    ]
    assert sure.nodule_score == (0.475 if rule == "sum" else 0)
    assert "Disputed" in sure.remarks()[0]
    assert [f.passes(0.5) for f in (agreed, sure, unsure)] == [True, True, False]
    assert [f.passes(0.6) for f in (agreed, sure, unsure)] == [True, False, False]


def test_remarks_give_the_sizes_used_the_values_assumed_and_an_age_outside_the_model():
    sized = marker(long_axis_mm=17, short_axis_mm=14, type="solid", lobe="RUL")
    analysis = analyse([listing({"a": [sized]}, patient={"age": 34, "sex": "F"})], {})
    assert analysis.findings[0].remarks() == (
        "Lung-RADS 4B (by size, for baseline screening only), "
        "for a solid nodule with a mean diameter of 15.5 mm",
        "The risk is for a long axis of 17.0 mm",
        "Assumed for the risk: no family history of lung cancer, no emphysema, 1 nodule, not spiculated",
        "The patient's age is outside the 50 to 75 years that the Brock model was fitted on",
    )
    assert any("50 to 75" in note for note in analysis.notes)
    assert not analyse([listing({"a": [sized]}, patient={"age": 75.5})], {}).findings[0].age_outside_model


@pytest.mark.parametrize(("first", "expected_z"), [("a", 0), ("nodulecad", 3)])
def test_across_passes_a_lesion_lies_at_the_best_marker_that_is_not_ours(first, expected_z):
    def system(name, z, score):
        return System(name=name, marks=Marks.of([ListedMarker(x=0, y=0, z=z, score=score, diameter_mm=10)]))

    systems = [system(first, 0, 0.9), system("b", 3, 0.6)]
    merged = merge(systems, [each.marks.scores for each in systems])
    np.testing.assert_array_equal(replace(merged, may_mix_passes=True).positions, [(0, 0, expected_z)])
