"""A reader's review of a CT as the PACS gets it, on both databases."""

import io
from zipfile import ZipFile

import numpy as np

from tests.ct import phantoms
from tests.review.scans import LEFT, MISSED, RIGHT, Scan, lungs, slices_of
from tests.service.corrections import OTHER_PATIENT, changed, resolve, upload
from tests.support.reports import child, children, value
from tests.support.validators import assert_valid


def test_a_sent_review_stays_the_last_word_through_all_that_follows(service, pacs, tmp_path):
    scan = Scan(service, [phantoms.as_enhanced(slices_of(lungs(), tmp_path))], deliver=True)

    def last_word():
        service.delivered(scan.study)
        report = pacs.reports(scan.study)[-1]
        assert_valid(report.filename)
        groups = [group for each in children(report, "126010") for group in children(each, "125007")]
        centres = {tuple(np.round(child(group, "111010").GraphicData)) for group in groups}
        return report, centres, value(child(report, "C0034375", "121106"))

    automatic, centres, _ = last_word()
    assert centres == {LEFT, RIGHT}
    reader = "Núñez, M."
    scan.say("accepted", LEFT, reader)
    assert "1 still open" in scan.send(reader).json()["detail"]
    scan.say("rejected", RIGHT, reader)
    scan.say("added", MISSED, reader)
    scan.send(reader).raise_for_status()
    report, centres, summary = last_word()
    assert centres == {LEFT, MISSED}
    assert child(report, "121008").PersonName.family_name == reader
    assert f"Read by {reader}, who rejected 1" in summary
    assert "UPDATE 1, Reviewed, 2 nodules" in report.SeriesDescription
    (replaced,) = report.PredecessorDocumentsSequence[0].ReferencedSeriesSequence
    assert replaced.SeriesInstanceUID == automatic.SeriesInstanceUID

    export = ZipFile(io.BytesIO(service.http.post("/feedback/export").content))
    assert export.read("ct/annotations.csv").decode().count(scan.series) == 2

    # Neither the same again, nor a new analysis of the same nodules, nor a verdict that is not sent is news.
    reports = service.study(scan.study)["reports"]
    scan.send(reader).raise_for_status()
    scan.say("accepted", RIGHT, reader)
    scan.send_list(np.add(LEFT, 1.0), np.add(RIGHT, 1.0), MISSED)
    assert service.study(scan.study)["reports"] == reports
    assert scan.review(reader)["sent"]["is_current"] is False

    scan.send_list(RIGHT, (45, -20, -20))
    report, centres, summary = last_word()
    assert centres == {LEFT, MISSED, (45, -20, -20)}
    assert "1 finding(s) came after that, and are not reviewed" in summary
    assert "Reviewed" not in report.SeriesDescription

    upload(service, [changed(each, **OTHER_PATIENT) for each in scan.slices], deliver=True)
    resolve(service, scan.study).raise_for_status()
    service.settled(scan.study)
    report, later_centres, _ = last_word()
    assert (report.PatientID, later_centres) == ("P2", centres)
    service.http.delete(f"/studies/{scan.study}").raise_for_status()
    assert service.http.get(f"{scan.path}/stacks").status_code == 404
