"""The reports are highdicom's, so the reader meets a writer other than ours."""

import contextlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import dcmread

from nodulecad.dicom.files import read_dataset
from nodulecad.dicom.marker_reports import SlicesNeededError, read_marker_report
from nodulecad.errors import InvalidInputError, NotAnalysableError
from tests.ct.other_cad import AORTA, MEASUREMENTS, marker_report, sr
from tests.ct.phantoms import PRONE, chest, write_series


@pytest.fixture(scope="module")
def volume():
    return chest(axes=PRONE, heights=[0, 2, 4])


@pytest.fixture(scope="module")
def write(volume, tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    slices = [dcmread(path) for path in write_series(volume, folder, ReferringPhysicianName="")]

    def write(*region, **content):
        marker_report(slices, *region, **content).save_as(folder / "report")
        return read_dataset(folder / "report")

    return write


def test_a_3d_finding_is_read_with_its_units(write):
    listed = read_marker_report(write())
    assert (listed.study_uid, listed.series_uid, listed.frame_of_reference_uid) == (
        "1.2.3",
        "1.2.3.9",
        "1.2.3.8",
    )
    assert (listed.patient.id, listed.patient.sex, listed.systems[0].name) == ("P1", "F", "Acme Lung CAD")
    (found,) = listed.systems[0].markers
    assert (found.x, found.y, found.z, found.score, found.diameter_mm) == pytest.approx(
        (-40.5, 12, 2, 0.85, 12)
    )
    assert found.lobe == "RUL"


def test_a_2d_circle_waits_for_its_slice(write, volume):
    source = sr.SourceImageForRegion("1.2.840.10008.5.1.4.1.1.2", "1.2.3.9.2")
    report = write(sr.ImageRegion("CIRCLE", np.array([[86.5, 48.5], [90.5, 48.5]]), source), measurements=[])
    with pytest.raises(SlicesNeededError) as error:
        read_marker_report(report)
    assert error.value.series_uid == "1.2.3.9"
    (found,) = read_marker_report(report, volume).systems[0].markers
    assert (found.x, found.y, found.z, found.score, found.diameter_mm) == (10, 10, 4, 1, None)


def test_only_a_lung_cad_report_can_be_a_negative(write):
    with pytest.raises(NotAnalysableError, match="not about lung nodules"):
        read_marker_report(write(finding=AORTA))
    report = write()
    del report.ContentSequence[-1]
    assert read_marker_report(report).systems[0].markers == ()
    report.ContentSequence = []
    with pytest.raises(NotAnalysableError, match="not about lung nodules"):
        read_marker_report(report)


def test_a_negative_size_is_named(write):
    with pytest.raises(InvalidInputError, match="diameter_mm"):
        read_marker_report(write(measurements=[(MEASUREMENTS[2][0], -3, "mm")]))


@given(st.randoms(use_true_random=False))
def test_a_report_with_elements_missing_is_read_or_refused(write, random):
    report = write()
    report.walk(lambda dataset, element: random.random() > 0.97 and dataset.pop(element.tag))
    with contextlib.suppress(InvalidInputError, NotAnalysableError):
        assert len(read_marker_report(report).systems[0].markers) <= 1
