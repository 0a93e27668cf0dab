"""The voice paper's two networks: eight depthwise-separable blocks, or eight residual ones."""

from torch import Tensor, nn
from torch.nn import functional

from training.networks.layers import (
    Convolution,
    PooledConvolutions,
    convolution_block,
    halved,
)
from training.recipe import Network

_STAGES = 4


class EightBlocks(PooledConvolutions):
    """Four stages of two blocks. Each stage after the first is half as large and twice as wide."""

    def __init__(self, bands: int, settings: Network) -> None:
        block = _Residual if settings.kind == "eight-residual" else _separable
        width = settings.stem
        layers: list[nn.Module] = [convolution_block(2, width, 3, stride=(2, 2))]
        for stage in range(_STAGES):
            step = 2 if stage else 1
            layers += [block(width, step * width, step), block(step * width, step * width, 1)]
            width *= step
        super().__init__(layers, width * halved(bands, _STAGES))


class _Residual(nn.Module):
    def __init__(self, inputs: int, outputs: int, step: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution_block(inputs, outputs, 3, (step, step)),
            Convolution(outputs, outputs, 3),
            nn.BatchNorm2d(outputs),
        )
        resized = step > 1
        self.shortcut = Convolution(inputs, outputs, 1, (step, step)) if resized else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(self.shortcut(x) + self.layers(x), inplace=True)


def _separable(inputs: int, outputs: int, step: int) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, inputs, 3, step, padding=1, groups=inputs, bias=False),
        nn.BatchNorm2d(inputs),
        nn.ReLU(inplace=True),
        convolution_block(inputs, outputs),
    )
