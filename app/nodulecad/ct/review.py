"""A series' findings as one reader has judged and corrected them, with risk and Lung-RADS reckoned anew."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from nodulecad.ct.findings import Finding, side_of
from nodulecad.ct.fusion.grouping import UNSIZED_RADIUS_MM
from nodulecad.ct.growth.categories import with_prior
from nodulecad.ct.growth.changes import Prior
from nodulecad.ct.lists import MAX_AGE, BrockModel, Document, Length, ListedMarker, Lobe, NoduleType, Patient
from nodulecad.ct.marks import Marks, known
from nodulecad.ct.ranking import CALCIFIED_RISK
from nodulecad.ct.risk import brock
from nodulecad.ct.risk.lung_rads import GROWTH_MM, lung_rads, type_to_rate


class Corrections(Document):
    """What a reader says of a finding in place of what was measured or listed. Null leaves that as it is."""

    long_axis_mm: Length | None = None
    short_axis_mm: Length | None = None
    solid_part_mm: Length | None = Field(default=None, description="The mean of its two axes.")
    type: NoduleType | None = None
    lobe: Lobe | None = None
    spiculated: bool | None = None

    @model_validator(mode="after")
    def _has_both_axes(self) -> Self:
        if (self.long_axis_mm is None) != (self.short_axis_mm is None):
            raise ValueError("a size needs both the long and the short axis")
        if (self.short_axis_mm or 0) > (self.long_axis_mm or 0):
            raise ValueError("the short axis cannot be longer than the long axis")
        if (self.solid_part_mm or 0) > (self.long_axis_mm or math.inf):
            raise ValueError("the solid part cannot be larger than the nodule")
        return self

    @property
    def subjects(self) -> list[str]:
        """In words."""
        values = {
            "size": self.long_axis_mm,
            "solid part": self.solid_part_mm,
            "type": self.type,
            "lobe": self.lobe,
            "spiculation": self.spiculated,
        }
        return [name for name, value in values.items() if value is not None]


class RiskFactors(Document):
    """The patient's. Null leaves one as the images' header or a marker list gives it."""

    age: float | None = Field(default=None, ge=0, le=MAX_AGE, description="In years.")
    sex: Literal["M", "F"] | None = None
    family_history: bool | None = Field(default=None, description="Of lung cancer.")
    emphysema: bool | None = None

    def applied_to(self, patient: Patient) -> Patient:
        return patient.model_copy(update=self.model_dump(exclude_none=True))


class Judgement(Document):
    """A verdict, with the finding as it was when the reader saw it, so that no later analysis alters it.

    The finding has no ``prior``, since the earlier study may be erased while this is kept.
    """

    verdict: Literal["accepted", "rejected", "added"]
    finding: Finding
    corrections: Corrections = Corrections()


class Reading(Document):
    """All that one reader has said of a series."""

    reader: str
    judgements: tuple[Judgement, ...] = ()
    risk_factors: RiskFactors = RiskFactors()


@dataclass(frozen=True)
class Judged:
    """``rank`` is that of the candidate which it stands for, from 1."""

    finding: Finding
    judgement: Judgement | None
    rank: int | None

    @property
    def is_undecided(self) -> bool:
        return self.judgement is None and self.finding.shown

    @property
    def is_reported(self) -> bool:
        return self.judgement.verdict != "rejected" if self.judgement else self.finding.shown


def apply_reading(
    candidates: Sequence[Finding], reading: Reading, patient: Patient, model: BrockModel
) -> list[Judged]:
    """Each candidate in its turn, then the reader's nodules that are none of them."""
    matches = _matches(candidates, reading.judgements)
    rows = [_judged(each, matches.get(index), index + 1) for index, each in enumerate(candidates)]
    rows += [
        _judged(each.finding, each, None)
        for each in reading.judgements
        if each.verdict != "rejected" and not any(each is matched for matched in matches.values())
    ]
    count = sum(row.is_reported and not row.finding.disputed for row in rows)
    findings = _with_risks(
        [row.finding for row in rows], reading.risk_factors.applied_to(patient), count, model
    )
    return [replace(row, finding=finding) for row, finding in zip(rows, findings, strict=True)]


def is_same_nodule(one: Finding, other: Finding) -> bool:
    """Whether each holds the other's centre."""
    radius = min(one.diameter_mm or 0, other.diameter_mm or 0) / 2
    return _distance(one, other) <= max(radius, UNSIZED_RADIUS_MM)


def _distance(one: Finding, other: Finding) -> float:
    return math.dist(one.position, other.position)


def _matches(candidates: Sequence[Finding], judgements: Sequence[Judgement]) -> dict[int, Judgement]:
    """By candidate, nearest first. A new analysis may have moved one a little."""
    pairs = sorted(
        (_distance(candidate, judgement.finding), index, which)
        for index, candidate in enumerate(candidates)
        for which, judgement in enumerate(judgements)
        if is_same_nodule(candidate, judgement.finding)
    )
    taken: dict[int, int] = {}
    for _, index, which in pairs:
        if index not in taken and which not in taken.values():
            taken[index] = which
    return {index: judgements[which] for index, which in taken.items()}


def _judged(candidate: Finding, judgement: Judgement | None, rank: int | None) -> Judged:
    if judgement is None or judgement.verdict == "rejected":
        return Judged(candidate, judgement, rank)
    finding = corrected(judgement)
    kind = type_to_rate(finding.type, finding.measured_type)
    category = lung_rads(
        kind, finding.mean_diameter_mm, finding.solid_part_mm, calcified=_is_calcified(finding)
    )
    # A nodule that the reader added was reported under its own UID, before any system marked it.
    first, second = (finding, candidate) if judgement.verdict == "added" else (candidate, finding)
    tracking_uid = first.tracking_uid or second.tracking_uid
    finding = finding.model_copy(
        update={"lung_rads": category, "disputed": False, "tracking_uid": tracking_uid}
    )
    enlarged_mm = (finding.mean_diameter_mm or 0) - (judgement.finding.mean_diameter_mm or 0)
    return Judged(with_prior(finding, _doubted(candidate.prior, enlarged_mm)), judgement, rank)


def _doubted(prior: Prior | None, enlarged_mm: float) -> Prior | None:
    """A nodule is not called stable if the reader's size would make it a growing one."""
    if prior is None or prior.change not in ("stable", "shrinking"):
        return prior
    if enlarged_mm + (prior.change_mm or 0) <= GROWTH_MM:
        return prior
    reason = "The reader found it larger than it was measured"
    return prior.model_copy(update={"change": "uncertain", "reason": reason, "stepped_lung_rads": None})


def corrected(judgement: Judgement) -> Finding:
    """Its finding with the reader's values. The risk and the category have yet to follow."""
    finding, corrections = judgement.finding, judgement.corrections
    values: dict[str, Any] = corrections.model_dump(exclude_none=True)
    if corrections.long_axis_mm and corrections.short_axis_mm:
        mean_mm = (corrections.long_axis_mm + corrections.short_axis_mm) / 2
        values |= {"diameter_mm": mean_mm, "mean_diameter_mm": mean_mm, "volume_mm3": None}
        values["risk_size_mm"] = corrections.long_axis_mm
    if corrections.type:  # The reader has seen it, so what was measured of its make-up no longer counts.
        values["measured_type"] = None
        values["flags"] = tuple(flag for flag in finding.flags if flag != "calcified")
    if finding.measured_type != "part-solid" and values.keys() & {"type", "long_axis_mm"}:
        values.setdefault("solid_part_mm", None)
    if corrections.lobe:
        values |= {"lobe_estimated": False, "side": side_of(corrections.lobe)}
    return finding.model_copy(update=values)


def _is_calcified(finding: Finding) -> bool:
    return "calcified" in finding.flags


def _with_risks(
    findings: Sequence[Finding], patient: Patient, count: int, model: BrockModel
) -> list[Finding]:
    described = [{name: getattr(each, name) for name in ("type", "lobe", "spiculated")} for each in findings]
    markers = [
        ListedMarker.model_construct(
            x=0, y=0, z=0, score=0, long_axis_mm=each.risk_size_mm or each.diameter_mm, **nodule
        )
        for each, nodule in zip(findings, described, strict=True)
    ]
    risks = map(known, brock.malignancy(Marks.of(markers), patient, count, model))
    reckoned = []
    for finding, nodule, risk in zip(findings, described, risks, strict=True):
        if risk is None:
            reckoned.append(finding)
            continue
        capped = min(risk, CALCIFIED_RISK) if _is_calcified(finding) else risk
        assumptions = brock.assumptions(patient, nodule, count, model)
        values = {
            "malignancy_probability": capped,
            "score": capped * finding.nodule_score,
            "assumed": tuple(assumptions),
            "assumptions": tuple(assumptions.values()),
            "age_outside_model": brock.is_age_outside(patient),
        }
        reckoned.append(finding.model_copy(update=values))
    return reckoned
