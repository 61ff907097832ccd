"""The first three stages of ResNet-18, on which the lesion network and the second look are built."""

import torch
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from nodulecad.training.fitting import convolution

PRETRAINED = "timm/resnet18.tv_in1k"


class _Block(nn.Module):
    """A residual block (He et al. 2016), its parts named as in the pretrained file."""

    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = convolution(inputs, outputs, stride, kernel=1)[:2] if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        residual: Tensor = self.bn2(self.conv2(self.bn1(self.conv1(x)).relu_()))
        return residual.add_(self.downsample(x)).relu_()


class ResNetStages(nn.Module):
    """It takes two planes: fine contrast and coarse."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(2, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1 = nn.Sequential(_Block(64, 64), _Block(64, 64))
        self.layer2 = nn.Sequential(_Block(64, 128), _Block(128, 128))
        self.layer3 = nn.Sequential(_Block(128, 256), _Block(256, 256))

    def features(self, contrasts: Tensor) -> tuple[Tensor, Tensor]:
        """128 channels for every 8 pixels, and 256 for every 16."""
        stem = functional.max_pool2d(self.bn1(self.conv1(contrasts)), 3, 2, 1).relu_()
        at8 = self.layer2(self.layer1(stem))
        return at8, self.layer3(at8)

    def load_pretrained(self) -> None:
        """Start from ImageNet weights: fine contrast takes the place of red and green, coarse of blue."""
        weights = load_file(hf_hub_download(PRETRAINED, "model.safetensors"))
        red, green, blue = weights["conv1.weight"].unbind(1)
        weights["conv1.weight"] = torch.stack([red + green, blue], dim=1)
        own = self.state_dict()
        self.load_state_dict(own | {name: weights[name] for name in own.keys() & weights.keys()})

    def freeze_early_stages(self) -> None:
        """They hold few of the weights but take much of the time of a step."""
        for stage in (self.conv1, self.bn1, self.layer1):
            stage.requires_grad_(False)
