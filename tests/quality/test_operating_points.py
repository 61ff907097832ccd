"""``nodulecad operating-points``."""

import shutil

import numpy as np
import pytest
from sqlalchemy import select, update
from typer.testing import CliRunner

from benchmarks.filler import fill, study_uid
from nodulecad.cli.main import app
from nodulecad.errors import InvalidInputError, OtherWeightsError
from nodulecad.model_files import model_file
from nodulecad.pipeline.runtime import Runtime
from nodulecad.radiograph.detection import Detector
from nodulecad.radiograph.operating_points import OperatingPoints
from nodulecad.settings import Settings
from nodulecad.storage.tables import Candidate, Feedback, Input, Verdict
from tests.support.dicom_files import to_bytes
from tests.support.service import chest


def run(*arguments):
    return CliRunner().invoke(app, ["operating-points", *map(str, arguments)], catch_exceptions=False)


def test_the_threshold_shows_what_the_operating_point_does():
    rng = np.random.default_rng(0)
    for _ in range(50):
        points = OperatingPoints.measure([rng.random(rng.integers(4)).round(2) + 0.001 for _ in range(30)])
        for rate in (0, 0.05, 0.1, 0.5, 9):
            shown = points.false_marks(points.scores) <= rate
            assert list(shown) == list(points.scores > points.threshold(rate))


def test_from_stored_studies(tmp_path, monkeypatch):
    monkeypatch.setenv("NODULECAD_DATA_DIR", str(tmp_path / "data"))
    runtime = Runtime.open(Settings(min_free_mb=1))
    fill(runtime, 140, candidates=3)
    with runtime.database.writing() as session:
        session.execute(update(Candidate).values(score=Candidate.analysis_id / 200.0 / (Candidate.rank + 1)))
        session.execute(update(Input).where(Input.id > 1).values(model=Detector().model))
        session.execute(update(Input).where(Input.id == 2).values(has_nodule=True))
        session.execute(update(Input).where(Input.id == 3).values(partly_seen=True))
        said = {"verdict": Verdict.NORMAL, "reader": "A", "key_name": "local"}
        session.add_all(Feedback(input_id=number, **said) for number in range(100, 121))
        normal = session.scalars(select(Candidate.score).where(Candidate.analysis_id.between(4, 120))).all()
    runtime.database.engine.dispose()
    names = [*(f"a{number:07}" for number in range(60)), *map(study_uid, range(50, 100)), "unknown"]
    (listed := tmp_path / "normal.csv").write_text("\n".join(["Accession Number", *names]))

    with pytest.raises(InvalidInputError, match="need 100 normal images, and there are 97"):
        run("--list", listed, "--out", tmp_path / "site")
    assert not (tmp_path / "site").exists()
    output = run("--list", listed, "--read-normal", "--out", tmp_path / "site").output
    for words in (
        "117 normal",
        "1 names that no",
        "1 analysed by another",
        "1 in which a reader",
        "1 partly",
    ):
        assert words in output
    assert output.count("Those with a reader's nodule") == 3
    site = Detector(models=tmp_path / "site")
    assert list(site.operating_points.scores) == pytest.approx(sorted(normal), abs=1e-6)
    assert site.model in output

    # The stored scores are still those of these weights, though the model now has another name.
    again = "--list", listed, "--read-normal", "--models", tmp_path / "site", "--out"
    assert "117 normal" in run(*again, tmp_path / "again").output
    assert "new or empty" in run(*again, tmp_path / "site").output


def test_points_are_for_their_weights_only(tmp_path, monkeypatch):
    monkeypatch.setattr("nodulecad.radiograph.site_points.FEWEST_NORMALS", 1)
    (image := tmp_path / "chest.dcm").write_bytes(to_bytes(chest()))
    (own := tmp_path / "own").mkdir()
    for name in ("network.onnx", "network.second-look.onnx"):
        shutil.copy(model_file(name), own)
    Detector(models=own)
    with (own / "network.onnx").open("ab") as weights:
        weights.write(b"\x32\x01x")  # ONNX's doc_string
    with pytest.raises(OtherWeightsError, match="nodulecad operating-points"):
        Detector(models=own)

    assert "nothing to compare with" in run(image, "--models", own, "--out", tmp_path / "site").output
    assert Detector(models=tmp_path / "site").operating_points.images == 1
    (tmp_path / "site" / "network.onnx").unlink()  # As if a release had brought new weights.
    with pytest.raises(OtherWeightsError):
        Detector(models=tmp_path / "site")
