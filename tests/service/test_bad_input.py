"""Bad files and bad peers get a cause, leave nothing behind, and harm no one else."""

import http.client
import socket
import struct
from io import BytesIO

import pytest
from pydicom import uid
from pynetdicom.dimse_messages import C_STORE_RQ
from pynetdicom.dimse_primitives import C_STORE
from pynetdicom.dsutils import encode

from nodulecad import limits
from nodulecad.dicom.dimse.commands import VERIFICATION
from tests.support.dicom_files import to_bytes
from tests.support.service import chest, eventually


@pytest.fixture
def service(plain_service):
    files = plain_service.stored_files()
    yield plain_service
    eventually(lambda: not any((plain_service.settings["data_dir"] / "pending").iterdir()), 10)
    assert plain_service.stored_files() == files
    assert echoes(plain_service)


def echoes(service):
    association = service.associate((VERIFICATION,))
    try:
        return association.is_established and association.send_c_echo().Status == 0
    finally:
        association.release()


def assert_problem(answer, status, cause):
    assert answer.headers["content-type"] == "application/problem+json"
    assert answer.status_code == answer.json()["status"] == status
    assert cause in answer.json()["detail"]


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: b"", "empty"),
        (lambda: b"%PDF-1.7 " * 100, "not DICOM"),
        (lambda: to_bytes(chest())[:-1000], "truncated"),
        (lambda: to_bytes(chest(StudyInstanceUID=b"../x")), "not a valid UID"),
    ],
)
def test_a_bad_upload_names_its_cause(service, make, cause):
    assert_problem(service.detect(make()), 422, cause)


def test_one_bad_file_or_a_second_study_refuses_the_whole_call(service):
    good = ("files", ("a.dcm", to_bytes(chest())))
    for second, cause in ((b"junk" * 99, "File 2"), (to_bytes(chest()), "several studies")):
        assert_problem(service.http.post("/detect", files=[good, ("files", ("b.dcm", second))]), 422, cause)


def test_other_bad_requests(service):
    multipart = {"Content-Type": "multipart/form-data; boundary=b"}
    unfinished = b'--b\r\nContent-Disposition: form-data; name="files"\r\n\r\n' + to_bytes(chest())
    assert_problem(service.http.post("/detect", content=unfinished, headers=multipart), 422, "cut short")
    assert_problem(service.http.post("/detect", content=b"junk", headers=multipart), 422, "multipart")
    assert_problem(service.http.post("/detect", content=b"x"), 415, "application/dicom")
    assert_problem(service.http.put("/cad-systems/a", data={"a": "b"}), 422, "application/json")
    assert_problem(service.detect(chest(Rows=60_000, Columns=60_000)), 413, "limit")
    assert_problem(service.http.get("/studies/1.2/markers?min_score=nan"), 422, "min_score")
    assert_problem(service.http.get("/studies/1.2/markers"), 404, "No study")


@pytest.mark.parametrize(
    ("content_type", "size"),
    [("application/dicom", limits.MAX_FILE_BYTES + 1), ("application/json", limits.MAX_TEXT_BYTES + 1)],
)
def test_a_body_past_the_limit_is_refused_before_it_is_sent(service, content_type, size):
    connection = http.client.HTTPConnection("127.0.0.1", service.settings["http_port"], timeout=30)
    connection.request("POST", "/detect", headers={"Content-Type": content_type, "Content-Length": str(size)})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_body_of_undeclared_length_is_cut_off_at_the_limit(service):
    chunks = (b" " * 2**20 for _ in range(limits.MAX_TEXT_BYTES // 2**20 + 1))
    answer = service.http.post("/detect", content=chunks, headers={"Content-Type": "application/json"})
    assert_problem(answer, 413, "limit")


def test_c_store_of_cut_pixels_or_a_bad_uid_fails(service):
    short = chest()
    short.PixelData = short.PixelData[:-2000]
    for image, cause in ((short, "truncated"), (chest(SeriesInstanceUID=b"../x"), "UID")):
        answer = service.push(image)
        assert answer.Status == 0xC000
        assert cause in answer.ErrorComment


def test_a_link_dropped_in_mid_image_leaves_nothing(service):
    image = chest()
    association = service.associate((image.SOPClassUID, uid.ExplicitVRLittleEndian))
    request = C_STORE()
    request.MessageID, request.Priority = 1, 0
    request.AffectedSOPClassUID, request.AffectedSOPInstanceUID = image.SOPClassUID, image.SOPInstanceUID
    request.DataSet = BytesIO(encode(image, False, True))
    message = C_STORE_RQ()
    message.primitive_to_message(request)
    before = service.stored_files()
    for fragment in list(message.encode_msg(1, 16_384))[:5]:
        association.dul.send_pdu(fragment)
    eventually(lambda: service.stored_files() - before)
    association.dul.socket.socket.shutdown(socket.SHUT_RDWR)
    association.dul.socket.socket.close()
    association.join()


def test_health_checks_and_silent_connections_do_not_use_up_associations(service):
    address = "127.0.0.1", service.settings["dicom_port"]
    for _ in range(2 * limits.MAX_ASSOCIATIONS):
        socket.create_connection(address).close()
    silent = [socket.create_connection(address) for _ in range(limits.MAX_ASSOCIATIONS + 1)]
    assert echoes(service)
    for connection in silent:
        connection.close()


@pytest.mark.parametrize("greeting", [b"GET / HTTP/1.1\r\n\r\n", struct.pack(">BBL", 1, 0, 2**32 - 1)])
def test_what_is_no_association_request_is_dropped_at_once(service, greeting):
    with socket.create_connection(("127.0.0.1", service.settings["dicom_port"]), timeout=8) as connection:
        connection.sendall(greeting)
        assert connection.recv(1) in (b"", b"\x07")  # Closed, or A-ABORT.
