"""The quality figures of a running service."""

import csv
import io
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families

from nodulecad.pipeline.intake.senders import Sender
from nodulecad.pipeline.quality.summary import quality_of
from nodulecad.pipeline.timing import note_arrival, note_delivery, note_result
from nodulecad.storage.audit import Actor
from nodulecad.storage.database import Database
from nodulecad.storage.tables import Delivery, Input, Status, now
from tests.service.corrections import changed, ct_slices, send_list, upload
from tests.service.earlier_releases import store_at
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


def test_a_series_counts_under_its_scanner_once_a_list_has_claimed_it(service, tmp_path):
    slices = ct_slices(tmp_path, Manufacturer="", ManufacturerModelName="", StationName="CT9", StudyDate="")

    def counted():
        overall = service.http.get("/quality", params={"device": "CT9"}).json()["ct"]["overall"]
        return overall["out_of_scope"], overall["analysed"], overall["seconds_to_result"]["count"]

    upload(service, slices)
    assert counted() == (1, 0, 0)
    send_list(service, slices[0].StudyInstanceUID, 0).raise_for_status()
    assert counted() == (0, 1, 1)


def test_what_the_last_release_stored_is_counted(tmp_path, new_database):
    marker = {"x": 5.0, "y": 5.0, "false_marks_per_image": 0.1}
    result = {"status": "done", "suspicion": 0.95}
    image = {"study_id": 1, "kind": "radiograph", "caller": "PACS", "revision": 1, "routes": [], **result}
    said = {"input_id": 1, "verdict": "rejected", "x": 5, "y": 5, "diameter_px": 4, "key_name": "local"}
    rows = {
        "studies": [
            {
                "uid": "1",
                "identity": {},
                "patient_search": "",
                "accession_search": "",
                "study_date": "20240301",
            }
            | result
        ],
        "inputs": [image | {"uid": uid, "answer": "candidates"} for uid in ("1.1", "1.2")],
        "analyses": [
            {"input_id": number, "model": model, "details": details, "seconds": {}, **result}
            for number, model, details in (
                (1, "new", {}),
                (2, "old", {}),
                (2, "new", {"not_assessed": ["Top"]}),
            )
        ],
        "candidates": [{"analysis_id": 1, "rank": 0, "marker": marker}],
        "feedback": [said | {"reader": reader} for reader in "AB"],
    }
    database = Database(new_database().get("database_url"), tmp_path)
    store_at(database, "0002", rows)
    database.migrate()
    with database.reading() as session:
        (model,) = quality_of(session).radiograph.models
    database.engine.dispose()
    counts = {name: (share.count, share.total) for name, share in model.shares.items()}
    assert (model.name, model.analysed, model.seconds_to_result.count) == ("new", 2, 0)
    assert [counts[name] for name in ("partly_seen", "flagged_confirmed", "readers_agree")] == [
        (1, 2),
        (0, 1),
        (1, 1),
    ]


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
