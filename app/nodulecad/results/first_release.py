"""Opening the CT results that release 0.1.0 stored, whose findings give their category and flags as prose."""

from typing import Any

_CATEGORY = "Lung-RADS "
_ASSUMED = "Assumed for the risk: "
_LOBE_ESTIMATED = "The lobe is an estimate"
_SIDES = {"R": "right", "L": "left"}
_UNKNOWN_SYSTEM = "(not recorded)"
"""That release kept no names with a report, and a finding that no system made would be a reader's."""


def upgraded(stored: dict[str, Any]) -> dict[str, Any]:
    """In today's form. Any other result is returned as it is."""
    if "series" not in stored:
        return stored
    result = {key: value for key, value in stored.items() if key != "series"}
    findings = [_finding(**finding) for finding in stored["findings"]]
    return {**result, **stored["series"], "findings": findings}


def _finding(notes: list[str], circle: dict[str, Any] | None, **fields: Any) -> dict[str, Any]:
    finding: dict[str, Any] = fields | {
        "systems": [_UNKNOWN_SYSTEM],
        "shown": True,
        "flags": [],
        "assumed": [],
        "lung_rads": None,
    }
    finding |= {"lobe_estimated": _LOBE_ESTIMATED in notes, "radius_px": None}
    if fields["lobe"]:
        finding["side"] = _SIDES[fields["lobe"][0]]
    for note in notes:
        if note.startswith(_CATEGORY):
            finding["lung_rads"] = note.split()[1]
        elif note.startswith(_ASSUMED):
            finding["assumed"] = [_name(words) for words in note.removeprefix(_ASSUMED).split(", ")]
        elif note != _LOBE_ESTIMATED:
            finding["flags"].append(_name(note))
    if circle:
        finding |= {
            "image_uid": circle["image"]["instance_uid"],
            "image_x": circle["x"],
            "image_y": circle["y"],
            "radius_px": circle["radius_px"],
            "pixel_aspect": circle["pixel_aspect"],
        }
    return {"side": None} | finding


def _name(words: str) -> str:
    return words.lower().replace(" ", "_")
