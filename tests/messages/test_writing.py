"""HL7 and FHIR as other people's parsers read them: hl7apy, and the SMART project's FHIR 4.0.1 models."""

import json
from dataclasses import replace
from urllib.parse import parse_qs

import hl7
import pytest
from fhirclient.models.bundle import Bundle
from hl7apy.consts import VALIDATION_LEVEL
from hl7apy.parser import parse_message
from hypothesis import given, settings
from hypothesis import strategies as st

from nodulecad import RESEARCH_NOTICE
from nodulecad.dicom.identity import Identity
from nodulecad.messages.fhir_bundle import write_fhir
from nodulecad.messages.hl7_v2 import Addressing, write_hl7
from nodulecad.messages.statement import HeldResult
from nodulecad.results.ct import CtResult, ResultReview
from nodulecad.results.radiograph import RadiographResult
from nodulecad.results.wording import summary
from tests.support.receivers import observations, observed
from tests.support.reports import MODEL, PATIENT, ct_finding, statement


def as_hl7(said, level=VALIDATION_LEVEL.STRICT):
    bodies = [each["body"] for each in write_hl7(said, Addressing(receiving_application="RIS"))]
    for body in bodies:
        assert parse_message(body, validation_level=level).validate()
    return [hl7.parse(body) for body in bodies]


def as_fhir(said, system=None):
    bundle = json.loads(write_fhir(said, system)["body"])
    Bundle(bundle, strict=True)
    return [each["resource"] for each in bundle["entry"]]


@pytest.mark.parametrize(
    ("answer", "code", "flag", "status"),
    [
        ("positive", "candidates", "A", "final"),
        ("negative", "no_candidate", "N", "final"),
        ("partial", "incomplete", "IND", "partial"),
        ("skipped", "not_analysed", "IND", "partial"),
        ("failed", "failed", "IND", "partial"),
    ],
)
def test_only_a_whole_analysis_without_marks_is_normal(answer, code, flag, status):
    said = statement(answer)
    (message,) = as_hl7(said)
    assert (message["OBX.5"], message["OBX.8"], message["OBR.25"]) == (code, flag, "F")
    assert observed(message, "SUMMARY") == summary(said.result)
    assert observed(message, "NOTICE") == RESEARCH_NOTICE
    assert len(observations(message, "FINDING")) == said.result.shown_count

    first, *findings, report = as_fhir(said)
    assert (first["interpretation"][0]["coding"][0]["code"], report["status"]) == (flag, status)
    assert report["conclusion"] == f"{summary(said.result)} {RESEARCH_NOTICE}"
    assert len(findings) == len(report["result"]) - 1 == said.result.shown_count


def test_a_study_without_a_date_still_has_an_observation_time():
    (message,) = as_hl7(statement(identity=replace(PATIENT, study_date="")))
    assert message["OBR.7"] == message["OBR.22"] != ""


def test_patient_and_order():
    (message,) = as_hl7(statement())
    assert str(message.segment("PID")) == "PID|1||P1^^^HOSP||Curie^Marie^S^PhD^Dr||19600229|F"
    assert (message["OBR.7"], message["OBR.18"]) == ("202503040930-0500", "A1")
    assert (message["MSH.5"], message["MSH.12"], message["MSH.18"]) == ("RIS", "2.5.1", "UNICODE UTF-8")
    assert observed(message, "LINK") == "https://cad.example.org/#/study/1.2.3"
    report = as_fhir(statement())[-1]
    assert report["effectiveDateTime"] == "2025-03-04T09:30:00-05:00"
    assert report["subject"]["display"] == "Curie, Dr Marie S PhD"
    assert report["basedOn"][0]["identifier"]["value"] == "A1"


def test_each_way_of_writing_a_name():
    (message,) = as_hl7(statement(identity=replace(PATIENT, patient_name="Yamada^Tarou=山田^太郎=やまだ")))
    assert str(message.segment("PID")[5]) == "Yamada^Tarou^^^^^^A~山田^太郎^^^^^^I~やまだ^^^^^^^P"


def test_nothing_is_made_up_for_an_unknown_patient():
    said = statement(identity=Identity(study_uid="1.2.3"))
    (message,) = write_hl7(said, Addressing())
    assert "\rPID|1||||^^^^^^U\r" in message["body"]
    assert as_fhir(said)[-1]["subject"] == {"type": "Patient", "display": "Name not given"}


TRICKY = st.lists(
    st.sampled_from([*'|^~\\&\r\n\x0b\x1c\x85,$"é山 a#%+', '""', "\\F\\", "\\.br\\", "\rOBX|"]), max_size=8
).map("".join)


@settings(max_examples=60, derandomize=True, deadline=None)
@given(TRICKY, TRICKY)
def test_any_text_stays_text(one, other):
    identity = replace(
        PATIENT, patient_id=one, accession_number=other, patient_name=f"X{one}".replace("^", "")
    )
    result = RadiographResult(status="failed", reason=other, model=MODEL)
    said = statement(result=result, identity=identity)
    ((_, body),) = (each.values() for each in write_hl7(said, Addressing()))
    assert not set(body) & set("\n\x0b\x1c\x85")
    message = hl7.parse(body)
    assert [str(each[0]) for each in message] == ["MSH", "PID", "ORC", "OBR", *7 * ["OBX"]]
    assert '|""|' not in body
    assert (message["PID.3"], message["PID.5"]) == (identity.patient_id, identity.patient_name)
    assert (message["OBR.18"], message["PID.8"], message["OBX2.11"]) == (identity.accession_number, "F", "F")
    assert observed(message, "SUMMARY").count("\\") == other.count("\\")


def test_a_patient_is_only_ever_looked_up():
    resources = as_fhir(statement(identity=replace(PATIENT, patient_id="1,2|3&_id=4")), "urn:oid:1.9")
    assert {each["resourceType"] for each in resources} == {"Observation", "DiagnosticReport"}
    kind, _, query = resources[-1]["subject"]["reference"].partition("?")
    assert (kind, parse_qs(query)) == ("Patient", {"identifier": [r"urn:oid:1.9|1\,2\|3&_id=4"]})


def test_a_correction_takes_back_what_is_gone():
    held = [HeldResult(result_id="r1", identity=PATIENT, mark_count=count) for count in (4, 1)]
    said = statement(is_correction=True, held=held)
    (message,) = as_hl7(said)
    assert message["OBR.25"] == "C"
    assert [f"{each[4]}{each[11]}" for each in observations(message, "FINDING")] == ["1C", "2C", "3D", "4D"]
    statuses = [each["status"] for each in as_fhir(said)]
    assert statuses == [*3 * ["amended"], *2 * ["entered-in-error"], "amended"]


def test_a_withdrawal_says_nothing_of_the_right_patient():
    wrong = Identity(study_uid="1.9", patient_id="W", patient_name="Wrong")
    held = [HeldResult(result_id="r0", identity=wrong, mark_count=1)]
    said = statement(held=held)
    withdrawal, result = as_hl7(said)
    assert (withdrawal["PID.3"], withdrawal["OBR.3"], withdrawal["OBX.8"]) == ("W", "r0", "IND")
    assert {str(each[11]) for each in withdrawal.segments("OBX")} == {"W"}
    assert (result["PID.3"], result["OBR.25"]) == ("P1", "F")
    assert withdrawal["MSH.10"] != result["MSH.10"]
    retracted = [each for each in as_fhir(said, "urn:oid:1.9") if each["status"] == "entered-in-error"]
    assert len(retracted) == 3
    for text in (str(withdrawal), json.dumps(retracted)):
        assert not any(each in text for each in ("P1", "Curie", "1.2.3", "confidence"))


def test_a_reviewed_ct():
    prior = {"study_uid": "1.1", "change": "growing", "diameter_mm": 6.0, "doubling_days": 120.0}
    sized = {
        "diameter_mm": 9.04,
        "side": "left",
        "type": "solid",
        "lung_rads": "4A",
        "tracking_uid": "2.25.1",
    }
    findings = (ct_finding(**sized, prior=prior), ct_finding(systems=[]))
    notes = ("Accepted by the reader", "Added by the reader")
    review = ResultReview(reader="A|B", notes=notes, rejected=1, unreviewed=0, has_later_slices=False)
    said = statement(result=CtResult(status="done", model=MODEL, findings=findings, review=review))
    # hl7apy holds any OBX-5 to the 199 characters of ST, whatever type OBX-2 gives.
    (message,) = as_hl7(said, VALIDATION_LEVEL.TOLERANT)
    assert observed(message, "SUMMARY").startswith("Reviewed, 2 nodules. Read by A|B")
    first, second = (str(each[5]) for each in observations(message, "FINDING"))
    assert "growing" in first
    assert notes[0] in first
    assert notes[1] in second
    _, measured, added, _ = as_fhir(said)
    values = {each.pop("code")["text"]: each.popitem()[1] for each in measured["component"]}
    assert values["Diameter"]["value"] == 9.0
    assert values["Change since the earlier scan"]["text"] == "Growing"
    assert values["Tracking Unique Identifier"] == "2.25.1"
    assert "component" not in added
