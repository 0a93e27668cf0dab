"""A recipe's trunk, with the heads that its objectives train."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from training.networks import teacher
from training.networks.cnn_dsc import CnnDsc
from training.networks.eight_blocks import EightBlocks
from training.networks.four_blocks import FourBlocks
from training.networks.layers import TYPICAL_LOG_POWER, Standardised, mean_and_deviation
from training.networks.vgg import Vgg16
from training.recipe import Recipe

_TRUNKS: dict[str, type[CnnDsc | EightBlocks | FourBlocks | Vgg16]] = {
    "cnn-dsc": CnnDsc,
    "eight-separable": EightBlocks,
    "eight-residual": EightBlocks,
    "four-blocks": FourBlocks,
    "vgg16": Vgg16,
}


class Encoder(nn.Module):
    """The heads' outputs, joined. A projection that is fitted afterwards makes the embedding."""

    def __init__(self, recipe: Recipe) -> None:
        super().__init__()
        bands = recipe.front_end.size
        self.scale = Standardised(bands) if recipe.front_end.cepstra else nn.Identity()
        self.trunk = _TRUNKS[recipe.network.kind](bands, recipe.network)
        self.statistics = recipe.network.statistics
        sizes, self.shares = [recipe.network.embedding], [1.0]
        if recipe.objective.distillation:
            share = recipe.objective.teacher_share
            sizes, self.shares = [*sizes, teacher.OUTPUTS], [1 - share, share]
        self.heads = nn.ModuleList(nn.Linear(self.trunk.outputs, size) for size in sizes)

    def by_head(self, features: Tensor) -> list[Tensor]:
        pooled = self.trunk(self.scale(features))
        return [functional.normalize(head(pooled).float()) for head in self.heads]

    def forward(self, features: Tensor) -> Tensor:
        heads = zip(self.by_head(features), self.shares, strict=True)
        parts = [head * share**0.5 for head, share in heads]
        if self.statistics:
            parts.append(self.statistics * mean_and_deviation(features - TYPICAL_LOG_POWER))
        return torch.cat(parts, dim=1)

    def take(self, weights: dict[str, Tensor], share: float = 1) -> None:
        """Load what an earlier run's encoder had of this one. Its convolutions must be there."""
        own = self.state_dict()
        found = {
            name: share * weights[f"encoder.{name}"] + (1 - share) * own[name]
            for name in own
            if name.startswith("trunk.layers.") or f"encoder.{name}" in weights
        }
        self.load_state_dict(own | found)
