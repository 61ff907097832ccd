"""What one round of training finds in the training images, for the next round to learn from."""

from collections.abc import Sequence
from dataclasses import replace

import cv2
import numpy as np

from nodulecad.progress import progress
from nodulecad.radiograph.candidates import Candidates
from nodulecad.radiograph.chest import FIELD_MM
from nodulecad.radiograph.network.method import NetworkMethod
from nodulecad.training.fields import Field

_MOST_LABELS = 3
_UNSEEN_LOGIT = -4.0


def label_lesions(method: NetworkMethod, reported: Sequence[Field], normal: Sequence[Field]) -> list[Field]:
    """Model-labelled positives: marks in reported images that outscore most normal images' best mark."""
    tops = [
        _steady_marks(method, field).scores.max(initial=_UNSEEN_LOGIT)
        for field in progress(normal, "Scoring")
    ]
    threshold = np.quantile(tops, 0.8)
    labelled = []
    for field in progress(reported, "Labelling"):
        found = _steady_marks(method, field)
        best = np.argsort(-found.scores)[:_MOST_LABELS]
        sure = found.take(best[found.scores[best] > threshold])
        if len(sure):
            labelled.append(replace(field, lesions=np.column_stack([sure.centres, sure.diameters])))
    return labelled


def hard_negatives(method: NetworkMethod, normal: Sequence[Field]) -> list[Field]:
    """The third of the images with the strongest false marks: electrodes, buttons, nipples, rib ends.

    The very strongest are left out, since a few "normal" images do hold a nodule.
    """
    tops = [
        method.find_logits(field.at_network_size(), field.lungs).scores.max(initial=_UNSEEN_LOGIT)
        for field in progress(normal, "Mining false marks")
    ]
    return [normal[index] for index in np.argsort(tops)[::-1][len(tops) // 50 : len(tops) // 3].tolist()]


def _steady_marks(method: NetworkMethod, field: Field) -> Candidates:
    """The marks in the lung fields, each scored by the mean of the image's and its mirror image's logit."""
    picture = field.at_network_size()
    found = method.find_logits(picture, field.lungs)
    mirrored = method.find_logits(picture[:, ::-1], field.lungs[:, ::-1].copy())
    apart = np.linalg.norm(
        found.centres[:, np.newaxis] - (mirrored.centres * (-1, 1) + (FIELD_MM, 0)), axis=2
    )
    same = apart < np.maximum(found.diameters / 2, 5)[:, np.newaxis]
    again = np.where(same, mirrored.scores, _UNSEEN_LOGIT).max(axis=1, initial=_UNSEEN_LOGIT)
    lungs = cv2.dilate(field.lungs, np.ones((5, 5), np.uint8))
    columns, rows = np.clip(found.centres * len(lungs) / FIELD_MM, 0, len(lungs) - 1).astype(int).T
    return replace(found, scores=(found.scores + again) / 2).take(lungs[rows, columns] > 0)
