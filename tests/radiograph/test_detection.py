"""The shipped models on real pictures."""

import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest

from nodulecad.datasets import read_dataset
from nodulecad.errors import ConfigurationError, NotAnalysableError
from nodulecad.image_files import read_radiograph_file
from nodulecad.radiograph.chest import find_chest
from nodulecad.radiograph.detection import Detector
from nodulecad.radiograph.image import Radiograph
from nodulecad.radiograph.markers import MODERATE_UP_TO, Method
from nodulecad.resources import shipped_folder
from nodulecad.training.radiograph.simulation import NoduleSimulator, add_shadow


def as_radiograph(pixels, **geometry):
    return Radiograph(pixels=np.ascontiguousarray(pixels), stored_shape=pixels.shape, **geometry)


def circles(markers):
    return np.array([(marker.x, marker.y, marker.diameter_px) for marker in markers])


@pytest.fixture(scope="module")
def detector():
    return Detector()


@pytest.fixture(scope="module")
def pixels(chest_file):
    return cv2.resize(
        read_radiograph_file(chest_file).pixels.astype(np.float32), (920, 977), interpolation=cv2.INTER_AREA
    )


@pytest.fixture(scope="module")
def upright(detector, pixels):
    return detector.detect(as_radiograph(pixels))


def test_large_round_opacities_are_marked_in_both_lungs(upright, pixels):
    large = [marker for marker in upright.shown() if marker.diameter_px > 0.05 * pixels.shape[1]]
    assert {(marker.side, marker.x < pixels.shape[1] / 2) for marker in large} == {
        ("right", True),
        ("left", False),
    }
    assert upright.suspicion == upright.markers[0].score > 0.8


@pytest.mark.parametrize("inverted", [False, True])
@pytest.mark.parametrize("quarters", range(4))
def test_a_turned_or_inverted_chest_is_analysed_as_if_upright(detector, pixels, upright, quarters, inverted):
    found = detector.detect(as_radiograph(np.rot90(-pixels if inverted else pixels, quarters)))
    expected, (rows, columns) = circles(upright.shown(MODERATE_UP_TO)), pixels.shape
    for _ in range(quarters):
        expected[:, :2] = np.column_stack([expected[:, 1], columns - expected[:, 0]])
        rows, columns = columns, rows
    # Inverting rounds the grey values anew, which the 8-bit network can turn into a few percent of a size.
    # Markers with all but equal scores may change places, so they are paired by position.
    # This chest has a weak mark right at the default threshold, so a stricter one is used.
    shown = found.shown(MODERATE_UP_TO)
    assert len(shown) == len(expected) > 5
    apart = np.linalg.norm(expected[:, np.newaxis, :2] - circles(shown)[:, :2], axis=2)
    paired = [shown[index] for index in apart.argmin(axis=1)]
    np.testing.assert_allclose(circles(paired)[:, :2], expected[:, :2], atol=2)
    np.testing.assert_allclose(circles(paired)[:, 2], expected[:, 2], rtol=0.05)
    assert [marker.side for marker in paired] == [marker.side for marker in upright.shown(MODERATE_UP_TO)]


def test_the_side_is_the_patient_s_when_the_header_says_mirrored(detector, pixels, upright):
    best = detector.detect(as_radiograph(pixels[:, ::-1], mirrored=True)).markers[0]
    assert (best.side, pixels.shape[1] - best.x) == (
        upright.markers[0].side,
        pytest.approx(upright.markers[0].x, abs=1),
    )


@pytest.mark.parametrize(("spacing", "usable"), [(0.4, True), (0.1, False), (1.0, False)])
def test_spacing_that_gives_an_impossible_chest_counts_as_absent(detector, pixels, spacing, usable):
    best = detector.detect(as_radiograph(pixels, spacing_mm=(spacing, spacing))).markers[0]
    assert best.diameter_mm == (pytest.approx(best.diameter_px * spacing, abs=0.1) if usable else None)


@pytest.mark.parametrize(
    "part",
    [np.s_[:, :430], np.s_[700:], np.s_[:230], np.s_[300:600, 100:400], np.s_[:420]],
    ids=["one lung", "abdomen", "neck", "detail", "upper half"],
)
def test_a_part_of_a_chest_is_skipped(detector, pixels, part):
    with pytest.raises(NotAnalysableError):
        detector.detect(as_radiograph(pixels[part]))


def test_what_is_no_chest_is_skipped(detector, chest_file, shared_data):
    files = [
        chest_file.with_name("RG3_UNCR.dcm"),
        shared_data / "lateral_chest.jpg",
        shared_data / "dicom" / "leg_jpegls.dcm",
    ]
    pictures = [read_radiograph_file(file).pixels for file in files] + [
        np.random.default_rng(0).random((512, 512))
    ]
    for picture in pictures:
        for quarters in range(4):
            with pytest.raises(NotAnalysableError, match="frontal chest"):
                detector.detect(as_radiograph(np.rot90(picture, quarters)))


@pytest.mark.parametrize("shade", [0.03, 0.95])
@pytest.mark.parametrize("margin", [60, 120, 200])
def test_wide_noisy_borders_make_no_chest_of_a_limb_or_a_lateral(
    detector, pixels, shared_data, shade, margin
):
    def framed(picture):
        frame = np.random.default_rng(0).normal(shade, 0.015, (512 + 2 * margin,) * 2)
        inside = cv2.resize(picture.astype(np.float32), (512, 512), interpolation=cv2.INTER_AREA)
        frame[margin:-margin, margin:-margin] = cv2.normalize(inside, None, 0, 1, cv2.NORM_MINMAX)
        return as_radiograph(frame)

    assert detector.detect(framed(pixels)).shown()
    for name in ("lateral_chest.jpg", "dicom/leg_jpegls.dcm", "nih/valid/00002705_000.jpg"):
        with pytest.raises(NotAnalysableError):
            detector.detect(framed(read_radiograph_file(shared_data / name).pixels))


@pytest.mark.parametrize("diameter_mm", [12, 30, 70])
def test_a_lesion_of_known_place_and_size_gets_one_marker(detector, shared_data, diameter_mm):
    case = next(
        c for c in read_dataset(shared_data / "nih", "valid") if c.group == "normal" and c.view == "PA"
    )
    radiograph = case.read()
    chest, picture = find_chest(radiograph), radiograph.pixels.astype(np.float32)
    picture /= picture.max()
    x, y = chest.to_stored(np.argwhere(chest.lungs.T == 1).mean(axis=0) * 358 / 256)
    diameter = diameter_mm * chest.stored_px_per_mm
    shadow = NoduleSimulator(None).shadow(np.random.default_rng(1), diameter)
    add_shadow(picture, shadow, x, y, contrast=0.03 * diameter_mm**0.6)
    shown = detector.detect(replace(radiograph, pixels=picture)).shown()
    (marker,) = [m for m in shown if np.hypot(m.x - x, m.y - y) < diameter / 2]
    assert (marker.side, marker.diameter_px) == ("right", pytest.approx(diameter, rel=0.25))


def test_a_site_s_models_replace_the_shipped_ones_file_by_file(tmp_path, detector, pixels):
    name = "network.operating-points.json"
    (tmp_path / name).write_text('{"format": 1, "images": 1, "scores": [1.0]}')
    own = Detector(models=tmp_path)
    assert own.model != detector.model
    assert own.detect(as_radiograph(pixels)).shown() == ()

    (tmp_path / "network.onnx").write_bytes(b"damaged")
    with pytest.raises(ConfigurationError, match="damaged"):
        Detector(models=tmp_path).load()


@pytest.mark.parametrize(
    ("images", "scores"), [(0, "[0.1]"), (9, "[0.9, 0.1]"), (9, "[0.1, NaN]"), (9, "[10, 90]"), (9, "0.5")]
)
def test_operating_points_that_would_hide_marks_are_refused(tmp_path, images, scores):
    points = f'{{"format": 1, "images": {images}, "scores": {scores}}}'
    (tmp_path / "network.operating-points.json").write_text(points)
    with pytest.raises(ConfigurationError, match="damaged"):
        Detector(models=tmp_path)


def test_weights_that_are_not_numbers_call_no_image_clear(tmp_path, pixels):
    onnx = pytest.importorskip("onnx", reason="It comes with the train extra")
    network = onnx.load(shipped_folder("models") / "network.onnx")
    for weights in network.graph.initializer:
        if (values := onnx.numpy_helper.to_array(weights)).dtype.kind == "f" and values.ndim == 4:
            weights.CopyFrom(onnx.numpy_helper.from_array(values * np.nan, weights.name))
    onnx.save(network, tmp_path / "network.onnx")
    with pytest.raises(ConfigurationError, match="not numbers"):
        Detector(models=tmp_path, rated=False).detect(as_radiograph(pixels))


def test_scale_space_weights_that_are_not_numbers_are_refused(tmp_path):
    with np.load(shipped_folder("models") / "scale-space.npz") as shipped:
        arrays = {**shipped, "selector_mean": shipped["selector_mean"] * np.nan}
    np.savez(tmp_path / "scale-space.npz", **arrays)
    with pytest.raises(ConfigurationError, match="does not hold"):
        Detector(Method.SCALE_SPACE, tmp_path, rated=False)


def test_a_site_s_network_gets_no_second_look_but_the_one_beside_it(tmp_path, pixels):
    def scores(folder):
        detection = Detector(models=folder, rated=False).detect(as_radiograph(pixels))
        return [marker.score for marker in detection.markers]

    shutil.copy(shipped_folder("models") / "network.onnx", tmp_path)
    alone = scores(tmp_path)
    shutil.copy(shipped_folder("models") / "network.second-look.onnx", tmp_path)
    assert alone != scores(tmp_path) == scores(None)


def test_both_methods_ship_and_the_weights_are_small(detector):
    assert Detector(Method.NETWORK).model == detector.model != Detector(Method.SCALE_SPACE).model
    assert sum(file.stat().st_size for file in shipped_folder("models").iterdir()) <= 25e6


def test_opaque_lungs_are_analysed_and_an_abdomen_is_not(shared_data):
    nih = shared_data / "nih"
    for name in ("valid/00011925_076.jpg", "train/00008691_005.jpg"):
        assert find_chest(read_radiograph_file(nih / name)).lungs.any()
    with pytest.raises(NotAnalysableError, match="frontal chest"):
        find_chest(read_radiograph_file(nih / "valid/00021481_012.jpg"))
