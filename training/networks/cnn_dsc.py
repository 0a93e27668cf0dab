"""The depthwise-separable encoder. With recurrent layers, it is a CRNN."""

from torch import Tensor, nn

from training.networks.layers import (
    BandsToChannels,
    Recurrent,
    Separable,
    convolution_block,
    halved,
    mean_and_deviation,
    with_and_without_mean,
)
from training.recipe import Network


class CnnDsc(nn.Module):
    """Log-mel frames to the mean and deviation over time of learned features."""

    def __init__(self, bands: int, settings: Network) -> None:
        super().__init__()
        stem, width = settings.stem, settings.width
        self.outputs = 4 * width
        self.layers = nn.Sequential(
            convolution_block(2, stem, 5, stride=(2, 2)),
            convolution_block(stem, stem * 3 // 2, 3, stride=(2, 1)),
            Separable(stem * 3 // 2, (3, 3)),
            convolution_block(stem * 3 // 2, stem * 2, 3, stride=(2, 1)),
            Separable(stem * 2, (3, 3)),
            BandsToChannels(),
            convolution_block(stem * 2 * halved(bands, 3), width),
            *[Separable(width, (1, 5)) for _ in range(settings.blocks)],
            convolution_block(width, 2 * width),
        )
        self.norm = nn.BatchNorm1d(self.outputs)
        self.context = None
        if settings.recurrent:
            recurrent = Recurrent(width, settings.cells, settings.recurrent)
            merge = nn.Linear(recurrent.outputs, width)
            # It starts by adding nothing, so it can join convolutions that are already trained.
            nn.init.zeros_(merge.weight)
            nn.init.zeros_(merge.bias)
            self.context = nn.Sequential(recurrent, merge)

    def forward(self, features: Tensor) -> Tensor:
        x = self.layers[:-1](with_and_without_mean(features))
        if self.context:
            x = x + self.context(x.squeeze(2).transpose(1, 2)).transpose(1, 2).unsqueeze(2)
        frames = self.layers[-1](x).squeeze(2).transpose(1, 2).float()
        pooled: Tensor = self.norm(mean_and_deviation(frames))
        return pooled
