"""The quality figures of a running service."""

import csv
import io
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from nodulecad.pipeline.intake.senders import Sender
from nodulecad.pipeline.timing import note_arrival, note_delivery, note_result
from nodulecad.storage.audit import Actor
from nodulecad.storage.tables import Delivery, Input, Status, now
from tests.service.corrections import changed
from tests.support.service import chest, chest_pixels

MAKER = '=1+1 <b>"Röntgen"'
DEVICE = f"{MAKER} (ROOM9)"


def radiographs(service):
    return service.http.get("/quality", params={"device": DEVICE}).raise_for_status().json()["radiograph"]


def test_each_input_counts_once_through_its_life(service):
    today = now().date()
    monday = today - timedelta(today.weekday())
    header = {"SpecificCharacterSet": "ISO_IR 192", "Manufacturer": MAKER, "StationName": "ROOM9"}
    header["StudyDate"] = f"{monday:%Y%m%d}"
    image = chest(**header)
    study = image.StudyInstanceUID
    service.push(image)
    service.delivered(study)
    service.detect(chest(ViewPosition="LL", **header))
    service.detect(chest(0 * chest_pixels(), **header))
    service.detect(chest(PatientAge="009Y", **header))
    first = radiographs(service)["overall"]
    assert (first["inputs"], first["analysed"], first["out_of_scope"], sum(first["scores"])) == (4, 1, 1, 1)
    assert {(each["outcome"], each["kind"]) for each in first["reasons"]} == {
        ("out_of_scope", "other_view"),
        ("failed", "blank"),
        ("skipped", "child"),
    }
    assert (first["shares"]["failed"]["total"], first["shares"]["flagged"]["count"]) == (3, 1)
    assert (first["seconds_to_result"]["count"], first["seconds_to_report"]["count"]) == (3, 1)

    service.push(image)
    service.http.post(f"/studies/{study}/reanalyse").raise_for_status()
    assert radiographs(service)["overall"] == first
    marker = service.settled(study)["markers"][0]
    service.push(changed(image, StudyDate=f"{monday - timedelta(1):%Y%m%d}"))
    service.settled(study)
    corrected = radiographs(service)
    assert corrected["overall"] == first
    weeks = [(week["name"], week["inputs"]) for week in corrected["weeks"]]
    assert weeks == [(str(monday - timedelta(7)), 1), (str(monday), 3)]

    for reader, verdict, agreed, undisputed in (("A", "accepted", 1, None), ("B", "rejected", None, 0)):
        said = {"image_uid": image.SOPInstanceUID, "x": marker["x"], "y": marker["y"], "verdict": verdict}
        service.http.post(f"/studies/{study}/feedback", json=said | {"reader": reader}).raise_for_status()
        shares = radiographs(service)["overall"]["shares"]
        assert (shares["agrees_with_readers"]["share"], shares["readers_agree"]["share"]) == (
            agreed,
            undisputed,
        )

    rows = csv.DictReader(io.StringIO(service.http.get("/quality.csv").text))
    (row,) = [row for row in rows if row["name"] == f"'{DEVICE}"]
    assert (row["inputs"], row["reason_child"], float(row["failed_high"])) == (
        "4",
        "1",
        shares["failed"]["high"],
    )
    families = text_string_to_metric_families(service.http.get("/metrics").text)
    wanted = {"group": DEVICE, "measure": "failed", "statistic": "high"}.items()
    samples = [
        sample.value for each in families for sample in each.samples if wanted <= sample.labels.items()
    ]
    assert samples == [shares["failed"]["high"]]

    service.http.delete(f"/studies/{study}").raise_for_status()
    left = radiographs(service)["overall"]
    assert (left["inputs"], left["read"], left["seconds_to_report"]["count"]) == (3, 0, 0)


@pytest.mark.parametrize(
    ("sent", "is_timed"),
    [
        ({}, True),
        ({"fetched": True}, True),
        ({"fetched": True, "background": True}, False),
        ({"fetched": True, "deliver": False}, False),
    ],
    ids=["push", "poll", "back-fill", "prior"],
)
def test_only_live_work_and_its_first_report_are_timed(sent, is_timed):
    row = Input(status=Status.QUEUED, received_at=now() - timedelta(seconds=5))
    note_arrival(row, Sender(actor=Actor(name="PACS"), **sent))
    note_result(row)
    note_delivery(row, Delivery(queued_at=now() + timedelta(days=1)))
    assert row.report_seconds is None
    note_delivery(row, Delivery(queued_at=now()))
    assert (row.result_seconds is not None, row.report_seconds is not None) == (is_timed, is_timed)
