"""Calibrating and fusing CT marker lists."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from nodulecad.cli.ct_arguments import (
    Detectors,
    ExcludedFile,
    Images,
    MarkersFile,
    NamedLists,
    Patients,
    ReferenceFile,
    named,
    named_lists,
)
from nodulecad.cli.outputs import refuse_overwriting, warn
from nodulecad.errors import InvalidInputError

if TYPE_CHECKING:
    from nodulecad.ct.marks import Marks

commands = typer.Typer()

TrainingScans = Annotated[
    Path | None,
    typer.Option(
        metavar="IDS.csv", help="The scans that the reference covers. Default: every scan with a marker."
    ),
]


@commands.command()
def calibrate(
    markers: MarkersFile,
    reference: ReferenceFile,
    out: Annotated[Path, typer.Option(metavar="SYSTEM.json", help="Where to write the calibration.")],
    excluded: ExcludedFile = None,
    scans: TrainingScans = None,
) -> None:
    """Turn a CT CAD system's scores into probabilities."""
    from nodulecad.ct.fusion import calibration
    from nodulecad.evaluation.luna16 import read_reference

    refuse_overwriting(out, [markers, reference, excluded, scans])
    marks = _training_marks(markers, scans)
    fitted = calibration.calibrate(marks, read_reference(reference, excluded))
    out.write_text(fitted.model_dump_json(indent=1) + "\n", encoding="utf-8")
    low, high = fitted.probabilities[0], fitted.probabilities[-1]
    typer.echo(
        f"Calibrated on {len(marks)} scans: probabilities run from {low:.3f} to {high:.3f}. Wrote {out}"
    )


@commands.command()
def learn_rule(
    lists: NamedLists,
    reference: ReferenceFile,
    out: Annotated[Path, typer.Option(metavar="RULE.json", help="Where to write the rule.")],
    excluded: ExcludedFile = None,
    scans: TrainingScans = None,
) -> None:
    """Learn how to combine CT CAD systems. The rule holds its own calibrations."""
    from nodulecad.ct.fusion import learned_rule
    from nodulecad.evaluation.luna16 import read_reference

    files = named_lists(lists)
    refuse_overwriting(out, [*files.values(), reference, excluded, scans])
    marks = {name: _training_marks(path, scans) for name, path in files.items()}
    rule = learned_rule.learn_rule(marks, read_reference(reference, excluded))
    out.write_text(rule.model_dump_json(indent=1) + "\n", encoding="utf-8")
    typer.echo(f"Learned a rule for {', '.join(rule.calibrations)}. Wrote {out}")


@commands.command()
def fuse(
    lists: NamedLists,
    csv: Annotated[Path, typer.Option(metavar="OUT", help="Where to write the fused markers.")],
    calibration: Annotated[
        list[str] | None, typer.Option(metavar="NAME=SYSTEM.json", help="A system's calibration.")
    ] = None,
    rule: Annotated[
        str, typer.Option(metavar="sum|product|max|RULE.json", help="How to combine votes.")
    ] = "sum",
    detects: Detectors = None,
    ran_on: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=IDS.csv", help="The scans a system ran on; it has no vote on others."),
    ] = None,
    patients: Patients = None,
    images: Images = None,
    brock_model: Annotated[Literal["1a", "1b", "2a", "2b"], typer.Option(help="The risk model.")] = "2b",
    rank_by: Annotated[
        Literal["auto", "risk", "nodule-score"],
        typer.Option(help="What `probability` holds. auto: risk if every marker has a size."),
    ] = "auto",
) -> None:
    """Fuse CT CAD systems' markers, and rank them by cancer risk where sizes are known."""
    from nodulecad.library import ct_fusion

    files = named_lists(lists)
    calibrations, scan_lists = named(calibration, "--calibration"), named(ran_on, "--ran-on")
    others = (Path(each).expanduser() for each in (*calibrations.values(), *scan_lists.values(), rule))
    refuse_overwriting(csv, [*files.values(), *others, patients, images])
    if not csv.parent.is_dir():
        raise InvalidInputError(f"the folder {csv.parent} does not exist")
    fused = ct_fusion.fuse(
        files,
        calibrations=calibrations,
        rule=rule,
        detects=named(detects, "--detects"),
        ran_on=scan_lists,
        patients=patients,
        images=images,
        brock_model=brock_model,
        rank_by=rank_by,
    )
    fused.write_csv(csv)
    for note in fused.notes:
        warn(note)
    scans = fused.scored.values()
    total, sized = sum(len(each.lesions) for each in scans), sum(each.sized.sum() for each in scans)
    order = fused.ranked_by.replace("_", " ")
    typer.echo(f"{total} markers in {len(scans)} scans, {sized} with a size, ranked by {order}. Wrote {csv}")


def _training_marks(markers: Path, scans: Path | None) -> dict[str, "Marks"]:
    from nodulecad.ct.marker_csv import read_marks
    from nodulecad.evaluation.luna16 import read_scans

    marks = read_marks(markers)
    return {scan: marks[scan] for scan in read_scans(scans) if scan in marks} if scans else marks
