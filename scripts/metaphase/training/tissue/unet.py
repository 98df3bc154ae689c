"""A UNet on the MobileNetV3-Small encoder, cut at stride 16, with modules named as in timm's weight file.

Squeeze-and-excitation is left out: it pools over a whole tile, so a pixel's answer would depend on where tiles are cut.
"""

import torch
from torch import Tensor, nn

from metaphase.training.networks import INPUT_MEAN, convolution

IMAGENET = "timm/mobilenetv3_small_100.lamb_in1k"
MULTIPLE_PX = 16


class _Depthwise(nn.Conv2d):
    """Always in float32: on a CPU its gradient is several times slower in bfloat16."""

    def __init__(self, channels: int, kernel: int, stride: int) -> None:
        super().__init__(channels, channels, kernel, stride, kernel // 2, groups=channels, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        if x.dtype == torch.float32:
            return super().forward(x)
        with torch.autocast(x.device.type, enabled=False):
            return super().forward(x.float()).to(x.dtype)


class _Separable(nn.Module):
    def __init__(self, channels: int) -> None:
        super().__init__()
        self.conv_dw, self.bn1 = _Depthwise(channels, 3, 2), nn.BatchNorm2d(channels)
        self.conv_pw, self.bn2 = nn.Conv2d(channels, channels, 1, bias=False), nn.BatchNorm2d(channels)

    def forward(self, x: Tensor) -> Tensor:
        return self.bn2(self.conv_pw(self.bn1(self.conv_dw(x)).relu()))


class Inverted(nn.Module):
    def __init__(self, inputs: int, inner: int, outputs: int, kernel: int, stride: int) -> None:
        super().__init__()
        self.conv_pw, self.bn1 = nn.Conv2d(inputs, inner, 1, bias=False), nn.BatchNorm2d(inner)
        self.conv_dw, self.bn2 = _Depthwise(inner, kernel, stride), nn.BatchNorm2d(inner)
        self.conv_pwl, self.bn3 = nn.Conv2d(inner, outputs, 1, bias=False), nn.BatchNorm2d(outputs)
        self.act = nn.ReLU() if kernel == 3 else nn.Hardswish()
        self.residual = stride == 1 and inputs == outputs

    def forward(self, x: Tensor) -> Tensor:
        y = self.bn3(self.conv_pwl(self.act(self.bn2(self.conv_dw(self.act(self.bn1(self.conv_pw(x))))))))
        return x + y if self.residual else y


class Encoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.conv_stem, self.bn1 = nn.Conv2d(3, 16, 3, 2, 1, bias=False), nn.BatchNorm2d(16)
        self.blocks = nn.ModuleList([
            nn.Sequential(_Separable(16)),
            nn.Sequential(Inverted(16, 72, 24, 3, 2), Inverted(24, 88, 24, 3, 1)),
            nn.Sequential(Inverted(24, 96, 40, 5, 2), Inverted(40, 240, 40, 5, 1), Inverted(40, 240, 40, 5, 1)),
        ])  # fmt: skip

    def forward(self, x: Tensor) -> list[Tensor]:
        """Features at strides of 2, 4, 8 and 16."""
        features = [nn.functional.hardswish(self.bn1(self.conv_stem(x)))]
        for stage in self.blocks:
            features.append(stage(features[-1]))
        return features


def _enlarged(x: Tensor, like: Tensor) -> Tensor:
    return nn.functional.interpolate(x, like.shape[2:])


class UNet(nn.Module):
    """Logits for tissue and for what spoils it, at the size of the image."""

    def __init__(self) -> None:
        super().__init__()
        self.backbone = Encoder()
        self.up8, self.up4 = convolution(40 + 24, 32), convolution(32 + 16, 16)
        self.colour = convolution(3, 16, 2, 2)  # The stem's outputs are too mixed to place an edge within a pixel.
        self.up2 = convolution(16, 16)
        self.head = nn.Conv2d(16, 2 * 4, 1)

    def forward(self, x: Tensor) -> Tensor:
        x = (x + (INPUT_MEAN - 115)) / 58
        at2, at4, at8, at16 = self.backbone(x)
        y = self.up8(torch.cat([_enlarged(at16, at8), at8], 1))
        y = self.up4(torch.cat([_enlarged(y, at4), at4], 1))
        return nn.functional.pixel_shuffle(self.head(self.up2(_enlarged(y, at2) + at2 + self.colour(x))), 2)
