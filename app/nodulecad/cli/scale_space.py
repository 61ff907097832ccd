"""The experiments and figures of Schilham et al."""

import json
from dataclasses import asdict
from itertools import pairwise
from pathlib import Path
from typing import Annotated

import typer

from nodulecad.cli.options import (
    AsJson,
    CtNodules,
    Dataset,
    LungsOption,
    Models,
    Plot,
    Simulate,
    Split,
    check_picture_path,
    find_ct_nodules,
)
from nodulecad.cli.outputs import refuse_overwriting
from nodulecad.errors import InvalidInputError
from nodulecad.evaluation.boxes import HitRule
from nodulecad.radiograph.markers import LungSegmenter, Method

commands = typer.Typer(help="The experiments of Schilham et al. on your own data.", no_args_is_help=True)

_SIZES_MM = (8, 12, 18, 26, 36)


@commands.command()
def experiment(
    dataset: Dataset,
    plot: Plot = Path("froc.png"),
    rule: Annotated[
        HitRule | None, typer.Option(help="By default the paper's any-overlap on JSRT, and centre elsewhere.")
    ] = None,
    lungs: LungsOption = LungSegmenter.LEARNED,
    split: Split = None,
    simulate: Simulate = True,
    ct_nodules: CtNodules = None,
    models: Models = None,
    as_json: AsJson = False,
) -> None:
    """Cross-validate the four schemes, print Tables 3 and 4, and draw their curves beside the network's."""
    from nodulecad.datasets import read_validation_cases
    from nodulecad.datasets.jsrt import is_jsrt
    from nodulecad.evaluation.plots import plot_curves
    from nodulecad.training.radiograph.marking import mark_cases
    from nodulecad.training.radiograph.scale_space.examples import Preparation, prepare_examples
    from nodulecad.training.radiograph.scale_space.experiment import run_experiment

    cases = read_validation_cases(dataset, split)
    rule = rule or (HitRule.ANY_OVERLAP if all(map(is_jsrt, cases)) else HitRule.CENTRE)
    ct_nodules = find_ct_nodules(dataset, ct_nodules) if simulate else None
    preparation = Preparation(segments={False, True}, lungs=lungs, models=models, ct_nodules=ct_nodules)
    network = mark_cases(cases, Method.NETWORK, models).images
    examples = prepare_examples(cases, preparation)
    tables, curves = run_experiment(examples, rule, {"network": network})
    typer.echo(json.dumps(asdict(tables), indent=2) if as_json else tables)
    if plot:
        plot_curves(plot, curves)
        typer.echo(f"The curves are in {plot}", err=True)


@commands.command()
def outlines(
    dataset: Dataset, split: Split = None, ct_nodules: CtNodules = None, models: Models = None
) -> None:
    """Measure how well blobs, enlarged blobs and outlines cover nodules simulated in the normal images."""
    from nodulecad.datasets import read_validation_cases
    from nodulecad.training.radiograph.scale_space.outline_overlap import SHAPES, measure_overlaps

    normals = [case for case in read_validation_cases(dataset, split) if not case.boxes]
    if not (ct_nodules := find_ct_nodules(dataset, ct_nodules)):
        raise InvalidInputError("Simulating nodules needs a folder of CT nodules: give --ct-nodules")
    rows = measure_overlaps(normals, ct_nodules, models)
    diameters = rows[:, 0]
    groups = {f"{a} to {b} mm": rows[(a <= diameters) & (diameters < b)] for a, b in pairwise(_SIZES_MM)}
    typer.echo(f"{'Mean overlap':<12}  Nodules" + "".join(f"{shape:>15}" for shape in SHAPES))
    for name, group in (groups | {"all": rows}).items():
        if len(group):
            typer.echo(
                f"{name:<12}  {len(group):7}" + "".join(f"{mean:15.3f}" for mean in group.mean(axis=0)[1:])
            )


@commands.command()
def stages(
    image: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="DICOM, PNG, JPEG, TIFF or JSRT.")
    ],
    out: Annotated[
        Path, typer.Option(callback=check_picture_path, help="The .png, .svg or .pdf file to draw into.")
    ] = Path("stages.png"),
    lungs: LungsOption = LungSegmenter.LEARNED,
    models: Models = None,
) -> None:
    """Draw each stage for one image: normalised image, lung fields, blobs, selected blobs, outlines."""
    from nodulecad.datasets import single_case
    from nodulecad.radiograph.scale_space.method import ScaleSpaceMethod
    from nodulecad.training.radiograph.scale_space.examples import read_chest
    from nodulecad.training.radiograph.scale_space.stage_pictures import draw_stages

    refuse_overwriting(out, [image])
    draw_stages(read_chest(single_case(image), lungs, models), ScaleSpaceMethod(models).weights, out)
    typer.echo(f"The stages are in {out}")
