"""The small network that finds spoken digits."""

from torch import Tensor, nn

from app.audio.front_end import FrontEnd
from app.biometrics.checks.digits import OTHER
from training.networks.layers import (
    BandsToChannels,
    Separable,
    convolution_block,
    halved,
    with_and_without_mean,
)

FRONT_END = FrontEnd(bands=40)


class DigitNetwork(nn.Module):
    """It hears 0.6 s on either side of a 40 ms step, so it marks a digit near where it is."""

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            convolution_block(2, 24, 5, stride=(2, 2)),
            convolution_block(24, 48, 3, stride=(2, 2)),
            Separable(48, (3, 3)),
            BandsToChannels(),
            convolution_block(48 * halved(FRONT_END.bands, 2), 192),
            *[Separable(192, (1, 5)) for _ in range(6)],
            nn.Conv2d(192, OTHER + 1, 1),
        )

    def forward(self, features: Tensor) -> Tensor:
        logits: Tensor = self.layers(with_and_without_mean(features)).squeeze(2).float()
        return logits.transpose(1, 2).log_softmax(dim=2)
