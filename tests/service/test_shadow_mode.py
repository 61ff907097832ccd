"""Shadow mode from its beginning to after its end, and each destination's ``min_score``."""

from contextlib import closing

from pydicom.uid import generate_uid

from nodulecad.demo.local_service import free_port
from nodulecad.storage import erasure
from nodulecad.storage.database import Database
from nodulecad.storage.tables import Study
from tests.service.conftest import Inbox
from tests.service.corrections import OTHER_PATIENT, changed, failures, resolve, send_list
from tests.service.runs import reach, states
from tests.support.service import Service, chest, eventually


def restart(service, **settings):
    service.stop()
    service.settings |= settings
    service.start()


def send_scored_list(service, study, score, **fields):
    markers = [{"x": 0, "y": 0, "z": 3, "score": score, "diameter_mm": 12}]
    body = {"study_uid": study, "frame_of_reference_uid": "1.2.3", "patient": {"id": "P1"}}
    body |= {"systems": [{"name": "cad", "markers": markers}], **fields}
    service.http.post("/detect", json=body, params={"deliver": True, "wait": 90}).raise_for_status()


def past_retention(service):
    """The studies that the shortest retention would delete."""
    database = Database(None, service.settings["data_dir"])
    with database.reading() as session:
        expired = erasure.next_batch(session, Study, erasure.old_studies(1e-9))
        uids = {session.get(Study, number).uid for number in expired}
    database.engine.dispose()
    return uids


def test_nothing_from_shadow_mode_is_sent_until_an_administrator_sends_it(tmp_path, pacs):
    late_port = free_port()
    late = pacs.destination | {"name": "late", "port": late_port, "callers": ["EARLY"]}
    picky = pacs.destination | {"name": "picky", "min_score": 0.8, "callers": ["local"]}
    destinations = [pacs.destination | {"callers": ["PACS"]}, late, picky]
    delivered, queued, shadowed, live = (chest() for _ in range(4))
    before, waiting, during, after = (each.StudyInstanceUID for each in (delivered, queued, shadowed, live))
    listed, weak = generate_uid(), generate_uid()
    with Service(tmp_path, destinations=destinations) as service:
        service.push(delivered)
        service.push(queued, "EARLY")
        reach(service, before, PACS="sent")
        reach(service, waiting, late="queued")
        send_scored_list(service, weak, 0.6)
        assert states(service, weak) == {}
        for score in (0.9, 0.6):  # The second takes the first back.
            send_scored_list(service, weak, score)
            reach(service, weak, picky="sent")
        assert len(pacs.reports(weak)) == 2

        restart(service, shadow_mode=True)
        assert service.http.get("/status").json()["shadow_mode"]
        assert "nodulecad_shadow_mode 1.0" in service.http.get("/metrics").text
        assert "shadow mode: nothing is sent" in service.log.read_text()
        assert states(service, waiting) == {"late": "withheld"}
        service.push(shadowed)
        send_scored_list(service, listed, 0.9)
        service.push(changed(delivered, **OTHER_PATIENT))
        resolve(service, before).raise_for_status()
        reach(service, during, PACS="withheld")
        reach(service, listed, picky="withheld")
        reach(service, before, PACS="owed")
        assert failures(service, before, "misfiled")
        refusal = service.http.post(f"/studies/{during}/resend")
        assert (refusal.status_code, "shadow mode" in refusal.text) == (409, True)

        with closing(Inbox(tmp_path / "late", late_port)) as revived:
            restart(service, shadow_mode=False)
            service.push(queued, "EARLY")
            service.push(shadowed)
            service.push(changed(shadowed, AccessionNumber="NEW"))
            eventually(lambda: service.study(during)["accession_number"] == "NEW")
            service.http.post(f"/studies/{during}/reanalyse").raise_for_status()
            send_list(service, listed, 40, name="late", deliver=True)
            service.push(live)
            reach(service, after, PACS="sent")
            reach(service, during, PACS="withheld")
            assert "sent" not in states(service, listed).values()
            assert [len(pacs.reports(each)) for each in (before, during, listed)] == [1, 0, 0]
            assert not revived.reports()
        assert "no longer stands" in failures(service, before, "delivery")[0]["reason"]
        withheld = service.http.get("/studies", params={"delivery": "withheld"}).json()["studies"]
        assert {before, waiting, during} <= {each["study_uid"] for each in withheld}
        service.http.post(f"/studies/{before}/acknowledge").raise_for_status()
        assert past_retention(service) & {before, during} == {during}

        for study in (before, during):
            service.http.post(f"/studies/{study}/resend").raise_for_status()
            reach(service, study, PACS="sent")
        assert [each.PatientID for each in pacs.reports(before)] == [delivered.PatientID, "P2"]
        assert [each.AccessionNumber for each in pacs.reports(during)] == ["NEW"]
        assert '"unexpected error"' not in service.log.read_text()
