"""The presentation state and the secondary capture."""

import subprocess

import cv2
import numpy as np
import pytest
from pydicom.datadict import dictionary_VR

from nodulecad.radiograph.overlay import MARK_COLOUR
from tests.support.dicom_files import radiograph_dataset, ramp, save
from tests.support.encodings import assert_same_picture, stored_as
from tests.support.environment import need_tool
from tests.support.reports import SIZED, radiograph_result, written
from tests.support.validators import assert_valid


@pytest.mark.parametrize(
    "way",
    ["explicit", "MONOCHROME1", "MONOCHROME2 and INVERSE", "signed", "modality LUT", "VOI LUT, big endian"],
)
def test_dcmtk_shows_the_same_picture_through_the_presentation_state(way, tmp_path):
    source = stored_as(way, ramp(500, 400), tmp_path)
    state = written("gsps", radiograph_result(tmp_path, source=source), tmp_path)
    assert_valid(state.filename)
    shown = tmp_path / "shown.pgm"
    subprocess.run(
        [need_tool("dcmp2pgm"), "-p", state.filename, source, shown], check=True, capture_output=True
    )
    assert_same_picture(cv2.imread(str(shown), cv2.IMREAD_GRAYSCALE), ramp(500, 400), 0.02)


def test_the_presentation_state_draws_and_labels_each_marker(tmp_path):
    header = {"WindowCenter": [2000, 10], "WindowWidth": [3000, 20]}
    state = written("gsps", radiograph_result(tmp_path, header=header), tmp_path)
    (annotation,) = state.GraphicAnnotationSequence
    assert [(each.GraphicType, each.GraphicData[:4]) for each in annotation.GraphicObjectSequence] == [
        ("CIRCLE", [120.5, 300, 90.5, 300]),
        ("CIRCLE", [300, 100, 270, 100]),
        ("POLYLINE", [290, 90, 310, 90]),
    ]
    labels = [each.UnformattedTextValue for each in annotation.TextObjectSequence[1:]]
    assert labels == ["1: right, 12 mm, moderate confidence", "2: left, moderate confidence"]
    (window,) = state.SoftcopyVOILUTSequence
    assert (window.WindowCenter, window.WindowWidth) == (2000, 3000)


def test_the_presentation_state_keeps_oblong_pixels_oblong(tmp_path):
    state = written("gsps", radiograph_result(tmp_path, header={"PixelSpacing": [0.3, 0.2]}), tmp_path)
    (area,) = state.DisplayedAreaSelectionSequence
    assert (area.PresentationPixelAspectRatio, area.DisplayedAreaBottomRightHandCorner) == (
        [3, 2],
        [400, 500],
    )
    assert state.GraphicAnnotationSequence[0].GraphicObjectSequence[0].GraphicType == "ELLIPSE"


@pytest.mark.parametrize("aspect", [1, 2])
def test_the_capture_has_a_round_mark_where_the_marker_is(aspect, tmp_path):
    result = radiograph_result(tmp_path, header={"PixelSpacing": [0.2 * aspect, 0.2]}, markers=(SIZED,))
    picture = written("secondary_capture", result, tmp_path).pixel_array.astype(int)
    above_label = picture[: 300 * aspect + 32]
    rows, columns = np.nonzero(above_label[..., 0] - above_label[..., 2] > MARK_COLOUR[0] / 2)
    distances = np.hypot(columns + 0.5 - SIZED.x, rows + 0.5 - SIZED.y * aspect)
    assert len(distances) > 100
    assert np.abs(distances - 30).max() < 1.5
    assert picture[500 * aspect :].max() > 200  # the caption, below the image


@pytest.mark.parametrize("answer", ["skipped", "failed"])
def test_the_capture_of_an_image_that_was_not_analysed_cannot_pass_for_a_clear_chest(answer, tmp_path):
    picture = written("secondary_capture", radiograph_result(tmp_path, answer), tmp_path).pixel_array
    assert (np.median(picture), picture.max()) == (0, 255)


def test_the_presentation_state_keeps_shutters_and_overlays(tmp_path):
    edges = {"LeftVertical": 10, "RightVertical": 390, "UpperHorizontal": 5, "LowerHorizontal": 490}
    shutter = {f"Shutter{edge}Edge": place for edge, place in edges.items()}
    shutter |= {"CenterOfCircularShutter": [250, 200], "RadiusOfCircularShutter": 300}
    image = radiograph_dataset(
        ramp(500, 400), ShutterShape=["RECTANGULAR", "CIRCULAR", "POLYGONAL"], **shutter
    )
    side_marker = {0x10: 16, 0x11: 16, 0x40: "G", 0x50: [41, 41], 0x100: 1, 0x102: 0}
    for element, value in side_marker.items():
        image.add_new((0x6002, element), dictionary_VR((0x6002, element)), value)
    image.add_new((0x6002, 0x3000), "OW", b"\xff" * 32)
    source = save(image, tmp_path / "image.dcm")
    state = written("gsps", radiograph_result(tmp_path, source=source), tmp_path)
    assert_valid(state.filename)
    assert state.ShutterShape == ["RECTANGULAR", "CIRCULAR"]  # The polygon has no vertices.
    assert {keyword: state[keyword].value for keyword in shutter} == shutter
    command = [need_tool("dcmp2pgm"), "-v", "-p", state.filename, source, tmp_path / "shown.pgm"]
    # It writes each overlay into the working folder.
    said = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True).stderr
    assert "Number of activated overlays: 1" in said
