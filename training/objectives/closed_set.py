"""Name which of a fixed set of people made a clip, as the papers do. No bundle is made of this."""

from collections.abc import Sequence

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from training.data.augment import Augmenter, mask_features, source_length
from training.data.channels import Rng
from training.data.clips import RATE, crop
from training.data.labelled import Clip, grouped
from training.loop import Batch, Task
from training.networks.encoder import Encoder
from training.objectives.speaker import supervised_contrastive
from training.recipe import Recipe

_SMOOTHING = 0.1


class ClosedSetTask(Task):
    """The encoder's embedding is the first of three dense layers, and the last names a person."""

    def __init__(self, recipe: Recipe, clips: Sequence[Clip], augmenter: Augmenter) -> None:
        super().__init__()
        assert recipe.schedule
        self.recipe, self.schedule, self.augmenter = recipe, recipe.schedule, augmenter
        self._clips = list(grouped(clips).values())
        self.encoder, size = Encoder(recipe), recipe.network.embedding
        self.head = nn.Sequential(
            nn.LayerNorm(size), nn.Linear(size, size), nn.ReLU(), nn.Linear(size, len(self._clips))
        )

    def batch(self, size: int, rng: Rng) -> Batch:
        """Two clips of each person drawn, since the contrastive loss needs pairs."""
        length = source_length(round(self.schedule.draw_seconds(rng) * RATE), 1)
        people = np.resize(rng.permutation(len(self._clips)), size // 2).repeat(2)
        clips = [own[rng.integers(len(own))] for own in (self._clips[one] for one in people)]
        heard = [self.augmenter(crop(clip.samples, length, rng), rng) for clip in clips]
        features = self.recipe.front_end(np.stack(heard))
        mask_features(features, rng)
        return {"features": features, "people": people}

    def forward(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        people, [embeddings] = batch["people"], self.encoder.by_head(batch["features"])
        logits = self.head(embeddings).float()
        losses = {"softmax": functional.cross_entropy(logits, people, label_smoothing=_SMOOTHING)}
        if weight := self.recipe.objective.contrastive:
            cosines, same = (embeddings @ embeddings.T).float(), people[:, None] == people
            losses["contrastive"] = weight * supervised_contrastive(cosines, same)
        return losses
