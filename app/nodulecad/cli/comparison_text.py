"""Runs and model comparisons in words."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from nodulecad.pipeline.runs.comparison import ModalityComparison, ModelComparison
    from nodulecad.pipeline.runs.control import RunPreview, RunProgress

_KINDS = {"radiograph": "Radiographs", "ct": "CT series"}
_COUNTS = ("done", "failed", "expired", "left_out", "remaining")


def selection_line(selection: "RunPreview") -> str:
    inputs = f"{selection.radiographs} radiograph(s) and {selection.ct_series} CT series"
    expired = f", of which {selection.expired} have expired" if selection.expired else ""
    return f"Studies: {selection.studies}, with {inputs}{expired}"


def progress_line(run: "RunProgress") -> str:
    kind = "delivered reanalysis" if run.deliver else run.kind
    tally = "".join(
        f", {count} {name.replace('_', ' ')}" for name in _COUNTS if (count := getattr(run, name))
    )
    return (
        f"Run {run.id}, {kind} of {run.created_at:%Y-%m-%d}, {run.state}: {run.total} input(s){tally}. "
        f"Studies with another answer: {run.changed_studies}"
    )


def comparison_lines(comparison: "ModelComparison") -> Iterator[str]:
    if candidate := comparison.run.candidate:
        yield f"Candidate: {candidate.model} ({candidate.names.radiograph}, {candidate.names.ct})"
    if not comparison.modalities and comparison.run.left_out:
        yield "Nothing was compared. What the candidate itself has analysed is left out"
    for each in comparison.modalities:
        yield from _modality_lines(each)


def _modality_lines(found: "ModalityComparison") -> Iterator[str]:
    models = ", ".join(f"{name} ({count})" for name, count in found.models_before.items())
    yield f"\n{_KINDS[found.kind]}: {found.inputs}, with stored results of {models}"
    yield f"  Marks: {found.marks_kept} kept, {found.marks_gained} gained, {found.marks_lost} lost"
    for change in found.changes:
        yield f"  Answer {change.before} -> {change.after}: {change.inputs}"
    rows = [("", "stored", "candidate"), ("With a mark", found.flagged_before, found.flagged_after)]
    if found.read:
        before, after = found.before, found.after
        rows += [
            (f"Readers' nodules found, of {found.nodules}", before.nodules_found, after.nodules_found),
            (f"Normal, but with a mark, of {found.normals}", before.normals_flagged, after.normals_flagged),
            (f"False marks, on {found.read} read", before.false_marks, after.false_marks),
            ("Marks there that no reader has judged", before.unjudged_marks, after.unjudged_marks),
        ]
    yield from (f"  {name:<40}{stored:>8}{candidate:>11}" for name, stored, candidate in rows)
    if not found.read:
        yield "  Readers have agreed on none of them"
