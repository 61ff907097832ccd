"""Section 4.5: the k nearest neighbours classifier, with exact neighbours."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from nodulecad.radiograph.scale_space.feature_extraction import Features, mirror_left_side

_QUERIES_AT_ONCE = 64
"""Few enough for their distances to stay in the processor's cache."""


def neighbour_count(samples: int) -> int:
    """The paper's k: the first odd number from the square root of the number of samples on."""
    return (math.isqrt(samples - 1) + 1) | 1


@dataclass(frozen=True, kw_only=True, eq=False)
class Classifier:
    """Training samples in a space of chosen features, each scaled to zero mean and unit variance.

    Attributes:
        features: The chosen columns, in the order in which they were chosen.
        nodules: (p, features), scaled.
        others: (n, features), scaled.
    """

    features: NDArray[np.intp]
    mean: NDArray[np.float32]
    deviation: NDArray[np.float32]
    nodules: Features
    others: Features

    def posterior(self, features: Features) -> NDArray[np.float64]:
        """The share of nodules among each row's k nearest samples, with ties broken as in ``vote``."""
        queries = (mirror_left_side(features)[:, self.features] - self.mean) / self.deviation
        samples = np.concatenate([self.nodules, self.others], dtype=np.float32)
        k = min(neighbour_count(len(samples)), len(samples))
        # One product gives |q|^2 - 2 q.s + |s|^2 for every pair.
        left = np.column_stack([queries, np.square(queries).sum(axis=1), np.ones(len(queries), np.float32)])
        right = np.vstack([-2 * samples.T, np.ones(len(samples), np.float32), np.square(samples).sum(axis=1)])
        scores = np.empty(len(queries))
        for start in range(0, len(queries), _QUERIES_AT_ONCE):
            distances = left[start : start + _QUERIES_AT_ONCE] @ right
            to_nodules = distances[:, : len(self.nodules)].copy()
            distances.partition(k - 1)
            scores[start : start + _QUERIES_AT_ONCE] = vote(to_nodules, distances[:, k - 1]) / (k + 1)
        return scores


def vote(to_nodules: NDArray[np.float32], reach: NDArray[np.float32]) -> NDArray[np.float64]:
    """How many nodules lie within each query's reach, plus a fraction that grows as the next one nears it.

    With few nodules the count alone takes few values, and most candidates would tie at 0 or 1.

    Args:
        to_nodules: (queries, nodules) squared distances.
        reach: (queries,) squared distance of the last neighbour.
    """
    within = to_nodules <= reach[:, np.newaxis]
    following = np.where(within, np.inf, to_nodules).min(axis=1, initial=np.inf)
    return np.asarray(within.sum(axis=1) + np.maximum(reach, 0) / np.maximum(following, 1e-12), np.float64)
