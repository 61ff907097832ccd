"""A share, with its interval."""

import math
from dataclasses import dataclass
from typing import Self

Z_95 = 1.959964
_DECIMALS = 5


@dataclass(frozen=True, kw_only=True)
class Share:
    """``count`` of ``total``, with Wilson's 95% interval (JASA 1927;22:209). Nothing has no share."""

    count: int
    total: int
    share: float | None = None
    low: float | None = None
    high: float | None = None

    @classmethod
    def of(cls, count: int, total: int) -> Self:
        if not total:
            return cls(count=count, total=total)
        widened = total + Z_95**2
        centre = (count + Z_95**2 / 2) / widened
        margin = Z_95 * math.sqrt(count * (total - count) / total + Z_95**2 / 4) / widened
        share, low, high = (
            abs(round(x, _DECIMALS)) for x in (count / total, centre - margin, centre + margin)
        )
        return cls(count=count, total=total, share=share, low=low, high=high)

    def __str__(self) -> str:
        if self.share is None:
            return "none"
        return f"{self.share:.0%} ({self.low:.0%} to {self.high:.0%})"
