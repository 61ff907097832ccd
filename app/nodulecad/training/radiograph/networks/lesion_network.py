"""The lesion network: three stages of ResNet-18 under a small feature pyramid."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from nodulecad.training.fitting import convolution
from nodulecad.training.radiograph.networks.resnet import ResNetStages


class LesionNetwork(ResNetStages):
    """``input_planes`` in, the maps that ``find_peaks`` reads out. Both sides must divide by 32."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow8 = convolution(128, 64, kernel=1)
        self.narrow16 = convolution(256, 96, kernel=1)
        self.compare = convolution(2 * 96 + 2, 96, kernel=1)
        self.context = nn.Sequential(convolution(96, 96, stride=2), convolution(96, 96), convolution(96, 96))
        self.merge16 = convolution(96, 64)
        self.merge8 = convolution(64, 64)
        self.out = nn.Conv2d(64, 4, 1)
        with torch.no_grad():
            self.out.weight.mul_(0.3)
            self.out.get_parameter("bias").copy_(torch.tensor([-4.0, 0, 0, 0]))

    def forward(self, planes: Tensor) -> Tensor:
        at8, at16 = self.features(planes[:, :2])
        at16 = self.narrow16(at16)
        # What also shows in the other lung (a nipple, a first rib, a hilum) is likely normal.
        opposite = functional.max_pool2d(at16.flip(3), 3, 1, 1)
        place = functional.avg_pool2d(planes[:, 2:], 16)
        at16 = at16 + self.compare(torch.cat([at16, opposite, place], dim=1))
        at16 = self.merge16(at16 + _doubled(self.context(at16)))
        maps: Tensor = self.out(self.merge8(self.narrow8(at8) + _doubled(at16)))
        return maps


def _doubled(x: Tensor) -> Tensor:
    doubled: Tensor = functional.interpolate(x, scale_factor=2, mode="bilinear")
    return doubled
