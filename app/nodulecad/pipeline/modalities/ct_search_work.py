"""Appraising and searching one stored CT series.

The detector is imported where it is used, since only the child process for scans needs it.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

import cv2
import numpy as np
from pydicom.dataset import Dataset

from nodulecad.ct.detection.searched import SeriesSearch
from nodulecad.ct.series_choice import Appraisal
from nodulecad.ct.volume import Volume
from nodulecad.dicom.anatomy import names_chest, other_body_part
from nodulecad.dicom.ct_series import CtSeries
from nodulecad.dicom.values import integer, text, words
from nodulecad.errors import InvalidInputError, NotAnalysableError

_OTHER_PURPOSE = re.compile(r"(?<![A-Z])(MIP|MINIP|EXP|E[XK]S?PIR[A-Z]*)(?![A-Z])")
_NO_AGENT = {"", "NONE", "NO", "N/A"}
# In words, and the numbered kernels of Siemens and Canon.
_SHARP_KERNEL = re.compile(r"LUNG|BONE|SHARP|EDGE|\b[BHIU][A-Z]?[5-9]\d|\bFC[358]\d")
_MOST_STEP_PER_THICKNESS = 1.5
_MOST_PAGES = 10
"""A few images without a position are a dose report or a protocol. More are a damaged scan."""


def use_one_thread() -> None:
    cv2.setNumThreads(1)


@lru_cache(maxsize=1)
def _series(slices: tuple[Path, ...]) -> CtSeries:
    _decoded.cache_clear()  # Before the next is decoded, so that two are never held.
    return CtSeries.of(slices)


@lru_cache(maxsize=1)
def _decoded(series: CtSeries) -> tuple[list[Volume], list[str]]:
    return series.read()


def read_volumes(slices: Sequence[Path]) -> tuple[list[Volume], list[str]]:
    """As ``CtSeries.read``. The steps of one job decode a series once: a stored file never changes."""
    volumes, notes = _decoded(_series(tuple(slices)))
    return list(volumes), list(notes)


def appraise(slices: Sequence[Path]) -> Appraisal:
    """Raises ``InvalidInputError`` where the series may show lungs, and cannot be read."""
    from nodulecad.ct.detection.coverage import not_assessed
    from nodulecad.ct.detection.search import find_chests

    series = _series(tuple(slices))
    header = series.header or Dataset()
    number = integer(header, "SeriesNumber") or None
    if series.stacks and not series.stacks[0].is_axial:
        may_be_chest = not other_body_part(header, may_show_lung=False)
        return Appraisal(number=number, obstacle="The slices are not axial", may_be_chest=may_be_chest)
    try:
        volumes, _ = read_volumes(slices)
    except NotAnalysableError as error:
        if series.stacks or len(series.faults) > _MOST_PAGES:
            raise InvalidInputError(str(error)) from error
        may_be_chest = not other_body_part(header, may_show_lung=False)
        return Appraisal(number=number, obstacle=str(error), may_be_chest=may_be_chest)
    try:
        chests = find_chests(volumes)
    except NotAnalysableError as error:
        return Appraisal(number=number, obstacle=str(error), may_be_chest=names_chest(header))
    return Appraisal(
        number=number,
        lungs_ml=sum(chest.lungs.millilitres() for chest in chests),
        not_assessed=(*not_assessed(chests), *_still_to_come(series)),
        blur_mm=round(chests[0].volume.blur_mm, 1),
        is_for_other_purpose=bool(_OTHER_PURPOSE.search(text(header, "SeriesDescription").upper())),
        is_derived="DERIVED" in words(header, "ImageType"),
        has_contrast=text(header, "ContrastBolusAgent").upper() not in _NO_AGENT,
        has_sharp_kernel=bool(_SHARP_KERNEL.search(text(header, "ConvolutionKernel").upper())),
    )


def search(slices: Sequence[Path], models: Path | None, *, force: bool) -> SeriesSearch:
    from nodulecad.ct.detection.search import search_series

    found = search_series(read_volumes(slices)[0], force=force, models=models)
    missing = _still_to_come(_series(tuple(slices)))
    return found.model_copy(update={"not_assessed": found.not_assessed + missing})


def weights_name(models: Path | None) -> str:
    from nodulecad.ct.detection.search import model_name

    return model_name(models)


def _still_to_come(series: CtSeries) -> tuple[str, ...]:
    """A sender with several connections may have sent every second slice, which leaves no uneven gap."""
    stack = series.stacks[0]
    numbering = np.median(np.abs(np.diff([each.number for each in stack.slices])))
    is_sparse = stack.step > _MOST_STEP_PER_THICKNESS * (stack.thickness or stack.step)
    return ("Slices are missing between those of the series",) if is_sparse and numbering > 1 else ()
