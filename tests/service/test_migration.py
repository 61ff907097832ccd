"""What the first release left unsettled, after the upgrade."""

import hashlib
import json

from nodulecad.storage.database import Database
from nodulecad.storage.files import FileStore
from tests.service.corrections import changed, failures, resolve, whose
from tests.service.earlier_releases import store_at
from tests.support.dicom_files import to_bytes
from tests.support.service import Service, chest, eventually

FAILED = {"status": "failed", "reason": "The file is damaged"}


def report(number, patient_id):
    digest = hashlib.sha256(json.dumps([FAILED, patient_id, None], sort_keys=True).encode()).hexdigest()
    fields = {"input_id": 1, "uid_seed": f"seed{number}", "digest": digest, "negative": False}
    return fields | {
        "content": FAILED | {"model": "old"},
        "replaces_seed": f"seed{number - 1}" if number > 1 else None,
    }


def first_release(settings, stored, held):
    """A study that was corrected from P0 to P1 and got a mixed identity, with a further correction held."""
    files = FileStore(settings["data_dir"])
    files.prepare()
    (files.root / "store-id").write_text("store")
    names = []
    for image in (stored, held):
        with files.create() as file:
            file.write(to_bytes(image))
            file.close()
            file.has_row = True
        names.append(file.name)
    route = {"destination": "PACS", "formats": ["tid1500"], "positive_only": False}
    image = {"study_id": 1, "uid": stored.SOPInstanceUID, "status": "failed", "caller": "PACS", "revision": 1}
    delivery = {"destination": "PACS", "attempts": 1, "revision": 1, "reason": "Cannot connect"}
    rows = {
        "store": [{"id": "store"}],
        "studies": [
            {"uid": stored.StudyInstanceUID, "identity": {"patient_id": "P1", "patient_name": "Mixed^In"}}
            | {"patient_search": "p1 garcía", "accession_search": "", "study_date": "20240301"}
            | {"status": "failed", "suspicion": -1}
        ],
        "inputs": [image | {"kind": kind, "routes": [route]} for kind in ("radiograph", "held")],
        "instances": [
            {"input_id": number, "uid": stored.SOPInstanceUID, "held": number == 2, "file": name}
            for number, name in enumerate(names, 1)
        ],
        "reports": [report(1, "P0"), report(2, "P1")],
        "deliveries": [
            delivery | {"report_id": number, "format": form, "status": status}
            for number, form, status in (
                (1, "tid1500", "sent"),
                (1, "gsps", "queued"),
                (2, "tid1500", "sent"),
            )
        ],
    }
    store_at(Database(settings.get("database_url"), files.root), "0001", rows)


def test_conflicts_stale_deliveries_and_mixed_identities_can_be_settled(tmp_path, new_database, pacs):
    image = chest()
    study = image.StudyInstanceUID
    service = Service(tmp_path, destinations=[pacs.destination], **new_database())
    first_release(service.settings, image, changed(image, PatientID="P2"))
    with service:
        details = service.study(study)
        assert [each["kind"] for each in details["inputs"]] == ["radiograph", "held"]
        assert details["conflicts"][0]["held"]["patient_id"] == "P2"
        query = {"patient": "garcia", "modality": "radiograph", "finding": "incomplete", "conflict": True}
        assert len(service.http.get("/studies", params=query).json()["studies"]) == 1
        replaced = [(each["status"], each["misfiled"]) for each in details["replaced_deliveries"]]
        assert replaced == [("sent", True), ("cancelled", False)]

        service.http.post(f"/studies/{study}/reanalyse").raise_for_status()
        (third,) = eventually(lambda: pacs.reports(study))
        assert (whose(third), "UPDATE 2" in third.SeriesDescription) == (whose(image), True)
        resolve(service, study).raise_for_status()
        eventually(lambda: len(pacs.reports(study)) == 2)
        assert len(failures(service, study, "misfiled")) == 3
