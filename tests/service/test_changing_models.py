"""Comparing a candidate model, switching to it, reanalysing in bulk, and going back."""

import csv
import io
from dataclasses import replace

import pytest

from nodulecad.errors import UnavailableError
from nodulecad.pipeline.intake.objects import accept_file
from nodulecad.pipeline.intake.senders import Sender
from nodulecad.pipeline.models.switching import ModelRequest, choose_model, switch_model
from nodulecad.pipeline.runtime import Runtime
from nodulecad.radiograph.detection import Detector, operating_points_name, save_operating_points
from nodulecad.settings import Settings
from nodulecad.storage.audit import Actor
from nodulecad.storage.feedback import ReviewedImage
from nodulecad.storage.marks import pair_marks
from nodulecad.storage.tables import Feedback, Input, Status, Verdict
from tests.service.runs import post, reach, run
from tests.support.dicom_files import to_bytes
from tests.support.service import Service, chest


@pytest.fixture
def changing(service):
    yield service
    post(service, "/model/switch", method="default", shipped=True)


def all_that_is_shown(service, study):
    return [service.http.get(f"/studies/{study}{part}").json() for part in ("", "/markers", "/analyses")]


@pytest.mark.parametrize("database_kind", ["postgresql"], indirect=True)
def test_a_radiograph_through_a_change_of_model_and_back(changing, pacs):
    service, image = changing, chest(AccessionNumber="CHANGE1")
    study, ours = image.StudyInstanceUID, {"accession": "CHANGE1"}
    service.push(image)
    reach(service, study, PACS="sent")
    first = service.settled(study)["markers"][0]
    verdict = {"image_uid": first["image_uid"], "verdict": "accepted", "x": first["x"], "y": first["y"]}
    service.http.post(f"/studies/{study}/feedback", json=verdict).raise_for_status()
    shown = all_that_is_shown(service, study)

    compared = run(service, "compare", method="scale-space", **ours)
    assert all_that_is_shown(service, study) == shown
    assert (compared["done"], compared["filters"]) == (1, {"accession": "(not kept)"})
    path = f"/runs/{compared['id']}/comparison"
    (found,) = service.http.get(path).json()["modalities"]
    assert found["marks_kept"] + found["marks_lost"] == len(shown[1]["markers"])
    assert (found["nodules"], found["before"]["nodules_found"]) == (1, 1)
    (row,) = csv.DictReader(io.StringIO(service.http.get(f"{path}.csv").text))
    assert row["link"] == f"{service.url}/#/study/{study}"

    assert post(service, "/model/switch", run=compared["id"])["names"]["radiograph"] == row["model_after"]
    assert run(service, "reanalyse", **ours)["done"] == 1
    document = service.settled(study)
    assert document["inputs"][0]["model"] == row["model_after"]
    assert len(document["markers"] or ()) == found["marks_kept"] + found["marks_gained"]
    reach(service, study, PACS="withheld")

    # The PACS has just this result already, so pushing the image again brings it nothing.
    post(service, "/model/back")
    run(service, "reanalyse", **ours)
    service.push(image)
    reach(service, study, PACS="withheld")

    post(service, "/model/back")
    run(service, "reanalyse", **ours)
    (original,) = pacs.reports(study)
    service.push(image)
    reach(service, study, PACS="sent")
    (cited,) = pacs.reports(study)[1].PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert cited.ReferencedSOPSequence[0].ReferencedSOPInstanceUID == original.SOPInstanceUID

    post(service, "/model/back")
    run(service, "reanalyse", deliver=True, **ours)
    reach(service, study, PACS="sent")
    assert len(pacs.reports(study)) == 3
    service.http.delete(f"/studies/{study}").raise_for_status()
    assert service.http.get(path).json()["modalities"] == []


def test_a_waiting_image_never_meets_a_model_that_an_upgrade_has_broken(tmp_path):
    service, image, admin = Service(tmp_path), chest(), Actor(name="admin")
    runtime, points = Runtime.open(Settings(**service.settings)), Detector().operating_points
    (site := tmp_path / "site").mkdir()
    save_operating_points(points, "network", site)
    model = choose_model(runtime, ModelRequest(models_dir=site))
    switch_model(runtime, model, admin)
    file = runtime.files.create()
    file.write(to_bytes(image))
    accept_file(runtime, file, Sender(actor=admin))
    runtime.database.engine.dispose()

    kept = model.applied_to(runtime).models_dir
    replace(points, weights="replaced").save(kept / operating_points_name("network"))
    with pytest.raises(UnavailableError, match=r"other weights.*model switch --shipped"):
        service.start()
    service.settings["method"] = "scale-space"
    with service:
        (analysed,) = service.settled(image.StudyInstanceUID)["inputs"]
    assert (analysed["status"], analysed["model"].startswith("scale-space")) == ("done", True)


def test_what_cannot_be_meant_is_refused(plain_service, tmp_path):
    (tmp_path / "lungs.onnx").write_text("damaged")
    for path, parameters, cause in (
        ("/runs/reanalyse", {"patient": " "}, "ask for all"),
        ("/runs/reanalyse", {"date_from": "20260201", "date_to": "20260101"}, "before the first"),
        ("/runs/compare", {"all": True}, "Name a model"),
        ("/model/switch", {"models_dir": str(tmp_path / "none")}, "does not exist"),
        ("/model/switch", {"models_dir": str(tmp_path)}, "damaged"),
    ):
        answer = plain_service.http.post(path, params=parameters)
        assert (answer.status_code, cause in answer.text) == (422, True), answer.text


def circle(x, diameter_px=20, **more):
    return {"x": x, "y": 0, "diameter_px": diameter_px, **more}


def test_marks_pair_up_one_to_one_and_nearest_first():
    assert pair_marks([circle(0), circle(6), circle(100)], [circle(5), circle(130)], 1) == {1: 0}
    assert pair_marks([circle(0, 80)], [circle(30)], 1) == {0: 0}
    assert pair_marks([circle(0, 80)], [circle(30)], 1, reach=min) == {}


@pytest.mark.parametrize(
    ("centres", "label"), [([3], "normal"), ([], "normal"), ([3, 90], None), ([15], None)]
)
def test_a_rejection_follows_its_marker_to_another_model_and_no_further(centres, label):
    rejection = Feedback(id=1, verdict=Verdict.REJECTED, reader="A", key_name="desk", **circle(0))
    reading = ReviewedImage(
        image=Input(status=Status.DONE, has_nodule=False),
        details={},
        candidates=[circle(x, false_marks_per_image=0.1) for x in centres],
        entries=[rejection],
    )
    assert reading.label(0.5) == label
    assert [marker["x"] for marker in reading.moved_markers.values()] == [x for x in centres if x == 3]
