"""Choosing the stored radiographs that count as normal."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from sqlalchemy.orm import Session

from nodulecad.radiograph.site_points import PARTLY_SEEN, Normals
from nodulecad.storage.normals import StoredRadiograph, candidate_scores
from nodulecad.storage.tables import Review, Status


def named(
    stored: Sequence[StoredRadiograph], names: Collection[str], normals: Normals
) -> set[StoredRadiograph]:
    """Those with these accession numbers, study UIDs or image UIDs. ``normals`` notes the names that fail."""
    by_name = defaultdict(list)
    for image in stored:
        for name in filter(None, (image.uid, image.study_uid, image.accession_number)):
            by_name[name.casefold()].append(image)
    chosen: set[StoredRadiograph] = set()
    for name in set(map(str.casefold, names)):
        if name not in by_name:
            normals.left_out["names that no stored radiograph has"] += 1
        elif len({image.patient_id for image in by_name[name]}) > 1:
            normals.left_out["names that several patients' images have"] += 1
        else:
            chosen.update(by_name[name])
    return chosen


def add_stored(
    session: Session, chosen: Collection[StoredRadiograph], models: Collection[str], normals: Normals
) -> None:
    """``models`` are the names of those whose scores count."""
    usable = []
    for image in chosen:
        if cause := _why_not(image, models):
            normals.left_out[cause] += 1
        else:
            usable.append(image.id)
    for scores in candidate_scores(session, sorted(usable)):
        normals.add(scores)


def _why_not(image: StoredRadiograph, models: Collection[str]) -> str | None:
    if image.status is not Status.DONE:
        return "skipped, failed or waiting"
    if image.has_nodule or image.review is Review.DISPUTED:
        return "in which a reader found a nodule"
    if image.model not in models:
        return "analysed by another model: reanalyse them"
    return PARTLY_SEEN if image.partly_seen else None
