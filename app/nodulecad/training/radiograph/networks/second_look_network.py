"""The network that takes a second look at one candidate."""

import torch
from torch import Tensor, nn

from nodulecad.training.fitting import convolution
from nodulecad.training.radiograph.networks.resnet import ResNetStages


class SecondLookNetwork(ResNetStages):
    """``close_up_planes`` in, (n, 1, 1, 1) out: the logit that the candidate is a lesion."""

    def __init__(self) -> None:
        super().__init__()
        self.narrow = convolution(256 + 3, 128, kernel=1)
        self.hidden = convolution(2 * 128, 64, kernel=1)
        self.out = nn.Conv2d(64, 1, 1)
        # It learns without the search's logit, which is only added when the scores are calibrated.
        self.first_weight = nn.Buffer(torch.zeros(1))

    def forward(self, planes: Tensor) -> Tensor:
        _, at16 = self.features(planes[:, :2])
        cells = self.narrow(torch.cat([at16, planes[:, 2:5, ::16, ::16]], dim=1))
        middle, whole = (part.mean(dim=(2, 3), keepdim=True) for part in (cells[..., 2:4, 2:4], cells))
        logits: Tensor = self.out(self.hidden(torch.cat([middle, whole], dim=1)))
        return logits + self.first_weight * planes[:, 5:, :1, :1]
