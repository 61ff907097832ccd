"""Our own CT detector, with the shipped weights, on a scan that they were not trained on."""

import csv
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pydicom
import pytest
import SimpleITK
from hypothesis import given
from hypothesis import strategies as st
from typer.testing import CliRunner

import nodulecad
from nodulecad.cli.main import app
from nodulecad.ct.detection.coverage import not_assessed
from nodulecad.ct.detection.peaks import FIRST_CENTRE, STRIDE, UNIT_CELLS, CtCandidates, find_peaks
from nodulecad.ct.detection.seams import join_passes
from nodulecad.ct.detection.search import find_chests, search_series
from nodulecad.dicom.ct_series import read_series
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.evaluation.luna16 import read_reference
from tests.ct.phantoms import Ball, chest, write_series

SERIES = "1.3.6.1.4.1.14519.5.2.1.6279.6001.170706757615202213033480003264"
NODULE = np.array([-47.4, -30.2, -169.6])
CANCER = np.array([72.3, 76.9, -190.5])


@pytest.fixture(scope="module")
def folder(shared_data):
    return shared_data / "dicom/ct_lidc_0003"


@pytest.fixture(scope="module")
def scan(folder):
    return read_series(folder.iterdir())


def run(*arguments, status=0):
    result = CliRunner().invoke(app, ["detect-ct", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def slices(volume, kept, **changes):
    return replace(volume, voxels=volume.voxels[kept], origins=volume.origins[kept], **changes)


def cube_around(volume, point, cells=(10, 30, 30)):
    """As SimpleITK would hold it."""
    middle = np.rint(volume.locate(point)).astype(int)
    first = middle - cells
    image = SimpleITK.GetImageFromArray(volume.voxels[tuple(map(slice, first, middle + cells))])
    image.SetSpacing((volume.column_step[0], volume.row_step[1], volume.slice_step))
    image.SetOrigin(volume.origins[first[0]] + first[1] * volume.row_step + first[2] * volume.column_step)
    return image


def rows_of(file):
    return list(csv.DictReader(file.read_text(encoding="utf-8-sig").splitlines()))


def position(finding):
    return np.array([finding.x, finding.y, finding.z])


def test_a_real_scan_gives_its_nodules_with_the_cancer_first(folder, shared_data, tmp_path):
    output = run(folder, "--csv", tmp_path / "found.csv", "--overlay", tmp_path, "--report", tmp_path)
    assert "Lung-RADS 4B for the exam" in output
    rows = rows_of(tmp_path / "found.csv")
    assert list(rows[0])[:5] == ["seriesuid", "coordX", "coordY", "coordZ", "probability"]
    assert all(row["probability"] == row["nodule_score"] and row["systems"] == "nodulecad" for row in rows)

    marks = np.array([[float(row[f"coord{axis}"]) for axis in "XYZ"] for row in rows])
    luna16 = shared_data / "luna16"
    reference = read_reference(luna16 / "annotations.csv", luna16 / "annotations_excluded.csv")
    assert reference.hits(SERIES, marks).sum(axis=0).tolist() == [1, 1, 1]
    assert reference.judge(SERIES, marks)[1].sum() <= 3
    riskiest = np.argmax([float(row["malignancy_probability"]) for row in rows])
    assert np.linalg.norm(marks[riskiest] - CANCER) < 5

    assert len(list(tmp_path.glob("*.png"))) == len(rows)
    report = pydicom.dcmread(tmp_path / f"{SERIES}.tid1500.dcm")
    assert report.StudyInstanceUID == pydicom.dcmread(next(folder.iterdir())).StudyInstanceUID
    assert (tmp_path / f"{SERIES}.secondary_capture.dcm").exists()


def test_a_mass_against_the_chest_wall_is_one_finding(scan):
    part = slices(scan, (scan.depths > -260) & (scan.depths < -110))
    centre, diameter = np.array([-85.0, 45, -185]), 70
    plane = np.tensordot(np.indices(part.voxels.shape[1:]), [part.row_step, part.column_step], (0, 0))
    for hu, origin in zip(part.voxels, part.origins, strict=True):
        hu[(np.linalg.norm(origin + plane - centre, axis=-1) < diameter / 2) & (hu < 0)] = 35
    spacing = (part.column_step[0], part.row_step[1], part.slice_step)
    result = nodulecad.detect_ct(part.voxels, spacing=spacing, origin=part.origins[0])
    (mass,) = [each for each in result.findings if np.linalg.norm(position(each) - centre) < diameter / 2]
    assert mass == result.findings[0]
    assert mass.long_axis_mm == pytest.approx(diameter, rel=0.15)
    assert len(result.not_assessed) == 2


def test_a_cube_is_searched_when_forced_whatever_its_file(scan, tmp_path):
    image = cube_around(scan, CANCER)
    SimpleITK.WriteImage(image, tmp_path / "one.mha")
    SimpleITK.WriteImage(SimpleITK.DICOMOrient(image, "RAI"), tmp_path / "two.nii.gz")
    (tmp_path / "three.nrrd").write_bytes(b"NRRD0004\n")
    output = run(tmp_path, "--force", "--all", "--csv", tmp_path / "found.csv", status=1)
    assert "three: Analysis failed" in output
    assert output.count("The search was forced") == 2

    best = {}
    for row in rows_of(tmp_path / "found.csv"):
        best.setdefault(
            row["seriesuid"], [float(row[name]) for name in ("coordX", "coordY", "coordZ", "probability")]
        )
    assert best["one"] == pytest.approx(best["two"], abs=0.01)
    assert best["one"][:3] == pytest.approx(CANCER, abs=3)
    assert best["one"][3] > 0.5


def test_the_manuals_example_runs(scan, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    SimpleITK.WriteImage(cube_around(scan, CANCER, (16, 70, 70)), "scan.nii.gz")
    manual = (Path(__file__).parents[2] / "docs/python.md").read_text()
    section = manual.partition("## `detect_ct`")[2].partition("\n## ")[0]
    names = {"nodulecad": nodulecad}
    for example in re.findall(r"```python\n(.*?)```", section, re.DOTALL):
        exec(example, names)
    assert np.linalg.norm(position(names["result"].findings[0]) - CANCER) < 5
    assert (
        names["from_array"].findings[0].malignancy_probability
        > names["result"].findings[0].malignancy_probability
    )
    assert capsys.readouterr().out


@pytest.mark.parametrize(
    ("kept", "changes", "words"),
    [
        (slice(None), {}, None),
        (slice(None, 100), {}, "upper part"),
        (slice(45, None), {}, "lower part"),
        (np.r_[:70, 72:140], {}, "missing within"),
        (slice(None, None, 2), {"thickness": 5.0}, "5 mm are too thick"),
        (slice(None, None, 4), {"thickness": 1.0}, "missing within"),
    ],
)
def test_what_a_series_leaves_out_is_named(scan, kept, changes, words):
    unseen = not_assessed(find_chests([slices(scan, kept, **changes)]))
    assert (len(unseen), words in unseen[0]) == (1, True) if words else unseen == ()


@pytest.mark.parametrize(
    ("where", "hu", "words"),
    [
        (np.s_[:, :, 380:], -1024, "cuts off part of the left lung"),
        (np.s_[:, :, :130], -1000, "cuts off part of the right lung"),
        (np.s_[:, 90:420, 256:450], 30, "left lung holds little or no air"),
        (np.s_[70:72], 0, "blank"),
    ],
)
def test_lung_that_cannot_be_seen_is_named(scan, where, hu, words):
    voxels = scan.voxels.copy()
    voxels[where] = hu
    assert words in " ".join(not_assessed(find_chests([replace(scan, voxels=voxels)])))


def test_two_passes_cover_the_lungs_between_them(scan):
    lower, upper = slices(scan, slice(None, 85)), slices(scan, slice(65, None))
    assert not_assessed(find_chests([lower, upper])) == ()
    assert not_assessed(find_chests([lower, slices(scan, slice(95, None))])) != ()
    assert len(find_chests([scan, upper])) == 1


def candidates(*centres, logit=1.0):
    count = len(centres)
    return CtCandidates(
        centres=np.reshape(centres, (-1, 3)), diameters=np.full(count, 8.0), logits=np.full(count, logit)
    )


@pytest.mark.parametrize("breath_mm", [0, 12, -18])
def test_a_nodule_at_the_seam_of_two_passes_is_listed_once_and_its_neighbour_too(scan, breath_mm):
    breath = np.array([1.0, -2.0, breath_mm])
    lower, upper = slices(scan, scan.depths < NODULE[2] + 9), slices(scan, scan.depths > NODULE[2] - 40)
    chests = find_chests([lower, replace(upper, origins=upper.origins + breath)])
    both = join_passes(chests, [candidates(NODULE), candidates(NODULE + breath, logit=3.0)])
    assert (both.centres.tolist(), both.logits.tolist()) == ([NODULE.tolist()], [3.0])

    # The first pass ends before this one. The breath may have moved it to where that pass shows lung.
    beyond = NODULE + breath + (0, 0, 14)
    assert len(join_passes(chests, [candidates(NODULE), candidates(beyond)]).logits) == 2


def test_what_is_no_adults_chest_is_skipped(scan, tmp_path):
    with pytest.raises(NotAnalysableError, match="no lungs"):
        search_series([slices(scan, slice(0, 6))])
    head = chest(*(Ball((x, 0, 0), (72, 96, 126)) for x in (-45, 45)), Ball((0, -30, 0), 40, -1000))
    write_series(head, tmp_path)
    assert "Not analysed. The series shows no lungs" in run(tmp_path)
    write_series(chest(), tmp_path, PatientAge="009Y")
    with pytest.raises(NotAnalysableError, match="under 18"):
        nodulecad.detect_ct(tmp_path)


def test_nothing_found_in_part_of_the_lungs_is_no_answer():
    part = chest(heights=np.arange(-70, 0, 2.0))
    with pytest.raises(NotAnalysableError, match="upper part"):
        nodulecad.detect_ct(part.voxels, spacing=(1, 1.25, 2))
    with pytest.raises(InvalidInputError, match="spacing"):
        nodulecad.detect_ct(part.voxels)


@given(st.tuples(*[st.floats(8, 50)] * 3), st.floats(4, 30))
def test_the_cells_of_one_lesion_give_one_peak_at_its_centre(centre, diameter):
    offsets = np.reshape(centre, (3, 1, 1, 1)) - (np.indices((16,) * 3) * STRIDE + FIRST_CENTRE)
    logits = 4 - 24 * (np.linalg.norm(offsets, axis=0) / max(diameter, 10)) ** 2
    maps = np.stack([logits, *offsets / diameter, np.full_like(logits, np.log(diameter / UNIT_CELLS))])
    found = find_peaks(maps.astype(np.float32), -2, 10)
    assert found.centres.tolist() == [pytest.approx(centre, abs=1e-3)]
    assert found.diameters[0] == pytest.approx(diameter, rel=1e-4)
