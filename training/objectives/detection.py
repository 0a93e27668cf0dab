"""Tell speech from silence, noise and music, on scenes that are mixed at random."""

import numpy as np
from torch import Tensor
from torch.nn import functional

from app.audio.front_end import at_level
from app.audio.quality import loud_steps
from app.audio.units import Floats, Mask
from training.data import channels, non_speech
from training.data.augment import Augmenter, at_speed, source_length
from training.data.clips import RATE, Recordings
from training.loop import Batch, Task
from training.networks.detector import FRONT_END, Detector
from training.recipe import Schedule


class DetectionTask(Task):
    def __init__(self, schedule: Schedule, speech: Recordings, augmenter: Augmenter) -> None:
        super().__init__()
        self.schedule, self.speech, self.augmenter = schedule, speech, augmenter
        self.detector = Detector()

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        # Short clips are mostly edge, so the network must meet them too.
        length = round(self.schedule.seconds * rng.choice([0.25, 0.5, 1, 1]) * 10) * RATE // 10
        scenes = [self._scene(length, rng) for _ in range(size)]
        features = FRONT_END(np.stack([samples for samples, _ in scenes]))
        labels = np.stack([labels[: features.shape[1]] for _, labels in scenes])
        return {"features": features, "labels": labels.astype(np.float32)}

    def forward(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        logits = self.detector.logits(batch["features"])
        return {"detection": functional.binary_cross_entropy_with_logits(logits, batch["labels"])}

    def _scene(self, length: int, rng: np.random.Generator) -> tuple[Floats, Mask]:
        if rng.random() < 0.45:
            samples = self._speech(length, rng)
            labels = loud_steps(samples, FRONT_END.hop, 6) if samples.any() else _nothing(length)
            if rng.random() < 0.35:
                samples = channels.with_noise(samples, self._other(length, rng), rng.uniform(3, 30))
        else:
            samples, labels = self._other(length, rng), _nothing(length)
            if rng.random() < 0.2:
                samples[_gap(length, rng)] = 0
        if rng.random() < 0.8:
            samples = self.augmenter(samples, rng)
        if rng.random() < 0.05:
            samples = np.clip(at_level(samples, rng.uniform(-12, 10)), -1, 1)
        return samples, labels

    def _speech(self, length: int, rng: np.random.Generator) -> Floats:
        source = source_length(length, rng.uniform(0.85, 1.25))
        samples = at_speed(self.speech.sample(self.speech.draw_person(rng), source, rng), length)
        if rng.random() < 0.5 and length >= RATE:
            samples[_gap(length, rng)] = 0
        return samples

    def _other(self, length: int, rng: np.random.Generator) -> Floats:
        if rng.random() < 0.35:
            return non_speech.synthesise(length, rng)
        source = source_length(length, 2 ** rng.uniform(-0.6, 0.6))
        return at_speed(self.augmenter.noise(source, rng), length)


def _nothing(length: int) -> Mask:
    return np.zeros(length // FRONT_END.hop, bool)


def _gap(length: int, rng: np.random.Generator) -> slice:
    """Up to 60% of a scene, at its start, its end or between."""
    size = int(rng.uniform(0, 0.6) * length)
    start = int(np.clip(rng.uniform(-0.5, 1.5), 0, 1) * (length - size))
    return slice(start, start + size)
