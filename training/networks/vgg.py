"""VGG-16's thirteen convolutions, which two papers compare with. The original's `stem` is 64."""

from torch import nn

from training.networks.layers import PooledConvolutions, convolution_block, halved
from training.recipe import Network

_STAGES = ((1, 1), (2, 2), (4, 4, 4), (8, 8, 8), (8, 8, 8))


class Vgg16(PooledConvolutions):
    def __init__(self, bands: int, settings: Network) -> None:
        layers: list[nn.Module] = []
        width = 2
        for stage in _STAGES:
            for times in stage:
                layers.append(convolution_block(width, times * settings.stem, 3))
                width = times * settings.stem
            layers.append(nn.MaxPool2d(2, ceil_mode=True))
        super().__init__(layers, width * halved(bands, len(_STAGES)))
