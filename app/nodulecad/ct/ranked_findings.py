"""A scan's scored lesions as findings, best first."""

from nodulecad.ct.findings import Finding, side_of
from nodulecad.ct.marks import known
from nodulecad.ct.ranking import Scored
from nodulecad.ct.risk_order import best_first


def ranked_findings(scored: Scored, *, by_risk: bool) -> tuple[Finding, ...]:
    lesions, found_by = scored.lesions, scored.found_by()
    scores = scored.risk if by_risk else lesions.scores
    listed_lobes = scored.merged.lesions(lesions.scores).lobes
    findings = []
    for row in best_first(scored, by_risk=by_risk).tolist():
        x, y, z = lesions.positions[row].tolist()
        diameter, lobe, seen = known(lesions.sizes[row]), lesions.lobes[row], scored.observations[row]
        circle = scored.sightings[row].circle
        assumptions = scored.assumptions(row)
        findings.append(
            Finding(
                x=x,
                y=y,
                z=z,
                diameter_mm=diameter,
                volume_mm3=known(lesions.volumes[row]),
                type=lesions.types[row],
                measured_type=seen.measurement.type if seen.measurement else None,
                spiculated=lesions.spiculated[row],
                lobe=lobe,
                lobe_estimated=lobe != listed_lobes[row],
                side=side_of(lobe) if lobe else seen.side,
                systems=found_by[row],
                nodule_score=lesions.scores[row],
                malignancy_probability=known(scored.malignancy[row]),
                score=known(scores[row]),
                shown=bool(scored.shown[row]),
                disputed=bool(scored.disputed[row]),
                assumed=tuple(assumptions),
                assumptions=tuple(assumptions.values()),
                age_outside_model=bool(scored.sized[row]) and scored.age_outside_model,
                long_axis_mm=known(lesions.long_axes[row]),
                short_axis_mm=known(lesions.short_axes[row]),
                mean_diameter_mm=known(lesions.mean_diameters[row]),
                risk_size_mm=known(lesions.longest_diameters[row]),
                solid_part_mm=seen.measurement.solid_part_mm if seen.measurement else None,
                lung_rads=scored.category(row),
                flags=seen.flags,
                **(vars(circle) if circle else {}),
            )
        )
    return tuple(findings)
