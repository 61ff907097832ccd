"""Which finding of one list is which of another."""

from collections.abc import Sequence

import numpy as np

from nodulecad.ct.findings import Finding
from nodulecad.ct.marks import Floats

_NEAR_MM = 4.0


def positions_of(findings: Sequence[Finding]) -> Floats:
    return np.array([each.position for each in findings]).reshape(-1, 3)


def match(
    findings: Sequence[Finding], others: Sequence[Finding], positions: Floats | None = None
) -> dict[int, int]:
    """One to one, within the larger's radius. Those that are shown go first, and then the nearest.

    Args:
        positions: (estimates, findings, 3) in the scan of the ``others``, if that is another. The nearest
            estimate counts, and infinity matches nothing.
    """
    positions = positions_of(findings)[None] if positions is None else positions
    distances = np.linalg.norm(positions[:, :, None] - positions_of(others), axis=-1).min(axis=0)
    radii, other_radii = (
        [max((each.diameter_mm or 0) / 2, _NEAR_MM) for each in own] for own in (findings, others)
    )
    near = np.argwhere(distances <= np.maximum.outer(radii, other_radii)).tolist()
    near.sort(key=lambda pair: (-findings[pair[0]].shown - others[pair[1]].shown, distances[*pair]))
    matches: dict[int, int] = {}
    for row, other in near:
        if row not in matches and other not in matches.values():
            matches[row] = other
    return matches
