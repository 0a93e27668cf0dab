"""Tell people apart: margin and contrastive losses, and distillation where there is a teacher."""

from functools import cache
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from app.audio.units import Floats
from training.data.augment import Augmenter, at_speed, mask_features, source_length
from training.data.clips import RATE, Recordings
from training.data.disguise import Surroundings
from training.loop import Batch, Task
from training.networks import teacher as teachers
from training.networks.encoder import Encoder
from training.recipe import Recipe

_GROUP = 4
_TEMPERATURE = 0.07


class SpeakerTask(Task):
    teacher_means: Tensor

    def __init__(
        self,
        recipe: Recipe,
        speech: Recordings,
        augmenter: Augmenter,
        teacher: teachers.Teacher | None,
    ) -> None:
        super().__init__()
        self.recipe, self.speech, self.augmenter, self.teacher = recipe, speech, augmenter, teacher
        assert recipe.schedule
        self.schedule, self.encoder = recipe.schedule, Encoder(recipe)
        self._surroundings = cache(
            lambda person: Surroundings(
                [one.astype(np.float32) for one in speech.stretches[person][:12]]
            )
        )
        # A voice at another speed is another voice, so each speed has its own class.
        classes = len(speech.people) * len(recipe.augmentation.speeds)
        self.centres = nn.Parameter(0.05 * torch.randn(classes, recipe.network.embedding))
        self.register_buffer("teacher_means", torch.zeros(len(speech.corpora), teachers.OUTPUTS))

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        """Groups of people from one corpus, all heard at one speed in the same surroundings.

        The contrastive loss needs pairs, so it hears each group again, somewhere else.
        """
        speeds, takes = self.recipe.augmentation.speeds, 1 + bool(self.recipe.objective.contrastive)
        seconds = self.schedule.draw_seconds(rng)
        items = []
        for _ in range(max(1, size // (_GROUP * takes))):
            pace, people = rng.integers(len(speeds)), self.speech.draw_neighbours(_GROUP, rng)
            for surroundings, person in product(rng.integers(1 << 62, size=takes), people):
                samples = self._clip(person, seconds, speeds[pace], rng)
                shared = np.random.default_rng(surroundings)
                heard = self.augmenter(self._disguised(samples, person, shared), shared)
                item = {
                    "features": self.recipe.front_end(heard),
                    "classes": person * len(speeds) + pace,
                    "corpora": self.speech.corpus_of[person],
                    "groups": surroundings,
                }
                if self.teacher:
                    # The teacher hears the clean clip, so the student learns to ignore the channel.
                    item["clean"] = teachers.FRONT_END(samples)
                items.append(item)
        batch = {name: np.stack([item[name] for item in items]) for name in items[0]}
        mask_features(batch["features"], rng)
        return batch

    def forward(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        settings, classes = self.recipe.objective, batch["classes"]
        heads = self.encoder.by_head(batch["features"])
        between, same = (heads[0] @ heads[0].T).float(), classes[:, None] == classes
        cosines = (heads[0] @ functional.normalize(self.centres).T).float()
        margin = settings.margin * min(1.0, progress / settings.margin_ramp)
        own = classes[:, None]
        logits = cosines.scatter_add(1, own, torch.full_like(own, -margin, dtype=cosines.dtype))
        losses = {"margin": functional.cross_entropy(settings.scale * logits, classes)}
        if settings.contrastive:
            losses["contrastive"] = settings.contrastive * supervised_contrastive(between, same)
        if settings.strangers:
            together = (batch["groups"][:, None] == batch["groups"]) & ~same
            alike = (between.relu().square() * together).sum() / together.sum().clamp(min=1)
            losses["strangers"] = settings.strangers * alike
        if self.teacher:
            targets = self._without_corpus(self.teacher(batch["clean"]), batch["corpora"])
            agreement = functional.cosine_similarity(heads[1], targets)
            losses["distillation"] = settings.distillation * (1 - agreement.mean())
        return losses

    @torch.no_grad()
    def start_from(self, weights: dict[str, Tensor]) -> None:
        """Take an earlier run's encoder. The people may differ, so their centres are found anew."""
        self.encoder.take(weights)
        self.encoder.eval()
        rng, speeds = np.random.default_rng(self.recipe.seed), self.recipe.augmentation.speeds
        seconds = self.schedule.seconds
        for person, centres in enumerate(torch.split(self.centres, len(speeds))):
            clips = np.stack([self._clip(person, seconds, speed, rng) for speed in speeds * 2])
            heard = self.encoder.by_head(torch.from_numpy(self.recipe.front_end(clips)))[0]
            centres.copy_(functional.normalize(heard.view(2, len(speeds), -1).sum(dim=0)))
        self.encoder.train()

    def _clip(self, person: int, seconds: float, speed: float, rng: np.random.Generator) -> Floats:
        length = source_length(round(seconds * RATE), 1)
        taken = source_length(length, speed * rng.uniform(0.985, 1.015))
        return at_speed(self.speech.sample(person, taken, rng), length)

    def _disguised(self, samples: Floats, person: int, rng: np.random.Generator) -> Floats:
        share = self.recipe.augmentation.disguise
        if not share or rng.random() >= share:
            return samples
        victim = self._surroundings(self.speech.draw_person(rng))
        own = Surroundings([samples]) if rng.random() < 0.5 else self._surroundings(person)
        return victim.lend(samples, own, rng)

    def _without_corpus(self, targets: Tensor, corpora: Tensor) -> Tensor:
        """What a corpus's embeddings all share is its studio or its script, and not the person."""
        for corpus in set(corpora.tolist()):
            mean, own = self.teacher_means[corpus], targets[corpora == corpus]
            mean.lerp_(own.mean(dim=0), min(0.05, 0.002 * len(own)) if mean.any() else 1.0)
        return targets - self.teacher_means[corpora]


def supervised_contrastive(cosines: Tensor, same: Tensor) -> Tensor:
    """Khosla et al.'s loss: each clip should pick out the batch's other clips of its person."""
    itself = torch.eye(len(same), dtype=torch.bool, device=same.device)
    log_chances = (cosines / _TEMPERATURE).masked_fill(itself, -1e4).log_softmax(dim=1)
    positives = same & ~itself
    return -((log_chances * positives).sum(dim=1) / positives.sum(dim=1)).mean()
