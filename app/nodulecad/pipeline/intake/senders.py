"""Who hands something in, and what they are given for it."""

from dataclasses import dataclass

from nodulecad.storage.audit import Actor


@dataclass(frozen=True, kw_only=True)
class Sender:
    """
    Attributes:
        deliver: The results are to go to the destinations.
        waits: Someone is waiting for the answer, so the work goes before what was pushed.
        force: What would be skipped is to be analysed.
        background: The work goes behind all live work.
        fetched: We asked the archive for it, so it must not bring back a study that was erased.
    """

    actor: Actor
    deliver: bool = True
    waits: bool = False
    force: bool = False
    background: bool = False
    fetched: bool = False

    @property
    def is_live(self) -> bool:
        """Neither a back-fill nor a prior, which is fetched without delivery."""
        return not self.background and (self.deliver or not self.fetched)


@dataclass(frozen=True, kw_only=True)
class Receipt:
    """Attributes:
    input_uid: Of the input that a held object passes to, if it turns out to be a resend.
    file: Has the object's bytes. None for a marker list that came as text.
    """

    study_uid: str
    input_id: int
    input_uid: str
    file: str | None = None
    slice_count: int = 0
