import csv
import shutil

import cv2
import numpy as np
import pytest
from pydicom import dcmread, uid
from typer.testing import CliRunner

from nodulecad.cli.detect_batch import find_images
from nodulecad.cli.main import app
from nodulecad.errors import ConfigurationError, InvalidInputError
from tests.ct.phantoms import chest, write_series
from tests.support.dicom_files import radiograph_dataset, save
from tests.support.reports import child, children
from tests.support.validators import assert_valid

MARKER_COLUMNS = [
    "x",
    "y",
    "diameter_px",
    "diameter_mm",
    "score",
    "side",
    "zone",
    "confidence",
    "diameter_at",
]


def detect(*arguments):
    return CliRunner().invoke(app, ["detect", *map(str, arguments)], catch_exceptions=False)


def rows_of(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def test_one_file_with_its_overlay_and_reports(chest_file, tmp_path):
    forms = ("--format", "tid1500", "--format", "gsps")
    done = detect(
        chest_file, "--csv", tmp_path / "out.csv", "--overlay", tmp_path, "--report", tmp_path, *forms
    )
    rows = rows_of(tmp_path / "out.csv")
    assert done.exit_code == 0
    assert list(rows[0]) == ["image", "status", "reason", *MARKER_COLUMNS]
    assert {(r["image"], r["status"], r["reason"], r["diameter_mm"]) for r in rows} == {
        ("RG1_UNCR.dcm", "done", "", "")
    }

    report = dcmread(tmp_path / "RG1_UNCR.dcm.tid1500.dcm")
    centres = [
        child(group, "111030").GraphicData[:2] for group in children(child(report, "126010"), "125007")
    ]
    assert np.allclose(centres, [[float(row["x"]), float(row["y"])] for row in rows], atol=0.01)
    assert_valid(report.filename)
    assert_valid(tmp_path / "RG1_UNCR.dcm.gsps.dcm")
    blue, _, red = cv2.imread(str(tmp_path / "RG1_UNCR.dcm.overlay.png")).transpose(2, 0, 1).astype(int)
    x, y, diameter = (float(rows[0][column]) for column in MARKER_COLUMNS[:3])
    assert (red - blue)[int(y), int(x - diameter / 2)] > 100


def test_the_operating_point_only_chooses_what_is_listed(chest_file, tmp_path):
    def scores(*options):
        detect(chest_file, "--csv", tmp_path / "out.csv", *options)
        return [float(row["score"]) for row in rows_of(tmp_path / "out.csv")]

    usual, loose, every = scores(), scores("--false-marks-per-image", 4), scores("--all")
    assert 0 < len(usual) < len(loose) < len(every)
    assert every == sorted(every, reverse=True)
    assert (usual, loose) == (every[: len(usual)], every[: len(loose)])


def test_outlines_reach_the_report(chest_file, tmp_path):
    done = detect(chest_file, "--outlines", "--method", "scale-space", "--report", tmp_path)
    group = children(child(dcmread(tmp_path / "RG1_UNCR.dcm.tid1500.dcm"), "126010"), "125007")[0]
    assert child(group, "81827009", "111041").GraphicType == "POLYLINE"
    assert "score 0." in done.stdout


def test_bad_files_in_a_folder_do_not_stop_the_rest(chest_file, tmp_path):
    folder = tmp_path / "images"
    (folder / "deeper").mkdir(parents=True)
    shutil.copy(chest_file, folder / "deeper" / "IM0001")
    (folder / "=cut.dcm").write_bytes(chest_file.read_bytes()[:100_000])
    (folder / "notes.txt").write_text("Not an image, and not meant to be one")
    cv2.imwrite(str(folder / "blank.png"), np.zeros((512, 512), np.uint8))
    cv2.imwrite(str(folder / "noise.png"), np.random.default_rng(0).integers(0, 255, (512, 512), np.uint8))
    save(radiograph_dataset(PatientAge="009Y"), folder / "child.dcm")
    save(radiograph_dataset(SOPClassUID=uid.CTImageStorage), folder / "ct.dcm")

    done = detect(
        folder, tmp_path / "absent", "--csv", tmp_path / "out.csv", "--report", tmp_path / "reports"
    )
    rows = rows_of(tmp_path / "out.csv")
    assert done.exit_code == 1
    assert {row["image"]: row["status"] for row in rows} == {
        **dict.fromkeys(["'=cut.dcm", "blank.png", "absent"], "failed"),
        **dict.fromkeys(["noise.png", "child.dcm", "ct.dcm"], "skipped"),
        "IM0001": "done",
    }
    for row in rows:
        assert bool(row["reason"]) == (row["status"] != "done") == (not any(map(row.get, MARKER_COLUMNS)))
    assert sorted(p.name for p in (tmp_path / "reports").iterdir()) == [
        "IM0001.tid1500.dcm",
        "child.dcm.tid1500.dcm",
    ]


def test_a_skipped_image_is_no_failure(tmp_path):
    done = detect(save(radiograph_dataset(ViewPosition="LL"), tmp_path / "side.dcm"))
    assert done.exit_code == 0
    assert done.stdout.startswith("side.dcm: Not analysed. Not a frontal view")


def test_an_image_without_uids_is_analysed_but_has_no_report(chest_file, tmp_path):
    dataset = dcmread(chest_file)
    del dataset.StudyInstanceUID
    done = detect(save(dataset, tmp_path / "anonymous.dcm"), "--report", tmp_path)
    assert done.exit_code == 0
    assert "nodule candidate" in done.stdout
    assert "No report was written" in done.stderr


def test_files_of_one_name_are_kept_apart_and_earlier_outputs_are_no_inputs(tmp_path):
    for name in ("a/IM1", "b/IM1", "b/IM2", "b/IM2.overlay.png", "b/IM2.tid1500.dcm", "b/.hidden"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    images = find_images([tmp_path, tmp_path / "b" / "IM2"])
    assert [image.name for image in images] == [str(tmp_path / "a/IM1"), str(tmp_path / "b/IM1"), "IM2"]
    assert len({image.output_name for image in images}) == 3


def test_mistakes_in_the_command_stop_it_at_once(chest_file, tmp_path):
    with pytest.raises(InvalidInputError, match="No image"):
        detect(tmp_path)
    with pytest.raises(ConfigurationError, match="does not exist"):
        detect(chest_file, "--models", tmp_path / "absent")
    assert detect(chest_file, "--false-marks-per-image", "nan").exit_code == 2
    assert detect(chest_file, "--format", "gsps").exit_code == 2


def test_force_analyses_what_would_be_skipped_and_every_output_says_so(chest_file, tmp_path):
    dataset = dcmread(chest_file)
    dataset.ViewPosition, dataset.ImagerPixelSpacing = "LL", [0.2, 0.2]
    image = save(dataset, tmp_path / "side.dcm")
    printed = detect(image, "--force", "--report", tmp_path).stdout
    detect(image, "--force", "--csv", tmp_path / "out.csv")
    row = rows_of(tmp_path / "out.csv")[0]
    assert (row["status"], row["diameter_at"], row["confidence"]) == ("done", "detector", "high")
    comment = child(dcmread(tmp_path / "side.dcm.tid1500.dcm"), "C0034375", "121106").TextValue
    for text in (printed, row["reason"], comment):
        assert "forced, and may be wrong. Not a frontal view" in text
    assert f"{row['side']} {row['zone']} zone" in printed
    assert "Sizes are at the detector" in printed


@pytest.mark.parametrize("command", ["detect", "detect-ct"])
def test_the_csv_file_never_takes_the_place_of_an_image(command, tmp_path):
    first, _ = write_series(chest(heights=[0, 2]), tmp_path)
    stored = first.read_bytes()
    for given in (first, tmp_path):
        with pytest.raises(InvalidInputError, match="is an input"):
            CliRunner().invoke(app, [command, str(given), "--csv", str(first)], catch_exceptions=False)
    assert first.read_bytes() == stored
