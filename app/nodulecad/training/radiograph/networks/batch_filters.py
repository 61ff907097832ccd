"""Blurring and the network's input planes for a batch of pictures, (n, 1, rows, columns), on the GPU."""

from functools import cache

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from nodulecad.radiograph.network.close_ups import CLOSE_UP_CONTRAST, SPREAD_FLOOR, whereabouts
from nodulecad.radiograph.network.planes import CONTRASTS, input_planes
from nodulecad.training.fitting import tensor


def blur(pictures: Tensor, sigma_px: float) -> Tensor:
    rows, columns = pictures.shape[2:]
    return _blurring(rows, sigma_px) @ pictures @ _blurring(columns, sigma_px).T


def batch_planes(pictures: Tensor, tops: Tensor) -> Tensor:
    """``input_planes`` of each picture, to within rounding. ``tops`` is (n, 1, 1, 1)."""
    planes = [_local_contrast(pictures, sigma, floor) for sigma, floor in CONTRASTS]
    at_top, per_row = _place_planes(*pictures.shape[2:])
    return torch.cat([*planes, at_top + tops * per_row], dim=1).contiguous(memory_format=torch.channels_last)


def batch_close_up_planes(pictures: Tensor, circles: NDArray[np.float64]) -> Tensor:
    """``close_up_planes`` of each picture with a logit of 0, to within rounding."""
    variance, mean = torch.var_mean(pictures, dim=(2, 3), correction=0, keepdim=True)
    planes = [
        _local_contrast(pictures, *CLOSE_UP_CONTRAST),
        (pictures - mean) * (variance + SPREAD_FLOOR**2).rsqrt(),
        tensor(whereabouts(circles))[..., None, None].expand(-1, -1, *pictures.shape[2:]),
        torch.zeros_like(pictures),
    ]
    return torch.cat(planes, dim=1).contiguous(memory_format=torch.channels_last)


def _local_contrast(pictures: Tensor, sigma_px: float, floor: float) -> Tensor:
    detail = pictures - blur(pictures, sigma_px)
    return detail * (blur(detail * detail, sigma_px) + floor**2).rsqrt()


@cache
def _blurring(size: int, sigma_px: float) -> Tensor:
    """As a matrix, which a GPU applies in the same time whatever the sigma."""
    return tensor(gaussian_filter1d(np.eye(size), sigma_px, axis=0, mode="reflect"))


@cache
def _place_planes(rows: int, columns: int) -> tuple[Tensor, Tensor]:
    blank = np.zeros((rows, columns), np.float32)
    at_top, lower = (input_planes(blank, top)[len(CONTRASTS) :] for top in (0, rows))
    return tensor(at_top), tensor((lower - at_top) / rows)
