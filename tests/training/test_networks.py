"""The training commands, for a few steps on a few images."""

import csv
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

from nodulecad.cli.main import app
from nodulecad.datasets import read_dataset
from nodulecad.errors import InvalidInputError
from nodulecad.model_files import model_file, run_network
from nodulecad.radiograph.detection import Detector
from nodulecad.radiograph.network.method import SECOND_LOOK_FILE
from nodulecad.training.radiograph.simulation import NoduleSimulator
from nodulecad.training.radiograph.thresholds import set_aside_normals


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.output


@pytest.fixture(scope="module")
def small_data(shared_data, tmp_path_factory):
    """The data folder's layout with a few images of each group."""
    folder = tmp_path_factory.mktemp("data")
    for name in ("montgomery", "dicom"):
        (folder / name).symlink_to(shared_data / name)
    (folder / "ct_nodules").mkdir()
    for file in sorted((shared_data / "ct_nodules").iterdir())[:16]:
        for twin in {file.name, file.name.replace("_dcm_", "_seg_")}:
            shutil.copyfile(file.with_name(twin), folder / "ct_nodules" / twin)
    (folder / "nih").mkdir()
    header, *rows = (shared_data / "nih" / "images.csv").read_text().splitlines()
    groups = ("train,normal", "train,other", "train,reported", "calibration,normal")
    chosen = [row for group in groups for row in [row for row in rows if group in row][:2]]
    (folder / "nih" / "images.csv").write_text("\n".join([header, *chosen]))
    (folder / "nih" / "boxes.csv").write_text("image,label,x,y,width,height,size_mm\n")
    for split in ("train", "calibration"):
        (folder / "nih" / split).symlink_to(shared_data / "nih" / split)
    return folder


def test_a_run_that_is_cut_off_and_resumed_ends_as_an_unbroken_one(torch, tmp_path):
    from nodulecad.training.fitting import Run, convolution, fit, tensor

    def train(name, stop_after=None):
        torch.manual_seed(0)
        network, calls = convolution(1, 2), []

        def loss(rng):
            calls.append(None)
            if len(calls) == stop_after:
                raise KeyboardInterrupt
            return (network(tensor(rng.random((2, 1, 4, 4)))) - 1).square().mean()

        fit(network, loss, Run(checkpoint=tmp_path / name, steps=80, learning_rate=0.01, seed=3))
        return len(calls), network[0].weight.detach().numpy()

    with pytest.raises(KeyboardInterrupt):
        train("cut.pt", stop_after=60)
    (steps, resumed), (_, unbroken) = train("cut.pt"), train("whole.pt")
    assert steps == 30
    np.testing.assert_array_equal(resumed, unbroken)


def test_the_chest_command_writes_both_networks(torch, small_data, tmp_path):
    assert "Dice" in run(
        "train", "chest", small_data, "--out", tmp_path, "--work", tmp_path / "work", "--steps", 2
    )
    assert {file.name for file in tmp_path.glob("*.onnx")} == {"lungs.onnx", "view.onnx"}


def test_the_network_command_writes_a_model_that_detects(torch, small_data, tmp_path, monkeypatch):
    monkeypatch.setattr("nodulecad.training.radiograph.networks.publishing._MOST_TRIALS", 3)
    monkeypatch.setattr("nodulecad.parallel.cpu_count", lambda: 1)
    options = "--out", tmp_path, "--work", tmp_path / "work", "--steps", 2, "--batch", 2
    run("train", "network", small_data, *options)
    detection = Detector(models=tmp_path).detect(read_dataset(small_data / "nih")[0].read())
    assert detection.model != Detector().model
    assert (tmp_path / SECOND_LOOK_FILE).is_file()
    assert all(0 <= marker.score <= 1 for marker in detection.markers)


def test_a_site_fine_tunes_on_its_own_boxes(torch, shared_data, tmp_path, monkeypatch):
    monkeypatch.setattr("nodulecad.training.radiograph.networks.publishing._MOST_TRIALS", 10)
    monkeypatch.setattr("nodulecad.training.radiograph.thresholds._FEWEST_NORMALS", 2)
    cases = read_dataset(shared_data / "nih", "valid")
    boxed, normal = [case for case in cases if case.boxes][:2], [case for case in cases if not case.boxes][:6]
    (site := tmp_path / "site").mkdir()
    with (site / "boxes.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "x", "y", "width", "height"])
        for case in boxed + normal:
            shutil.copyfile(case.path, site / case.name)
            table.writerow(
                [case.name, *([(b.x, b.y, b.width, b.height) for b in case.boxes] or [[""] * 4])[0]]
            )

    assert "2 with boxes" in run("train", "fine-tune", site, "--out", tmp_path / "models", "--steps", 2)
    before, after = (
        Detector(models=folder).detect(boxed[0].read()) for folder in (None, tmp_path / "models")
    )
    assert after.model != before.model
    assert (tmp_path / "models" / SECOND_LOOK_FILE).read_bytes() == model_file(SECOND_LOOK_FILE).read_bytes()
    assert any(np.hypot(m.x - before.markers[0].x, m.y - before.markers[0].y) < 20 for m in after.markers[:3])


def test_thresholds_come_from_other_patients_and_enough_of_them(shared_data):
    cases = read_dataset(shared_data / "nih")
    training, normals = set_aside_normals(cases)
    assert ({case.split for case in training}, {case.split for case in normals}) == (
        {"train"},
        {"calibration"},
    )
    training, normals = set_aside_normals(training)
    assert not {case.patient for case in training} & {case.patient for case in normals}
    with pytest.raises(InvalidInputError, match="need 20 normal images"):
        set_aside_normals(training[:30])


@pytest.mark.parametrize("diameter", [8, 25, 90])
def test_a_shadow_is_centred_and_of_the_size_asked_for(small_data, diameter):
    simulator, rng = NoduleSimulator(small_data / "ct_nodules"), np.random.default_rng(0)
    for _ in range(20):
        shadow = simulator.shadow(rng, diameter)
        assert 2 * np.sqrt((shadow > 0.1).sum() / np.pi) == pytest.approx(diameter, rel=0.1, abs=1.2)
        centre = [(axis * shadow).sum() / shadow.sum() for axis in np.indices(shadow.shape)]
        np.testing.assert_allclose(centre, len(shadow) // 2, atol=0.03 * diameter)


def test_rounded_kernels_lie_on_the_grid_and_keep_their_sums(torch):
    from nodulecad.training.quantising import round_kernels

    weights = np.random.default_rng(0).normal(size=(8, 16, 3, 3)).astype(np.float32)
    step = np.abs(weights).max(axis=(1, 2, 3), keepdims=True) / 64
    exact, levels = weights / step, round_kernels(weights) / step
    np.testing.assert_allclose(levels, levels.round(), atol=1e-3)
    assert np.abs(levels).max() < 64.001
    assert np.abs(levels - exact).max() < 1
    assert np.abs((levels - exact).sum(axis=(2, 3))).max() < 0.501


def test_a_halved_network_is_half_the_size_and_still_runs_and_loads(torch, tmp_path):
    from nodulecad.training.fitting import export, load_exported
    from nodulecad.training.quantising import halve

    network, loaded = (torch.nn.Conv2d(32, 32, 3) for _ in range(2))
    whole, half = tmp_path / "whole.onnx", tmp_path / "half.onnx"
    export(network, (32, 8, 8), whole)
    halve(shutil.copyfile(whole, half))
    assert half.stat().st_size < 0.55 * whole.stat().st_size
    planes = np.random.default_rng(0).normal(size=(32, 8, 8)).astype(np.float32)
    np.testing.assert_allclose(run_network(half, planes), run_network(whole, planes), atol=2e-3)
    load_exported(loaded, half)
    torch.testing.assert_close(loaded.weight, network.weight, atol=1e-4, rtol=0)


def test_a_network_with_equal_weights_loads_from_its_export(torch, tmp_path):
    from nodulecad.training.fitting import export, load_exported

    network, loaded = (
        torch.nn.Sequential(torch.nn.Conv2d(2, 2, 1), torch.nn.Conv2d(2, 2, 1)) for _ in range(2)
    )
    network[1].load_state_dict(network[0].state_dict())
    export(network, (2, 4, 4), tmp_path / "twins.onnx")
    load_exported(loaded, tmp_path / "twins.onnx")
    torch.testing.assert_close(loaded.state_dict(), network.state_dict())
