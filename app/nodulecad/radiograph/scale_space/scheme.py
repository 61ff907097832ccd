"""Table 2: the four variations of the method."""

from enum import StrEnum


class Scheme(StrEnum):
    """Which of the two optional stages run. The paper recommends ``SELECTION``."""

    BASIC = "basic"
    SEGMENTATION = "segmentation"
    SELECTION = "selection"
    BOTH = "both"

    @property
    def selects(self) -> bool:
        return self in (Scheme.SELECTION, Scheme.BOTH)

    @property
    def segments(self) -> bool:
        return self in (Scheme.SEGMENTATION, Scheme.BOTH)
