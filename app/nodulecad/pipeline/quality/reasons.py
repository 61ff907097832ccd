"""Why inputs got no answer, in a few kinds. A reason's own text has numbers, and may quote a header."""

import re
from dataclasses import dataclass
from functools import lru_cache

from nodulecad.storage.quality import PASSED_OVER


@dataclass(frozen=True)
class ReasonKind:
    """Attributes:
    pattern: Finds it in a reason, as this release or an earlier one words that.
    out_of_scope: Nobody expects an answer for such an input.
    lungs_partly_seen: The detector searched what it could see, and marked nothing.
    """

    name: str
    words: str
    pattern: str = ""
    out_of_scope: bool = False
    lungs_partly_seen: bool = False


_RECOGNISED = (
    ReasonKind("passed_over", "Another series was searched", PASSED_OVER, out_of_scope=True),
    ReasonKind(
        "other_body_part", "Another body part, by the header", "gives the body part", out_of_scope=True
    ),
    ReasonKind("other_view", "Lateral or oblique, by the header", "^Not a frontal view", out_of_scope=True),
    ReasonKind("marker_list", "No usable marker list", "marker list|calibration|field rule"),
    ReasonKind(
        "exposure", "Lungs saturated, black or blank", "assessed: it is (sat|bla)", lungs_partly_seen=True
    ),
    ReasonKind("noise", "Lungs too noisy", "assessed: it is too noisy", lungs_partly_seen=True),
    ReasonKind("blur", "Lungs too blurred", "assessed: it is too blurred", lungs_partly_seen=True),
    ReasonKind("cut_off", "Lungs cut off", "assessed: it is cut off", lungs_partly_seen=True),
    ReasonKind("child", "The patient is a child", "patient is under"),
    ReasonKind("raw", "Raw image, not processed for viewing", "FOR PROCESSING"),
    ReasonKind("not_axial", "The slices are not axial", "not axial"),
    ReasonKind(
        "no_chest", "No chest recognised in the pixels", "frontal chest|like lungs|no lungs|recognised"
    ),
    ReasonKind("blank", "Blank image", "is blank"),
    ReasonKind("size", "Too small or too large", "detector needs at least|exceeds the limit"),
    ReasonKind("unsupported", "A format that is not supported", "not supported|frames?\\b|in colour|^Not a"),
    ReasonKind("expired", "No longer stored", "expired|no longer stored"),
    ReasonKind("timed_out", "Out of time", "took longer|Timed out"),
    ReasonKind("crashed", "The worker crashed", "crashed|failed unexpectedly|could not start"),
    ReasonKind("damaged", "Damaged file", "damaged|truncated|not numbers|not DICOM|pixel data|compressed"),
    ReasonKind("no_volume", "The slices make no volume", "slice|two scans"),
)
"""The first that matches counts."""

NOT_SEARCHED = ReasonKind("not_searched", "Stored, and not searched", out_of_scope=True)
_OTHER = ReasonKind("other", "Another reason")
REASON_KINDS = (*_RECOGNISED, NOT_SEARCHED, _OTHER)


@lru_cache(maxsize=4096)
def kind_of(reason: str | None) -> ReasonKind:
    return next((kind for kind in _RECOGNISED if re.search(kind.pattern, reason or "")), _OTHER)
