"""Finding every study, whatever the archive's limit."""

from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nodulecad.demo.local_service import free_port
from nodulecad.dicom.archive import dicomweb
from nodulecad.dicom.archive.client import ArchiveClient
from nodulecad.dicom.archive.matches import SeriesMatch, StudyMatch
from nodulecad.dicom.archive.periods import Period
from nodulecad.dicom.archive.protocol import FindResult
from nodulecad.dicom.identity import Identity
from nodulecad.errors import ArchiveError, ArchiveUnreachableError
from tests.archive.support import client, running_pacs
from tests.support.dicom_files import radiograph_dataset

MARCH = Period(date(2024, 3, 1), date(2024, 3, 31))


def uids(listing):
    return sorted(study.uid for study in listing.items)


@pytest.mark.own_network
def test_orthancs_capped_paged_and_empty_answers(tmp_path, monkeypatch):
    monkeypatch.setattr(dicomweb, "_PAGE", 3)
    moments = [("20240305", time) for time in ("000000", "0930", "12", "1215", "121500.5", "235959")]
    moments += [("20240301", "101500"), ("20240331", None)]
    with running_pacs(tmp_path, LimitFindResults=3) as pacs:
        march = [pacs.store(radiograph_dataset(StudyDate=day, StudyTime=time)) for day, time in moments]
        for _ in range(5):
            pacs.store(radiograph_dataset(StudyDate="20240401"))
        odd_ids = {"get": "Ä 1&b", "web": "12/34"}

        for protocol, services in (("get", "C-FIND and C-GET"), ("web", "QIDO-RS and WADO-RS")):
            archive = client(pacs.settings[protocol])
            assert archive.check() == services
            found = archive.studies(MARCH, ["DX"])
            assert found.is_whole
            assert uids(found) == sorted(each.StudyInstanceUID for each in march)

            empty = archive.studies(MARCH, ["CT"])
            assert (empty.items, empty.is_whole) == ([], True)
            in_one_second = archive.studies(Period(date(2024, 4, 1), date(2024, 4, 1)), ["DX"])
            assert in_one_second.items
            assert not in_one_second.is_whole

            odd = {
                "PatientID": odd_ids[protocol],
                "IssuerOfPatientID": "H",
                "SpecificCharacterSet": "ISO_IR 100",
            }
            pacs.store(radiograph_dataset(StudyDate="20240229", **odd))
            ever = Period(date(1970, 1, 1), date(2030, 1, 1))
            (theirs,) = archive.studies(ever, ["DX"], odd_ids[protocol]).items
            assert (theirs.identity.patient_id, theirs.identity.patient_id_issuer) == (odd_ids[protocol], "H")

        with pytest.raises(ArchiveError, match="HTTP 404"):
            client({"url": f"{pacs.http.base_url}/elsewhere"}).check()
        with pytest.raises(ArchiveError, match=r"allow us|AE titles"):
            client(pacs.settings["get"], "STRANGER").check()


def test_an_archive_that_is_down_is_named_as_such():
    port = free_port()
    for settings in (
        {"ae_title": "A", "host": "127.0.0.1", "port": port},
        {"url": f"http://127.0.0.1:{port}"},
    ):
        with pytest.raises(ArchiveUnreachableError, match="Cannot connect"):
            client(settings).check()


class CappingArchive:
    """Matches dates and times as text, and keeps every query."""

    def __init__(self, moments, cap, *, says_so, ignores=()):
        self._studies = [
            {"StudyInstanceUID": f"1.{number}", "StudyDate": day, "StudyTime": time}
            for number, (day, time) in enumerate(moments)
        ]
        self._cap, self._says_so, self._ignores, self.queries = cap, says_so, ignores, []

    def find(self, _level, keys):
        self.queries.append(keys)
        found = self._studies
        for keyword in {"StudyDate", "StudyTime"}.difference(self._ignores):
            ends = keys[keyword].split("-")
            found = [each for each in found if ends[0] <= each[keyword] <= (ends[-1] or "~")]
        matches = [dict.fromkeys(keys, "") | each for each in found[: self._cap]]
        return FindResult(matches, self._says_so and len(found) > self._cap)


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 1439)), unique=True, max_size=40),
    st.integers(2, 12),
    st.booleans(),
)
def test_every_study_is_found_under_any_cap(minutes, cap, says_so):
    days = [MARCH.first + timedelta(10 * day) for day, _ in minutes]
    moments = [
        (f"{day:%Y%m%d}", f"{m // 60:02}{m % 60:02}00") for day, (_, m) in zip(days, minutes, strict=True)
    ]
    found = ArchiveClient(CappingArchive(moments, cap, says_so=says_so)).studies(MARCH, ["DX"])
    assert found.is_whole
    assert [(each.identity.study_date, each.identity.study_time) for each in found.items] == sorted(moments)


@pytest.mark.parametrize("ignored", ["StudyDate", "StudyTime"])
def test_an_archive_that_ignores_a_key_is_not_asked_without_end(ignored):
    moments = [(day, f"{hour:02}0000") for hour in range(24) for day in ("20240305", "20230101")]
    archive = CappingArchive(moments, 10, says_so=True, ignores=[ignored])
    found = ArchiveClient(archive).studies(MARCH, ["DX"])
    assert {each.identity.study_date for each in found.items} == {"20240305"}
    assert not found.is_whole
    assert len(archive.queries) < 10


@pytest.mark.parametrize("patient_id", ["*", "P*", "P?", "P1\\P2", "P1,P2", "", " "])
def test_a_patient_id_never_widens_a_query(patient_id):
    archive = CappingArchive([("20240305", "")], 10, says_so=True)
    with pytest.raises(ArchiveError):
        ArchiveClient(archive).studies(MARCH, ["CT"], patient_id)
    assert archive.queries == []


@pytest.mark.parametrize(
    ("modality", "part", "description", "wanted"),
    [
        ("DX", "CHEST", "", True),
        ("DX", "", "", True),
        ("DX", "", "XR KNEE 2 VIEWS", False),
        ("DX", "HAND", "Chest and hand", False),
        ("CT", "ABDOMEN", "CT abdomen", False),
        ("CT", "ABDOMEN", "CT chest abdomen pelvis", True),
        ("CT", "", "CT HEAD W/O", False),
        ("CT", "", "Thorax und Abdomen", True),
    ],
)
def test_only_a_clear_statement_leaves_a_series_in_the_archive(modality, part, description, wanted):
    study = StudyMatch(identity=Identity(study_uid="1.2", study_description=description))
    keys = dict.fromkeys(SeriesMatch.KEYWORDS, "") | {"Modality": modality, "BodyPartExamined": part}
    assert SeriesMatch.read(keys, study).may_be_chest is wanted
