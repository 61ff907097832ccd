"""From the marker lists received for a series to its ranked findings."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.examining import examine
from nodulecad.ct.findings import Analysis, Finding
from nodulecad.ct.fusion.calibration import Calibration, as_probabilities
from nodulecad.ct.fusion.learned_rule import LearnedRule
from nodulecad.ct.fusion.rules import DEFAULT_RULE, STATIC_RULES
from nodulecad.ct.lists import MarkerList, Patient
from nodulecad.ct.marks import Marks, System
from nodulecad.ct.ranked_findings import ranked_findings
from nodulecad.ct.ranking import Fusion, score_lesions
from nodulecad.ct.risk import brock
from nodulecad.ct.risk_order import can_rank_by_risk
from nodulecad.ct.volume import Volume
from nodulecad.errors import InvalidInputError

T = TypeVar("T")


def analyse(
    lists: Sequence[MarkerList],
    calibrations: Mapping[str, Calibration],
    learned: LearnedRule | None = None,
    *,
    age: float | None = None,
    sex: str | None = None,
    volumes: Sequence[Volume] = (),
    earlier: Sequence[Finding] = (),
    detector: str | None = None,
    partly_searched: bool = False,
) -> Analysis:
    """Fuse, measure and rank.

    Args:
        lists: In order of arrival. A system's later list replaces its earlier one, and so does a later field.
        learned: The stored rule that ``rule_name(lists)`` names, if that is no static one.
        age: From the study's images, for where no list gives it; ``sex`` likewise.
        volumes: The series' stacks, best first.
        earlier: Its last findings, whose measurements stand where their slices are no longer held.
        detector: Names our weights, if one of the lists is our own. Its scores are calibrated already.
        partly_searched: Our own search did not see all of the lungs.
    """
    systems = _systems(lists)
    patient = listed_patient(each.patient for each in lists).or_else(age, sex)
    fusion, notes = _fusion(lists, {system.name for system in systems}, calibrations, learned)
    if partly_searched:
        fusion = replace(fusion, half_blind=frozenset({OUR_SYSTEM}))
    frames = {each.frame_of_reference_uid for each in lists} - {None}
    in_frame = [volume for volume in volumes if frames <= {volume.frame_of_reference_uid}]
    if volumes and not in_frame:
        notes.append("Nothing was measured: a list and the series differ in their frame of reference.")
    volumes = [each for each in in_frame if each.frame_of_reference_uid == in_frame[0].frame_of_reference_uid]
    if volumes and volumes[0].gaps:
        notes.append(f"The series has {len(volumes[0].gaps)} gap(s); markers near one were not measured.")

    scored = score_lesions(examine(systems, fusion.calibrations, volumes, earlier), fusion, patient)
    notes += scored.notes
    if kept := sum(sighting.is_earlier for sighting in scored.sightings):
        notes.append(f"The slices have expired; {kept} finding(s) keep what was measured in them.")

    by_risk = can_rank_by_risk([scored])
    if not scored.sized.all():
        notes.append(
            "Markers without a size have no malignancy probability and no score; they are listed last."
            if by_risk
            else "Ranked by nodule score alone: a risk needs a size. Send diameters or the series."
        )
    built_in = {OUR_SYSTEM: detector}
    scales = built_in | {name: calibration.digest for name, calibration in fusion.calibrations.items()}
    used = {system.name: scales.get(system.name) for system in systems}
    notes += [
        f"{name} has no calibration: its scores were taken as they are." for name in used if not used[name]
    ]
    return Analysis(
        findings=ranked_findings(scored, by_risk=by_risk),
        ranked_by="risk" if by_risk else "nodule_score",
        rule=fusion.rule if isinstance(fusion.rule, str) else f"{rule_name(lists)} ({fusion.rule.digest})",
        brock_model=fusion.brock_model,
        calibrations=used,
        measured=bool(volumes or kept),
        notes=tuple(notes),
        detector=detector,
    )


def rule_name(lists: Sequence[MarkerList]) -> str:
    """The rule that the lists ask for."""
    return _latest(each.rule for each in lists) or DEFAULT_RULE


def check_list(
    marker_list: MarkerList, calibrations: Mapping[str, Calibration], learned: LearnedRule | None = None
) -> None:
    """Refuse now what ``analyse`` would refuse later: an unknown rule, or scores on no known scale."""
    fusion, _ = _fusion([marker_list], set(), calibrations, learned)
    for system in _systems([marker_list]):
        as_probabilities(system.name, system.marks.scores, fusion.calibrations.get(system.name))


def _latest(values: Iterable[T | None]) -> T | None:
    return next((value for value in reversed(list(values)) if value is not None), None)


def _systems(lists: Sequence[MarkerList]) -> list[System]:
    latest = {system.name: system for each in lists for system in each.systems}
    return [
        System(name=name, marks=Marks.of(system.markers), detects=system.detects or "any")
        for name, system in sorted(latest.items())
    ]


def listed_patient(stated: Iterable[Patient | None]) -> Patient:
    """Of the lists' patients, in order of arrival. A later one's field replaces an earlier one's."""
    fields: dict[str, Any] = {}
    for patient in filter(None, stated):
        fields |= patient.model_dump(exclude_none=True)
    return Patient(**fields)


def _fusion(
    lists: Sequence[MarkerList],
    names: set[str],
    calibrations: Mapping[str, Calibration],
    learned: LearnedRule | None,
) -> tuple[Fusion, list[str]]:
    """How to fuse, and a note if that is not what was asked for."""
    rule = rule_name(lists)
    model = _latest(each.brock_model for each in lists) or brock.DEFAULT_MODEL
    if rule in STATIC_RULES:
        return Fusion(calibrations=calibrations, rule=rule, brock_model=model), []
    if learned is None:
        raise InvalidInputError(
            "field rule: unknown rule; give sum, product, max or the name of a stored rule"
        )
    fusion = Fusion(calibrations={**calibrations, **learned.calibrations}, brock_model=model)
    if names == set(learned.calibrations):
        return replace(fusion, rule=learned), []
    if names - {OUR_SYSTEM} == set(learned.calibrations):
        note = f"The rule {rule} was fitted without {OUR_SYSTEM}, whose findings are shown beside the rule's."
        return replace(fusion, rule=learned), [note]
    needed = ", ".join(sorted(learned.calibrations))
    return fusion, [
        f"The sum rule was used: the rule {rule} needs lists from exactly these systems: {needed}."
    ]
