"""What a comparison shows: marks gained and lost, changed answers, and both models against the readers.

Readers' feedback is read afresh each time, so reading the studies that differ sharpens a finished comparison.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Self

from pydantic import BaseModel, Field

from nodulecad.pipeline.review_links import study_link
from nodulecad.pipeline.runs.control import RunProgress, candidate_of, progress_of
from nodulecad.pipeline.runs.trying import TriedResult, TriedResults
from nodulecad.pipeline.runtime import Runtime
from nodulecad.storage.audit import Actor
from nodulecad.storage.feedback import Label, ReviewedImage
from nodulecad.storage.marks import geometry_of, pair_marks
from nodulecad.storage.run_results import (
    ComparedGroup,
    ComparedItem,
    Listed,
    compared_groups,
    compared_items,
    listed_item_ids,
)
from nodulecad.storage.tables import Answer, Input, InputKind, Status

_PAGE = 500

CSV_COLUMNS = (
    *("study_uid", "input_uid", "kind", "study_date", "model_before", "model_after"),
    *("answer_before", "answer_after", "best_mark_before", "best_mark_after", "kept", "gained", "lost"),
    *("readers_label", "nodules", "found_before", "found_after", "false_marks_before", "false_marks_after"),
    "link",
)


class AgainstReaders(BaseModel):
    """One model's marks, on inputs that the readers have agreed on."""

    nodules_found: int = 0
    false_marks: int = Field(
        default=0, description="On a place that was rejected, or on an input read as normal."
    )
    unjudged_marks: int = Field(default=0, description="Where no reader has said anything.")
    normals_flagged: int = 0

    def __add__(self, other: Self) -> "AgainstReaders":
        return AgainstReaders(**{name: count + getattr(other, name) for name, count in self})


class ReadersView(BaseModel):
    label: Label
    nodules: int
    before: AgainstReaders
    after: AgainstReaders


class ComparedInput(BaseModel):
    study_uid: str
    input_uid: str
    kind: InputKind
    study_date: str
    link: str = Field(description="To the study on the review page.")
    before: TriedResult = Field(description="The result that stood, with the candidates that were shown.")
    after: TriedResult = Field(description="The candidate model's, with every candidate.")
    kept: int
    gained: int
    lost: int
    readers: ReadersView | None = Field(description="Null while it is unread, disputed or left open.")

    def csv_row(self) -> list[object]:
        """In the order of ``CSV_COLUMNS``."""
        both, read = (self.before, self.after), self.readers
        judged: list[object] = [None] * 6
        if read:
            judged = [read.label, read.nodules, read.before.nodules_found, read.after.nodules_found]
            judged += [read.before.false_marks, read.after.false_marks]
        return [
            *(self.study_uid, self.input_uid, self.kind, self.study_date),
            *(each.model for each in both),
            *(each.answer for each in both),
            *(max((mark["score"] for mark in each.shown), default=None) for each in both),
            *(self.kept, self.gained, self.lost, *judged, self.link),
        ]


class AnswerChange(BaseModel):
    before: str
    after: str
    inputs: int


class ModalityComparison(BaseModel):
    kind: InputKind
    inputs: int
    models_before: dict[str, int] = Field(description="How many of the stored results each one made.")
    flagged_before: int
    flagged_after: int
    marks_kept: int
    marks_gained: int
    marks_lost: int
    changes: list[AnswerChange]
    read: int = Field(description="Inputs that the readers have agreed on. The next fields are of those.")
    nodules: int
    normals: int
    before: AgainstReaders
    after: AgainstReaders


class ModelComparison(BaseModel):
    """So far, while the run goes on."""

    run: RunProgress
    modalities: list[ModalityComparison]


def summarise_comparison(runtime: Runtime, run_id: int) -> ModelComparison:
    candidate_of(runtime, run_id)
    with runtime.database.reading() as session:
        counted, read_ids = compared_groups(session, run_id), listed_item_ids(session, run_id, "read")
    views: dict[InputKind, list[ReadersView]] = {each.kind: [] for each in counted}
    for page in _pages(runtime, read_ids, ""):
        for each in page:
            views[each.kind] += [each.readers] if each.readers else []
    modalities = [
        _of_modality(kind, [each for each in counted if each.kind is kind], read)
        for kind, read in views.items()
    ]
    return ModelComparison(run=progress_of(runtime, run_id), modalities=modalities)


def compared_inputs(
    runtime: Runtime, run_id: int, listed: Listed, site: str, actor: Actor, part: slice = slice(None)
) -> Iterator[ComparedInput]:
    """Oldest study first. ``site`` is the review page's address."""
    candidate_of(runtime, run_id)
    with runtime.database.reading() as session:
        item_ids = listed_item_ids(session, run_id, listed)[part]
    for page in _pages(runtime, item_ids, site):
        runtime.audit.record(actor, "list", *dict.fromkeys(each.study_uid for each in page))
        yield from page


def _pages(runtime: Runtime, item_ids: Sequence[int], site: str) -> Iterator[list[ComparedInput]]:
    for start in range(0, len(item_ids), _PAGE):
        with runtime.database.reading() as session:
            found = compared_items(session, item_ids[start : start + _PAGE])
        yield [_compared(each, site) for each in found]


def _compared(found: ComparedItem, site: str) -> ComparedInput:
    item, results = found.item, TriedResults.model_validate(found.item.results)
    return ComparedInput(
        study_uid=found.study_uid,
        input_uid=found.input_uid,
        kind=item.kind,
        study_date=found.study_date,
        link=study_link(site, found.study_uid),
        before=results.before,
        after=results.after,
        kept=item.kept or 0,
        gained=item.gained or 0,
        lost=item.lost or 0,
        readers=_readers_view(found, results) if found.entries else None,
    )


def _readers_view(found: ComparedItem, results: TriedResults) -> ReadersView | None:
    aspect = results.pixel_aspect
    reading = ReviewedImage(
        image=Input(status=Status.DONE),
        details={"pixel_aspect": aspect},
        candidates=results.before.shown,
        entries=found.entries,
    )
    if (label := reading.label(0)) is None:
        return None
    nodules = [geometry_of(each) for each in reading.lesions]
    rejected = [geometry_of(place.mark) for place in reading.places if not place.is_nodule]

    def judged(result: TriedResult) -> AgainstReaders:
        hits = pair_marks(result.shown, nodules, aspect)
        others = [mark for index, mark in enumerate(result.shown) if index not in hits]
        false_marks = len(others if label == "normal" else pair_marks(others, rejected, aspect))
        return AgainstReaders(
            nodules_found=len(hits),
            false_marks=false_marks,
            unjudged_marks=len(others) - false_marks,
            normals_flagged=label == "normal" and bool(others),
        )

    return ReadersView(
        label=label, nodules=len(nodules), before=judged(results.before), after=judged(results.after)
    )


def _of_modality(
    kind: InputKind, counted: Sequence[ComparedGroup], read: Sequence[ReadersView]
) -> ModalityComparison:
    models: Counter[str] = Counter()
    answers: Counter[tuple[str, str]] = Counter()
    for each in counted:
        models[each.model_before] += each.inputs
        answers[each.answer_before, each.answer_after] += each.inputs
    return ModalityComparison(
        kind=kind,
        inputs=models.total(),
        models_before=models,
        flagged_before=sum(each.inputs for each in counted if each.answer_before == Answer.CANDIDATES),
        flagged_after=sum(each.inputs for each in counted if each.answer_after == Answer.CANDIDATES),
        marks_kept=sum(each.kept for each in counted),
        marks_gained=sum(each.gained for each in counted),
        marks_lost=sum(each.lost for each in counted),
        changes=[
            AnswerChange(before=before, after=after, inputs=count)
            for (before, after), count in answers.most_common()
            if before != after
        ],
        read=len(read),
        nodules=sum(each.nodules for each in read),
        normals=sum(each.label == "normal" for each in read),
        before=sum((each.before for each in read), AgainstReaders()),
        after=sum((each.after for each in read), AgainstReaders()),
    )
