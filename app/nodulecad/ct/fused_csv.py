"""The CSV file of fused markers: LUNA16's five columns, and then all that is known of each finding."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from nodulecad.ct.marks import Floats, known
from nodulecad.ct.ranking import Scored
from nodulecad.ct.risk_order import best_first, ranking_scores
from nodulecad.formats.csv_tables import write_table

_COLUMNS = (
    *("seriesuid", "coordX", "coordY", "coordZ", "probability", "diameter_mm", "volume_mm3", "nodule_score"),
    *("malignancy_probability", "type", "lobe", "systems", "lung_rads_by_size", "flags", "assumed"),
    *("long_axis_mm", "short_axis_mm", "mean_diameter_mm", "risk_size_mm", "solid_part_mm", "measured_type"),
    *("spiculated", "shown", "disputed", "assumptions"),
)
_YES_OR_NO = {True: "yes", False: "no", None: None}


def write_fused(path: Path, scans: Mapping[str, Scored], *, by_risk: bool, shown_only: bool = False) -> None:
    """Write each scan's lesions, best first. By risk, a lesion without a size has the probability 0."""
    rows = (row for scan in scans for row in _rows(scan, scans[scan], by_risk, shown_only))
    write_table(path, _COLUMNS, rows)


def _rows(scan: str, scored: Scored, by_risk: bool, shown_only: bool) -> Iterator[tuple[object, ...]]:
    lesions = scored.lesions
    rows = range(len(lesions))
    assumptions = [scored.assumptions(row) for row in rows]
    measurements = [seen.measurement for seen in scored.observations]
    used_sizes = lesions.long_axes, lesions.short_axes, lesions.mean_diameters, lesions.longest_diameters
    columns = [
        [scan] * len(rows),
        *lesions.positions.round(4).T.tolist(),
        ranking_scores(scored, by_risk=by_risk).clip(0).tolist(),
        *map(_cells, (lesions.sizes.round(3), lesions.volumes.round(3), lesions.scores, scored.malignancy)),
        lesions.types,
        lesions.lobes,
        map("+".join, scored.found_by()),
        map(scored.category, rows),
        (" ".join(seen.flags) or None for seen in scored.observations),
        (" ".join(each) or None for each in assumptions),
        *(_cells(lengths.round(3)) for lengths in used_sizes),
        (round(each.solid_part_mm, 3) if each else None for each in measurements),
        (each.type if each else None for each in measurements),
        *(map(_YES_OR_NO.get, each.tolist()) for each in (lesions.spiculated, scored.shown, scored.disputed)),
        ("; ".join(each.values()) or None for each in assumptions),
    ]
    cells = list(zip(*columns, strict=True))
    return (cells[row] for row in best_first(scored, by_risk=by_risk) if scored.shown[row] or not shown_only)


def _cells(values: Floats) -> list[float | None]:
    return list(map(known, values.tolist()))
