"""Other systems' reports and segmentations through the service."""

import io

import numpy as np
import pydicom
import pytest
from pydicom.uid import SecondaryCaptureImageStorage, generate_uid

from tests.ct.other_cad import CERTAINTY, group, point, report_of, segment_of, segmentation
from tests.ct.phantoms import Ball, chest, write_series
from tests.support.dicom_files import to_bytes

CENTRE = (-45, 0, 0)


@pytest.fixture
def slices(tmp_path):
    volume = chest(Ball(CENTRE, 12), heights=range(-14, 16, 2))
    names = {"StudyInstanceUID": generate_uid(), "SeriesInstanceUID": generate_uid()}
    found = [
        pydicom.dcmread(file) for file in write_series(volume, tmp_path, ReferringPhysicianName="", **names)
    ]
    for image in found:
        image.SOPInstanceUID = generate_uid()
    return found


def upload(service, *objects):
    files = [("files", ("a.dcm", to_bytes(each))) for each in objects]
    return service.http.post("/detect", files=files, params={"wait": 90}).raise_for_status().json()


def theirs(document, system="Acme Lung CAD"):
    return [marker for marker in document["markers"] if system in marker["systems"]]


def test_a_pushed_segmentation_and_its_report_are_one_finding_with_key_images(service, pacs, slices):
    study = slices[0].StudyInstanceUID
    masks = np.zeros((len(slices), slices[0].Rows, slices[0].Columns), np.uint8)
    masks[5:10, 52:61, 46:57] = 1
    outlines = segmentation(slices, masks)
    report = report_of([*slices, outlines], [group(segment_of(outlines, slices))])
    upload(service, *slices)
    assert [service.push(each).Status for each in (report, outlines)] == [0, 0]
    (marker,) = theirs(service.settled(study))
    assert [marker[axis] for axis in "xyz"] == pytest.approx(CENTRE, abs=1)
    assert "Outliner" not in marker["systems"]
    service.delivered(study)
    review = service.http.get(f"/studies/{study}/series/{slices[0].SeriesInstanceUID}/review")
    assert review.raise_for_status().json()["undecided"] == 1

    forms = [
        pydicom.dcmread(
            io.BytesIO(service.http.get(f"/studies/{study}/report", params={"format": form}).content)
        )
        for form in ("tid1500", "secondary_capture")
    ]
    assert (forms[1].SOPClassUID, forms[1].Rows > 512) == (SecondaryCaptureImageStorage, True)
    for form in forms:
        form.Manufacturer = form.ManufacturerModelName = form.SeriesDescription = "Router"
    del forms[0].ContributingEquipmentSequence
    returned = upload(service, *forms)
    assert theirs(returned) == [marker]
    assert ["own results" in each["reason"] for each in returned["inputs"][1:]] == [True, True]
    pacs.forget()


def test_an_unusable_report_is_set_aside_and_never_leaves_a_clear_answer(service, slices):
    unusable = report_of(slices, [group(point(*CENTRE), measurements=[(CERTAINTY, 7, "1")])], device="Raw")
    alone = upload(service, unusable)
    assert (alone["status"], alone["markers"]) == ("failed", None)
    (beside_a_negative,) = upload(service, report_of(slices, [], device="Lung CAD"))["inputs"]
    assert "The list of Raw" in beside_a_negative["not_assessed"][0]
    answer = upload(service, report_of(slices, [group(point(*CENTRE), measurements=[])]))
    assert (answer["status"], len(theirs(answer))) == ("done", 1)
    assert "The list of Raw" in answer["inputs"][0]["details"]["notes"][0]
