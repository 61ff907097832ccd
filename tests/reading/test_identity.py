from pathlib import Path

import pytest
from pydicom import dcmread
from pydicom.data import get_charset_files

from nodulecad.dicom.files import read_header
from nodulecad.dicom.identity import Identity
from tests.support.dicom_files import radiograph_dataset, save, to_bytes


def identity(folder, **attributes):
    return Identity.from_header(read_header(save(radiograph_dataset(**attributes), folder / "image")))


def test_a_tidy_header(tmp_path):
    found = identity(tmp_path, StudyInstanceUID="1.2.3")
    assert (found.study_uid, found.patient_id, found.patient_name) == ("1.2.3", "P1", "Test^Patient")
    assert (found.birth_date, found.sex, found.age_years, found.modality) == ("19600229", "F", 64, "DX")
    assert "Patient" not in repr(found)


@pytest.mark.parametrize(
    ("keyword", "written", "field", "expected"),
    [
        ("PatientSex", b"U", "sex", ""),
        ("PatientSex", b"female", "sex", "F"),
        ("PatientBirthDate", b"00000000", "birth_date", ""),
        ("PatientBirthDate", b"19600231", "birth_date", ""),
        ("StudyDate", b"2024.03.01", "study_date", "20240301"),
        ("StudyTime", b"12:00:00", "study_time", "120000"),
        ("StudyTime", b"250000", "study_time", ""),
        ("PatientName", b"a^b^c^d^e^f\r\n", "patient_name", "a^b^c^d^e"),
        ("PatientName", None, "patient_name", ""),
        ("PatientID", b" P1\0", "patient_id", "P1"),
        ("FrameOfReferenceUID", b"../x", "frame_of_reference_uid", ""),
        ("PatientAge", b"017Y", "age_years", 17),
        ("PatientAge", b"62", "age_years", 62),
        ("PatientAge", b"030M", "age_years", 2),
        ("PatientAge", b"000D", "age_years", 0),
        ("PatientAge", b"000Y", "age_years", 64),
        ("PatientAge", b"old", "age_years", 64),
        ("PatientBirthDate", b"20060302", "age_years", 17),
        ("PatientBirthDate", b"20060301", "age_years", 18),
        ("PatientBirthDate", b"18000101", "age_years", None),
    ],
)
def test_untidy_values(keyword, written, field, expected, tmp_path):
    assert getattr(identity(tmp_path, **{keyword: written}), field) == expected


@pytest.mark.parametrize("name", ["Arab", "Fren", "Greek", "H31", "H32", "I2", "Russ", "X1", "X2"])
def test_names_in_the_standards_character_sets(name):
    path = Path(get_charset_files(f"chr{name}.dcm")[0])
    assert Identity.from_header(read_header(path)).patient_name == str(dcmread(path).PatientName)


@pytest.mark.parametrize(("declared", "expected"), [(b"ISO IR 192", "Müller"), (b"WHO KNOWS?", "MÃ¼ller")])
def test_a_misspelt_or_unknown_character_set_is_no_error(declared, expected, tmp_path):
    data = to_bytes(radiograph_dataset(SpecificCharacterSet="ISO_IR 192", PatientName="Müller"))
    (tmp_path / "image").write_bytes(data.replace(b"ISO_IR 192", declared))
    assert Identity.from_header(read_header(tmp_path / "image")).patient_name == expected
