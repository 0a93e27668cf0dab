"""Find the digits in speech, from transcripts with no timings."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from app.audio.units import Floats
from app.biometrics.checks.digits import OTHER, align
from app.biometrics.network import Network
from app.errors import EarmarkError
from training.data.augment import Augmenter, at_speed, mask_features, source_length
from training.data.clips import RATE, Recordings
from training.data.words import digits_in, one_changed
from training.loop import Batch, Task
from training.networks.digits import FRONT_END, DigitNetwork
from training.recipe import Schedule

_MOST_DIGITS = 16
# The share of answers with one wrong digit that may pass.
_NEAR_MISSES = 0.07


class DigitTask(Task):
    def __init__(self, schedule: Schedule, words: Recordings, augmenter: Augmenter) -> None:
        super().__init__()
        self.schedule, self.words, self.augmenter = schedule, words, augmenter
        self.network = DigitNetwork()

    def batch(self, size: int, rng: np.random.Generator) -> Batch:
        frames = round(self.schedule.seconds * RATE / FRONT_END.hop)
        features, targets = [], np.full((size, _MOST_DIGITS), OTHER)
        for target in targets:
            # Pace changes alone, so that words said one at a time come as fast as in a string.
            speed, pace = rng.uniform(0.85, 1.18), rng.uniform(0.85, 1.45)
            length = source_length(frames * FRONT_END.hop, pace)
            samples, digits = _string(self.words, source_length(length, speed), rng)
            heard = FRONT_END(self.augmenter(at_speed(samples, length), rng))
            features.append(heard[np.linspace(0, len(heard) - 1, frames).round().astype(int)])
            target[: len(digits)] = list(map(int, digits))
        batch = {"features": np.stack(features), "targets": targets}
        mask_features(batch["features"], rng)
        return batch

    def forward(self, batch: dict[str, Tensor], progress: float) -> dict[str, Tensor]:
        log_chances, targets = self.network(batch["features"]).transpose(0, 1), batch["targets"]
        steps = torch.full((len(targets),), len(log_chances))
        counts = (targets != OTHER).sum(dim=1)
        loss = functional.ctc_loss(log_chances, targets, steps, counts, OTHER, "sum")
        return {"digits": loss / len(targets)}


def most_doubt(graph: bytes, unmet: Recordings) -> tuple[float, float]:
    """The doubt that few near misses come under, and the share of right answers that do."""
    network, rng = Network(graph), np.random.default_rng(0)
    right, wrong = [], []
    for _ in range(400):
        samples, digits = _string(unmet, 4 * RATE, rng)
        if len(digits) >= 3:
            log_chances = network(FRONT_END(samples))
            right.append(align(log_chances, digits)[0])
            wrong += [align(log_chances, one)[0] for one in rng.choice(one_changed(digits), 8)]
    if not right:
        raise EarmarkError("The people who were held out of --words say too few digits.")
    limit = max(0.01, round(float(np.quantile(wrong, _NEAR_MISSES)), 2))
    return limit, float(np.mean(np.array(right) <= limit))


def _string(words: Recordings, length: int, rng: np.random.Generator) -> tuple[Floats, str]:
    """As many of one person's clips as fit, with silence after them."""
    # The large corpora say few digits, so each is drawn as often as another.
    [people] = np.nonzero(words.corpus_of == rng.integers(len(words.corpora)))
    person, parts, digits = rng.choice(people), [], ""
    own: Sequence[int] = rng.permutation(len(words.stretches[person]))[:12].tolist()
    left = length
    for at in own:
        clip, said = words.stretches[person][at], digits_in(words.rows[person][at]) or ""
        if len(clip) <= left and len(digits + said) <= _MOST_DIGITS:
            gap = int(rng.exponential(RATE / 8)) * (rng.random() < 0.3)
            parts += [clip * np.float32(10 ** rng.uniform(-0.15, 0.15) / 32768), np.zeros(gap)]
            digits, left = digits + said, left - len(clip) - gap
    samples = np.concatenate([*parts, np.zeros(length)], dtype=np.float32)[:length]
    return samples + 1e-5 * rng.standard_normal(length, np.float32), digits
