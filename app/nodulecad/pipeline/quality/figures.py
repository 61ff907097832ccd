"""The figures of one group of inputs, such as a week's or a device's."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray

from nodulecad.evaluation.proportions import Z_95, Share
from nodulecad.pipeline.quality.reasons import NOT_SEARCHED, ReasonKind, kind_of
from nodulecad.storage.quality import Batch
from nodulecad.storage.tables import WAITING, Status

Unanswered = Literal["skipped", "failed", "out_of_scope"]

SCORE_BINS = 10
SHARES = {
    "flagged": ("flagged", "searched"),
    "partly_seen": ("partly_seen", "concluded"),
    "skipped": ("skipped", "concluded"),
    "failed": ("failed", "concluded"),
    "agrees_with_readers": ("agreed", "judged"),
    "flagged_confirmed": ("flagged_confirmed", "flagged_judged"),
    "unflagged_confirmed": ("unflagged_confirmed", "unflagged_judged"),
    "readers_agree": ("undisputed", "read_twice"),
}
"""Each share's numerator and denominator among a tally's counts."""


@dataclass(kw_only=True, eq=False)
class Tally:
    """The inputs of one week, device and model."""

    week: date
    device: str
    model: str
    counts: Counter[str] = field(default_factory=Counter)
    reasons: Counter[tuple[Unanswered, ReasonKind]] = field(default_factory=Counter)
    scores: list[NDArray[np.float64]] = field(default_factory=list)
    result_seconds: list[NDArray[np.float64]] = field(default_factory=list)
    report_seconds: list[NDArray[np.float64]] = field(default_factory=list)

    def add(self, batch: Batch) -> None:
        self.counts["inputs"] += batch.inputs
        if batch.status in WAITING:
            self.counts["waiting"] += batch.inputs
            return
        outcome = self._add_analysed(batch) if batch.status is Status.DONE else self._add_unanswered(batch)
        self.counts[outcome] += batch.inputs
        if outcome != "out_of_scope":
            self.counts["concluded"] += batch.inputs
            self.result_seconds.append(batch.result_seconds)
            self.report_seconds.append(batch.report_seconds)

    def _add_analysed(self, batch: Batch) -> str:
        self.scores.append(batch.scores)
        self.counts.update(
            searched=batch.inputs,
            flagged=batch.flagged,
            partly_seen=batch.partly_seen,
            read=batch.read,
            read_twice=batch.read_twice,
            undisputed=batch.read_twice - batch.disputed,
            judged=batch.judged,
            agreed=batch.flagged_confirmed + batch.unflagged_confirmed,
            flagged_judged=batch.flagged_judged,
            flagged_confirmed=batch.flagged_confirmed,
            unflagged_judged=batch.judged - batch.flagged_judged,
            unflagged_confirmed=batch.unflagged_confirmed,
        )
        return "analysed"

    def _add_unanswered(self, batch: Batch) -> Unanswered:
        kind = NOT_SEARCHED if batch.status is Status.STORED else kind_of(batch.reason)
        outcome: Unanswered = "failed" if batch.status is Status.FAILED else "skipped"
        if outcome == "skipped" and (kind.out_of_scope or batch.is_chest is False):
            outcome = "out_of_scope"
        elif kind.lungs_partly_seen:
            # One with a mark would have been analysed, so the share flagged must count these too.
            self.counts.update(partly_seen=batch.inputs, searched=batch.inputs)
        self.reasons[outcome, kind] += batch.inputs
        return outcome


@dataclass(frozen=True, kw_only=True)
class Wait:
    """In seconds. ``low`` and ``high`` are the median's 95% interval, where there are enough for one."""

    count: int
    median: float | None = None
    low: float | None = None
    high: float | None = None
    p95: float | None = None

    @classmethod
    def of(cls, seconds: NDArray[np.float64]) -> Self:
        count, ordered = len(seconds), np.sort(seconds)
        if not count:
            return cls(count=0)
        # The median's rank among the values is binomial. The half corrects for its being whole.
        outside = math.floor((count + 1 - Z_95 * math.sqrt(count)) / 2)
        low, high = ordered[[outside - 1, -outside]].tolist() if outside > 0 else (None, None)
        median = round(float(ordered[(count - 1) // 2] + ordered[count // 2]) / 2, 3)
        return cls(
            count=count, median=median, low=low, high=high, p95=float(ordered[math.ceil(0.95 * count) - 1])
        )


@dataclass(frozen=True, kw_only=True)
class ReasonCount:
    outcome: Unanswered
    kind: str
    words: str
    count: int


@dataclass(frozen=True, kw_only=True)
class Figures:
    """Of one group of inputs. Each figure is explained in docs/quality.md."""

    name: str
    inputs: int
    waiting: int
    out_of_scope: int
    analysed: int
    read: int
    shares: dict[str, Share]
    reasons: list[ReasonCount]
    scores: list[int]
    seconds_to_result: Wait
    seconds_to_report: Wait

    @classmethod
    def of(cls, name: str, tallies: Sequence[Tally]) -> Self:
        counts: Counter[str] = Counter()
        reasons: Counter[tuple[Unanswered, ReasonKind]] = Counter()
        for tally in tallies:
            counts.update(tally.counts)
            reasons.update(tally.reasons)

        def joined(values: str) -> NDArray[np.float64]:
            return np.concatenate([[], *(part for tally in tallies for part in getattr(tally, values))])

        bins = np.clip(joined("scores") * SCORE_BINS, 0, SCORE_BINS - 1).astype(int)
        return cls(
            name=name,
            inputs=counts["inputs"],
            waiting=counts["waiting"],
            out_of_scope=counts["out_of_scope"],
            analysed=counts["analysed"],
            read=counts["read"],
            shares={
                share: Share.of(counts[count], counts[total]) for share, (count, total) in SHARES.items()
            },
            reasons=[
                ReasonCount(outcome=outcome, kind=kind.name, words=kind.words, count=count)
                for (outcome, kind), count in reasons.most_common()
            ],
            scores=np.bincount(bins, minlength=SCORE_BINS).tolist(),
            seconds_to_result=Wait.of(joined("result_seconds")),
            seconds_to_report=Wait.of(joined("report_seconds")),
        )
