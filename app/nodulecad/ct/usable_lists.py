"""Setting aside the lists that cannot be fused, so that one system's fault costs no other's marks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from nodulecad.ct import OUR_SYSTEM
from nodulecad.ct.fusion.calibration import Calibration, as_probabilities
from nodulecad.ct.lists import MAX_SYSTEMS, MarkerList, SystemList
from nodulecad.ct.marks import Marks
from nodulecad.errors import InvalidInputError


@dataclass(frozen=True, kw_only=True)
class SeriesLists:
    """The lists of one series, and what was left out of them.

    Attributes:
        lists: In order of arrival.
        set_aside: A sentence for each list or mark that may be of a nodule, and could not be used.
        notes: A sentence for anything else.
    """

    lists: tuple[MarkerList, ...]
    set_aside: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def has_votes(self) -> bool:
        return any(each.systems for each in self.lists)


def set_aside_unusable(
    received: SeriesLists, calibrations: Mapping[str, Calibration], frame_of_reference_uid: str
) -> SeriesLists:
    """A list that loses all its systems stays, for its rule and its risk factors.

    Args:
        frame_of_reference_uid: That of the series' slices, or empty without them.
    """
    latest = {system.name: (system, each) for each in received.lists for system in each.systems}
    frames = [each.frame_of_reference_uid for _, each in latest.values()]
    stated = [frame for frame in frames if frame]
    fits_slices = frame_of_reference_uid and (frame_of_reference_uid in frames or None in frames)
    frame = frame_of_reference_uid if fits_slices else max(stated, key=stated.count, default=None)

    kept: list[SystemList] = []
    set_aside = list(received.set_aside)
    for name, (system, each) in latest.items():
        cause = _unknown_scale(system, calibrations.get(name))
        if system.markers and each.frame_of_reference_uid not in (None, frame):
            cause = "its positions are in another frame of reference"
        elif name != OUR_SYSTEM and sum(other.name != OUR_SYSTEM for other in kept) == MAX_SYSTEMS:
            cause = f"the series already has lists from {MAX_SYSTEMS} other systems"
        if cause:
            set_aside.append(
                f"The list of {name}, with {len(system.markers)} mark(s), was set aside: {cause}."
            )
        else:
            kept.append(system)
    lists = tuple(_only(each, kept, frame) for each in received.lists)
    notes = (*received.notes, *_replacements(received.lists))
    return replace(received, lists=lists, set_aside=tuple(set_aside), notes=notes)


def _replacements(lists: Sequence[MarkerList]) -> list[str]:
    """A CSV file's name is its system's, so two systems may come under one name by mistake."""
    systems = [system for each in lists for system in each.systems if system.name != OUR_SYSTEM]
    latest = {system.name: system.markers for system in systems}
    replaced = (each.name for each in systems if each.markers and each.markers != latest[each.name])
    return [
        f"A later list of {name} replaced an earlier one. If they are of two systems, give each its own name."
        for name in dict.fromkeys(replaced)
    ]


def _unknown_scale(system: SystemList, calibration: Calibration | None) -> str | None:
    try:
        as_probabilities(system.name, Marks.of(system.markers).scores, calibration)
    except InvalidInputError:
        return "it has a score outside 0 to 1, and no calibration"
    return None


def _only(marker_list: MarkerList, kept: list[SystemList], frame: str | None) -> MarkerList:
    systems = tuple(system for system in marker_list.systems if any(system is each for each in kept))
    stated = frame if marker_list.frame_of_reference_uid == frame else None
    return marker_list.model_copy(update={"systems": systems, "frame_of_reference_uid": stated})
