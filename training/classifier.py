"""Train and test the closed-set classifiers that the studies compare. No weights are kept."""

import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np
import torch

from app.audio.units import Floats, Seconds
from training import loop
from training.data.augment import Augmenter
from training.data.clips import RATE, Recordings
from training.data.labelled import Clip
from training.networks.four_blocks import FourBlocks
from training.objectives.closed_set import ClosedSetTask
from training.objectives.pretext import PretextTask
from training.recipe import Recipe, Schedule
from training.study import Setting

UNAUGMENTED = dict.fromkeys(("room", "microphone", "noise", "line", "codec"), 0.0)
HOW_NETWORKS_LEARN = "Ours learn by Muon and AdamW, with smoothed labels and masked features."
_BATCH = 32
# Lengths are rounded up to this, since PyTorch prepares its kernels afresh for each.
_GRAIN = RATE // 4


@dataclass(frozen=True)
class Classifier:
    task: ClosedSetTask
    training_time: Seconds

    @property
    def parameters(self) -> int:
        return sum(weights.numel() for weights in self.task.parameters())

    def embed(self, clips: Sequence[Clip]) -> Floats:
        by_length = defaultdict(list)
        for index, clip in enumerate(clips):
            by_length[-(-len(clip.samples) // _GRAIN) * _GRAIN].append(index)
        embeddings = np.empty((len(clips), self.task.recipe.network.embedding), np.float32)
        for length, indices in by_length.items():
            samples = np.stack([np.resize(clips[index].samples, length) for index in indices])
            features = self.task.recipe.front_end(samples)
            embeddings[indices] = _in_batches(lambda x: self.task.encoder.by_head(x)[0], features)
        return embeddings

    def __call__(self, clips: Sequence[Clip]) -> Floats:
        return _in_batches(self.task.head, self.embed(clips))


def sized(recipe: Recipe, setting: Setting) -> Recipe:
    return (recipe.toy_sized() if setting.toy else recipe).but(seed=setting.seed)


def train_classifier(
    name: str,
    recipe: Recipe,
    clips: Sequence[Clip],
    noises: Recordings | None = None,
    start: PretextTask | None = None,
) -> Classifier:
    """`training_time` is that of the processor, over all threads."""
    torch.manual_seed(recipe.seed)
    task = ClosedSetTask(recipe, clips, Augmenter(recipe.augmentation, noises, recipe.seed))
    if start:
        task.encoder.trunk.layers.load_state_dict(start.encoder.trunk.layers.state_dict())
        if recipe.pretext and recipe.pretext.frozen:
            cast(FourBlocks, task.encoder.trunk).freeze()
    started = time.process_time()
    _train(name, task, task.schedule, recipe.seed)
    return Classifier(task, time.process_time() - started)


def pretrain(
    name: str, recipe: Recipe, sounds: Recordings, noises: Recordings | None
) -> PretextTask:
    assert recipe.pretext
    torch.manual_seed(recipe.seed)
    augmenter = Augmenter(recipe.augmentation, noises, recipe.seed)
    task = PretextTask(recipe, recipe.pretext, sounds, augmenter)
    _train(name, task, recipe.pretext, recipe.seed)
    return task


def pretext_accuracy(task: PretextTask, sounds: Recordings, count: int) -> float:
    """As a percentage, over `count` changed clips of `sounds`."""
    examples = task.examples(sounds, count, np.random.default_rng(0))
    answers = _in_batches(task.logits, examples["features"]).argmax(axis=1)
    return 100 * float(np.mean(answers == examples["labels"]))


@torch.no_grad()
def _in_batches(network: Callable[[torch.Tensor], torch.Tensor], inputs: Floats) -> Floats:
    parts = torch.split(torch.from_numpy(inputs), _BATCH)
    return torch.cat([network(part) for part in parts]).numpy()


def _train(name: str, task: loop.Task, schedule: Schedule, seed: int) -> None:
    with loop.join_run() as worker, tempfile.TemporaryDirectory() as folder:
        # The loop labels its progress with the checkpoint's name.
        checkpoint = Path(folder, f"{name}.pt")
        schedule = schedule.model_copy(update={"checkpoint_every": schedule.steps})
        loop.train(task, schedule, worker, seed=seed, checkpoint=checkpoint, identity="")
