import cv2
import numpy as np

from tests.review.steps import audited
from tests.support.dicom_files import radiograph_dataset, ramp


def address(image):
    return f"/studies/{image.StudyInstanceUID}/images/{image.SOPInstanceUID}/picture"


def test_a_picture_has_stored_orientation_and_square_pixels(service):
    image = radiograph_dataset(ramp(), PixelSpacing=[0.4, 0.2], ViewPosition="LL")
    service.detect(image)
    answer = service.http.get(address(image), params={"max_side": 96})

    picture = cv2.imdecode(np.frombuffer(answer.content, np.uint8), cv2.IMREAD_UNCHANGED)
    assert picture.shape == (96, 40)
    assert np.corrcoef(picture.ravel(), cv2.resize(ramp(), (40, 96)).ravel())[0, 1] > 0.99
    assert ("local", "read-picture") in audited(service, image.StudyInstanceUID)


def test_a_picture_is_given_only_under_its_own_study(service):
    image, other = radiograph_dataset(ViewPosition="LL"), radiograph_dataset(ViewPosition="LL")
    service.detect(image)
    service.detect(other)
    other.SOPInstanceUID = image.SOPInstanceUID
    assert service.http.get(address(other)).status_code == 404


def test_a_picture_that_cannot_be_made_names_the_cause(service):
    blank = radiograph_dataset(np.zeros((64, 64), np.uint16))
    service.detect(blank)
    answer = service.http.get(address(blank))
    assert answer.status_code == 422
    assert "blank" in answer.json()["detail"]
