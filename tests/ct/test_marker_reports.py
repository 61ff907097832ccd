"""The reports and segmentations are highdicom's, so the reader meets a writer other than ours."""

import contextlib
import copy

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydicom import dcmread, uid

from nodulecad.ct.usable_lists import SeriesLists, set_aside_unusable
from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.marker_reports.gathering import gather
from nodulecad.dicom.marker_reports.model import MarkerReport
from nodulecad.dicom.marker_reports.reading import read_marker_report
from nodulecad.errors import InvalidInputError, NotAnalysableError
from tests.ct.other_cad import (
    AORTA,
    DIAMETER,
    NODULE,
    code,
    group,
    point,
    report_of,
    segment_of,
    segmentation,
    sr,
)
from tests.ct.phantoms import PIXELS, PRONE, chest, listing, marker, write_series

LUNG, LIVER, LOCAL = code("39607008"), code("10200004"), code("X1", "99ACME")
LONG, SHORT = code("103339001"), code("103340004")
INTENT, SUMMARY = code("111056", "DCM"), code("111064", "DCM")
VOXEL_MM3 = 1.25 * 1 * 2


class Series:
    """Prone, with slices from z = 0 to 18. The centre of column 86 in row 48 lies at x = y = 10."""

    def __init__(self, folder):
        volume = chest(axes=PRONE, heights=range(0, 20, 2))
        paths = write_series(volume, folder, ReferringPhysicianName="")
        self.folder, self.slices = folder, [dcmread(path) for path in paths]
        self.files = dict(zip(volume.slice_uids, paths, strict=True))

    def report(self, *groups, **options):
        return report_of(self.slices, list(groups), **options)

    def on_slice(self, index, shape, points):
        source = sr.SourceImageForRegion.from_source_image(self.slices[index])
        return sr.ImageRegion(shape, np.array(points, float), source)

    def gathered(self, *objects, with_slices=True):
        files, reports = dict(self.files) if with_slices else {}, []
        for each in objects:
            each.save_as(path := self.folder / each.SOPInstanceUID)
            files[each.SOPInstanceUID] = path
            stored = read_marker_report(read_header(path)).model_dump(mode="json")
            reports.append(MarkerReport.parse(stored, "stored"))
        return gather(reports, files, Identity(study_uid="1.2.3", frame_of_reference_uid="1.2.3.8"))

    def markers(self, *objects):
        (listed,) = self.gathered(*objects).lists
        return sorted(listed.systems[0].markers, key=position)

    def marker(self, **content):
        (found,) = self.markers(self.report(group(**content)))
        return found


@pytest.fixture(scope="module")
def series(tmp_path_factory):
    return Series(tmp_path_factory.mktemp("reports"))


def position(found):
    return round(found.x, 2), round(found.y, 2), round(found.z, 2)


def test_a_3d_finding_is_read_with_its_units(series):
    (listed,) = series.gathered(series.report(group()), with_slices=False).lists
    assert (listed.frame_of_reference_uid, listed.patient.sex) == ("1.2.3.8", "F")
    ((name, (found,)),) = [(system.name, system.markers) for system in listed.systems]
    assert (name, position(found), found.lobe) == ("Acme Lung CAD", (-40.5, 12, 2), "RUL")
    assert (found.score, found.diameter_mm) == pytest.approx((0.85, 12))


def test_a_2d_circle_waits_for_its_slice(series):
    report = series.report(group(series.on_slice(2, "CIRCLE", [[86.5, 48.5], [90.5, 48.5]])))
    early = series.gathered(report, with_slices=False)
    assert not early.has_votes
    assert "has not been received" in early.set_aside[0]
    assert [position(found) for found in series.markers(report)] == [(10, 10, 4)]


@pytest.mark.parametrize(
    ("finding", "site"),
    [
        (code("93880001"), LUNG),
        (code("M-03000", "SRT"), code("T-28000", "SRT")),
        (NODULE, code("RUL", "99ACME")),
        (NODULE, code("99999999")),
        (LOCAL, LUNG),
        (LOCAL, LOCAL),
        (None, None),
    ],
)
def test_what_may_be_in_the_lungs_is_kept(series, finding, site):
    assert position(series.marker(finding=finding, site=site)) == (-40.5, 12, 2)


@pytest.mark.parametrize(
    ("finding", "site"), [(AORTA, None), (NODULE, LIVER), (code("87433001"), LUNG), (LOCAL, code("12738006"))]
)
def test_other_organs_and_diseases_are_left_out_with_a_note_and_are_no_negative(series, finding, site):
    other = group(point(1, 2, 3), finding, site)
    both = series.gathered(series.report(other, group()))
    assert (len(both.lists[0].systems[0].markers), both.set_aside) == (1, ())
    assert "another organ or disease" in both.notes[0]
    with pytest.raises(NotAnalysableError, match="not about lung nodules"):
        series.gathered(series.report(other))


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ({"site": code("45653009"), "side": code("7771000")}, {"lobe": "LUL"}),
        ({"site": code("T-28830", "SRT"), "side": code("G-A100", "SRT")}, {"lobe": "RLL"}),
        ({"site": code("RID1338", "RADLEX")}, {"lobe": "LLL"}),
        ({"site": code("RML", "99ACME")}, {"lobe": "RML"}),
        ({"site": code("45653009")}, {"lobe": None}),
        ({"finding": code("RID50152", "RADLEX")}, {"type": "part-solid"}),
        ({"says": [(LOCAL, code("RID50153", "RadLex"))]}, {"type": "non-solid"}),
        ({"says": [(code("111037", "DCM"), code("112136", "DCM"))]}, {"spiculated": True}),
        ({"says": [(code("112136", "DCM"), code("373067005"))]}, {"spiculated": False}),
        ({"says": [(code("C28749", "NCIt"), code("705", "99LIDCQIICR"))]}, {"spiculated": True}),
        # LIDC's pattern of calcification, which is no type.
        ({"says": [(code("C3672", "NCIt"), code("RID5741", "RadLex"))]}, {"type": None}),
        (
            {"measurements": [(LONG, 8.4, "mm"), (SHORT, 0.5, "cm")]},
            {"long_axis_mm": 8.4, "short_axis_mm": 5, "diameter_mm": None},
        ),
        (
            {"measurements": [(DIAMETER, 9, "mm", code("56851009")), (DIAMETER, 7, "mm", code("373098007"))]},
            {"long_axis_mm": 9, "diameter_mm": 7},
        ),
        ({"measurements": [(code("118565006"), 0.5, "mL")]}, {"volume_mm3": 500}),
        ({"measurements": [(DIAMETER, -3, "mm")]}, {"diameter_mm": None}),
        ({"measurements": [(DIAMETER, 30, "{pixels}")]}, {"diameter_mm": None}),
        ({"measurements": [(sr.CodedConcept("X2", "99ACME", "Risk score"), 3, "%")]}, {"score": 1}),
        ({"says": [(INTENT, code("111152", "DCM"))]}, {"score": 0}),
        ({"says": [(INTENT, code("111151", "DCM"))], "measurements": []}, {"score": 0.25}),
        ({"says": [(SUMMARY, code("111225", "DCM"))]}, {"score": 0.85}),
    ],
)
def test_a_group_is_read_by_its_code_values(series, content, expected):
    assert series.marker(**content).model_dump(include=set(expected)) == expected


def test_only_a_lung_cad_that_searched_gives_a_negative(series):
    def about_the_scan(name, value):
        return group(None, None, None, [], says=[(name, code(value, "DCM"))])

    assert series.markers(series.report()) == []
    assert (
        series.markers(series.report(about_the_scan(code("111065", "DCM"), "111225"), device="Nodules")) == []
    )
    with pytest.raises(NotAnalysableError, match="not about lung nodules"):
        series.gathered(series.report(device="Bone age"))
    for outcome in ("111223", "111224", "111225"):
        with pytest.raises(NotAnalysableError, match="failed"):
            series.gathered(series.report(about_the_scan(SUMMARY, outcome), device="Nodules"))


def test_a_nodule_without_a_position_is_named_and_the_others_count(series):
    gathered = series.gathered(series.report(group(None), group(), group(point(1, 2, 3, frame="1.9"))))
    assert len(gathered.lists[0].systems[0].markers) == 1
    assert [note.split(": ")[1] for note in gathered.set_aside] == [
        "it has no usable coordinates.",
        "it lies in another frame of reference.",
    ]


def test_a_person_votes_only_with_a_label(series):
    ruler = group(series.on_slice(2, "POLYLINE", [[10, 10], [40, 10]]), None, None, [(LONG, 30, "mm")])
    with pytest.raises(NotAnalysableError, match="person"):
        series.gathered(series.report(ruler, device=None))
    (listed,) = series.gathered(series.report(ruler, group(), device=None)).lists
    assert [(system.name, len(system.markers)) for system in listed.systems] == [("reader", 1)]


def test_a_system_that_also_names_a_person_keeps_its_locally_coded_finding(series):
    report = series.report(
        group(finding=LOCAL, site=None, measurements=[]), group(point(1, 2, 3), None, None, [])
    )
    report.ContentSequence.insert(
        1, sr.PnameContentItem(code("121008", "DCM"), "Test^Reader", "HAS OBS CONTEXT")
    )
    assert [position(found) for found in series.markers(report)] == [(-40.5, 12, 2)]


def test_our_own_report_is_no_list_even_with_its_equipment_rewritten(series):
    with pytest.raises(NotAnalysableError, match="own results"):
        series.gathered(series.report(group(), device="nodulecad"))


def test_reports_add_up_unless_one_names_another_as_its_predecessor(series):
    first, second, again = (series.report(group(point(x, 0, 0))) for x in (10, 40, 10.5))
    assert [found.x for found in series.markers(first, second, again)] == [10.5, 40]
    correction = series.report(group(point(70, 0, 0)), replaces=[first])
    for order in ((first, second, correction), (correction, first, second)):
        assert [found.x for found in series.markers(*order)] == [40, 70]
    nameless = series.report(group(), device="Acme")
    assert series.markers(nameless, series.report(device="Acme", replaces=[nameless])) == []


def test_boxes_on_neighbouring_slices_are_one_finding(series):
    def box(index, column, size):
        corners = np.add(
            [column + 0.5, 48.5], size * np.array([[-1, -1], [1, -1], [1, 1], [-1, 1], [-1, -1]])
        )
        return group(series.on_slice(index, "POLYLINE", corners), measurements=[(LONG, 2 * size, "mm")])

    boxes = [box(0, 86, 2), box(1, 86, 4), box(2, 86, 2), box(1, 106, 3), box(8, 86, 3)]
    expected = [((-10, 10, 2), 6), ((10, 10, 2), 8), ((10, 10, 16), 6)]
    for reports in ([series.report(*boxes)], map(series.report, boxes)):
        assert [(position(found), found.long_axis_mm) for found in series.markers(*reports)] == expected


def two_cubes():
    """Around (10, 10, 4) and (-30, 10, 14), and a speck."""
    masks = np.zeros((10, *PIXELS, 1), np.uint8)
    masks[1:4, 46:51, 84:89] = masks[6:9, 47:50, 125:128] = masks[0, 5, 5] = 1
    return masks


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"omit_empty_frames": False, "transfer_syntax_uid": uid.ImplicitVRLittleEndian},
        {"kind": "FRACTIONAL"},
        {"kind": "FRACTIONAL", "transfer_syntax_uid": uid.RLELossless},
        {"kind": "LABELMAP"},
    ],
)
def test_each_lesion_of_a_segment_is_a_marker_with_its_volume(series, options):
    found = series.markers(segmentation(series.slices, two_cubes(), **options))
    assert [(position(each), each.volume_mm3 / VOXEL_MM3) for each in found] == [
        ((-30, 10, 14), pytest.approx(27)),
        ((10, 10, 4), pytest.approx(75)),
    ]


def test_a_report_describes_its_segment_and_they_are_one_vote(series):
    masks = np.concatenate([two_cubes(), np.ones((10, *PIXELS, 1), np.uint8)], axis=-1)
    masks[5:, ..., 0] = 0
    outlines = segmentation(series.slices, masks, [NODULE, LUNG])
    report = report_of([*series.slices, outlines], [group(segment_of(outlines, series.slices))])
    assert "segmentation that it is drawn on" in series.gathered(report).set_aside[0]
    for order in ((report, outlines), (outlines, report)):
        (found,) = series.markers(*order)
        assert (position(found), found.score, found.lobe) == ((10, 10, 4), 0.85, "RUL")


def test_an_algorithms_segment_of_tissue_counts_if_it_is_shaped_like_a_lesion(series):
    tissue = {"types": [code("85756007")], "category": "85756007"}
    assert len(series.markers(segmentation(series.slices, two_cubes(), **tissue))) == 2
    body = series.gathered(segmentation(series.slices, np.ones_like(two_cubes()), **tissue))
    assert (body.has_votes, body.set_aside) == (False, ())
    assert "too large" in body.notes[0]


def test_a_segmentation_of_organs_is_no_list(series):
    with pytest.raises(NotAnalysableError, match="not of lung nodules"):
        series.gathered(segmentation(series.slices, two_cubes(), [LOCAL], category="91723000"))


def test_unusable_lists_and_a_17th_system_are_set_aside():
    lists = [
        listing({"raw": [marker(score=7)]}),
        listing({"moved": [marker()]}, frame_of_reference_uid="1.9"),
    ]
    lists += [listing({name: [marker()]}) for name in [*"abcdefghijklmnopq", "nodulecad"]]
    usable = set_aside_unusable(SeriesLists(lists=tuple(lists)), {}, "1.2.3.8")
    assert [system.name for each in usable.lists for system in each.systems] == [
        *"abcdefghijklmnop",
        "nodulecad",
    ]
    assert [note.split(",")[0] for note in usable.set_aside] == [
        f"The list of {n}" for n in ("raw", "moved", "q")
    ]


@settings(max_examples=40)
@given(st.randoms(use_true_random=False), st.booleans())
def test_an_object_with_elements_missing_is_read_or_refused(series, random, is_segmentation):
    circle = series.on_slice(2, "CIRCLE", [[86.5, 48.5], [90.5, 48.5]])
    damaged = (
        segmentation(series.slices, two_cubes())
        if is_segmentation
        else series.report(group(point(1, 2, 3)), group(circle))
    )
    damaged = copy.deepcopy(damaged)
    needed = ("SOPInstanceUID", "BitsAllocated")
    damaged.walk(
        lambda dataset, element: (
            random.random() > 0.97 and element.keyword not in needed and dataset.pop(element.tag)
        )
    )
    with contextlib.suppress(InvalidInputError, NotAnalysableError):
        gathered = series.gathered(damaged)
        assert sum(len(system.markers) for each in gathered.lists for system in each.systems) <= 3
