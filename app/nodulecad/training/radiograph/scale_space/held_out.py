"""Keeping the scale-space method's training images out of its figures.

Training stores each fold's weights beside the final ones. An image that the final weights were trained on is
evaluated with the fold's weights that were not.
"""

import hashlib
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nodulecad.datasets import Case
from nodulecad.datasets.nih import patient_in_name
from nodulecad.errors import ConfigurationError
from nodulecad.model_files import model_file
from nodulecad.radiograph.detection import operating_points_name, save_operating_points
from nodulecad.radiograph.markers import Method
from nodulecad.radiograph.operating_points import OperatingPoints
from nodulecad.radiograph.scale_space.weights import WEIGHTS_FILE, Weights
from nodulecad.training.radiograph.scale_space.folds import FOLDS


def fold_file(folder: Path, fold: int) -> Path:
    return folder / f"scale-space.fold-{fold + 1}.npz"


def fingerprints(case: Case) -> set[str]:
    """What an image is recognised by: its bytes, and in NIH's file names its patient, in any format."""
    keys = [case.path.read_bytes()]
    if patient := patient_in_name(case.path):
        keys.append(patient.encode())
    return {hashlib.sha256(key).hexdigest()[:16] for key in keys}


@contextmanager
def unbiased_models(cases: Sequence[Case], models: Path | None = None) -> Iterator[list[Path | None]]:
    """For each case, a models folder whose scale-space weights have not seen it: ``models`` if possible.

    A fold stands in for the final weights, and so takes their operating points.
    """
    final = model_file(WEIGHTS_FILE, models)
    seen = Weights.load(final).trained_on
    known = [fingerprints(case) & seen for case in cases]
    if not any(known):
        yield [models] * len(cases)
        return
    points = OperatingPoints.load(model_file(operating_points_name(Method.SCALE_SPACE), models))
    with TemporaryDirectory() as temporary:
        seen_by_folder = {}
        for fold in range(FOLDS):
            if not (file := fold_file(final.parent, fold)).is_file():
                raise ConfigurationError(
                    f"The weights were trained on these images, and {file.name} is missing"
                )
            folder = Path(temporary, str(fold))
            folder.mkdir()
            for own in models.iterdir() if models else ():
                if own.is_file():
                    shutil.copyfile(own, folder / own.name)
            shutil.copyfile(file, folder / WEIGHTS_FILE)
            save_operating_points(points, Method.SCALE_SPACE, folder)
            seen_by_folder[folder] = Weights.load(file).trained_on
        yield [_unseen_by(marks, seen_by_folder) if marks else models for marks in known]


def _unseen_by(marks: set[str], seen_by_folder: dict[Path, frozenset[str]]) -> Path:
    for folder, seen in seen_by_folder.items():
        if not marks & seen:
            return folder
    raise ConfigurationError(
        "Every fold was trained on one of these images; is it listed under two patients?"
    )
