import csv
import json

import pytest
from typer.testing import CliRunner

from nodulecad.cli.main import app
from nodulecad.ct.cohort import Cohort
from nodulecad.ct.marker_csv import read_marks
from nodulecad.ct.method_table import compare_methods
from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.luna16 import read_folds, read_reference, read_scans
from tests.ct.phantoms import Ball, chest, write_series


def run(command):
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def fused(arguments):
    run(f"fuse {arguments} --csv out.csv")
    with open("out.csv", newline="") as file:  # noqa: PTH123
        return list(csv.DictReader(file))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    """Twenty scans with a large cancer at x = 0 and a small benign nodule, more obvious, at x = 40."""
    monkeypatch.chdir(tmp_path)
    tables = {
        "ref": ("diameter_mm,malignancy", ["0,0,0,20,5", "40,0,0,5,1"]),
        "a": ("probability,diameter_mm", ["1,0,0,0.7,20", "40,0,0,0.9,5", "80,0,0,0.8,4"]),
        "b": ("probability", ["0,1,0,3", "41,0,0,4", "0,90,0,5"]),
    }
    for name, (columns, rows) in tables.items():
        lines = [f"s{scan},{row}" for scan in range(20) for row in rows]
        (tmp_path / f"{name}.csv").write_text(
            "\n".join([f"seriesuid,coordX,coordY,coordZ,{columns}", *lines])
        )
    (tmp_path / "ids.csv").write_text("\n".join(f"s{scan}" for scan in range(20)))


def test_calibrate_learn_fuse_and_evaluate(tmp_path):
    run("calibrate b.csv --reference ref.csv --out b.json")
    rows = fused("a=a.csv b=b.csv --calibration b=b.json")
    assert list(rows[0])[:5] == ["seriesuid", "coordX", "coordY", "coordZ", "probability"]
    assert all(row["probability"] == row["nodule_score"] for row in rows)

    run("learn-rule a=a.csv b=b.csv --reference ref.csv --out rule.json")
    fused("b=b.csv a=a.csv --rule rule.json")
    evaluate = "evaluate ct out.csv --reference ref.csv --scans ids.csv --resamples 50"
    result = json.loads(run(f"{evaluate} --against b.csv --plot froc.png --json"))
    assert (result["cpm"], result["sensitivities"]) == (1, [1] * 7)
    assert result["comparison"]["cpm_difference"] == pytest.approx(3 / 7)
    assert (tmp_path / "froc.png").read_bytes().startswith(b"\x89PNG")
    assert "40 of 40 nodules found" in run(evaluate)


def test_risk_puts_the_cancer_first(tmp_path):
    (tmp_path / "people.csv").write_text("SeriesUID;Age;Gender\ns0;75;female\n")
    rows = fused("a.csv --patients people.csv --detects a=solid")
    assert (rows[0]["diameter_mm"], rows[0]["lung_rads_by_size"]) == ("20.0", "4B")
    assert float(rows[0]["probability"]) > 1.5 * float(rows[3]["probability"])

    table = (
        "evaluate ct-table a.csv b.csv --reference ref.csv --scans ids.csv --min-malignancy 4 --resamples 20"
    )
    rows = {row["name"]: row for row in json.loads(run(f"{table} --json"))["rows"]}
    assert list(rows) == ["a", "b", "sum rule", "product rule", "max rule", "learned rule"]
    assert rows["b"]["with_malignancy"] is None
    assert rows["a"]["without_malignancy"]["cpm"] < rows["a"]["with_malignancy"]["cpm"] == 1
    assert "no sizes" in run(table)


def test_a_system_that_did_not_run_on_a_scan_has_no_vote(tmp_path):
    (tmp_path / "c.csv").write_text("scan,x,y,z,score\n")
    (tmp_path / "ran.csv").write_text("s0\n")
    rows = fused("a.csv c.csv --ran-on c=ran.csv")
    assert {row["seriesuid"]: row["nodule_score"] for row in rows[:6:3]} == {"s0": "0.35", "s1": "0.7"}


def test_fuse_measures_in_a_folder_of_images(tmp_path):
    (folder := tmp_path / "images").mkdir()
    write_series(chest(Ball((45, 0, 30), 10)), folder)
    (tmp_path / "c.csv").write_text("scan,x,y,z,score\n1.2.3.9,45,0,30,0.9\n")
    (row,) = fused("c.csv --images images")
    assert float(row["diameter_mm"]) == pytest.approx(10, abs=0.5)
    assert row["lobe"] == "LUL"
    assert "sex" not in row["assumed"]


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("fuse a.csv --rule median --csv out.csv", "unknown rule median"),
        ("fuse b.csv --csv out.csv", "--calibration b=FILE"),
        ("fuse a.csv --calibration c=a.csv --csv out.csv", "names c"),
        ("fuse a.csv --calibration a=a.csv --csv out.csv", "Invalid JSON"),
        ("fuse a=a.csv a=b.csv --csv out.csv", "twice"),
        ("fuse a.csv other/a.csv --csv out.csv", "a name of its own"),
        ("evaluate ct-table a.csv --reference ref.csv --scans ids.csv --gallery g.png", "needs --images"),
        ("fuse a.csv --csv a.csv", "is an input"),
        ("fuse a.csv --ran-on a=ids.csv --csv ids.csv", "is an input"),
        ("fuse a.csv --calibration a=b.csv --csv b.csv", "is an input"),
        ("fuse a.csv --rule b.csv --csv b.csv", "is an input"),
        ("evaluate ct a.csv --reference b.csv --scans ids.csv", "column diameter_mm"),
    ],
)
def test_mistakes_are_named(command, message):
    with pytest.raises(InvalidInputError, match=message):
        run(command)


def test_fusion_beats_both_systems_on_luna16(shared_data):
    folder = shared_data / "luna16"
    cohort = Cohort(
        lists={name: read_marks(folder / f"markers/{name}.csv") for name in ("deeplung", "res18se")}
    )
    reference = read_reference(folder / "annotations.csv", folder / "annotations_excluded.csv")
    folds = read_folds(folder / "subsets.csv", read_scans(folder / "seriesuids.csv"))
    cpm = {
        row.name: row.without_malignancy.curve().cpm
        for row in compare_methods(cohort, folds, reference, reference)
    }
    assert cpm["sum rule"] >= 0.865
    assert cpm["learned rule"] >= 0.88
