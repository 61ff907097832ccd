"""A service that tells a RIS, a FHIR server and a webhook."""

import json
import sqlite3
from contextlib import ExitStack, closing
from types import SimpleNamespace

import numpy as np
import pytest

from nodulecad.pipeline.markers_document import MarkersDocument
from nodulecad.storage.database import SQLITE_FILE
from tests.ct.follow_up import EARLIER, LATER
from tests.service.corrections import OTHER_PATIENT, changed, ct_slices, failures, resolve, send_list, upload
from tests.service.test_growth import SHIFT, Patient
from tests.support.receivers import SECRET, Fhir, Hook, Ris, observed
from tests.support.service import Service, chest, eventually

SYSTEM = "urn:oid:2.25.7"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ExitStack() as stack:
        ris, fhir, hook = (stack.enter_context(closing(kind())) for kind in (Ris, Fhir, Hook))
        linked = {"patient_system": SYSTEM, "patient_issuers": ["HOSP"]}
        settings = {"destinations": [ris.destination, fhir.destination | linked, hook.destination]}
        settings |= {"public_url": "https://cad.example.org/", "series_quiet_seconds": 0}
        service = stack.enter_context(Service(tmp_path_factory.mktemp("telling"), **settings))
        yield SimpleNamespace(service=service, ris=ris, fhir=fhir, hook=hook)
        shown = service.log.read_text() + service.http.get("/metrics").text
    assert not any(each in shown for each in ("unexpected error", '"trace"', SECRET[6:], "Test^Patient"))


def standing(site, study):
    """Once all is delivered: whose results the receivers show, with how many findings. They must agree."""
    site.service.settled(study)
    site.service.delivered(study)
    in_ris = [(message["PID.3"], count) for message, count in site.ris.standing(study)]
    in_fhir = [(report["subject"]["identifier"]["value"], n) for report, n in site.fhir.standing(study)]
    hooked = [(each["report"]["filed_under"], each["markers"]) for each in site.hook.standing(study)]
    assert in_ris == in_fhir == [(whose["patient_id"], len(markers or ())) for whose, markers in hooked]
    return in_ris


def answer_with(site, code, status, *, stored=False):
    def failing(receiver):
        def answer(*request):
            if stored:
                receiver.accept(*request)
            return status, {}, []

        return answer if status else receiver.accept

    site.ris.verdict = lambda message: code
    site.fhir.answer, site.hook.answer = failing(site.fhir), failing(site.hook)


def recover(site, study):
    answer_with(site, "AA", None)
    site.service.http.post(f"/studies/{study}/resend").raise_for_status()


def stuck(site, study):
    return eventually(lambda: len(listed := failures(site.service, study, "delivery")) == 3 and listed)


def correct(site, image, **attributes):
    site.service.push(changed(image, **attributes))
    site.service.settled(image.StudyInstanceUID)
    resolve(site.service, image.StudyInstanceUID).raise_for_status()
    site.service.settled(image.StudyInstanceUID)


def all_stored(service):
    with closing(sqlite3.connect(service.settings["data_dir"] / SQLITE_FILE)) as database:
        return "".join(database.iterdump())


def test_a_radiograph_and_its_corrected_accession_number(site):
    patient = {"resourceType": "Patient", "identifier": [{"system": SYSTEM, "value": "H7"}]}
    patient = site.fhir.http.post("/Patient", json=patient | {"name": [{"family": "Kept"}]}).json()
    image = chest(PatientID="H7", IssuerOfPatientID="HOSP", AccessionNumber="A1")
    service, study = site.service, image.StudyInstanceUID
    service.push(image)
    document = service.settled(study)
    assert document["markers"]
    assert standing(site, study) == [("H7", len(document["markers"]))]

    (hooked,), (message,), (report,) = (each.of_study(study) for each in (site.hook, site.ris, site.fhir))
    assert {name: hooked[name] for name in MarkersDocument.model_fields} == document
    link = f"https://cad.example.org/#/study/{study}"
    assert (
        hooked["report"]["review_url"]
        == observed(message, "LINK")
        == report["presentedForm"][0]["url"]
        == link
    )
    assert service.http.get("/", headers={"Host": "cad.example.org"}).status_code == 200
    # The in-memory server keeps a conditional reference as it came, so its search is run here.
    found = site.fhir.http.get(f"/{report['subject']['reference']}").json()["entry"]
    assert [each["resource"] for each in found] == [patient]
    assert site.fhir.http.get(f"/{report['result'][1]['reference']}").json()["status"] == "final"

    service.push(changed(image, AccessionNumber="A2"))
    eventually(lambda: service.study(study)["replaced_deliveries"])
    assert standing(site, study) == [("H7", len(document["markers"]))]
    said = [(each["OBR.18"], each["OBX.11"]) for each in site.ris.of_study(study)]
    assert said == [("A1", "F"), ("A1", "W"), ("A2", "C")]
    (amended,) = site.fhir.of_study(study)
    assert (amended["id"], amended["status"]) == (report["id"], "amended")

    fetched = service.http.get(f"/studies/{study}/report", params={"format": "fhir"})
    assert fetched.headers["content-type"].startswith("application/fhir+json")
    site.fhir.http.post("/", content=fetched.content).raise_for_status()
    assert [each["id"] for each in site.fhir.of_study(study)] == [report["id"]]
    assert site.fhir.resources("Patient") == [patient]
    fetched = service.http.get(f"/studies/{study}/report", params={"format": "hl7"})
    assert "|A2|" in fetched.text


def test_a_correction_while_nothing_gets_through(site):
    answer_with(site, "AR", 503)
    site.service.push(image := chest())
    study = image.StudyInstanceUID
    assert {each["destination"] for each in stuck(site, study)} == {"RIS", "FHIR", "hook"}
    correct(site, image, **OTHER_PATIENT)
    recover(site, study)
    assert [whose for whose, _ in standing(site, study)] == ["P2"]
    assert [each["OBR.25"] for each in site.ris.of_study(study)] == ["F"]
    assert [each["status"] for each in site.fhir.of_study(study)] == ["final"]
    assert failures(site.service, study, "misfiled") == []


def test_a_wrong_patient_whose_answers_were_lost(site):
    answer_with(site, None, 504, stored=True)
    for receiver in (site.ris, site.fhir, site.hook):
        receiver.seen.clear()
    site.service.push(image := chest(PatientID="P1"))
    study = image.StudyInstanceUID
    eventually(lambda: all(len(each.seen) > 1 for each in (site.ris, site.fhir, site.hook)))
    assert len(set(site.ris.seen)) == len({body for *_, body in site.fhir.seen}) == 1
    assert len({(headers["webhook-id"], body) for *_, headers, body in site.hook.seen}) == 1

    correct(site, image, **OTHER_PATIENT)
    recover(site, study)
    assert [whose for whose, _ in standing(site, study)] == ["P2"]
    misfiled = [each["delivery"] for each in failures(site.service, study, "misfiled")]
    assert [each["result_id"] for each in misfiled] == 3 * [site.ris.of_study(study)[0]["OBR.3"]]

    before = len(site.ris.of_study(study))
    site.service.push(changed(image, **OTHER_PATIENT | {"PatientName": "Other^Persona"}))
    eventually(lambda: len(site.service.study(study)["replaced_deliveries"]) == 6)
    standing(site, study)
    assert [(each["PID.3"], each["OBR.25"]) for each in site.ris.of_study(study)[before:]] == [("P2", "C")]

    correct(site, image)
    assert [whose for whose, _ in standing(site, study)] == ["P1"]
    assert site.ris.of_study(study)[-1]["OBR.25"] == "C"


def test_ct_findings_that_go_and_a_trial_that_stays(site, tmp_path):
    slices = ct_slices(tmp_path)
    service, study, series = site.service, slices[0].StudyInstanceUID, slices[0].SeriesInstanceUID
    upload(service, slices, deliver=True)
    for positions in ((-60, 0, 60), (60,)):
        send_list(service, study, *positions, series_uid=series, deliver=True).raise_for_status()
        assert standing(site, study) == [("P1", len(positions))]
    assert site.hook.of_study(study)[-1]["markers"] == service.settled(study)["markers"]

    send_list(service, study, -60, name="on trial", series_uid=series).raise_for_status()
    service.http.post(f"/studies/{study}/resend", params={"again": True}).raise_for_status()
    assert standing(site, study) == [("P1", 1)]
    *_, one, again = site.hook.of_study(study)
    assert one == again
    assert "on trial" not in json.dumps(again)

    service.http.delete(f"/studies/{study}").raise_for_status()
    assert study not in all_stored(service)


def test_an_erased_prior_leaves_the_messages_too(site, tmp_path):
    patient = Patient(site.service, tmp_path)
    earlier = patient.send("20230105", EARLIER, shift=SHIFT).StudyInstanceUID
    later = patient.send("20240702", LATER).StudyInstanceUID
    before = standing(site, later)
    site.service.http.delete(f"/studies/{earlier}").raise_for_status()
    assert standing(site, later) == before
    first, *_, last = (observed(each, "SUMMARY") for each in site.ris.of_study(later))
    assert "CT of 2023-01-05" in first
    assert "2023-01-05" not in last + all_stored(site.service)


def test_a_failed_analysis_is_not_normal(site):
    site.service.push(image := chest(np.full((400, 400), 7, np.uint16)))
    study = image.StudyInstanceUID
    standing(site, study)
    (message,), (document,) = site.ris.of_study(study), site.hook.of_study(study)
    assert (message["OBX.5"], message["OBX.8"]) == ("failed", "IND")
    assert (document["status"], document["markers"]) == ("failed", None)
