"""Judging, correcting, reporting and exporting CT findings, over HTTP."""

import io
import json
import subprocess
import sys
from zipfile import ZipFile

import numpy as np
import pydicom
import pytest

from tests.ct import phantoms
from tests.review.scans import LEFT, MISSED, RIGHT, Scan, lungs, slices_of
from tests.review.steps import READ_KEY, REVIEW_KEY, audited

RECKONED = ("malignancy_probability", "lung_rads", "assumptions")


@pytest.fixture(scope="module")
def scan(service, tmp_path_factory):
    """Shared by the tests, each of which reads it under a name of its own."""
    return Scan(service, slices_of(lungs(), tmp_path_factory.mktemp("scan"), PatientAge="058Y"))


def reckoned(finding):
    return {name: finding[name] for name in RECKONED}


def test_slices_are_the_stored_values_in_hu(scan):
    http, volume = scan.service.http, lungs()
    (stack,) = http.get(f"{scan.path}/stacks").json()
    assert np.array([each["origin"] for each in stack["slices"]]) == pytest.approx(volume.origins)
    images = ",".join(
        f"{stack['slices'][index]['image_uid']}:{frame}" for index, frame in ((40, 1), (3, 1), (3, 2))
    )
    query = {"images": images, "rows": stack["rows"], "columns": stack["columns"]}
    values = np.frombuffer(http.get(f"{scan.path}/slices", params=query).content, "<i2").reshape(
        3, *phantoms.PIXELS
    )
    assert np.array_equal(values[:2], volume.voxels[[40, 3]])
    assert (values[2] == -32768).all()
    assert ("local", "read-slices") in audited(scan.service, scan.study)
    assert (
        http.get(f"{scan.path}/slices", params=query | {"rows": 65535, "columns": 65535}).status_code == 413
    )
    assert http.get(f"{scan.path}/slices", params=query | {"images": "1.2:1"}).status_code == 404


def test_an_untouched_review_says_what_the_analysis_does(scan):
    review = scan.review("Nobody")
    assert [reckoned(each) for each in review["findings"][: len(scan.markers)]] == list(
        map(reckoned, scan.markers)
    )
    assert (review["undecided"], review["lung_rads"]) == (2, "4A")
    assert review["known_risk_factors"]["age"] == 58
    assert scan.review("Nobody", blind=True)["findings"] == []


def test_corrections_give_the_risk_that_a_list_with_those_values_gets(scan):
    nodule = {"long_axis_mm": 18, "short_axis_mm": 14, "type": "solid", "lobe": "LUL", "spiculated": True}
    patient = {"age": 71, "sex": "F", "family_history": True, "emphysema": True}
    scan.say("accepted", LEFT, "Corrector", corrections=nodule).raise_for_status()
    scan.say("rejected", RIGHT, "Corrector").raise_for_status()
    scan.say("risk_factors", reader="Corrector", risk_factors=patient).raise_for_status()
    scan.say("accepted", LEFT, "Corrector")  # Saying it again keeps the corrections.

    listed = {"study_uid": pydicom.uid.generate_uid(), "patient": patient}
    listed["systems"] = [{"name": "cad", "markers": [phantoms.marker(**nodule)]}]
    (expected,) = scan.service.http.post("/detect", json=listed, params={"wait": 90}).json()["markers"]
    assert reckoned(scan.finding(LEFT, "Corrector")) == reckoned(expected)
    assert scan.review("Corrector")["lung_rads"] == "4B"
    assert reckoned(scan.finding(LEFT, "Nobody")) == reckoned(scan.markers[0])


def test_a_nodule_that_is_made_part_solid_has_no_category_until_its_solid_part_is_given(scan):
    for corrections, category in (({}, None), ({"solid_part_mm": 5}, "3")):
        scan.say("accepted", LEFT, "Typist", corrections={"type": "part-solid"} | corrections)
        assert scan.finding(LEFT, "Typist")["lung_rads"] == category


def test_an_added_nodule_is_measured_and_counts_for_another_reader_once_accepted(scan):
    scan.say("added", MISSED, "Finder").raise_for_status()
    found = scan.finding(MISSED, "Finder")
    assert found["diameter_mm"] == pytest.approx(9, abs=1)
    assert (found["side"], found["type"], found["rank"], found["verdict"]) == (
        "right",
        "solid",
        None,
        "added",
    )

    for place in (LEFT, RIGHT):
        scan.say("rejected", place, "Second")
    assert (scan.finding(MISSED, "Second")["verdict"], scan.review("Second")["lung_rads"]) == (None, "1")
    scan.say("accepted", MISSED, "Second").raise_for_status()
    assert scan.review("Second")["lung_rads"] == found["lung_rads"]


@pytest.mark.parametrize(
    ("verdict", "place", "fields", "status"),
    [
        ("added", (0, 0, 900), {}, 422),
        ("added", (0, 0, 1e300), {}, 422),
        ("accepted", (1, 2, 3), {}, 409),
        ("accepted", LEFT, {"corrections": {"long_axis_mm": 9}}, 422),
        ("accepted", LEFT, {"corrections": {"long_axis_mm": 5, "short_axis_mm": 9}}, 422),
        ("rejected", LEFT, {"corrections": {"lobe": "LUL"}}, 422),
        ("risk_factors", (), {}, 422),
        ("risk_factors", (), {"risk_factors": {"age": 300}}, 422),
    ],
)
def test_what_makes_no_sense_is_refused(scan, verdict, place, fields, status):
    assert scan.say(verdict, place, "Careless", **fields).status_code == status
    assert scan.review("Careless", blind=True)["findings"] == []


def test_evaluate_reads_the_export_and_only_a_review_key_may_send(empty_service, tmp_path):
    service = empty_service
    read, disputed, clear = (
        Scan(service, [phantoms.as_enhanced(slices_of(lungs(), tmp_path))]) for _ in range(3)
    )
    for reader, size in (("A", 10), ("B", 14)):
        read.say("accepted", LEFT, reader, corrections={"long_axis_mm": size, "short_axis_mm": size})
        read.say("added", np.add(MISSED, (size - 12) / 2), reader)
    disputed.say("accepted", LEFT, "A")
    disputed.say("rejected", LEFT, "B")
    clear.say("normal")

    ZipFile(io.BytesIO(service.http.post("/feedback/export").content)).extractall(tmp_path)
    nodules, excluded, scans = (
        tmp_path / f"ct/{name}.csv" for name in ("annotations", "annotations_excluded", "seriesuids")
    )
    assert scans.read_text().split() == [read.series, clear.series]
    rows = np.loadtxt(nodules, delimiter=",", skiprows=1, usecols=range(1, 5))
    assert rows == pytest.approx(np.array([(*LEFT, 12), (*MISSED, 9)]), abs=0.9)
    assert np.loadtxt(excluded, delimiter=",", skiprows=1, usecols=range(1, 4)) == pytest.approx(RIGHT)
    (marks := tmp_path / "cad.csv").write_text(
        f"seriesuid,coordX,coordY,coordZ,probability\n{read.series},45,0,10,0.9\n"
    )
    command = [
        "evaluate",
        "ct",
        marks,
        "--reference",
        nodules,
        "--excluded",
        excluded,
        "--scans",
        scans,
        "--json",
    ]
    printed = subprocess.run([sys.executable, "-m", "nodulecad", *command], check=True, capture_output=True)
    assert json.loads(printed.stdout)["cpm"] == 0.5

    for key, refusal in ((READ_KEY, "needs a key"), (REVIEW_KEY, "2 still open")):
        answer = service.http.post(f"{read.path}/review", headers={"Authorization": f"Bearer {key}"})
        assert refusal in answer.json()["detail"]
