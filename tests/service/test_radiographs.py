"""A radiograph through each door, and the three different answers."""

import io

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom import uid
from pydicom.encaps import encapsulate

from nodulecad.dicom.reports.formats import SOP_CLASSES
from tests.support.dicom_files import radiograph_dataset, to_bytes
from tests.support.service import chest, chest_pixels


def stow(service, *bodies, path="/dicom-web/studies"):
    parts = b"".join(b"--b\r\nContent-Type: application/dicom\r\n\r\n" + body + b"\r\n" for body in bodies)
    headers = {"Content-Type": 'multipart/related; type="application/dicom"; boundary=b'}
    return service.http.post(path, content=parts + b"--b--", headers=headers)


def broken_jpeg2000(**attributes):
    image = chest(**attributes)
    stream = imagecodecs.jpeg2k_encode(chest_pixels(), codecformat="J2K")
    image.PixelData = encapsulate([stream[:200] + bytes(len(stream) - 202) + stream[-2:]])
    image["PixelData"].is_undefined_length = True
    image["PixelData"].VR = "OB"
    image.file_meta.TransferSyntaxUID = uid.JPEG2000Lossless
    return image


def places(document):
    return [(marker["x"], marker["y"], marker["score"]) for marker in document["markers"]]


def test_every_door_gives_the_same_markers(service, pacs):
    pushed, uploaded, stowed, in_form = chest(), chest(), chest(), chest()
    assert service.push(pushed).Status == 0
    assert stow(service, to_bytes(stowed)).status_code == 200
    answer = service.detect(uploaded)
    form = service.http.post("/detect", files=[("files", ("a.dcm", to_bytes(in_form)))])

    assert answer.status_code == 200
    document = answer.json()
    assert document["status"] == "done"
    assert document["inputs"][0]["uid"] == document["markers"][0]["image_uid"] == uploaded.SOPInstanceUID
    assert [score for *_, score in places(document)] == sorted(
        (s for *_, s in places(document)), reverse=True
    )
    assert places(form.json()) == places(document)
    for image in (pushed, stowed):
        assert places(service.settled(image.StudyInstanceUID)) == places(document)
        service.delivered(image.StudyInstanceUID)
        assert len(pacs.reports(image.StudyInstanceUID)) == 1
    assert service.study(uploaded.StudyInstanceUID)["deliveries"] == []


def test_an_upload_is_delivered_on_request_or_once_the_pacs_pushes_it(service):
    asked, later = chest(), chest()
    service.detect(asked, deliver=True)
    service.detect(later)
    service.push(later)
    for image in (asked, later):
        assert len(service.delivered(image.StudyInstanceUID)) == 1
    assert len(service.http.get(f"/studies/{later.StudyInstanceUID}/analyses").json()) == 1


def test_without_waiting_the_answer_points_to_the_markers(service):
    answer = service.detect(chest(), wait=0)
    assert (answer.status_code, answer.json()["markers"]) == (202, None)
    assert service.http.get(answer.headers["Location"]).json()["study_uid"] == answer.json()["study_uid"]


def test_the_operating_point_only_chooses_what_is_shown(service):
    study = service.detect(chest()).json()["study_uid"]
    every = service.settled(study, all=True)["markers"]
    for rate in (0.1, 0.5, 4):
        shown = service.settled(study, false_marks_per_image=rate)["markers"]
        assert shown == [marker for marker in every if marker["false_marks_per_image"] <= rate]
    assert service.settled(study) == service.settled(study, false_marks_per_image=0.5)
    assert service.settled(study, min_score=every[-2]["score"])["markers"][: len(every) - 1] == every[:-1]
    assert service.settled(study, min_score=1)["markers"] == []


@pytest.mark.parametrize("form", SOP_CLASSES)
def test_a_report_is_the_same_file_each_time(service, form):
    image = chest()
    service.detect(image)
    first, again = (service.http.get(f"/studies/{image.StudyInstanceUID}/report?format={form}") for _ in "12")
    assert first.content == again.content
    report = pydicom.dcmread(io.BytesIO(first.content))
    assert (report.SOPClassUID, report.StudyInstanceUID) == (SOP_CLASSES[form], image.StudyInstanceUID)


def test_a_study_of_several_images_has_a_report_for_each(service):
    first = chest()
    second = chest(StudyInstanceUID=first.StudyInstanceUID)
    document = service.http.post(
        "/detect", files=[("files", to_bytes(each)) for each in (first, second)]
    ).json()
    assert {marker["image_uid"] for marker in document["markers"]} == {
        first.SOPInstanceUID,
        second.SOPInstanceUID,
    }
    path = f"/studies/{first.StudyInstanceUID}/report"
    assert service.http.get(path).status_code == 409
    assert service.http.get(path, params={"input": second.SOPInstanceUID}).status_code == 200


@pytest.mark.parametrize(
    ("make", "status", "reported"),
    [
        (lambda: chest(ViewPosition="LL"), "skipped", False),
        (lambda: chest(BodyPartExamined="KNEE"), "skipped", False),
        (lambda: chest(PatientAge="009Y"), "skipped", True),
        (lambda: chest(PresentationIntentType="FOR PROCESSING"), "skipped", True),
        (lambda: chest(chest_pixels()[:260, :260]), "skipped", True),
        (lambda: chest(np.full((400, 400), 7, np.uint16)), "failed", True),
        (broken_jpeg2000, "failed", True),
    ],
    ids=["lateral", "knee", "child", "raw", "shoulder", "blank", "undecodable"],
)
def test_what_was_not_analysed_is_never_called_clear(service, pacs, make, status, reported):
    image = make()
    assert service.push(image).Status == 0
    for parameters in ({}, {"all": True}, {"min_score": 1}):
        document = service.settled(image.StudyInstanceUID, **parameters)
        assert (document["status"], document["markers"]) == (status, None)
    reason = document["inputs"][0]["reason"]
    assert reason
    if reported:
        service.delivered(image.StudyInstanceUID)
        (report,) = pacs.reports(image.StudyInstanceUID)
        assert any(reason in element.value for element in report.iterall() if element.keyword == "TextValue")
    else:
        assert service.study(image.StudyInstanceUID)["deliveries"] == []


def test_one_failed_file_fails_the_study_but_the_rest_goes_on(service):
    bad = broken_jpeg2000()
    study = bad.StudyInstanceUID
    for image in (bad, chest(StudyInstanceUID=study)):
        service.push(image)
    document = service.settled(study)
    assert document["status"] == "failed"
    assert document["markers"]
    assert service.settled(study, min_score=1)["markers"] is None
    (failure,) = [f for f in service.http.get("/failures").json()["failures"] if f["study_uid"] == study]
    assert (failure["stage"], failure["input_uid"]) == ("analysis", bad.SOPInstanceUID)

    assert service.http.post(f"/studies/{study}/retry").status_code == 204
    service.settled(study)
    runs = [each["input_uid"] for each in service.http.get(f"/studies/{study}/analyses").json()]
    assert (len(runs), runs.count(bad.SOPInstanceUID)) == (3, 2)


def test_our_own_reports_start_nothing(service, pacs):
    image = chest()
    study = image.StudyInstanceUID
    service.push(image)
    before = service.settled(study)["markers"]
    for form in SOP_CLASSES:
        report = service.http.get(f"/studies/{study}/report?format={form}").content
        assert service.push(pydicom.dcmread(io.BytesIO(report))).Status == 0
    document = service.settled(study)
    assert [each["status"] for each in document["inputs"]] == ["done"] + ["skipped"] * len(SOP_CLASSES)
    assert document["markers"] == before
    assert len(service.delivered(study)) == len(pacs.reports(study)) == 1


@pytest.mark.parametrize(
    "sop_class",
    [uid.EncapsulatedPDFStorage, uid.XRayRadiationDoseSRStorage, uid.MediaStorageDirectoryStorage],
)
def test_other_objects_are_accepted_and_skipped(service, sop_class):
    other = radiograph_dataset(SOPClassUID=sop_class, Modality="DOC", PixelData=None, Rows=None, Columns=None)
    assert service.push(other).Status == 0
    document = service.settled(other.StudyInstanceUID)
    assert (document["status"], document["markers"]) == ("skipped", None)
    assert document["inputs"][0]["reason"]


def test_stow_tells_each_instance_s_fate(service):
    good, stray = chest(), chest()
    path = f"/dicom-web/studies/{good.StudyInstanceUID}"
    answer = stow(service, to_bytes(good), to_bytes(stray), b"not DICOM at all", path=path)
    result = pydicom.Dataset.from_json(answer.json())
    assert answer.status_code == 202
    assert [item.ReferencedSOPInstanceUID for item in result.ReferencedSOPSequence] == [good.SOPInstanceUID]
    assert [item.ReferencedSOPInstanceUID for item in result.FailedSOPSequence] == [stray.SOPInstanceUID]
    assert result.OtherFailuresSequence[0].FailureReason == 0xC000
    assert stow(service, b"not DICOM at all").status_code == 409
