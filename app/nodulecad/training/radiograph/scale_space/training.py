"""Training one scheme for use: its weights, those of its folds, and its operating points."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from nodulecad.datasets import Case, Group, read_dataset
from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.radiographs import MarkedImage
from nodulecad.radiograph.detection import save_operating_points
from nodulecad.radiograph.markers import Method
from nodulecad.radiograph.operating_points import OperatingPoints
from nodulecad.radiograph.scale_space.scheme import Scheme
from nodulecad.radiograph.scale_space.weights import WEIGHTS_FILE, Weights
from nodulecad.training.radiograph.scale_space.cross_validation import cross_validate
from nodulecad.training.radiograph.scale_space.examples import Preparation, prepare_examples
from nodulecad.training.radiograph.scale_space.fitting import fit_schemes
from nodulecad.training.radiograph.scale_space.folds import assign_folds
from nodulecad.training.radiograph.scale_space.held_out import fingerprints, fold_file
from nodulecad.training.radiograph.thresholds import measure_operating_points

_CALIBRATION = "calibration"


def read_training_cases(dataset: Path, split: str | None) -> tuple[list[Case], list[Case]]:
    """The boxed and normal cases to train on, and the normal cases of the split ``calibration``.

    The default split is the first of ``train`` and ``valid`` that has boxes.
    """
    cases = read_dataset(dataset)
    calibration = [case for case in cases if case.split == _CALIBRATION and case.group is Group.NORMAL]
    boxed_splits = {case.split for case in cases if case.boxes}
    split = split or next((name for name in ("train", "valid") if name in boxed_splits), None)
    chosen = read_dataset(dataset, split) if split else cases
    usable = (Group.BOXED, Group.NORMAL)
    return [case for case in chosen if case.group in usable and case.split != _CALIBRATION], calibration


def train_scheme(
    cases: Sequence[Case], calibration: Sequence[Case], scheme: Scheme, preparation: Preparation, out: Path
) -> list[MarkedImage]:
    """Write the model files into ``out``, and return the cases as cross-validation marked them.

    Without calibration images, the operating points come from the cross-validated scores on normal images.
    """
    if not calibration and all(case.boxes for case in cases):
        raise InvalidInputError("Operating points need normal images, and the data set has none")
    examples = prepare_examples(cases, preparation)
    validation = cross_validate(examples, [scheme])[scheme]
    final = fit_schemes(examples, [scheme])[scheme]

    marks, folds = [fingerprints(case) for case in cases], assign_folds(cases)

    def save(weights: Weights, path: Path, without_fold: int | None) -> None:
        seen = (mark for own, fold in zip(marks, folds, strict=True) if fold != without_fold for mark in own)
        replace(weights, trained_on=frozenset(seen)).save(path)

    save(final, out / WEIGHTS_FILE, None)
    for fold, weights in enumerate(validation.weights):
        save(weights, fold_file(out, fold), fold)
    if calibration:
        measure_operating_points(Method.SCALE_SPACE, calibration, out)
    else:
        pairs = zip(examples, validation.images, strict=True)
        scores = [image.scores for example, image in pairs if not (image.boxes or example.skipped)]
        save_operating_points(OperatingPoints.measure(scores), Method.SCALE_SPACE, out)
    return validation.images
