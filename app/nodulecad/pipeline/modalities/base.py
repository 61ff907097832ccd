"""What the pipeline asks of a modality."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy.orm import Session

from nodulecad.messages.marks import Mark
from nodulecad.pipeline.execution.pool import WorkerPool
from nodulecad.pipeline.modalities.outcome import Outcome
from nodulecad.pipeline.runtime import Runtime
from nodulecad.results.ct import CtResult
from nodulecad.results.radiograph import RadiographResult
from nodulecad.settings import Settings
from nodulecad.storage.tables import Input, JsonObject, StoredAnalysis


@dataclass(frozen=True, kw_only=True)
class Outcomes:
    """What one analysis gives. The two differ only where a marker list was uploaded for trial.

    Attributes:
        shown: For the markers document and the review page.
        delivered: For the destinations. None where all that was analysed is on trial.
    """

    shown: Outcome
    delivered: Outcome | None


@dataclass(frozen=True, kw_only=True)
class PictureRequest:
    """``max_side`` is for a radiograph; the frame and the circle, in SCOORD pixels, for a CT slice."""

    max_side: int
    x: float | None = None
    y: float | None = None
    radius_px: float | None = None
    frame: int = 1


class Modality(ABC):
    """When an input is ready, how it is analysed and reported, and whether it can be again."""

    def is_scan(self, row: Input) -> bool:
        """Whether its job takes so long that it must be kept out of the radiographs' way."""
        return False

    def seconds_until_ready(self, runtime: Runtime, session: Session, row: Input) -> float:
        return 0

    def prepare_again(self, runtime: Runtime, session: Session, row: Input) -> None:  # noqa: B027
        """Somebody has asked for it to be analysed with today's models."""

    def settle(self, session: Session, row: Input, outcome: Outcome) -> Sequence[Input]:
        """Before its report is recorded: adjust the study's other inputs, and name those that fall due."""
        return ()

    @abstractmethod
    def can_analyse(self, session: Session, row: Input) -> bool:
        """Whether what an analysis needs is stored."""

    @abstractmethod
    def analyse(self, runtime: Runtime, pool: WorkerPool, row: Input, *, urgent: bool) -> Outcomes:
        """Gather what is stored, and have a child process work on it. No transaction is open."""

    @abstractmethod
    def try_model(self, runtime: Runtime, pool: WorkerPool, row: Input, settings: Settings) -> Outcome:
        """What the model of these settings makes of it. Nothing is stored."""

    @abstractmethod
    def detector_of(self, session: Session, row: Input, analysis: StoredAnalysis) -> str | None:
        """The name of our weights behind its latest analysis. None where no model of ours would search it."""

    @abstractmethod
    def has_expired(self, session: Session, row: Input) -> bool:
        """Whether its images have been deleted."""

    @abstractmethod
    def failed(self, session: Session, row: Input, failure: Outcome) -> Outcomes:
        """Who is told of an analysis that raised."""

    @abstractmethod
    def has_images(self, row: Input) -> bool:
        """Whether images of it were received, even if they have expired since."""

    @abstractmethod
    def is_unanswered(self, session: Session, row: Input) -> bool:
        """Whether it is a chest that was left without an analysis, so that its study is not clear."""

    @abstractmethod
    def marker_fields(self, row: Input, candidate: JsonObject) -> JsonObject:
        """A stored candidate as the markers document has it."""

    @abstractmethod
    def report_formats(self, wanted: Sequence[str]) -> Sequence[str]:
        """What a destination gets that asks for these."""

    @abstractmethod
    def stored_result(self, content: JsonObject) -> RadiographResult | CtResult: ...

    @abstractmethod
    def marks(self, content: JsonObject) -> Sequence[Mark]:
        """Those of a stored result, as a message lists them."""

    @abstractmethod
    def report_sources(self, session: Session, row: Input) -> Sequence[str]:
        """The names of the stored files that its reports are built on."""

    @abstractmethod
    def picture(self, file: Path, request: PictureRequest) -> Callable[[], bytes]:
        """The work that makes a PNG of one of its images."""
