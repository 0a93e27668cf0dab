"""CAM++ (Wang et al., 2023), shaped to take the weights that 3D-Speaker published."""

import io

import torch
from torch import Tensor, nn

SEGMENT = 100
_GROWTH, _BOTTLENECK = 32, 128


def _activate(width: int) -> list[nn.Module]:
    return [nn.BatchNorm1d(width), nn.ReLU()]


def _plane(inputs: int, kernel: int, stride: int) -> list[nn.Module]:
    """A 2-D convolution that strides along frequency alone."""
    convolution = nn.Conv2d(inputs, 32, kernel, (stride, 1), kernel // 2, bias=False)
    return [convolution, nn.BatchNorm2d(32)]


class Residual(nn.Module):
    def __init__(self, stride: int) -> None:
        super().__init__()
        self.path = nn.Sequential(*_plane(32, 3, stride), nn.ReLU(), *_plane(32, 3, 1))
        self.shortcut = nn.Sequential(*_plane(32, 1, stride) if stride > 1 else [])

    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(self.path(x) + self.shortcut(x))


class Masked(nn.Module):
    """A dense layer whose new channels are masked by the context of their segment."""

    def __init__(self, width: int, dilation: int) -> None:
        super().__init__()
        narrow = nn.Conv1d(width, _BOTTLENECK, 1, bias=False)
        self.bottleneck = nn.Sequential(*_activate(width), narrow, *_activate(_BOTTLENECK))
        self.local = nn.Conv1d(_BOTTLENECK, _GROWTH, 3, 1, dilation, dilation, bias=False)
        self.mask = nn.Sequential(
            nn.Conv1d(_BOTTLENECK, 64, 1), nn.ReLU(), nn.Conv1d(64, _GROWTH, 1), nn.Sigmoid()
        )

    def forward(self, x: Tensor, context: Tensor, spread: Tensor) -> Tensor:
        hidden = self.bottleneck(x)
        # The mask is constant over a segment, so it is worked out once for each.
        return torch.cat([x, self.local(hidden) * (self.mask(hidden @ context) @ spread)], dim=1)


class _Block(nn.Module):
    def __init__(self, width: int, depth: int, dilation: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Masked(width + n * _GROWTH, dilation) for n in range(depth))
        grown = width + depth * _GROWTH
        self.halve = nn.Sequential(*_activate(grown), nn.Conv1d(grown, grown // 2, 1, bias=False))

    def forward(self, x: Tensor, context: Tensor, spread: Tensor) -> Tensor:
        for layer in self.layers:
            x = layer(x, context, spread)
        halved: Tensor = self.halve(x)
        return halved


class CamPlusPlus(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.planes = nn.Sequential(
            *_plane(1, 3, 1),
            nn.ReLU(),
            *map(Residual, (2, 1, 2, 1)),
            *_plane(32, 3, 2),
            nn.ReLU(),
            nn.Flatten(1, 2),
            nn.Conv1d(320, 128, 5, stride=2, padding=2, bias=False),
            *_activate(128),
        )
        self.blocks = nn.ModuleList([_Block(128, 12, 1), _Block(256, 24, 2), _Block(512, 16, 2)])
        self.last = nn.Sequential(*_activate(512))
        self.embed = nn.Sequential(
            nn.Conv1d(1024, 192, 1, bias=False), nn.BatchNorm1d(192, affine=False), nn.Flatten()
        )

    def forward(self, features: Tensor) -> Tensor:
        x = self.planes(features.transpose(1, 2).unsqueeze(1))
        frames = x.shape[2]
        segments = torch.arange((frames + SEGMENT - 1) // SEGMENT)
        spread = (torch.arange(frames) // SEGMENT == segments[:, None]).float()
        # A segment's context is its own mean plus the clip's.
        context = (spread / spread.sum(dim=1, keepdim=True) + 1 / spread.sum()).T
        for block in self.blocks:
            x = block(x, context, spread)
        x = self.last(x)
        mean = x.mean(dim=2, keepdim=True)
        variance = (x - mean).square().sum(dim=2, keepdim=True) / (spread.sum() - 1)
        embedding: Tensor = self.embed(torch.cat([mean, variance.sqrt()], dim=1))
        return embedding


def from_checkpoint(checkpoint: bytes) -> CamPlusPlus:
    """Its tensors come in the order of these layers, once the embedding's are put last."""
    state = torch.load(io.BytesIO(checkpoint), map_location="cpu", weights_only=True)
    ordered = [state[name] for name in sorted(state, key=lambda name: ".dense." in name)]
    network = CamPlusPlus()
    network.load_state_dict(dict(zip(network.state_dict(), ordered, strict=True)))
    return network.eval()
