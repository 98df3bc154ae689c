"""The early stages of two ImageNet networks, with modules named as in timm's weight files."""

from collections import OrderedDict

import torch
from torch import Tensor, nn

from metaphase.core.errors import UsageError
from metaphase.training.networks import INPUT_MEAN, Head


def _conv(inputs: int, outputs: int, kernel: int, stride: int = 1) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, bias=False)


def _named(**modules: nn.Module) -> nn.Sequential:
    return nn.Sequential(OrderedDict(modules))


class _BasicBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.conv1, self.bn1 = _conv(inputs, outputs, 3, stride), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = _conv(outputs, outputs, 3), nn.BatchNorm2d(outputs)
        shortcut = [_conv(inputs, outputs, 1, stride), nn.BatchNorm2d(outputs)] if stride > 1 else []
        self.downsample = nn.Sequential(*shortcut)

    def forward(self, x: Tensor) -> Tensor:
        return (self.bn2(self.conv2(self.bn1(self.conv1(x)).relu())) + self.downsample(x)).relu()


class _DenseLayer(nn.Sequential):
    def __init__(self, inputs: int) -> None:
        layers = OrderedDict(norm1=nn.BatchNorm2d(inputs), relu1=nn.ReLU(), conv1=_conv(inputs, 128, 1))
        super().__init__(layers | OrderedDict(norm2=nn.BatchNorm2d(128), relu2=nn.ReLU(), conv2=_conv(128, 32, 3)))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([x, super().forward(x)], 1)


class Member(nn.Module):
    """Enlarges a crop to the size at which its backbone resolves chromatin, in ImageNet's range of values."""

    def __init__(self, backbone: nn.Module, size_px: int, head: Head) -> None:
        super().__init__()
        self.backbone, self.size_px, self.head = backbone, size_px, head

    def forward(self, x: Tensor) -> Tensor:
        scaled = (x + (INPUT_MEAN - 115)) / 58
        return self.head(self.backbone(nn.functional.interpolate(scaled, size=self.size_px, mode="bilinear")))


def resnet() -> Member:
    backbone = _named(
        conv1=_conv(3, 64, 7, 2), bn1=nn.BatchNorm2d(64), relu=nn.ReLU(), pool=nn.MaxPool2d(3, 2, 1),
        layer1=nn.Sequential(_BasicBlock(64, 64), _BasicBlock(64, 64)),
        layer2=nn.Sequential(_BasicBlock(64, 128), _BasicBlock(128, 128)),
        layer3=nn.Sequential(_BasicBlock(128, 256)),
    )  # fmt: skip
    return Member(backbone, 64, Head(256, 4))


def densenet() -> Member:
    def block(inputs: int, count: int) -> nn.Module:
        return _named(**{f"denselayer{i + 1}": _DenseLayer(inputs + 32 * i) for i in range(count)})

    features = _named(
        conv0=_conv(3, 64, 7, 2), norm0=nn.BatchNorm2d(64), relu0=nn.ReLU(), pool0=nn.MaxPool2d(3, 2, 1),
        denseblock1=block(64, 6),
        transition1=_named(norm=nn.BatchNorm2d(256), relu=nn.ReLU(), pool=nn.AvgPool2d(2), conv=_conv(256, 128, 1)),
        denseblock2=block(128, 12),
        transition2=_named(norm=nn.BatchNorm2d(512), relu=nn.ReLU()),
    )  # fmt: skip
    return Member(_named(features=features), 56, Head(512, 7))


def load_imagenet(member: Member, repository: str) -> None:
    from huggingface_hub import hf_hub_download
    from safetensors.torch import load_file

    try:
        weights = load_file(hf_hub_download(repository, "model.safetensors"))
    except OSError as error:
        raise UsageError(
            f"Cannot fetch {repository}: {error}. Without internet, use --start shipped or scratch."
        ) from error
    member.backbone.load_state_dict({name: weights[name] for name in member.backbone.state_dict()})
