"""Layers that the networks share. Tensors are (batch, channels, bands, frames)."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn import functional

# Taken from the input, so that zero padding looks like ordinary sound.
TYPICAL_LOG_POWER = -4


class Convolution(nn.Module):
    """A convolution whose weight is stored as a matrix, which is what Muon optimises."""

    def __init__(
        self, inputs: int, outputs: int, kernel: int = 1, stride: tuple[int, int] = (1, 1)
    ) -> None:
        super().__init__()
        self.shape = (outputs, kernel, kernel, inputs)
        self.stride, self.padding = stride, kernel // 2
        self.matrix = nn.Parameter(torch.empty(outputs, kernel * kernel * inputs))
        nn.init.kaiming_uniform_(self.matrix, a=5**0.5)

    def forward(self, x: Tensor) -> Tensor:
        weight = self.matrix.view(self.shape).permute(0, 3, 1, 2)
        return functional.conv2d(x, weight, stride=self.stride, padding=self.padding)


def convolution_block(
    inputs: int, outputs: int, kernel: int = 1, stride: tuple[int, int] = (1, 1)
) -> nn.Sequential:
    return nn.Sequential(
        Convolution(inputs, outputs, kernel, stride), nn.BatchNorm2d(outputs), nn.ReLU(inplace=True)
    )


class Separable(nn.Module):
    """A depthwise then a pointwise convolution, with a shortcut."""

    def __init__(self, width: int, kernel: tuple[int, int]) -> None:
        super().__init__()
        padding = (kernel[0] // 2, kernel[1] // 2)
        self.layers = nn.Sequential(
            nn.Conv2d(width, width, kernel, padding=padding, groups=width, bias=False),
            Convolution(width, width),
            nn.BatchNorm2d(width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return functional.relu(x + self.layers(x), inplace=True)


class BandsToChannels(nn.Module):
    """Fold the frequency axis away, so that later layers run along time alone."""

    def forward(self, x: Tensor) -> Tensor:
        return channels_last(x.flatten(1, 2).unsqueeze(2))


class PooledConvolutions(nn.Module):
    """A trunk of `layers` alone, which leave so many `features` a frame."""

    def __init__(self, layers: Sequence[nn.Module], features: int) -> None:
        super().__init__()
        self.layers, self.outputs = nn.Sequential(*layers), features
        self.norm = nn.BatchNorm1d(features)

    def forward(self, features: Tensor) -> Tensor:
        x = self.layers(with_and_without_mean(features))
        pooled: Tensor = self.norm(x.float().mean(dim=3).flatten(1))
        return pooled


class Standardised(nn.Module):
    """Cepstra differ widely in scale, so each is made to look like a typical log power."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.norm = nn.BatchNorm1d(size, affine=False)

    def forward(self, features: Tensor) -> Tensor:
        scaled: Tensor = self.norm(features.transpose(1, 2)).transpose(1, 2)
        return scaled + TYPICAL_LOG_POWER


class Recurrent(nn.Module):
    """Bidirectional layers along time. It takes and gives (batch, frames, features)."""

    def __init__(self, inputs: int, cells: int, kinds: Sequence[str]) -> None:
        super().__init__()
        sizes = [inputs] + [2 * cells] * len(kinds)
        self.outputs = sizes[-1]
        self.layers = nn.ModuleList(
            {"lstm": nn.LSTM, "gru": nn.GRU}[kind](
                size, cells, batch_first=True, bidirectional=True
            )
            for kind, size in zip(kinds, sizes, strict=False)
        )

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.layers:
            assert isinstance(layer, nn.RNNBase)
            x = _as_onnx(layer, x) if torch.compiler.is_exporting() else layer(x)[0]
        return x


def _as_onnx(layer: nn.RNNBase, x: Tensor) -> Tensor:
    """PyTorch's exporter can't trace these layers for any length, so ONNX's operator is named."""
    # The two order their gates differently.
    gates = {"LSTM": [0, 3, 1, 2], "GRU": [1, 0, 2]}[layer.mode]
    inputs, states, *biases = (
        torch.stack(
            [
                torch.cat([getattr(layer, name).chunk(len(gates))[gate] for gate in gates])
                for name in (f"{kind}_l0", f"{kind}_l0_reverse")
            ]
        )
        for kind in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
    )
    settings: dict[str, int | str] = {
        "direction": "bidirectional",
        "hidden_size": layer.hidden_size,
    }
    both_ways = torch.onnx.ops.symbolic(
        layer.mode,
        (x.transpose(0, 1), inputs, states, torch.cat(biases, dim=1)),
        settings | ({"linear_before_reset": 1} if layer.mode == "GRU" else {}),
        dtype=x.dtype,
        shape=(x.shape[1], 2, x.shape[0], layer.hidden_size),
    )
    return both_ways.permute(2, 0, 1, 3).flatten(2)


def mean_and_deviation(x: Tensor) -> Tensor:
    """Over the frames of (batch, frames, features)."""
    mean = x.mean(dim=1)
    deviation = ((x * x).mean(dim=1) - mean * mean).clamp(min=1e-4).sqrt()
    return torch.cat([mean, deviation], dim=1)


def with_and_without_mean(features: Tensor) -> Tensor:
    """The long-term spectrum holds both the person and the microphone, so offer both views."""
    x = features.transpose(1, 2)
    return channels_last(torch.stack([x - TYPICAL_LOG_POWER, x - x.mean(2, keepdim=True)], dim=1))


def channels_last(x: Tensor) -> Tensor:
    """The layout that trains fastest. An exported graph has no layouts."""
    return x if torch.compiler.is_exporting() else x.contiguous(memory_format=torch.channels_last)


def halved(size: int, times: int) -> int:
    """The length left after `times` padded convolutions of stride 2."""
    return -(-size // (1 << times))
