"""From all that was received for a series to marker lists."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

from nodulecad import limits
from nodulecad.ct.lists import MarkerList
from nodulecad.ct.usable_lists import SeriesLists
from nodulecad.dicom.identity import Identity
from nodulecad.dicom.marker_reports.model import MarkerReport, ReportedMark
from nodulecad.dicom.marker_reports.placing import PlacedMark, Placer, joined_across_slices, without_repeats
from nodulecad.errors import InvalidInputError, NotAnalysableError

_MOST_OUTLINES = 5000


def gather(
    received: Sequence[MarkerList | MarkerReport], files: Mapping[str, Path], series: Identity
) -> SeriesLists:
    """A system's reports add up to one list, since some send a report for each finding.

    Args:
        received: In order of arrival.
        files: The series' slices and segmentations, by instance UID.
    """
    reports = [each for each in received if isinstance(each, MarkerReport)]
    votes = _Votes(reports, Placer(files), series)
    lists: list[MarkerList] = []
    for each in received:
        lists += [each] if isinstance(each, MarkerList) else votes.lists_ending_with(each)
    lost = (
        f"{count} mark(s) of {name} could not be placed: {why}." for (name, why), count in votes.lost.items()
    )
    return SeriesLists(lists=tuple(lists), set_aside=tuple(lost), notes=tuple(dict.fromkeys(votes.notes)))


class _Votes:
    """Each system's marks, from the reports that no other has replaced."""

    def __init__(self, reports: Sequence[MarkerReport], placer: Placer, series: Identity) -> None:
        self.notes: list[str] = []
        self.lost: Counter[tuple[str, str]] = Counter()
        self._placer, self._series = placer, series
        self._marks: dict[str, list[PlacedMark]] = defaultdict(list)
        self._latest: dict[str, MarkerReport] = {}
        self._described = {segment for report in reports for segment in report.described_segments}
        self._with_marks = {report.instance_uid for report in reports if report.marks}
        replaced = {uid for report in reports for uid in report.replaces if uid != report.instance_uid}
        for report in reports:
            if report.instance_uid in replaced:
                self.notes.append(f"A report of {report.system} was replaced by a later one that names it.")
            else:
                self._add(report)

    def lists_ending_with(self, report: MarkerReport) -> list[MarkerList]:
        """Of the systems whose latest report this is."""
        lists = []
        for system in (name for name, latest in self._latest.items() if latest is report):
            try:
                lists.append(self._list(system, report))
            except InvalidInputError as error:
                self.lost[system, str(error)] += len(self._marks[system])
        return lists

    def _add(self, report: MarkerReport) -> None:
        self.notes += report.notes
        takes_back = not report.has_failed and not self._with_marks.isdisjoint(report.replaces)
        if report.is_negative or (takes_back and not report.marks):
            self._latest[report.system] = report
        placed: dict[str, list[PlacedMark]] = defaultdict(list)
        for mark in report.marks:
            # A segment that a report describes is that report's mark, not a second vote.
            if not (report.is_segmentation and self._described.issuperset(mark.segments)):
                system = mark.system or report.system
                placed[system] += self._place(mark, system, is_claimed=not report.is_segmentation)
        for system, marks in placed.items():
            if marks:
                self._marks[system] = without_repeats(self._marks[system], marks)
                self._latest[system] = report

    def _place(self, mark: ReportedMark, system: str, *, is_claimed: bool) -> list[PlacedMark]:
        """An empty segment loses a finding only if a report claims one there."""
        try:
            placed = self._placer.place(mark)
        except (InvalidInputError, NotAnalysableError) as error:
            cause = str(error).rstrip(".")
            if mark.is_unlabelled:
                self.notes.append(
                    f"A segment of {system} is not coded as a lesion, and has no vote: {cause}."
                )
            else:
                self.lost[system, cause] += 1
            return []
        if not placed and is_claimed:
            self.lost[system, "its segment is empty"] += 1
        elif not placed:
            self.notes.append(f"A segment of {system} is empty, and has no vote.")
        return placed

    def _list(self, system: str, report: MarkerReport) -> MarkerList:
        marks = self._marks[system]
        limits.enforce(len(marks), _MOST_OUTLINES, "marks from one system")
        frames = Counter(mark.frame_of_reference_uid for mark in marks if mark.frame_of_reference_uid)
        own = self._series.frame_of_reference_uid
        frame = own if own in frames else max(frames, key=frames.__getitem__, default=None)
        in_frame = [mark for mark in marks if mark.frame_of_reference_uid in (None, frame)]
        if elsewhere := len(marks) - len(in_frame):
            self.lost[system, "it lies in another frame of reference"] += elsewhere
        fields = {
            "study_uid": self._series.study_uid,
            "frame_of_reference_uid": frame,
            "patient": report.patient,
            "systems": [
                {"name": system, "markers": [mark.marker() for mark in joined_across_slices(in_frame)]}
            ],
        }
        return MarkerList.parse(fields, "its list")
