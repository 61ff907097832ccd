"""Readers' feedback on radiographs and CT series, and the reference standard that follows from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, Self

from sqlalchemy import delete, select
from sqlalchemy.orm import Session

from nodulecad.errors import ConflictError, InvalidInputError, NotFoundError
from nodulecad.radiograph.markers import DEFAULT_FALSE_MARKS_PER_IMAGE
from nodulecad.storage.agreement import ANSWERS, SAYS_NODULE, Place, Reader, places_of, review_of
from nodulecad.storage.marks import GEOMETRY, geometry_of, is_shown, pair_marks
from nodulecad.storage.reports import latest_reports
from nodulecad.storage.studies import candidates_of, inputs_of, latest_analyses, summarise
from nodulecad.storage.tables import Feedback, Input, InputKind, JsonObject, Review, Status, Study, Verdict

Label = Literal["nodules", "normal"]

_ON_A_MARK = (Verdict.ACCEPTED, Verdict.REJECTED)
SAME_PLACE = 0.5
"""In pixels of a radiograph, or in mm of a CT."""


@dataclass(frozen=True, kw_only=True)
class ReviewedImage:
    """A radiograph or a CT series, its latest candidates, and all that readers said of it, oldest first."""

    image: Input
    details: JsonObject
    candidates: Sequence[JsonObject]
    entries: Sequence[Feedback]

    @cached_property
    def places(self) -> list[Place]:
        return places_of(self.entries, self.details.get("pixel_aspect", 1))

    @cached_property
    def moved_markers(self) -> dict[int, JsonObject]:
        """By index in ``places``: today's candidate for a marker of an earlier analysis that was judged."""
        judged = [
            {_position(each) for each in place.entries if each.verdict in _ON_A_MARK} for place in self.places
        ]
        centres = set(map(_centre, self.candidates))
        left = [index for index, positions in enumerate(judged) if positions and not positions & centres]
        free = [
            each for each in self.candidates if not any(_centre(each) in positions for positions in judged)
        ]
        marks = [geometry_of(self.places[index].mark) for index in left]
        pairs = pair_marks(marks, free, self.details.get("pixel_aspect", 1), reach=min)
        return {left[mark]: free[candidate] for mark, candidate in pairs.items()}

    @property
    def review(self) -> Review:
        return review_of(self.entries, self.details.get("pixel_aspect", 1))

    @property
    def lesions(self) -> list[Feedback]:
        """One entry for each nodule that no reader disputes."""
        return [place.mark for place in self.places if place.is_nodule]

    @property
    def reader_count(self) -> int:
        return len({Reader.of(entry) for entry in self.entries if entry.verdict in ANSWERS})

    def has_nodule(self, false_marks_per_image: float | None) -> bool | None:
        """The ``label`` at the operating point of its report, if that has one, whatever its status is now."""
        rate = DEFAULT_FALSE_MARKS_PER_IMAGE if false_marks_per_image is None else false_marks_per_image
        label = self._label(rate)
        return None if label is None else label == "nodules"

    def read_blind(self) -> Self:
        """With only what readers said before they saw the marks."""
        return replace(self, entries=[entry for entry in self.entries if entry.blind])

    def label(self, false_marks_per_image: float) -> Label | None:
        """None while readers disagree. Silence on an image makes nothing normal."""
        if self.image.status is not Status.DONE:
            return None
        return self._label(false_marks_per_image, was_normal=self.image.has_nodule is False)

    def _label(self, false_marks_per_image: float, *, was_normal: bool = False) -> Label | None:
        """``was_normal`` is by the marks that the readers saw, of which another model may show none."""
        if self.review is Review.DISPUTED:
            return None
        if self.lesions:
            return "nodules"
        rejected = {_position(entry) for entry in self.entries if entry.verdict is Verdict.REJECTED}
        rejected |= {_centre(marker) for marker in self.moved_markers.values()}
        shown = {_centre(each) for each in self.candidates if is_shown(each, false_marks_per_image)}
        said_so = any(entry.verdict is Verdict.NORMAL for entry in self.entries)
        has_rejected_all = shown <= rejected if shown else was_normal and bool(rejected)
        return "normal" if said_so or has_rejected_all else None


def readings_of(session: Session, study: Study) -> list[ReviewedImage]:
    """One for each of its radiographs and CT series. One that is not analysed now keeps its entries."""
    analyses = latest_analyses(session, [study])
    images = inputs_of(session, study, InputKind.RADIOGRAPH, InputKind.CT)
    candidates = candidates_of(session, [analyses[row.id] for row in images if row.id in analyses])
    query = select(Feedback).where(Feedback.input_id.in_([row.id for row in images])).order_by(Feedback.id)
    entries = session.scalars(query).all()
    return [
        ReviewedImage(
            image=row,
            details=analyses[row.id].details if row.id in analyses else {},
            candidates=candidates[analyses[row.id].id] if row.id in analyses else [],
            entries=[entry for entry in entries if entry.input_id == row.id],
        )
        for row in images
    ]


def studies_with_feedback(session: Session) -> Sequence[Study]:
    with_feedback = select(Input.study_id).join(Feedback)
    return session.scalars(select(Study).where(Study.id.in_(with_feedback)).order_by(Study.id)).all()


def readers_of_all(session: Session, studies: Sequence[Study]) -> Sequence[tuple[int, str]]:
    """Each study's number with each name that has given feedback on it."""
    query = select(Input.study_id, Feedback.reader).join_from(Input, Feedback).distinct()
    query = query.where(Input.study_id.in_([study.id for study in studies]))
    return session.execute(query.order_by(Feedback.reader)).all()


def add_feedback(session: Session, study: Study, image_uid: str, entry: Feedback) -> None:
    """It replaces what the same reader said of the same place. The study must be locked."""
    reading = next((each for each in readings_of(session, study) if each.image.uid == image_uid), None)
    if reading is None:
        raise NotFoundError("The study has no radiograph or CT series with this UID")
    if reading.image.status is not Status.DONE:
        raise ConflictError("Only an image or series that has been analysed takes feedback")
    own = [each for each in reading.entries if Reader.of(each) == Reader.of(entry)]
    if entry.verdict is Verdict.NORMAL:
        if any(place.is_nodule for place in replace(reading, entries=own).places):
            raise ConflictError("You have accepted or added a nodule here: withdraw that first")
    elif entry.x is not None:
        _place_on(reading, entry)
    for earlier in own:
        if _subject(earlier) == _subject(entry):
            session.delete(earlier)
    entry.input_id = reading.image.id
    session.add(entry)
    _record_review(session, study)


def remove_feedback(session: Session, study: Study, number: int) -> Feedback:
    """The study must be locked."""
    entry = session.scalar(
        select(Feedback).join(Input).where(Input.study_id == study.id, Feedback.id == number)
    )
    if entry is None:
        raise NotFoundError("The study has no feedback with this ID")
    session.delete(entry)
    _record_review(session, study)
    return entry


def forget_feedback(session: Session, row: Input) -> None:
    session.execute(delete(Feedback).where(Feedback.input_id == row.id))
    row.review, row.sent_review, row.reader_count, row.has_nodule = Review.UNREAD, None, 0, None


def _record_review(session: Session, study: Study) -> None:
    session.flush()
    rates = {report.input_uid: report.false_marks_per_image for report in latest_reports(session, study)}
    for reading in readings_of(session, study):
        row = reading.image
        row.review, row.reader_count = reading.review, reading.reader_count
        row.has_nodule = reading.has_nodule(rates.get(row.uid))
    summarise(session, study)


def _place_on(reading: ReviewedImage, entry: Feedback) -> None:
    """A verdict takes the position and size of the mark that it is on. A drawn nodule must fit."""
    is_ct = reading.image.kind is InputKind.CT
    if is_ct != (entry.z is not None):
        raise InvalidInputError("A place in a CT series has x, y and z; one in a radiograph has no z")
    if entry.verdict in _ON_A_MARK:
        mark = _mark_at(reading, entry)
        for name in GEOMETRY:
            setattr(entry, name, mark.get(name))
    elif not is_ct:
        rows, columns = reading.details["rows"], reading.details["columns"]
        x, y, diameter = entry.x or 0, entry.y or 0, entry.diameter_px or 0
        if not (0 <= x <= columns and 0 <= y <= rows and diameter <= columns):
            raise InvalidInputError(f"The mark does not fit the image of {columns} x {rows} pixels")


def _mark_at(reading: ReviewedImage, entry: Feedback) -> JsonObject:
    """A marker of the latest analysis, or a nodule that a reader has marked."""
    nodules = (each for each in reading.entries if each.verdict in SAYS_NODULE)
    for mark in (*reading.candidates, *map(geometry_of, nodules)):
        if all(abs((mark.get(axis) or 0) - (getattr(entry, axis) or 0)) <= SAME_PLACE for axis in "xyz"):
            return mark
    raise ConflictError("Neither the latest analysis nor a reader has a mark at this place")


def _position(entry: Feedback) -> tuple[float | None, ...]:
    return entry.x, entry.y, entry.z


def _centre(candidate: JsonObject) -> tuple[float | None, ...]:
    return candidate["x"], candidate["y"], candidate.get("z")


def _subject(entry: Feedback) -> tuple[object, ...]:
    """A nodule that is drawn on a marker's very centre does not replace the verdict on that marker."""
    return _position(entry), None if entry.verdict in _ON_A_MARK else entry.verdict
