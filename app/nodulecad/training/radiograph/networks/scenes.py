"""Batches of training scenes: fields, overlays, and other equipment's look."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional

from nodulecad.radiograph.lung_fields import bounds
from nodulecad.radiograph.network.planes import FIELD_PX, MM_PER_PX, STRIDE
from nodulecad.training.fitting import DEVICE, tensor
from nodulecad.training.radiograph.fields import BLACK, LEVELS_PER_GREY, Field
from nodulecad.training.radiograph.networks.batch_filters import batch_planes, blur
from nodulecad.training.radiograph.networks.equipment import BatchDice, with_other_equipment
from nodulecad.training.radiograph.overlays import draw_overlays
from nodulecad.training.radiograph.simulation import NoduleSimulator

ROWS, COLUMNS = 320, 352

_MOST_OVERLAYS = 14
"""For each field. One takes 147 kB."""

_NOISY_SHARE = 0.65
_DISEASED_WEIGHT = 1.6
_LARGEST_GRAFT_PX = 50


@dataclass(frozen=True, kw_only=True, eq=False)
class Scenes:
    """A batch of (320, 352) parts of fields. Circles are (n, any, 3): x, y and diameter, 0 if unused.

    Attributes:
        pictures: (n, 1, rows, columns), each starting ``tops`` (n, 1, 1, 1) pixels down its field.
        lungs: As the pictures, from 0 to 1.
        complete: (n, 1, 1, 1), as in the field.
    """

    pictures: Tensor
    tops: Tensor
    lungs: Tensor
    simulated: Tensor
    real: Tensor
    cleared: Tensor
    complete: Tensor

    def planes(self) -> Tensor:
        return batch_planes(self.pictures, self.tops)


class SceneStock:
    """Holds the fields and their overlays on the training device, and draws scenes from them.

    Args:
        scenes: How many will be drawn in all.
        real_share: Of the scenes, those with real lesions.
    """

    def __init__(
        self, fields: Sequence[Field], simulator: NoduleSimulator, scenes: int, real_share: float, seed: int
    ) -> None:
        overlays = draw_overlays(fields, simulator, min(_MOST_OVERLAYS, 1 + scenes // len(fields)), seed)
        self._rises = torch.cat([torch.from_numpy(part.rises).to(DEVICE) for part in overlays])
        self._simulated = torch.cat([torch.from_numpy(part.lesions) for part in overlays]).to(DEVICE)
        self._levels = torch.from_numpy(np.stack([field.levels for field in fields])).to(DEVICE)
        self._lungs = torch.from_numpy(np.stack([field.lungs > 0 for field in fields])).to(DEVICE)
        self._real = _padded([field.lesions / MM_PER_PX for field in fields])
        self._cleared = _padded([field.cleared / MM_PER_PX for field in fields])
        self._complete = tensor([field.complete for field in fields]) > 0
        _, top, _, height = FIELD_PX * np.array([bounds(field.lungs) for field in fields]).T
        self._tops = tensor(top + (height + 20 - ROWS) / 2)
        self._shares = tensor(_shares(fields, real_share).cumsum())
        self._points = tensor(np.indices((ROWS, COLUMNS))[::-1] + 0.5)

    def draw(self, rng: np.random.Generator, batch: int) -> Scenes:
        dice = BatchDice(rng, batch)
        scenes, rises = self._view(dice)
        scenes = _with_grafts(_with_borrowed_texture(dice, scenes), self._points)
        return replace(scenes, pictures=with_other_equipment(dice, scenes.pictures + rises, _NOISY_SHARE))

    def _view(self, dice: BatchDice) -> tuple[Scenes, Tensor]:
        """Random fields, moved and bent a little, and what their overlays add to them."""
        chosen = torch.searchsorted(self._shares, dice.uniform(0, 1).flatten()).clamp(max=len(self._tops) - 1)
        count = self._rises.shape[1]
        overlay = dice.uniform(0, count).flatten().long().clamp(max=count - 1)
        tops = self._tops[chosen].view(-1, 1, 1, 1) + dice.normal(10)
        warp = _Warp(dice, tops, self._points)
        scenes = Scenes(
            pictures=warp.picture(self._levels[chosen], "bicubic") / LEVELS_PER_GREY + BLACK,
            tops=tops,
            lungs=warp.picture(self._lungs[chosen], "bilinear"),
            simulated=warp.circles(self._simulated[chosen, overlay]),
            real=warp.circles(self._real[chosen]),
            cleared=warp.circles(self._cleared[chosen]),
            complete=self._complete[chosen].view(-1, 1, 1, 1),
        )
        return scenes, warp.picture(self._rises[chosen, overlay], "bicubic") / 255


class _Warp:
    """From each scene into its field: a bend, a shift, a stretch that may mirror, and a turn."""

    def __init__(self, dice: BatchDice, tops: Tensor, points: Tensor) -> None:
        self._bend = functional.interpolate(dice.normal(3, (2, 6, 6)), (ROWS, COLUMNS), mode="bicubic")
        self._zoom, stretch = dice.normal(0.07).exp(), dice.normal(0.06).exp()
        self._wide = self._zoom * stretch * torch.where(dice.chance(0.5), -1, 1)
        self._high = self._zoom / stretch
        angle = dice.normal(np.radians(4))
        self._cos, self._sin = angle.cos(), angle.sin()
        self._left, self._top = dice.normal(5) - COLUMNS / 2, tops - FIELD_PX / 2
        x, y = (points + self._bend).chunk(2, dim=1)
        x, y = (x + self._left) * self._wide, (y + self._top) * self._high
        turned = torch.stack([self._cos * x - self._sin * y, self._sin * x + self._cos * y], dim=-1)
        self._grid = turned[:, 0] / (FIELD_PX / 2)

    def picture(self, fields: Tensor, mode: str) -> Tensor:
        return functional.grid_sample(
            fields[:, None].float(), self._grid, mode, "border", align_corners=False
        )

    def circles(self, circles: Tensor) -> Tensor:
        """From the field's pixels to the scene's. Those that leave the scene become unused."""
        x, y = (circles[:, None, :, :2] - FIELD_PX / 2).chunk(2, dim=3)
        x, y = self._cos * x + self._sin * y, self._cos * y - self._sin * x
        bent = torch.cat([x / self._wide - self._left, y / self._high - self._top], dim=3)[:, 0]
        centres = bent - _values_at(self._bend, bent - _values_at(self._bend, bent))
        inside = (_as_grid(centres).abs() < 1).all(dim=2, keepdim=True)
        return torch.cat([centres, circles[..., 2:] / self._zoom[:, 0] * inside], dim=2)


def _with_borrowed_texture(dice: BatchDice, scenes: Scenes) -> Scenes:
    """The next scene lends its ribs and vessels, so that no field can be learnt by heart."""
    both_plain = scenes.complete & scenes.complete.roll(1, 0)
    share = blur(scenes.lungs * scenes.lungs.roll(1, 0), 4) * dice.uniform(0, 0.7) * both_plain
    detail = scenes.pictures - blur(scenes.pictures, 8)
    lent = share * detail.roll(1, 0) - (1 - (1 - share**2).sqrt()) * detail
    return replace(scenes, pictures=scenes.pictures + lent)


def _with_grafts(scenes: Scenes, points: Tensor) -> Scenes:
    """Another scene's real nodules, blended in at the same place.

    Scenes without lesions give patches too, so that a graft's seam is no sign of a lesion.
    """
    given = torch.cat([scenes.real, scenes.simulated[:, 1:3] * scenes.complete[:, 0]], dim=1).roll(2, 0)
    takes = scenes.complete[:, 0]
    fits = (given[..., 2:] < _LARGEST_GRAFT_PX) & (_values_at(scenes.lungs, given[..., :2]) > 0.5) & takes
    given = given * fits
    # The blend is smooth, so it is worked out at a quarter of the size.
    coarse = functional.avg_pool2d(points, 4)
    x, y, diameter = given[..., None].chunk(3, dim=2)
    beyond = torch.hypot(coarse[0] - x, coarse[1] - y) - 0.65 * diameter
    blend = ((1 - beyond / (0.4 * diameter + STRIDE)).clamp(0, 1) * (diameter > 0)).amax(dim=1, keepdim=True)
    detail = scenes.pictures - blur(scenes.pictures, 24)
    graft = functional.interpolate(blend, scale_factor=4, mode="bilinear") * (detail.roll(2, 0) - detail)
    real = torch.where(takes, given[:, : scenes.real.shape[1]], scenes.real)
    return replace(scenes, pictures=scenes.pictures + graft, real=real)


def _as_grid(points: Tensor) -> Tensor:
    return torch.stack([points[..., 0] / COLUMNS, points[..., 1] / ROWS], dim=-1) * 2 - 1


def _values_at(pictures: Tensor, points: Tensor) -> Tensor:
    """(n, points, channels)."""
    values = functional.grid_sample(pictures, _as_grid(points)[:, None], "bilinear", "border", False)
    return values[:, :, 0].transpose(1, 2)


def _shares(fields: Sequence[Field], real_share: float) -> NDArray[np.float64]:
    """How often each field is drawn."""
    real = np.array([len(field.lesions) > 0 for field in fields])
    plain = np.array([_DISEASED_WEIGHT if field.diseased else 1.0 for field in fields]) * ~real
    shares = (1 - real_share) * plain / plain.sum() + real_share * real / max(1, real.sum())
    return np.asarray(shares / shares.sum())


def _padded(circles: Sequence[NDArray[np.float64]]) -> Tensor:
    most = max(1, *map(len, circles))
    return tensor([np.pad(each, ((0, most - len(each)), (0, 0))) for each in circles])
