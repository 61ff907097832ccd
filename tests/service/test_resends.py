"""The same UID twice: a duplicate, a correction or a conflict."""

import copy
import io
from concurrent.futures import ThreadPoolExecutor

import pydicom
from pydicom import uid

from tests.support.dicom_files import with_attributes
from tests.support.service import chest, chest_pixels, eventually


def changed(image, **attributes):
    return with_attributes(copy.deepcopy(image), **attributes)


def analyses(service, image):
    return service.http.get(f"/studies/{image.StudyInstanceUID}/analyses").json()


def with_other_pixels(image):
    other = copy.deepcopy(image)
    other.PixelData = chest_pixels()[:, ::-1].tobytes()
    return other


def test_an_instance_sent_many_times_at_once_is_analysed_and_reported_once(service, pacs):
    image = chest()
    with ThreadPoolExecutor(4) as senders:
        answers = list(senders.map(service.push, [copy.deepcopy(image) for _ in range(4)]))
    assert [answer.Status for answer in answers] == [0] * 4
    service.delivered(image.StudyInstanceUID)
    assert len(analyses(service, image)) == len(pacs.reports(image.StudyInstanceUID)) == 1


def test_another_transfer_syntax_is_a_duplicate_and_a_corrected_name_updates_the_study(service):
    image = chest()
    first = service.detect(image).json()
    resent = changed(image, PatientName="Corrected^Name")
    resent.compress(uid.RLELossless, generate_instance_uid=False)
    assert service.detect(resent).json() == first
    assert len(analyses(service, image)) == 1
    assert service.study(image.StudyInstanceUID)["patient_name"] == "Corrected^Name"
    report = service.http.get(f"/studies/{image.StudyInstanceUID}/report").content
    assert pydicom.dcmread(io.BytesIO(report)).PatientName == "Corrected^Name"


def test_a_corrected_view_position_has_the_image_analysed(service):
    image = chest(ViewPosition="LL")
    assert service.detect(image).json()["status"] == "skipped"
    document = service.detect(changed(image, ViewPosition="PA")).json()
    assert [each["status"] for each in document["inputs"]] == ["done"]


def test_an_image_that_turns_out_not_to_be_a_chest_has_its_report_taken_back(service, pacs):
    image = chest()
    service.push(image)
    service.delivered(image.StudyInstanceUID)
    document = service.detect(changed(image, BodyPartExamined="ABDOMEN")).json()
    assert (document["status"], document["markers"]) == ("skipped", None)
    service.delivered(image.StudyInstanceUID)
    assert "PredecessorDocumentsSequence" in pacs.reports(image.StudyInstanceUID)[1]


def test_other_pixels_are_held_until_discarded(service):
    image = chest()
    study = image.StudyInstanceUID
    first = service.detect(image).json()
    for _ in range(2):
        answer = service.detect(with_other_pixels(image))
        assert answer.status_code == 409
        assert "other pixels" in answer.json()["detail"]
    document = service.settled(study)
    assert [(each["kind"], each["status"]) for each in document["inputs"]] == [
        ("radiograph", "done"),
        ("held", "failed"),
    ]
    assert document["markers"] == first["markers"]
    assert service.settled(study, min_score=1)["markers"] is None

    assert service.http.post(f"/studies/{study}/resolve?action=discard").status_code == 204
    assert service.settled(study) == first


def test_accepted_pixels_get_a_report_that_names_the_one_it_replaces(service, pacs):
    image = chest()
    study = image.StudyInstanceUID
    service.push(image)
    service.delivered(study)
    assert service.push(with_other_pixels(image)).Status == 0
    assert service.settled(study)["status"] == "failed"

    service.http.post(f"/studies/{study}/resolve?action=accept").raise_for_status()
    assert [each["status"] for each in service.settled(study)["inputs"]] == ["done"]
    old, new = eventually(lambda: len(reports := pacs.reports(study)) == 2 and reports)
    named = new.PredecessorDocumentsSequence[0].ReferencedSeriesSequence[0].ReferencedSOPSequence[0]
    assert named.ReferencedSOPInstanceUID == old.SOPInstanceUID != new.SOPInstanceUID
    before, after = analyses(service, image)
    assert before["markers"] != after["markers"]


def test_another_patient_under_a_known_study_is_not_mixed_in(service, pacs):
    first = chest()
    study = first.StudyInstanceUID
    service.push(first)
    service.push(chest(StudyInstanceUID=study, PatientID="P2", PatientName="Other^Patient"))
    document = service.settled(study)
    assert "patient ID" in document["inputs"][1]["reason"]
    assert {marker["image_uid"] for marker in document["markers"]} == {first.SOPInstanceUID}
    assert (service.study(study)["patient_id"], service.study(study)["patient_name"]) == (
        "P1",
        "Test^Patient",
    )
    service.delivered(study)

    service.http.post(f"/studies/{study}/resolve?action=accept").raise_for_status()
    eventually(lambda: len(pacs.reports(study)) == 3)
    assert [report.PatientID for report in pacs.reports(study)] == ["P1", "P2", "P2"]


def test_an_instance_that_moved_to_another_study_waits_for_the_first_to_be_deleted(service):
    image = chest()
    moved = changed(image, StudyInstanceUID=uid.generate_uid())
    service.detect(image)
    assert service.detect(moved).status_code == 409
    accept = f"/studies/{moved.StudyInstanceUID}/resolve?action=accept"
    assert service.http.post(accept).status_code == 409
    service.http.delete(f"/studies/{image.StudyInstanceUID}").raise_for_status()
    service.http.post(accept).raise_for_status()
    assert service.settled(moved.StudyInstanceUID)["status"] == "done"


def test_reanalysis_keeps_the_earlier_analysis_and_sends_nothing_if_nothing_changed(service, pacs):
    image = chest()
    study = image.StudyInstanceUID
    service.push(image)
    service.delivered(study)
    service.http.post(f"/studies/{study}/reanalyse").raise_for_status()
    service.settled(study)
    assert len(analyses(service, image)) == 2
    assert len(service.delivered(study)) == len(pacs.reports(study)) == 1

    service.http.post(f"/studies/{study}/resend").raise_for_status()
    service.delivered(study)
    first, again = pacs.reports(study)
    assert first == again
