"""Fields with one simulated lesion each, on which scores are scaled and checked."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.linear_model import LogisticRegression

from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.image import Picture
from nodulecad.radiograph.network.close_ups import close_up, to_field_pixels
from nodulecad.radiograph.network.method import CloseUps, NetworkMethod
from nodulecad.radiograph.network.planes import MM_PER_PX
from nodulecad.training.radiograph.fields import Field
from nodulecad.training.radiograph.lesion_placing import LesionPlacer
from nodulecad.training.radiograph.simulation import NoduleSimulator


@dataclass(frozen=True, kw_only=True, eq=False)
class Trial:
    """``picture`` is the field at the network's size, with the ``lesion``: x, y and diameter in mm."""

    field: Field
    picture: Picture
    close_ups: CloseUps
    lesion: NDArray[np.float64]

    def run(self, method: NetworkMethod) -> tuple[Candidates, NDArray[np.bool_]]:
        """The candidates with logits for scores, and which of them lie on the lesion."""
        found = method.find_logits(self.picture, self.field.lungs, self.close_ups)
        return found, np.hypot(*(found.centres - self.lesion[:2]).T) < max(self.lesion[2] / 2, 5)


def draw_trials(fields: Iterable[Field], simulator: NoduleSimulator, seed: int) -> Iterator[Trial]:
    """One for each field, unless the lesion that was drawn is too faint to see."""
    rng = np.random.default_rng(seed)
    for field in fields:
        plain, lungs = field.at_network_size()
        picture, lesions = LesionPlacer(plain, lungs, simulator).draw(rng, 1, field.lesions)
        for lesion in lesions * MM_PER_PX:
            fine = field.in_fine_detail()
            fine += cv2.resize(picture - plain, fine.shape)
            close_ups = partial(close_up, fine, to_field_pixels(fine))
            yield Trial(field=field, picture=picture, close_ups=close_ups, lesion=lesion)


def platt_scaling(logits: Sequence[float], hits: Sequence[bool]) -> tuple[float, float]:
    """The slope and intercept that make a logit that of the chance that the mark is a lesion."""
    # Platt's prior of one case of each kind keeps the fit defined for a barely trained network.
    line = LogisticRegression(C=100).fit(np.reshape([*logits, -10, 10], (-1, 1)), [*hits, False, True])
    return line.coef_.item(), line.intercept_.item()
