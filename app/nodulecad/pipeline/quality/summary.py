"""A period's figures by week, device and model, and what stands out among them."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, timedelta
from operator import attrgetter

import numpy as np
from sqlalchemy.orm import Session

from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.proportions import Share
from nodulecad.pipeline.quality.departures import Cells, Measure, find_outliers
from nodulecad.pipeline.quality.figures import SHARES, Figures, Tally
from nodulecad.storage.quality import Batch, batches, latest_study_date, studies_before
from nodulecad.storage.tables import InputKind, now

DEFAULT_WEEKS = 26
OTHERS = "(others)"
"""Stands for the devices, or the models, beyond the most used."""

_MOST_DEVICES, _MOST_MODELS = 50, 10
_WITHOUT_MODEL = "nodulecad-"
"""How a result's model starts where no detector ran."""

WATCHED = {
    "failed": ((1,), False),
    "skipped": ((1,), False),
    "partly_seen": ((1,), False),
    "flagged": ((1, -1), True),
    "agrees_with_readers": ((-1,), True),
}
"""The shares that are tested: the ways in which a departure matters, and whether they depend on the model."""


@dataclass(frozen=True, kw_only=True)
class Departure:
    """Of a device, a week, or one week of one device. ``expected`` is the share among the rest."""

    measure: str
    device: str | None
    week: date | None
    observed: Share
    expected: float


@dataclass(frozen=True, kw_only=True)
class ModalityQuality:
    """Weeks are oldest first, and named by their Monday. Devices and models are the most used first."""

    overall: Figures
    weeks: list[Figures]
    devices: list[Figures]
    models: list[Figures]
    departures: list[Departure]

    def groups(self) -> Iterable[tuple[str, Figures]]:
        """Each group's figures, after what it is grouped by."""
        lists = {"all": [self.overall], "week": self.weeks, "device": self.devices, "model": self.models}
        return ((by, figures) for by, listed in lists.items() for figures in listed)


@dataclass(frozen=True, kw_only=True)
class Quality:
    """``earlier_studies`` is how many are stored from before the period."""

    date_from: date
    date_to: date | None
    earlier_studies: int
    radiograph: ModalityQuality
    ct: ModalityQuality

    def modalities(self) -> Iterable[tuple[str, ModalityQuality]]:
        return (InputKind.RADIOGRAPH.value, self.radiograph), (InputKind.CT.value, self.ct)


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def quality_of(
    session: Session,
    *,
    weeks: int = DEFAULT_WEEKS,
    date_from: date | None = None,
    date_to: date | None = None,
    device: str | None = None,
    model: str | None = None,
) -> Quality:
    """Without ``date_from``, of so many weeks up to ``date_to``, or else up to the latest study.

    ``device`` and ``model`` narrow the figures. Departures are always sought among all inputs.
    """
    if date_from is None:
        last_monday = monday_of(date_to or latest_study_date(session) or now().date())
        date_from = date.fromordinal(max(last_monday.toordinal() - 7 * (weeks - 1), 1))
    if date_to and date_to < date_from:
        raise InvalidInputError("date_to is before date_from")
    found = list(batches(session, date_from, date_to or date.max))

    def of_kind(kind: InputKind) -> ModalityQuality:
        tallies = _tallies([batch for batch in found if batch.kind is kind])
        chosen = [each for each in tallies if device in (None, each.device) and model in (None, each.model)]
        return ModalityQuality(
            overall=Figures.of("", chosen),
            weeks=sorted(_grouped(chosen, lambda tally: tally.week.isoformat()), key=attrgetter("name")),
            devices=_grouped(chosen, attrgetter("device")),
            models=_grouped(chosen, attrgetter("model")),
            departures=[
                each for each in _departures(tallies) if device is None or each.device in (None, device)
            ],
        )

    return Quality(
        date_from=date_from,
        date_to=date_to,
        earlier_studies=studies_before(session, date_from),
        radiograph=of_kind(InputKind.RADIOGRAPH),
        ct=of_kind(InputKind.CT),
    )


def _tallies(found: Sequence[Batch]) -> list[Tally]:
    devices = _bounded([batch.device for batch in found], found, _MOST_DEVICES)
    models = ["" if batch.model.startswith(_WITHOUT_MODEL) else batch.model for batch in found]
    tallies: dict[tuple[date, str, str], Tally] = {}
    for batch, device, model in zip(found, devices, _bounded(models, found, _MOST_MODELS), strict=True):
        if (key := (batch.week, device, model)) not in tallies:
            tallies[key] = Tally(week=batch.week, device=device, model=model)
        tallies[key].add(batch)
    return list(tallies.values())


def _bounded(names: Sequence[str], found: Sequence[Batch], most: int) -> list[str]:
    """A sender can make up any number of names."""
    volumes: Counter[str] = Counter()
    for name, batch in zip(names, found, strict=True):
        volumes[name] += batch.inputs
    kept = set(sorted(volumes, key=lambda name: (-volumes[name], name))[:most])
    return [name if name in kept else OTHERS for name in names]


def _grouped(tallies: Sequence[Tally], name_of: Callable[[Tally], str]) -> list[Figures]:
    groups = defaultdict(list)
    for tally in tallies:
        groups[name_of(tally)].append(tally)
    figures = (Figures.of(name, members) for name, members in groups.items())
    return sorted(figures, key=lambda each: (-each.inputs, each.name))


def _departures(tallies: Sequence[Tally]) -> list[Departure]:
    if not tallies:
        return []
    (devices, device), (weeks, week), (_, model) = (
        np.unique([str(getattr(tally, key)) for tally in tallies], return_inverse=True)
        for key in ("device", "week", "model")
    )
    measures = {}
    for name, (signs, by_model) in WATCHED.items():
        count, total = (np.array([tally.counts[part] for tally in tallies]) for part in SHARES[name])
        measures[name] = Measure(count=count, total=total, signs=signs, by_model=by_model)
    return [
        Departure(
            measure=each.measure,
            device=None if each.device is None else str(devices[each.device]),
            week=None if each.week is None else date.fromisoformat(weeks[each.week]),
            observed=Share.of(each.count, each.total),
            expected=round(each.expected, 5),
        )
        for each in find_outliers(Cells(device=device, week=week, model=model), measures)
    ]
