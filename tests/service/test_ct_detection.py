"""Our own CT detector in the service. No test depends on the scores that the weights give."""

import csv
import io
import os
import shutil
import signal
import sqlite3
from contextlib import closing

import numpy as np
import pydicom
import pytest

from benchmarks.fault_run import children_of
from nodulecad.ct.network_files import CALIBRATION_FILE
from nodulecad.demo.local_service import free_port
from nodulecad.model_files import model_file
from tests.service.corrections import OTHER_PATIENT, changed, resolve, upload
from tests.service.ct_studies import CtStudy
from tests.service.runs import post, run
from tests.service.test_real_peers import forwarding, modality, node
from tests.support.peers import orthanc
from tests.support.service import Service, chest, eventually
from tests.support.validators import assert_valid

SURE = {"x": 50, "y": 0, "z": 10, "score": 0.95, "diameter_mm": 12}


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    return tmp_path_factory.mktemp("models")


@pytest.fixture(scope="module")
def searching(tmp_path_factory, pacs, models):
    settings = {"ct_detection": True, "series_quiet_seconds": 0.3, "models_dir": models}
    settings |= {"keep_unclaimed_ct_days": 5, "keep_images_days": 10, "destinations": [pacs.destination]}
    with Service(tmp_path_factory.mktemp("searching"), **settings) as running:
        yield running
        assert '"unexpected error"' not in running.log.read_text()


@pytest.fixture
def study(tmp_path, models):
    yield CtStudy(tmp_path)
    for file in models.iterdir():
        file.unlink()


def states(document, *series):
    by_uid = {each["uid"]: each for each in document["inputs"]}
    return [by_uid.get(each.SeriesInstanceUID) or by_uid[each.SOPInstanceUID] for each in series]


def send_list(service, series, *markers, name="cad", **parameters):
    body = {"study_uid": series.StudyInstanceUID, "series_uid": series.SeriesInstanceUID}
    body["systems"] = [{"name": name, "markers": markers}]
    return service.http.post("/detect", json=body, params={"wait": 90} | parameters).json()


def reports(service, pacs, study):
    service.settled(study.uid)
    service.delivered(study.uid)
    return pacs.reports(study.uid)


def evidence(report):
    (cited,) = report.CurrentRequestedProcedureEvidenceSequence[0].ReferencedSeriesSequence
    return cited.SeriesInstanceUID


def replaced(report):
    (cited,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence
    return cited.ReferencedSOPInstanceUID


def in_database(service, statement, *values):
    with (
        closing(sqlite3.connect(service.settings["data_dir"] / "nodulecad.sqlite", 30)) as database,
        database,
    ):
        return database.execute(statement, values).fetchall()


def was_searched_last_time(service):
    return "search_ct" in in_database(service, "SELECT seconds FROM analyses ORDER BY id DESC")[0][0]


@pytest.mark.own_network
def test_orthanc_pushes_a_real_ct_and_gets_one_report_of_its_nodules(tmp_path, shared_data):
    slices = sorted((shared_data / "dicom" / "ct_lidc_0003").iterdir())
    first, port = pydicom.dcmread(slices[0]), free_port()
    with (
        Service(tmp_path, ct_detection=True, series_quiet_seconds=3, destinations=[node(port)]) as service,
        orthanc(
            tmp_path / "orthanc", port, DicomModalities=modality(service), **forwarding(tmp_path)
        ) as pacs,
    ):
        for file in slices:
            pacs.post("/instances", content=file.read_bytes()).raise_for_status()
        service.delivered(first.StudyInstanceUID)
        document = service.settled(first.StudyInstanceUID)
        (found,) = pacs.post("/tools/find", json={"Level": "Instance", "Query": {"Modality": "SR"}}).json()
        (tmp_path / "report.dcm").write_bytes(file := pacs.get(f"/instances/{found}/file").content)
    assert_valid(tmp_path / "report.dcm")
    markers, (series,) = document["markers"], document["inputs"]
    assert series["model"].startswith("ct-network-")
    assert (series["not_assessed"], series["details"]["ranked_by"]) == ([], "risk")
    assert not any("calibration" in note for note in series["details"]["notes"])

    with (shared_data / "luna16" / "annotations.csv").open() as table:
        nodules = [
            list(map(float, row[1:])) for row in csv.reader(table) if row[0] == first.SeriesInstanceUID
        ]
    places = np.array([[marker[axis] for axis in "xyz"] for marker in markers])
    assert any(np.linalg.norm(places[0] - centre) < diameter / 2 for *centre, diameter in nodules)
    assert markers[0]["long_axis_mm"] > 5
    risks = [marker["score"] for marker in markers if marker["score"] is not None]
    assert risks == sorted(risks, reverse=True)
    points = [
        each.value for each in pydicom.dcmread(io.BytesIO(file)).iterall() if each.keyword == "GraphicData"
    ]
    np.testing.assert_allclose([point for point in points if len(point) == 3], places, atol=0.01)


def test_of_a_study_s_many_series_one_is_searched_and_reported(searching, pacs, study):
    best = study.series(4)
    others = {
        "localiser": study.scout(1),
        "not axial": study.coronal(2),
        "too thick": study.series(3, every=2),
        "without contrast": study.series(5, ContrastBolusAgent="Iohexol"),
        "no lungs": study.series(6, has_lungs=False, BodyPartExamined="HEAD"),
        "upper part": study.series(7, part=slice(30), BodyPartExamined="ABDOMEN"),
        "fewer than two": study.dose_report(999),
    }
    document = upload(searching, [*others.values(), best], deliver=True, min_score=1).json()
    assert (document["status"], document["markers"]) == ("done", [])
    for words, state in zip(others, states(document, *others.values()), strict=True):
        assert (state["status"], state["unanswered"]) == ("skipped", False)
        assert words in state["reason"]
    (report,) = reports(searching, pacs, study)
    assert evidence(report) == best.SeriesInstanceUID


def test_a_better_series_replaces_the_report_only_if_it_is_delivered_too(searching, pacs, study):
    thick, thin = study.series(1, every=2), study.series(2)
    searching.push(thick)
    (first,) = reports(searching, pacs, study)
    assert "No candidate" not in first.SeriesDescription
    assert [each["status"] for each in upload(searching, [thin]).json()["inputs"]] == ["done", "done"]
    assert len(reports(searching, pacs, study)) == 1

    searching.push(thin)
    first, second = reports(searching, pacs, study)
    assert (replaced(second), evidence(second)) == (first.SOPInstanceUID, thin.SeriesInstanceUID)
    assert "series 2" in states(searching.settled(study.uid), thick)[0]["reason"]
    searching.http.post(f"/studies/{study.uid}/reanalyse?input={thick.SeriesInstanceUID}").raise_for_status()
    assert len(reports(searching, pacs, study)) == 2
    assert searching.http.get(f"/studies/{study.uid}/report").status_code == 200

    listed = send_list(searching, thick, SURE, deliver=True)
    assert [each["status"] for each in listed["inputs"]] == ["done", "done"]
    assert [
        each["systems"] for each in listed["markers"] if each["series_uid"] == thick.SeriesInstanceUID
    ] == [["cad"]]


def test_a_series_in_parts_is_not_called_clear_before_it_is_whole(searching, study):
    slices = study.slices(1, SliceThickness=1.5)
    early = upload(searching, slices[:40:2], min_score=1).json()
    assert (early["status"], early["markers"]) == ("done", None)
    assert {"upper", "between"} <= set(" ".join(early["inputs"][0]["not_assessed"]).split())
    whole = upload(searching, slices, min_score=1).json()
    assert (whole["markers"], whole["inputs"][0]["not_assessed"]) == ([], [])


def test_our_list_is_kept_until_the_weights_change_and_no_other_passes_for_it(searching, pacs, study, models):
    alone = upload(searching, [series := study.series(1)], deliver=True).json()["inputs"][0]
    assert was_searched_last_time(searching)
    fused = send_list(searching, series, SURE, name="nodulecad")
    assert not was_searched_last_time(searching)
    assert set(fused["inputs"][0]["details"]["calibrations"]) == {"nodulecad", "nodulecad (sent in)"}
    assert any("nodulecad (sent in)" in marker["systems"] for marker in fused["markers"])
    assert len(reports(searching, pacs, study)) == 1  # That list is on trial.

    for has_new_weights in (False, True):
        if has_new_weights:
            (models / CALIBRATION_FILE).write_text(model_file(CALIBRATION_FILE).read_text() + "\n")
        searching.http.post(f"/studies/{study.uid}/reanalyse").raise_for_status()
        (again,) = searching.settled(study.uid)["inputs"]
        assert was_searched_last_time(searching) == (again["model"] != alone["model"]) == has_new_weights


def test_other_weights_are_compared_and_put_to_use_though_their_folder_is_gone(searching, tmp_path):
    study, ours = CtStudy(tmp_path, AccessionNumber="CHANGE2"), {"accession": "CHANGE2"}
    (folder := tmp_path / "candidate").mkdir()
    (folder / CALIBRATION_FILE).write_text(model_file(CALIBRATION_FILE).read_text() + "\n")
    stored = upload(searching, [study.series(1)]).json()

    compared = run(searching, "compare", models_dir=str(folder), **ours)["id"]
    (series,) = searching.http.get(f"/runs/{compared}/comparison/inputs?which=all").json()["inputs"]
    assert (series["gained"], series["lost"], series["kept"]) == (0, 0, len(stored["markers"] or ()))
    assert series["before"]["answer"] == series["after"]["answer"]
    assert searching.settled(study.uid) == stored

    shutil.rmtree(folder)
    post(searching, "/model/switch", run=compared)
    run(searching, "reanalyse", **ours)
    post(searching, "/model/back")
    (state,) = searching.settled(study.uid)["inputs"]
    assert state["model"] == series["after"]["model"] != series["before"]["model"]


def test_a_failed_search_is_said_and_costs_no_other_system_its_marks(searching, pacs, study, models):
    (models / CALIBRATION_FILE).write_text("damaged")
    failed = upload(searching, [series := study.series(1)], deliver=True).json()
    assert (failed["status"], failed["markers"]) == ("failed", None)
    assert "Analysis failed" in reports(searching, pacs, study)[0].SeriesDescription
    silent = send_list(searching, series)
    assert (silent["status"], silent["markers"]) == ("done", None)
    assert "search by nodulecad failed" in silent["inputs"][0]["not_assessed"][0]
    assert [marker["systems"] for marker in send_list(searching, series, SURE)["markers"]] == [["cad"]]
    (models / CALIBRATION_FILE).unlink()
    searching.http.post(f"/studies/{study.uid}/reanalyse").raise_for_status()
    assert "nodulecad" in searching.settled(study.uid)["inputs"][0]["details"]["calibrations"]


@pytest.mark.parametrize(
    ("options", "reason", "is_chest"),
    [
        ({"has_lungs": False, "BodyPartExamined": "KNEE"}, "no lungs", False),
        ({"PatientAge": "012Y"}, "under 18", True),
    ],
)
def test_a_limb_or_a_child_is_skipped_unless_forced(searching, pacs, study, options, reason, is_chest):
    document = upload(searching, [study.series(1, **options)], deliver=True).json()
    (state,) = document["inputs"]
    assert (document["markers"], state["status"], state["unanswered"]) == (None, "skipped", is_chest)
    assert reason in state["reason"]
    assert len(searching.study(study.uid)["deliveries"]) == is_chest
    searching.http.post(f"/studies/{study.uid}/reanalyse?force=true").raise_for_status()
    (forced,) = searching.settled(study.uid)["inputs"]
    assert (forced["status"], forced["forced"]) == ("done", True)
    assert reason in forced["not_assessed"][0]


def test_the_pixels_overrule_a_tag_and_a_correction_moves_the_report(searching, pacs, study):
    searching.push(series := study.series(1, BodyPartExamined="HEAD"))
    reports(searching, pacs, study)
    searching.push(changed(series, **OTHER_PATIENT))
    resolve(searching, study.uid).raise_for_status()
    assert [report.PatientID for report in reports(searching, pacs, study)] == ["P1", "P2"]


def test_a_scan_that_is_stuck_holds_up_no_radiograph(searching, pacs, study):
    upload(searching, [study.series(1, has_lungs=False)])
    scans = max(children_of(searching.process.pid), key=lambda pid: os.getpriority(os.PRIO_PROCESS, pid))
    os.kill(scans, signal.SIGSTOP)
    try:
        assert upload(searching, [study.series(2, has_lungs=False)], wait=0.01).status_code == 202
        eventually(lambda: searching.study(study.uid)["status"] == "running")
        assert searching.detect(chest()).json()["status"] == "done"
        searching.push(image := chest())
        searching.delivered(image.StudyInstanceUID)
        assert searching.study(study.uid)["status"] == "running"
    finally:
        os.kill(scans, signal.SIGCONT)
    assert searching.settled(study.uid)["status"] == "skipped"


def test_what_was_stored_earlier_is_left_alone_and_our_vote_outlives_its_slices(searching, pacs, study):
    earlier = CtStudy(study.folder)
    best = study.series(2)
    before = upload(searching, [study.series(1, every=2), best], all=True).json()
    searching.stop()
    searching.settings |= {"ct_detection": False, "ct_job_seconds": 0.001}
    age = "UPDATE inputs SET received_at = '2020-01-01 00:00:00.000000' WHERE uid IN (?, ?)"
    in_database(searching, age, *(each["uid"] for each in before["inputs"]))
    searching.start()
    searching.push(stored := earlier.series(1))
    assert searching.settled(earlier.uid)["status"] == "stored"
    searching.push(slow := CtStudy(study.folder).series(1))
    assert "limit of 0.001 s" in send_list(searching, slow, SURE)["inputs"][0]["reason"]
    searching.stop()
    searching.settings |= {"ct_detection": True, "ct_job_seconds": 900}
    searching.start()

    eventually(lambda: in_database(searching, "SELECT 1 FROM searches WHERE expired"))
    searching.http.post(f"/studies/{study.uid}/reanalyse").raise_for_status()
    after = searching.settled(study.uid, all=True)
    assert [each["uid"] for each in after["inputs"]] == [best.SeriesInstanceUID]
    assert [each["nodule_score"] for each in after["markers"]] == [
        each["nodule_score"] for each in before["markers"]
    ]
    assert set(send_list(searching, best, SURE)["inputs"][0]["details"]["calibrations"]) == {
        "cad",
        "nodulecad",
    }

    assert (searching.settled(earlier.uid)["status"], pacs.reports(earlier.uid)) == ("stored", [])
    searching.push(stored)
    assert len(reports(searching, pacs, earlier)) == 1
