"""Scoring CT marker lists."""

import json
import math
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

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
from nodulecad.cli.options import AsJson, Plot, check_picture_path
from nodulecad.cli.outputs import warn
from nodulecad.errors import InvalidInputError

if TYPE_CHECKING:
    from nodulecad.ct.method_table import Row

commands = typer.Typer()

Scans = Annotated[
    Path, typer.Option(metavar="IDS.csv", help="The scans that count, with or without markers.")
]
MinMalignancy = Annotated[
    float | None,
    typer.Option(help="Seek only the nodules whose `malignancy` in the reference is at least this."),
]
Resamples = Annotated[int, typer.Option(min=1, max=100_000, help="Bootstrap resamples of the scans.")]
Seed = Annotated[int, typer.Option(min=0, help="Of the bootstrap.")]


@commands.command("ct")
def evaluate_ct(
    markers: MarkersFile,
    reference: ReferenceFile,
    scans: Scans,
    excluded: ExcludedFile = None,
    against: Annotated[
        Path | None, typer.Option(metavar="OTHER.csv", help="A second list, for a paired comparison.")
    ] = None,
    min_malignancy: MinMalignancy = None,
    most_marks: Annotated[int, typer.Option(min=0, help="Marks kept per scan; 0 keeps all.")] = 100,
    plot: Plot = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Score a CT marker list by LUNA16's rules: FROC, CPM and bootstrap intervals."""
    from nodulecad.evaluation.plots import plot_curves
    from nodulecad.library import ct_evaluation

    result = ct_evaluation.evaluate_ct(
        markers,
        reference,
        scans,
        excluded=excluded,
        against=against,
        min_malignancy=min_malignancy,
        most_marks=most_marks,
        resamples=resamples,
        seed=seed,
    )
    results, document = {markers.name: result}, result.figures()
    if against and result.against and result.comparison:
        results[against.name if against.name != markers.name else f"other {against.name}"] = result.against
        document |= {"against": result.against.figures(), "comparison": asdict(result.comparison)}
    if plot:
        plot_curves(plot, {name: each.froc for name, each in results.items()}, unit="scan", summaries=results)
    paragraphs = [f"{name}: {each}" for name, each in results.items()]
    if result.comparison:
        paragraphs.append(f"CPM of the first less the second: {result.comparison}")
    typer.echo(json.dumps(document, indent=2) if as_json else "\n\n".join(paragraphs))


@commands.command("ct-table")
def evaluate_ct_table(
    lists: NamedLists,
    reference: ReferenceFile,
    scans: Scans,
    excluded: ExcludedFile = None,
    folds: Annotated[
        Path | None, typer.Option(metavar="FOLDS.csv", help="Each scan's fold. Default: ten, dealt in turn.")
    ] = None,
    min_malignancy: MinMalignancy = None,
    detects: Detectors = None,
    size_bias: Annotated[
        list[str] | None, typer.Option(metavar="NAME=MM", help="Take this off a system's diameters.")
    ] = None,
    patients: Patients = None,
    images: Images = None,
    gallery: Annotated[
        Path | None,
        typer.Option(
            callback=check_picture_path,
            help="Draw hits, misses and false marks into this .png, .svg or .pdf file. Needs --images.",
        ),
    ] = None,
    plot: Plot = None,
    resamples: Resamples = 1000,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Cross-validate each CT system and each rule, with and without malignancy: the paper's Table 1."""
    from nodulecad.ct.gallery import draw_gallery, pick_tiles
    from nodulecad.ct.method_table import compare_methods, without_size_bias
    from nodulecad.evaluation.luna16 import read_folds, read_reference, read_scans
    from nodulecad.evaluation.plots import plot_curves
    from nodulecad.library.ct_evaluation import check_overlap
    from nodulecad.library.ct_inputs import ScanRecords, check_systems, read_cohort

    if gallery and not images:
        raise InvalidInputError("--gallery needs --images")
    cohort, counted = (
        read_cohort(named_lists(lists), named(detects, "--detects"), {}, warn),
        read_scans(scans),
    )
    for name, marks in cohort.lists.items():
        check_overlap(name, marks, counted)
    biases = named(size_bias, "--size-bias")
    check_systems(biases, "--size-bias", cohort.lists)
    mended = {
        name: without_size_bias(cohort.lists[name], _millimetres(bias)) for name, bias in biases.items()
    }
    nodules, targets = (
        read_reference(reference, excluded),
        read_reference(reference, excluded, min_malignancy),
    )
    records = ScanRecords.find(counted, patients, images, warn)
    rows = compare_methods(
        replace(cohort, lists={**cohort.lists, **mended}),
        read_folds(folds, counted),
        nodules,
        targets,
        records,
    )
    for note in dict.fromkeys(note for row in rows for note in row.notes):
        warn(note)
    if gallery:
        shown = next((row for row in rows if row.rule == "sum"), rows[0])
        title = f"{shown.name} {'with' if shown.with_malignancy else 'without'} malignancy"
        tiles = pick_tiles(shown.marks, targets, counted, records.images)
        draw_gallery(gallery, title, tiles, replace(records, warn=lambda _said_before: None))
    if plot:
        curves = {row.name: row.without_malignancy for row in rows}
        curves |= {f"{row.name} with malignancy": row.with_malignancy for row in rows if row.with_malignancy}
        plot_curves(plot, curves, unit="scan")
    figures = [_figures(row, resamples, seed) for row in rows]
    typer.echo(json.dumps({"rows": figures}, indent=2) if as_json else _as_text(figures))


def _millimetres(text: str) -> float:
    try:
        if math.isfinite(value := float(text)):
            return value
    except ValueError:
        pass
    raise InvalidInputError(f"--size-bias takes a number of millimetres, not {text}")


def _figures(row: "Row", resamples: int, seed: int) -> dict[str, Any]:
    from nodulecad.evaluation.bootstrap import compare, summarise

    plain, risk = row.without_malignancy, row.with_malignancy
    return {
        "name": row.name,
        "systems": row.systems,
        "rule": row.rule,
        "without_malignancy": asdict(summarise(plain, resamples=resamples, seed=seed)),
        "with_malignancy": risk and asdict(summarise(risk, resamples=resamples, seed=seed)),
        "change": risk and asdict(compare(risk, plain, resamples=resamples, seed=seed)),
    }


def _as_text(figures: list[dict[str, Any]]) -> str:
    def cell(part: dict[str, Any] | None, value: str, interval: str, sign: str = "") -> str:
        if not part:
            return "no sizes"
        low, high = part[interval]
        return f"{part[value]:{sign}.3f} ({low:{sign}.3f} to {high:{sign}.3f})"

    counts = figures[0]["without_malignancy"]
    rows = [("Method", "Without malignancy", "With malignancy", "Change")]
    rows += [
        (
            row["name"],
            cell(row["without_malignancy"], "cpm", "cpm_interval"),
            cell(row["with_malignancy"], "cpm", "cpm_interval"),
            cell(row["change"], "cpm_difference", "interval", "+") if row["change"] else "",
        )
        for row in figures
    ]
    width = max(len(row[0]) for row in rows)
    title = f"Cross-validated CPM (95% interval) on {counts['images']} scans with {counts['nodules']} nodules"
    return "\n".join([title, *(f"{a:{width}}  {b:22}  {c:22}  {d}".rstrip() for a, b, c, d in rows)])
