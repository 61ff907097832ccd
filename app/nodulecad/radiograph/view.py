"""Whether a picture shows a frontal chest, which way up, and in which polarity."""

from pathlib import Path

import numpy as np

from nodulecad.errors import NotAnalysableError
from nodulecad.radiograph.exposure import Exposure
from nodulecad.radiograph.model_files import model_file, run_network

VIEW_FILE = "view.onnx"
VIEW_SIZE = 64
NOT_A_CHEST = 8
"""The last class. Class c below it is a chest turned c % 4 right angles anticlockwise, inverted from 4 on."""

_LEAST_CONFIDENCE = 0.5


def set_upright(exposure: Exposure, models: Path | None) -> Exposure:
    """The chest with its head up and its bones bright."""
    file = model_file(VIEW_FILE, models)
    thumbnail = exposure.thumbnail(exposure.whole(), VIEW_SIZE)
    logits = run_network(file, thumbnail[np.newaxis])
    pose = int(logits.argmax())
    if pose == NOT_A_CHEST or 1 / np.exp(logits - logits[pose]).sum() < _LEAST_CONFIDENCE:
        raise NotAnalysableError("Not a frontal chest radiograph, judged from the pixels")
    upright = exposure.turned(-pose)
    return upright.inverted() if pose >= 4 else upright
