import contextlib
import csv
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nodulecad.ct.analysis import analyse
from nodulecad.ct.fusion.calibration import Calibration
from nodulecad.ct.lists import MAX_MARKERS_PER_SYSTEM, ListedMarker, MarkerList
from nodulecad.ct.marker_csv import read_system_list
from nodulecad.ct.usable_lists import SeriesLists, set_aside_unusable
from nodulecad.errors import InvalidInputError, LimitExceededError
from nodulecad.formats.csv_tables import read_names, write_table
from tests.ct.phantoms import listing, marker

HEADER = "seriesuid,coordX,coordY,coordZ,probability,diameter_mm\n"


@pytest.mark.parametrize(
    "text",
    [
        HEADER + "1.2,-1.5,2,3,0.9,7.5\n",
        "\ufeffExport 7;;\r\n\r\nX (mm);Y (mm);Z (mm);Score;Diameter;\r\n-1,5;2;3;0,9;7,5;\r\n;;;;;\r\n",
        "# made by cad 2\rsize\tconfidence\tz\ty\tx\tnote\r7.5\t90%\t3\t2\t\N{MINUS SIGN}1.5\tgood, new\r",
        'x,y,z,PROB,radius,lobe\n"-1,5",2,3,"0,9","3,75",n/a',
        "x   y z  p  diameter_cm\n -1.5  2 3 9e-1 0.75\nx   y z  p  diameter_cm\n",
        HEADER + "# threshold, 0.5\n1.2,-1.5,2,3,0.9,7.5\n# end\nTotal,-1.5,2,3,0.9,7.5\n",
        "n,x,y,z,p,size\n1,-1.5,2,3,0.9,7.5\nGrand Total,,,,0.9,\n",
        "note,x,y,z,p,size\ntotal collapse nearby,-1.5,2,3,0.9,7.5\n",
        "n,x,y,z,p,size\n# 1,-1.5,2,3,0.9,7.5\n",
    ],
)
def test_a_csv_reads_the_same_however_it_was_saved(text):
    system, _ = read_system_list(text.encode(), "a")
    assert system.markers == (ListedMarker(x=-1.5, y=2, z=3, score=0.9, diameter_mm=7.5),)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,1,2,3,0.9,5\n\n1,NaN,2,3,0.9,5", "row 4, field coordX"),
        (HEADER + "1,1,2,3,0.9,nan", "row 2, field diameter_mm"),
        (HEADER + "1,1,2,3,0.9,-5", "row 2, field diameter_mm"),
        (HEADER + "1,1,2,3", "row 2, field probability"),
        (HEADER + "1,1_0,2,3,0.9,5", "row 2, field coordX"),
        (HEADER + "1,1,5,2,5,3,5,0,9,5", "row 2: 10 fields"),
        (HEADER + '1,"1,2,3,0.9,5\n1,1,2,3,0.9,5', "row 2: not valid CSV"),
        (HEADER + "1,1,2,3,0.9,5\n2,1,2,3,0.9,5", "row 3, field seriesuid"),
        ("x;y;z;p\n1,234;2;3;1\n1.5;2;3;1", "row 3, field coordX.*decimal mark"),
        ("x;y;z;p;volume\n1.5;2;3;1;1,767", "row 2, field volume_mm3.*decimal mark"),
        ("x;y;z;p;volume\n1,5;2;3;1;1.767", "row 2, field volume_mm3.*decimal mark"),
        ("x,y,z,p,type\n1,2,3,1,fluffy", "row 2, field type"),
        (HEADER + "#VALUE!,1,2,3,0.9,5", "row 2, field seriesuid: a spreadsheet's error"),
        ("x,y,z,p\n1,2,3,1\n#REF!,,,", "row 3, field coordX"),
        ("x,y,z,p\n# 1,2,3,1", "row 2, field coordX"),
        (HEADER + "# 1.2.3,1,2,3,0.9,5", "row 2, field seriesuid: a row that holds data is no comment"),
        ("x,y,z,p,p\n", "twice"),
        ("x,y,score\n1,2,3", "column coordZ$"),
        ("", "no header row"),
    ],
)
def test_a_bad_csv_is_refused_by_row_and_field(text, message):
    with pytest.raises(InvalidInputError, match=message):
        read_system_list(text.encode(), "a")


def test_a_header_alone_is_a_negative_and_too_many_rows_are_refused():
    assert read_system_list(HEADER.encode(), "a")[0].markers == ()
    with pytest.raises(LimitExceededError):
        read_system_list((HEADER + "1,1,2,3,1,5\n" * (MAX_MARKERS_PER_SYSTEM + 1)).encode(), "a")


@pytest.mark.parametrize(
    ("systems", "fields", "field"),
    [
        ({"a": [marker(), marker(float("nan"))]}, {}, "systems.0.markers.1.x"),
        ({"a": [marker(diameter_mm=-1)]}, {}, "diameter_mm"),
        ({"a": [marker(score=True)]}, {}, "score"),
        ({"a": [marker(diameter=5)]}, {}, "diameter"),
        ({"a\0": []}, {}, "name"),
        ({}, {}, "systems"),
        ({"a": []}, {"study_uid": "../x"}, "study_uid"),
        ({"a": []}, {"series_uid": "1.2\n"}, "series_uid"),
        ({"a": []}, {"patient": {"name": "Secret\0"}}, "patient.name"),
    ],
)
def test_a_bad_json_list_is_refused_by_field(systems, fields, field):
    with pytest.raises(InvalidInputError, match=f"field .*{field}") as error:
        listing(systems, **fields)
    assert "Secret" not in str(error.value)


@pytest.mark.parametrize(
    "change", [{"version": 2}, {"probabilities": [1, 0]}, {"scores": [1, 1]}, {"scores": [1]}]
)
def test_an_unsound_calibration_is_refused(change):
    with pytest.raises(InvalidInputError):
        Calibration.parse({"scores": [0, 1], "probabilities": [0, 1]} | change, "it")


CELLS = st.one_of(st.text(max_size=3), st.floats().map(str), st.floats(0, 1).map(str), st.just(""))


@settings(max_examples=300)
@given(st.lists(st.lists(CELLS, min_size=4, max_size=7), max_size=2), st.binary(max_size=2))
def test_any_csv_is_analysed_or_refused(rows, tail):
    content = "\n".join(map(",".join, [["x,y,z,score,diameter,volume,type"], *rows])).encode() + tail
    with contextlib.suppress(InvalidInputError):
        system, _ = read_system_list(content, "a")
        found = analyse([MarkerList(study_uid="1", systems=(system,))], {}).findings
        assert bool(found) == bool(system.markers)


@settings(max_examples=300)
@given(
    st.sampled_from(list(ListedMarker.model_fields)),
    st.one_of(st.floats(), st.integers(), st.text(), st.none()),
)
def test_any_json_value_is_analysed_or_refused(field, value):
    markers = [marker(diameter_mm=5) | {field: value}]
    content = json.dumps({"study_uid": "1", "systems": [{"name": "a", "markers": markers}]})
    with contextlib.suppress(InvalidInputError):
        (found,) = analyse([MarkerList.parse(content.encode(), "it")], {}).findings
        assert 0 <= found.score <= 1


@pytest.mark.parametrize(
    "text",
    [
        "1.2\n1.3\n",
        "# mine\n1.2\n1.3\nTotal: 2",
        "scan\n1.2\n1.3\nTotal",
        "My scans, 2024\n1.2\n1.3",
        "1.2;\r\n\r\n1.3;",
        "Scans\nSeries UID,subset\n1.2,0\n1.3,1",
    ],
)
def test_names_are_read_with_or_without_a_header(text, tmp_path):
    (path := tmp_path / "scans.csv").write_text(text)
    assert read_names(path, "seriesuid", ["scan"]) == ["1.2", "1.3"]


@pytest.mark.parametrize("text", ["1.2\n#N/A\n1.3", "1.2\n#1.3", "scan\n1.2\n#VALUE!"])
def test_a_name_that_starts_with_a_hash_is_no_comment(text, tmp_path):
    (path := tmp_path / "scans.csv").write_text(text)
    with pytest.raises(InvalidInputError, match=r"row [23]"):
        read_names(path, "seriesuid", ["scan"])


def test_written_text_cannot_run_as_a_formula(tmp_path):
    write_table(path := tmp_path / "out.csv", ["a", "b", "c", "d"], [["=1+1", " @x", -1.5, None]])
    assert list(csv.reader(path.read_text().splitlines()))[1] == ["'=1+1", "' @x", "-1.5", ""]


def test_a_list_that_replaces_another_of_its_name_gets_a_note():
    first, second = listing({"out": [marker()]}), listing({"out": [marker(50)]})
    assert set_aside_unusable(SeriesLists(lists=(first, first)), {}, "").notes == ()
    (note,) = set_aside_unusable(SeriesLists(lists=(first, second)), {}, "").notes
    assert "two systems" in note
