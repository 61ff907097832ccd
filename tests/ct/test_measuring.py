import cv2
import numpy as np
import pytest

from nodulecad.ct.analysis import analyse
from nodulecad.ct.marker_csv import read_marks
from nodulecad.dicom.ct_series import read_series
from nodulecad.dicom.previews import slice_png
from nodulecad.evaluation.luna16 import read_reference
from tests.ct.phantoms import (
    EVEN,
    FEET_FIRST,
    PRONE,
    SUPINE,
    TILTED,
    Ball,
    chest,
    listing,
    marker,
    write_series,
)

UPPER_RIGHT = (-45, -10, 25)
LIDC_0003 = "1.3.6.1.4.1.14519.5.2.1.6279.6001.170706757615202213033480003264"


def look(volume, *points):
    return analyse([listing({"a": [marker(*point) for point in points]})], {}, volumes=[volume]).findings


@pytest.fixture(scope="module")
def plain():
    return chest(Ball(UPPER_RIGHT, 12))


@pytest.mark.parametrize(
    ("axes", "heights"),
    [
        (SUPINE, EVEN),
        (PRONE, EVEN),
        (FEET_FIRST, EVEN),
        (TILTED, np.arange(-84, 84, 2.0)),
        (SUPINE, np.concatenate([np.arange(-70, 25, 2.5), np.arange(25, 70, 1.25)])),
    ],
    ids=["supine", "prone", "feet first", "tilted", "uneven"],
)
def test_how_the_slices_were_cut_and_sent_changes_nothing(axes, heights, tmp_path):
    balls = Ball(UPPER_RIGHT, 12), Ball((45, 22, -25), 7)
    paths = write_series(chest(*balls, axes=axes, heights=heights), tmp_path)
    volume = read_series(np.random.default_rng(0).permutation(paths))
    assert volume.gaps == ()
    found = look(volume, *(np.add(ball.centre, 1) for ball in balls))
    assert [f.diameter_mm for f in found] == pytest.approx([12, 7], abs=0.5)
    assert [(f.side, f.lobe, f.type, f.lung_rads) for f in found] == [
        ("right", "RUL", "solid", "4A"),
        ("left", "LLL", "solid", "3"),
    ]
    for each in found:
        assert each.lobe_estimated
        assert (
            volume.voxels[volume.slice_uids.index(each.image_uid), int(each.image_y), int(each.image_x)]
            > -100
        )


def test_axes_types_and_calcification():
    oval, glass, mixed, stone = (-45, 0, 30), (-45, 0, -25), (45, 0, 28), (45, 0, -25)
    balls = Ball(oval, (10, 18, 10)), Ball(glass, 14, -600), Ball(mixed, 18, -560), Ball(mixed, 7)
    found = {(f.x, f.y, f.z): f for f in look(chest(*balls, Ball(stone, 18, 700)), oval, glass, mixed, stone)}
    # The long axis is taken as readers draw it, half a millimetre outside the edge at each end.
    assert (found[oval].long_axis_mm, found[oval].short_axis_mm) == pytest.approx((18 + 1, 10), abs=1.2)
    assert found[oval].volume_mm3 == pytest.approx(np.pi / 6 * 1800, rel=0.15)
    assert (found[glass].type, found[glass].lung_rads) == ("non-solid", "2")
    assert (found[mixed].type, found[mixed].lung_rads) == ("part-solid", "4A")
    assert (found[mixed].diameter_mm, found[mixed].solid_part_mm) == pytest.approx((18, 7), abs=1)
    assert (found[stone].flags, found[stone].lung_rads) == (("calcified",), "1")
    assert found[stone].malignancy_probability <= 0.01


def test_a_nodule_bright_with_contrast_medium_keeps_its_risk():
    (found,) = look(chest(Ball(UPPER_RIGHT, 18, 280)), UPPER_RIGHT)
    assert (found.flags, found.lung_rads) == (("partly_calcified",), "4B")


def test_neither_the_chest_wall_nor_a_vessel_is_taken_for_nodule():
    on_wall, on_vessel = (-75, 0, 0), (45, 0, 0)
    volume = chest(Ball(on_wall, 12), Ball(on_vessel, 10), Ball(on_vessel, (3, 80, 3)))
    found = sorted(look(volume, on_wall, on_vessel), key=lambda f: f.x)
    assert [f.diameter_mm for f in found] == pytest.approx([12, 10], abs=1.5)
    assert found[1].long_axis_mm < 14  # the vessel is 80 mm long


@pytest.mark.parametrize(
    ("point", "flag"),
    [
        ((45, 0, 0), "not_measured"),
        ((80, 0, 0), "not_measured"),
        ((84, 0, 0), "not_measured"),
        ((0, 40, 0), "outside_lungs"),
        ((-90, -65, 0), "outside_lungs"),
        ((0, 0, 300), "outside_volume"),
        ((400, 0, 0), "outside_volume"),
    ],
)
def test_a_marker_on_nothing_gets_a_flag_and_no_size(plain, point, flag):
    (found,) = look(plain, point)
    assert (found.flags, found.diameter_mm, found.malignancy_probability) == ((flag,), None, None)


def test_several_marks_on_one_large_nodule_are_one_finding():
    (found,) = look(chest(Ball((45, 0, 0), 28)), (41, 0, 0), (50, 3, 0), (45, -7, 4))
    assert found.diameter_mm == pytest.approx(28, abs=1)


@pytest.mark.parametrize(
    "missing", [(23, 25), (17, 33), (26, 99)], ids=["one slice", "the nodule", "the top"]
)
def test_a_nodule_in_missing_slices_is_not_measured(missing):
    low = (45, 0, -25)
    heights = EVEN[(missing[0] > EVEN) | (missing[1] < EVEN)]
    analysis = analyse(
        [listing({"a": [marker(-45, -10, 23), marker(*low)]})],
        {},
        volumes=[chest(Ball(UPPER_RIGHT, 12), Ball(low, 8), heights=heights)],
    )
    whole, cut = analysis.findings
    assert whole.diameter_mm == pytest.approx(8, abs=0.5)
    assert cut.diameter_mm is None
    assert cut.flags in (("slices_missing",), ("outside_volume",))
    assert any("gap" in note for note in analysis.notes) or whole.lobe is None


def test_another_frame_of_reference_is_not_measured_in(plain):
    analysis = analyse(
        [listing({"a": [marker(*UPPER_RIGHT)]}, frame_of_reference_uid="9.9")], {}, volumes=[plain]
    )
    assert (analysis.measured, analysis.findings[0].diameter_mm) == (False, None)


def test_the_picture_of_a_finding_shows_it_circled(plain, tmp_path):
    write_series(plain, tmp_path)
    (found,) = look(plain, UPPER_RIGHT)
    png = slice_png(tmp_path / f"{found.image_uid}.dcm", found.image_x, found.image_y, found.radius_px)
    picture = cv2.imdecode(np.frombuffer(png, np.uint8), cv2.IMREAD_COLOR).astype(int)
    assert picture[int(found.image_y), int(found.image_x)].min() > 200
    ring = np.argwhere(picture[..., 2] - picture[..., 0] > 100)
    assert ring.mean(axis=0) == pytest.approx((found.image_y, found.image_x), abs=1)


def test_a_real_series_gives_its_three_nodules_a_size_and_a_risk(shared_data):
    volume = read_series((shared_data / "dicom/ct_lidc_0003").iterdir())
    markers = read_marks(shared_data / "luna16/markers/deeplung.csv")[LIDC_0003].markers()
    analysis = analyse([listing({"deeplung": markers})], {}, volumes=[volume])
    assert analysis.ranked_by == "risk"
    assert max(f.diameter_mm or 0 for f in analysis.findings) < 25  # some markers lie in the chest wall
    for *centre, diameter in read_reference(shared_data / "luna16/annotations.csv").nodules[LIDC_0003]:
        found = next(
            f for f in analysis.findings[:10] if np.hypot.reduce(np.subtract((f.x, f.y, f.z), centre)) < 3
        )
        assert found.diameter_mm == pytest.approx(diameter, abs=2)
        assert found.side == ("left" if centre[0] > 0 else "right")
        assert abs(volume.origins[volume.slice_uids.index(found.image_uid), 2] - centre[2]) <= 2.5


def test_what_was_measured_stands_when_the_slices_are_gone():
    stone, elsewhere = (45, 0, -25), (45, 0, 30)
    volume = chest(Ball(UPPER_RIGHT, 20), Ball(stone, 12, 700))
    first = listing({"a": [marker(*UPPER_RIGHT), marker(-45, -4, 25), marker(*stone)]})
    before = analyse([first], {}, volumes=[volume]).findings
    for left in ([], [chest(heights=[60, 62])]):
        again = analyse([first], {}, volumes=left, earlier=before)
        assert again.findings == before
        assert "expired" in " ".join(again.notes)
    more = analyse([first, listing({"b": [marker(*elsewhere)]})], {}, earlier=before).findings
    assert [f.diameter_mm for f in more] == [*(f.diameter_mm for f in before), None]


@pytest.mark.parametrize("other", ["nodulecad", "b"])
def test_a_mark_from_another_breath_does_not_move_a_finding_between_the_two_places(other):
    passes = [chest(Ball((45, 0, z), 20)) for z in (-9, 0)]
    marks = {other: [marker(45, 0, -9, diameter_mm=20)], "a": [marker(45, 0, 0)]}
    (found,) = analyse([listing(marks)], {}, volumes=passes).findings
    assert (found.z, found.systems) == (0, ("a", other))
    assert found.diameter_mm == pytest.approx(20, abs=1)
