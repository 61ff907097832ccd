"""What the analysis of a CT series' marker lists yields."""

from typing import Any, Literal

from pydantic import Field, model_validator

from nodulecad import __version__
from nodulecad.ct import MIN_NODULE_SCORE
from nodulecad.ct.growth.changes import Point, Prior
from nodulecad.ct.lists import BrockModel, Document, Lobe, NoduleType
from nodulecad.ct.risk import brock
from nodulecad.ct.risk.lung_rads import BASIS, FOLLOW_UP_BASIS, Category, type_to_rate

Side = Literal["right", "left"]
Flag = Literal[
    "outside_volume",
    "outside_lungs",
    "slices_missing",
    "not_measured",
    "position_doubtful",
    "calcified",
    "partly_calcified",
]


def side_of(lobe: Lobe) -> Side:
    return "right" if lobe.startswith("R") else "left"


class Finding(Document):
    """A lesion that one or more systems marked, in patient coordinates (LPS, mm)."""

    kind: Literal["ct"] = "ct"
    x: float
    y: float
    z: float
    diameter_mm: float | None = Field(description="Of a sphere of the measured volume, else as listed.")
    volume_mm3: float | None
    type: NoduleType | None
    measured_type: NoduleType | None = Field(default=None, description="A listed `type` may differ from it.")
    spiculated: bool | None = Field(default=None, description="Null where it is not known.")
    lobe: Lobe | None
    lobe_estimated: bool = Field(
        default=False, description="From the position in the lung; fissures are not traced."
    )
    side: Side | None
    systems: tuple[str, ...]
    nodule_score: float
    malignancy_probability: float | None = Field(description="Brock model. Null without a size.")
    score: float | None = Field(
        description="What the answer is ranked by: the product of those two, or the nodule score if it has "
        "no sizes. Null for a finding without a size in an answer ranked by risk; those come last."
    )
    shown: bool = Field(description="Whether it passes the default operating point.")
    disputed: bool = Field(default=False, description="Shown only because one system is sure of it.")
    assumed: tuple[str, ...] = Field(description="The risk's inputs that were neither given nor measured.")
    assumptions: tuple[str, ...] = Field(default=(), description="The values taken for those, in words.")
    age_outside_model: bool = Field(default=False, description="The Brock model was fitted on ages 50 to 75.")
    long_axis_mm: float | None = None
    short_axis_mm: float | None = None
    mean_diameter_mm: float | None = Field(
        default=None,
        description="What Lung-RADS goes by: the mean of the two axes, else the listed diameter.",
    )
    risk_size_mm: float | None = Field(
        default=None, description="What the risk goes by: the long axis, else the listed diameter."
    )
    solid_part_mm: float | None = None
    lung_rads: Category | None = Field(
        default=None, description="Lung-RADS v2022, by size and by the change in `prior`."
    )
    flags: tuple[Flag, ...] = ()
    image_uid: str | None = None
    image_frame: int | None = Field(default=None, description="From 1, in a multi-frame image.")
    image_x: float | None = Field(default=None, description="In the slice's pixels, as in DICOM SCOORD.")
    image_y: float | None = None
    radius_px: float | None = Field(
        default=None, description="Of a circle to draw, in columns. It is no measurement."
    )
    pixel_aspect: float = Field(default=1.0, description="Row spacing over column spacing.")
    tracking_uid: str | None = Field(
        default=None, description="The same for one nodule in every report and study."
    )
    prior: Prior | None = Field(default=None, description="Null without an earlier scan.")

    @property
    def is_followed_up(self) -> bool:
        """Whether its category goes by its change as well as its size."""
        return self.prior is not None and self.prior.change != "uncertain"

    @property
    def position(self) -> Point:
        return self.x, self.y, self.z

    @property
    def place(self) -> str | None:
        """Such as "RUL" or "left lung"."""
        return self.lobe or (self.side and f"{self.side} lung")

    def passes(self, min_score: float) -> bool:
        """Whether it is shown at a threshold. What the default shows, no lower threshold hides."""
        return self.nodule_score >= min_score or (self.shown and min_score <= MIN_NODULE_SCORE)

    def remarks(self) -> tuple[str, ...]:
        """Short sentences for a report."""
        remarks = []
        if self.disputed:
            remarks.append("Disputed: shown because one system is sure of it, though the others do not agree")
        elif self.shown and self.nodule_score < MIN_NODULE_SCORE:
            remarks.append("Shown at a lower nodule score, since the silent systems could not have marked it")
        if self.prior:
            reason = f". {self.prior.reason.rstrip('.')}" if self.prior.reason else ""
            remarks.append(f"Since the earlier scan: {self.prior.words(self.diameter_mm)}{reason}")
        if self.lung_rads:
            basis = FOLLOW_UP_BASIS if self.is_followed_up else BASIS
            remarks.append(f"Lung-RADS {self.lung_rads} ({basis}){self._rated_on()}")
        if self.measured_type not in (None, self.type):
            remarks.append(f"Listed as {self.type}, but measured as {self.measured_type}")
        remarks += [flag.replace("_", " ").capitalize() for flag in self.flags]
        if self.lobe_estimated:
            remarks.append("The lobe is an estimate")
        if self.risk_size_mm:
            size = "long axis" if self.long_axis_mm else "size"
            remarks.append(f"The risk is for a {size} of {self.risk_size_mm:.1f} mm")
        if self.assumptions:
            remarks.append(f"Assumed for the risk: {', '.join(self.assumptions)}")
        if self.age_outside_model:
            remarks.append(brock.AGE_NOTE.rstrip("."))
        return tuple(remarks)

    def _rated_on(self) -> str:
        if not self.mean_diameter_mm or "calcified" in self.flags:
            return ""
        kind = type_to_rate(self.type, self.measured_type)
        rated = f", for a {kind} nodule with a mean diameter of {self.mean_diameter_mm:.1f} mm"
        if kind == "part-solid" and self.solid_part_mm is not None:
            rated += f" and a solid part of {self.solid_part_mm:.1f} mm"
        return rated

    @model_validator(mode="before")
    @classmethod
    def _with_assumed_values(cls, fields: Any) -> Any:
        """Release 0.1.0 stored only the names of what was assumed."""
        if isinstance(fields, dict) and "assumptions" not in fields:
            names = fields.get("assumed", ())
            return fields | {"assumptions": tuple(brock.ASSUMED_VALUES.get(name, name) for name in names)}
        return fields


class Analysis(Document):
    """Every finding of a series, best first, and how they came about.

    Attributes:
        rule: The one that was applied. A learned rule is named with its digest.
        calibrations: By system, the digest of its calibration, or None where scores were taken as they are.
        measured: Whether the series' images were used.
        detector: Names our own weights, where they voted.
    """

    findings: tuple[Finding, ...]
    ranked_by: Literal["risk", "nodule_score"]
    rule: str
    brock_model: BrockModel
    calibrations: dict[str, str | None]
    measured: bool
    notes: tuple[str, ...]
    detector: str | None = None

    @property
    def model(self) -> str:
        fusion = f"ct-fusion {__version__}, {self.rule}, Brock {self.brock_model}"
        return f"{self.detector}, {fusion}" if self.detector else fusion
