"""Self-supervised pre-training: say how a clip was changed, with no need to know whose it is."""

from collections.abc import Callable
from functools import partial

import numpy as np
from torch import Tensor, nn
from torch.nn import functional

from app.audio.units import Floats
from app.errors import EarmarkError
from training.data import channels
from training.data.augment import Augmenter, at_speed, source_length
from training.data.channels import Rng
from training.data.clips import RATE, Recordings
from training.loop import Batch, Task
from training.networks.encoder import Encoder
from training.networks.four_blocks import FourBlocks
from training.recipe import Pretext, Recipe

Change = Callable[[Floats, Rng], Floats]
_SLOTS = 4
_SHIFTS = (0.3, 0.7)


class PretextTask(Task):
    """`method` asks which of the four changes was made. Any other task asks for one's level."""

    def __init__(
        self, recipe: Recipe, settings: Pretext, sounds: Recordings, augmenter: Augmenter
    ) -> None:
        super().__init__()
        self.front_end, self.settings = recipe.front_end, settings
        self.sounds, self.augmenter = sounds, augmenter
        levels: dict[str, list[Change]] = {
            "noise": [partial(self._noisy, snr) for snr in (-10, -5, 0, 5, 10)],
            "shift": [partial(self._shifted, way) for way in (-1, 1)],
            "speed": [partial(self._paced, *span) for span in ((0.6, 0.8), (1.25, 1.6))],
            "mask": [partial(self._masked, axes) for axes in ([0], [1], [0, 1])],
        }
        changed = list(levels.values())
        # A shift that wraps round is too hard to tell, so `method` leaves it out.
        levels["cycle"] = [partial(self._cycled, way) for way in (-1, 1)]
        if settings.task != "method":
            changed = [[change] for change in levels[settings.task]]
        self.labels: list[list[Change]] = [[lambda samples, _: self.front_end(samples)], *changed]

        self.encoder = Encoder(recipe).requires_grad_(False)
        if not isinstance(trunk := self.encoder.trunk, FourBlocks):
            raise EarmarkError("Only the `four-blocks` network can be pre-trained.")
        trunk.layers.requires_grad_(True)
        self._frames = trunk.frames
        self.head = nn.Sequential(
            # A few slots in time are kept, since a shift is told by where the silence is.
            nn.AdaptiveAvgPool1d(_SLOTS),
            nn.Flatten(),
            nn.Linear(_SLOTS * trunk.features, 256),
            nn.ReLU(),
            nn.Linear(256, 64),
            nn.ReLU(),
            nn.Linear(64, len(self.labels)),
        )

    def batch(self, size: int, rng: Rng) -> Batch:
        return self.examples(self.sounds, size, rng)

    def examples(self, sounds: Recordings, size: int, rng: Rng) -> Batch:
        length = source_length(round(self.settings.seconds * RATE), 1)
        labels, features = rng.integers(len(self.labels), size=size), []
        for changes in (self.labels[label] for label in labels):
            samples = sounds.sample(sounds.draw_person(rng), length, rng)
            features.append(changes[rng.integers(len(changes))](samples, rng))
        return {"features": np.stack(features), "labels": labels}

    def logits(self, features: Tensor) -> Tensor:
        frames = self._frames(self.encoder.scale(features))
        logits: Tensor = self.head(frames.transpose(1, 2)).float()
        return logits

    def forward(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        logits = self.logits(batch["features"])
        return {"pretext": functional.cross_entropy(logits, batch["labels"])}

    def _noisy(self, snr: float, samples: Floats, rng: Rng) -> Floats:
        noise = self.augmenter.noise(len(samples), rng)
        return self.front_end(channels.with_noise(samples, noise, snr))

    def _shifted(self, way: int, samples: Floats, rng: Rng) -> Floats:
        gap = int(rng.uniform(*_SHIFTS) * len(samples))
        return self.front_end(np.pad(samples, gap)[(1 - way) * gap :][: len(samples)])

    def _cycled(self, way: int, samples: Floats, rng: Rng) -> Floats:
        return self.front_end(np.roll(samples, way * int(rng.uniform(*_SHIFTS) * len(samples))))

    def _paced(self, slowest: float, fastest: float, samples: Floats, rng: Rng) -> Floats:
        paced = at_speed(samples, source_length(len(samples), 1 / rng.uniform(slowest, fastest)))
        return self.front_end(np.pad(paced, (0, len(samples)))[: len(samples)])

    def _masked(self, axes: list[int], samples: Floats, rng: Rng) -> Floats:
        features = self.front_end(samples)
        for view in (np.moveaxis(features, axis, 0) for axis in axes):
            size = int(rng.uniform(0.08, 0.25) * len(view))
            view[rng.integers(len(view) - size) :][:size] = features.mean()
        return features
