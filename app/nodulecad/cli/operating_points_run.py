"""What ``nodulecad operating-points`` does: gathers the normal images' scores, and says what they change."""

import shlex
from collections.abc import Collection, Sequence
from functools import cache, partial
from pathlib import Path

import typer

from nodulecad.cli.detect_batch import find_images
from nodulecad.errors import ConfigurationError, OtherWeightsError
from nodulecad.formats.csv_tables import read_names
from nodulecad.parallel import map_on_all_cores
from nodulecad.radiograph.detection import Detector
from nodulecad.radiograph.markers import HIGH_UP_TO, MODERATE_UP_TO
from nodulecad.radiograph.operating_points import OperatingPoints
from nodulecad.radiograph.site_points import PARTLY_SEEN, Effect, Normals, share_above, write_models_folder
from nodulecad.radiograph_analysis import analyse
from nodulecad.results.wording import false_marks
from nodulecad.settings import Settings

_LIST_COLUMNS = ("accession", "accession no", "study_uid", "StudyInstanceUID", "SOPInstanceUID", "uid")

Suspicions = dict[str, list[float]]
"""Of some stored images, by what they are."""


def run(
    settings: Settings, paths: Sequence[Path], listed: Path | None, out: Path, *, read_normal: bool
) -> None:
    before: OperatingPoints | None = None
    same_scores: tuple[str, ...] = ()
    try:
        current = Detector(settings.method, settings.models_dir, lungs=settings.lungs)
    except OtherWeightsError:
        typer.echo("These weights have no operating points yet, so there is nothing to compare with.")
    else:
        before = current.operating_points
        same_scores = (*before.earlier_models, current.model)

    normals, stored = Normals(), {}
    if read_normal or listed:
        stored = _add_stored(settings, listed, same_scores, normals, read_normal=read_normal)
    if paths:
        files = [image.path for image in find_images(paths)]
        for scores in map_on_all_cores(partial(_scores_or_cause, settings), files, "Analysing"):
            if isinstance(scores, str):
                normals.left_out[scores] += 1
            else:
                normals.add(scores)
    typer.echo(f"{len(normals.scores)} normal images.")
    for cause, count in normals.left_out.most_common():
        typer.echo(f"  Left out: {count} {cause}")

    after = normals.measure()
    write_models_folder(out, after, settings.method, settings.models_dir, same_scores)
    rate = settings.false_marks_per_image
    _print_change(f"Your operating point, {false_marks(rate)}", rate, normals, before, after, stored)
    for confidence, limit in (("Moderate", MODERATE_UP_TO), ("High", HIGH_UP_TO)):
        _print_change(f"{confidence} confidence, {false_marks(limit)}", limit, normals, before, after, stored)
    typer.echo(
        f"\nRanges are 95% intervals. A higher threshold finds fewer nodules.\n"
        f"Wrote the model {Detector(settings.method, out, lungs=settings.lungs).model}. Commands take "
        f"it as --models, and the service with: nodulecad model switch --models {shlex.quote(str(out))}\n"
        "Stored results and their reports stay as they are until they are reanalysed."
    )


def _add_stored(
    settings: Settings, listed: Path | None, models: Collection[str], normals: Normals, *, read_normal: bool
) -> Suspicions:
    from nodulecad.pipeline.quality.stored_normals import add_stored, named
    from nodulecad.pipeline.runtime import database_of
    from nodulecad.storage.normals import stored_radiographs
    from nodulecad.storage.tables import Status

    names = read_names(listed, "accession_number", _LIST_COLUMNS) if listed else []
    database = database_of(settings)
    if database.is_sqlite and not Path(database.url.database or "").exists():
        raise ConfigurationError(f"{settings.data_dir} holds no studies: give the service's settings")
    with database.maintaining() as session:
        stored = stored_radiographs(session)
        chosen = named(stored, names, normals) | {
            image for image in stored if read_normal and image.said_normal
        }
        add_stored(session, chosen, models, normals)
    scored = [image for image in stored if image.status is Status.DONE and image.model in models]
    return {
        "All stored images flagged": [image.suspicion or 0 for image in scored],
        "Those with a reader's nodule": [image.suspicion or 0 for image in scored if image.has_nodule],
    }


@cache
def _scorer(settings: Settings) -> Detector:
    return Detector(settings.method, settings.models_dir, lungs=settings.lungs, rated=False)


def _scores_or_cause(settings: Settings, file: Path) -> list[float] | str:
    try:
        analysed = analyse(file, _scorer(settings), settings.false_marks_per_image)
    except OSError:
        return "that cannot be opened"
    if analysed.detection is None:
        return f"{analysed.result.status}: {analysed.result.reason}"
    if analysed.detection.not_assessed:
        return PARTLY_SEEN
    return [marker.score for marker in analysed.detection.markers]


def _print_change(
    title: str,
    rate: float,
    normals: Normals,
    before: OperatingPoints | None,
    after: OperatingPoints,
    stored: Suspicions,
) -> None:
    def column(points: OperatingPoints, interval: str = "") -> dict[str, str]:
        effect = Effect.of(points, rate, normals)
        return {
            "Shown above a score of": f"{effect.threshold:.3f}{interval}",
            "Marks per normal image": f"{effect.marks_per_image:.2f}",
            "Normal images flagged": str(effect.flagged),
            **{
                f"{name}, of {len(v)}": str(share_above(v, effect.threshold))
                for name, v in stored.items()
                if v
            },
        }

    low, high = normals.threshold_interval(rate)
    old, new = column(before) if before else {}, column(after, f" ({low:.3f} to {high:.3f})")
    typer.echo(f"\n{title}\n  {'':<40}{'Before':<22}After")
    for name, value in new.items():
        typer.echo(f"  {name:<40}{old.get(name, '-'):<22}{value}")
