"""The quality page's figures for Prometheus. No label takes more values as time goes by."""

import threading
import time
from collections.abc import Sequence
from datetime import date

from prometheus_client.core import GaugeMetricFamily

from nodulecad.pipeline.quality.figures import SCORE_BINS, Figures
from nodulecad.pipeline.quality.summary import DEFAULT_WEEKS, Quality, monday_of, quality_of
from nodulecad.storage.database import Database
from nodulecad.storage.tables import now

_KEPT_SECONDS = 60
_KEPT_FROM_INPUTS = 2000
"""Fewer take no time to count."""

_GROUP = ("modality", "by", "group")
_FAMILIES = {
    "inputs": ("Of the quality page's period, by outcome", (*_GROUP, "outcome")),
    "share": ("With the ends of its 95% interval", (*_GROUP, "measure", "statistic")),
    "reasons": ("Inputs without an answer", (*_GROUP, "outcome", "reason")),
    "scores": ("Analysed inputs, by tenth of their suspicion", (*_GROUP, "from")),
    "seconds": ("From a live input's arrival to its first result or report", (*_GROUP, "to", "statistic")),
    "departures": ("Devices and weeks that depart from the rest", ("modality",)),
    "departure": ("Its share less that of the rest", ("modality", "measure", "device", "weeks_ago")),
}
_Families = dict[str, GaugeMetricFamily]


class QualityMetrics:
    """Counts a large store once a minute at most, however many scrape."""

    def __init__(self, database: Database) -> None:
        self._database = database
        self._counting = threading.Lock()
        self._families: Sequence[GaugeMetricFamily] = ()
        self._kept_until = 0.0

    def collect(self) -> Sequence[GaugeMetricFamily]:
        with self._counting:
            if time.monotonic() >= self._kept_until:
                with self._database.reading() as session:
                    quality = quality_of(session)
                self._families = _families(quality)
                if sum(part.overall.inputs for _, part in quality.modalities()) >= _KEPT_FROM_INPUTS:
                    self._kept_until = time.monotonic() + _KEPT_SECONDS
            return self._families


def _families(quality: Quality) -> list[GaugeMetricFamily]:
    families = {
        name: GaugeMetricFamily(f"nodulecad_quality_{name}", help_text, labels=labels)
        for name, (help_text, labels) in _FAMILIES.items()
    }
    for modality, part in quality.modalities():
        for by, figures in part.groups():
            group = _weeks_ago(date.fromisoformat(figures.name)) if by == "week" else figures.name
            if by != "week" or group in ("0", "1"):
                _add_group(families, [modality, by, group], figures)
        families["departures"].add_metric([modality], len(part.departures))
        for each in part.departures:
            weeks_ago = _weeks_ago(each.week) if each.week else "all"
            if weeks_ago:
                labels = [modality, each.measure, "(all)" if each.device is None else each.device, weeks_ago]
                families["departure"].add_metric(labels, (each.observed.share or 0) - each.expected)
    return list(families.values())


def _weeks_ago(monday: date) -> str:
    """Empty for a week that is ahead, or long past."""
    weeks = (monday_of(now().date()) - monday).days // 7
    return str(weeks) if 0 <= weeks < DEFAULT_WEEKS else ""


def _add_group(families: _Families, group: list[str], figures: Figures) -> None:
    def add(family: str, labels: Sequence[str], value: float | None) -> None:
        if value is not None:
            families[family].add_metric([*group, *labels], value)

    for outcome in ("waiting", "out_of_scope", "analysed"):
        add("inputs", [outcome], getattr(figures, outcome))
    for outcome in ("skipped", "failed"):
        add("inputs", [outcome], figures.shares[outcome].count)
    for measure, share in figures.shares.items():
        for statistic in ("share", "low", "high"):
            add("share", [measure, statistic], getattr(share, statistic))
    for reason in figures.reasons:
        add("reasons", [reason.outcome, reason.kind], reason.count)
    for index, count in enumerate(figures.scores):
        add("scores", [str(index / SCORE_BINS)], count)
    for end, wait in (("result", figures.seconds_to_result), ("report", figures.seconds_to_report)):
        for statistic in ("median", "low", "high", "p95"):
            add("seconds", [end, statistic], getattr(wait, statistic))
