"""Analysing one stored radiograph."""

from functools import lru_cache
from pathlib import Path

import cv2

from nodulecad.dicom.files import read_dataset
from nodulecad.pipeline.modalities.outcome import Outcome, not_analysed
from nodulecad.radiograph.detection import Detector
from nodulecad.radiograph_analysis import analyse
from nodulecad.results.base import Conclusion
from nodulecad.settings import Settings


@lru_cache(maxsize=4)
def _detector(settings: Settings) -> Detector:
    cv2.setNumThreads(1)  # Cores are used by running one image on each.
    return Detector(settings.method, settings.models_dir, lungs=settings.lungs, outlines=settings.outlines)


def warm_up(settings: Settings) -> None:
    """Load the weights, so that a missing file shows at the start and the first image does not wait."""
    _detector(settings).load()


def analyse_radiograph(file: Path, settings: Settings, *, force: bool = False) -> Outcome:
    analysed = analyse(read_dataset(file), _detector(settings), settings.false_marks_per_image, force=force)
    result, radiograph, detection = analysed.result, analysed.radiograph, analysed.detection
    if result.status != Conclusion.DONE or radiograph is None or detection is None:
        expected = analysed.frontal_chest or result.status == Conclusion.FAILED
        return not_analysed(result.status, result.reason or "", result.model, expected=expected)
    rows, columns = radiograph.stored_shape
    details = {
        "rows": rows,
        "columns": columns,
        "pixel_aspect": radiograph.pixel_aspect,
        "orientation": detection.orientation,
    }
    return Outcome(
        result=result,
        suspicion=detection.suspicion,
        candidates=[vars(marker) for marker in detection.markers],
        details=details | ({"forced": True} if result.forced else {}),
        seconds=analysed.seconds,
    )
