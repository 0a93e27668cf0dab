"""The breath paper's CRNN: four convolutional blocks, then recurrent layers."""

from itertools import pairwise
from typing import Self

from torch import Tensor, nn

from training.networks.layers import (
    Convolution,
    Recurrent,
    mean_and_deviation,
    with_and_without_mean,
)
from training.recipe import Network


class FourBlocks(nn.Module):
    def __init__(self, bands: int, settings: Network) -> None:
        super().__init__()
        filters = [2, *(settings.stem * times for times in (1, 1, 2, 2))]
        self.layers = nn.Sequential(*[_block(*sizes) for sizes in pairwise(filters)])
        for _ in self.layers:
            bands = (bands + 1) // 2
        self.features = filters[-1] * bands
        self.context = Recurrent(self.features, settings.cells, settings.recurrent)
        self.outputs = 2 * self.context.outputs
        self.norm = nn.BatchNorm1d(self.outputs)

    def freeze(self) -> None:
        self.layers.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        super().train(mode)
        # Batch normalisation would go on learning its statistics with no gradient.
        self.layers.train(mode and any(one.requires_grad for one in self.layers.parameters()))
        return self

    def frames(self, features: Tensor) -> Tensor:
        """What the convolutions find, shaped (batch, frames, `features`)."""
        x: Tensor = self.layers(with_and_without_mean(features))
        return x.flatten(1, 2).transpose(1, 2)

    def forward(self, features: Tensor) -> Tensor:
        pooled: Tensor = self.norm(mean_and_deviation(self.context(self.frames(features)).float()))
        return pooled


def _block(inputs: int, outputs: int) -> nn.Sequential:
    # Pooling comes before the rest, which then has a quarter of the work.
    return nn.Sequential(
        Convolution(inputs, outputs, 4),
        nn.MaxPool2d(2),
        nn.BatchNorm2d(outputs),
        nn.ReLU(inplace=True),
    )
