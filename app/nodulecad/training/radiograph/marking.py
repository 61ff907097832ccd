"""Running a detector over a data set, as ``nodulecad detect`` would."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from nodulecad.datasets import Case
from nodulecad.datasets.marking import Marking
from nodulecad.errors import InvalidInputError, NotAnalysableError
from nodulecad.evaluation.radiographs import MarkedImage
from nodulecad.parallel import map_on_all_cores
from nodulecad.radiograph.detection import Detector, load_finder
from nodulecad.radiograph.markers import LungSegmenter, Method
from nodulecad.radiograph.scale_space.weights import WEIGHTS_FILE
from nodulecad.training.radiograph.scale_space.held_out import unbiased_models

_BATCH = 8
"""Images for each loading of the weights."""


def mark_cases(
    cases: Sequence[Case],
    method: Method | str,
    models: Path | None = None,
    lungs: LungSegmenter | str = LungSegmenter.LEARNED,
    *,
    all_cores: bool = True,
) -> Marking:
    """Detect, never with scale-space weights that were trained on the image."""
    with ExitStack() as stack:
        folders = [models] * len(cases)
        if any(file.name == WEIGHTS_FILE for file in load_finder(method, models).files):
            folders = stack.enter_context(unbiased_models(cases, models))
        model = Detector(method, models, lungs=lungs).model
        batches = []
        for folder in dict.fromkeys(folders):
            own = [(index, case) for index, case in enumerate(cases) if folders[index] == folder]
            batches += [(folder, dict(own[start : start + _BATCH])) for start in range(0, len(own), _BATCH)]
        mark = partial(_mark_batch, method, lungs)
        done = map_on_all_cores(mark, batches, "Detecting") if all_cores else list(map(mark, batches))

    results = {index: result for batch in done for index, result in batch.items()}
    errors = {cases[index].name: error for index, (_, error) in sorted(results.items())}
    return Marking(
        model=model,
        images=[results[index][0] for index in range(len(cases))],
        cross_validated=sum(folder != models for folder in folders),
        skipped={name: str(error) for name, error in errors.items() if isinstance(error, NotAnalysableError)},
        failed={name: str(error) for name, error in errors.items() if isinstance(error, InvalidInputError)},
    )


def _mark_batch(
    method: Method | str, lungs: LungSegmenter | str, batch: tuple[Path | None, dict[int, Case]]
) -> dict[int, tuple[MarkedImage, Exception | None]]:
    models, cases = batch
    detector = Detector(method, models, lungs=lungs)
    return {index: _mark(detector, case) for index, case in cases.items()}


def _mark(detector: Detector, case: Case) -> tuple[MarkedImage, Exception | None]:
    unmarked = MarkedImage(boxes=case.boxes, view=case.view, subtlety=case.subtlety)
    try:
        detection = detector.detect(case.read())
    except (InvalidInputError, NotAnalysableError) as error:
        return unmarked, error
    markers, shown = detection.markers, detection.shown()
    marked = replace(
        unmarked,
        circles=np.array([(marker.x, marker.y, marker.diameter_px) for marker in markers]).reshape(-1, 3),
        scores=np.array([marker.score for marker in markers]),
        shown=np.array([marker in shown for marker in markers], np.bool_),
        confidences=np.array([marker.confidence for marker in markers], np.str_),
    )
    reason = detection.skip_reason()
    return marked, NotAnalysableError(reason) if reason else None
