"""Closed-set models with no network to train: a linear discriminant of fixed features."""

from collections.abc import Callable, Sequence

import numpy as np
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from app.audio.front_end import FrontEnd
from app.audio.units import Floats, Seconds
from training.data.clips import RATE
from training.data.labelled import Clip, Model, cut, people_of

Describe = Callable[[Floats], Floats]
# Long frames resolve the resonances that tell people, and their microphones, apart.
FINE_BANDS = FrontEnd(frame=1024, hop=400, fft=1024, bands=96, low=0, log_floor=1e-9)
_SHORTEST = RATE // 4
_OVERLAPS = 4


def discriminant(
    describe: Describe, clips: Sequence[Clip], seconds: Seconds, shrinkage: float
) -> Model:
    """Fitted to overlapping pieces of `clips`."""

    def features(pieces: Sequence[Clip]) -> Floats:
        sounds = (np.resize(one.samples, max(len(one.samples), _SHORTEST)) for one in pieces)
        return np.stack([describe(samples) for samples in sounds])

    shifts = np.arange(_OVERLAPS) * round(seconds * RATE / _OVERLAPS)
    shifted = [Clip(clip.row, np.roll(clip.samples, shift)) for clip in clips for shift in shifts]
    pieces = cut(shifted, seconds)
    model = make_pipeline(StandardScaler(), LinearDiscriminantAnalysis("lsqr", shrinkage))
    model.fit(features(pieces), people_of(pieces))

    def logits(tested: Sequence[Clip]) -> Floats:
        values: Floats = model.decision_function(features(tested))
        # For two people, scikit-learn gives only the second's lead.
        return values if values.ndim == 2 else np.stack([0 * values, values], axis=1)

    return logits


def band_statistics(front_end: FrontEnd, parts: int = 3) -> Describe:
    """Each band's deviation, and its mean in each of `parts` of the frames, quietest first."""

    def describe(samples: Floats) -> Floats:
        frames = front_end(samples)
        by_level = np.array_split(frames[np.argsort(frames.mean(axis=1))], parts)
        return np.concatenate([frames.std(axis=0), *(part.mean(axis=0) for part in by_level)])

    return describe


def summed(*weighted: tuple[float, Model]) -> Model:
    return lambda clips: np.sum([weight * model(clips) for weight, model in weighted], axis=0)
