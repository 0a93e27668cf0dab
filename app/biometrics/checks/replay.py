"""Is this a recording that was heard before?

A fingerprint is a few dozen points a second where the sound's fine spectrum happens to peak. They
survive a codec, noise and a room, but not a second saying of the same words. They hold no level
and no phase, so no sound can be made from them.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Self

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.audio.units import Floats, Seconds

# Shaped (stretches, points): each point is its bin times `_STEPS` plus its step.
Fingerprints = NDArray[np.uint16]

# In samples at 8 kHz. A frame that outlasts most of a room's echo is little changed by it.
_FRAME, _HOP = 3072, 512
# The taps of a half-band filter that fall between the samples that are kept.
_BETWEEN = (np.sinc(np.arange(-4.5, 5)) * np.kaiser(10, 3.5)).astype(np.float32)
_WINDOW = np.hanning(_FRAME).astype(np.float32)
# From 80 Hz to 2.7 kHz, which a telephone line and a stethoscope both carry most of.
_LOWEST_BIN, _BINS = 32, 1023
_STEPS, _POINTS = 64, 128
# Fills a stretch that has too few points.
_NO_POINT = _BINS * _STEPS
_SCALE, _LIMIT = 40, 2.5
# In deviations of chance.
THRESHOLD = 6.2
# In stretches, each of up to 4 s.
_MOST, _PER_ACCEPT = 96, 32
# In samples at 16 kHz. A long sound is analysed in overlapping blocks, to bound the memory.
_BLOCK, _OVERLAP = 60 * 16_000, 4 * 16_000
# A modality traces what it scored, with pauses up to this long, and this much of what came after.
TRACED_PAUSE: Seconds = 5
TRACED_AFTER: Seconds = 20


def _none() -> Fingerprints:
    return np.zeros((0, _POINTS), np.uint16)


class Trace:
    """A sound at 16 kHz, ready to be looked for among fingerprints or to give its own."""

    def __init__(self, sound: Floats) -> None:
        starts = range(0, max(1, len(sound) - _OVERLAP), _BLOCK)
        self._reliefs = [_Relief(sound[start:][: _BLOCK + _OVERLAP]) for start in starts]

    @cached_property
    def fingerprints(self) -> Fingerprints:
        return np.concatenate([relief.fingerprints() for relief in self._reliefs])

    def is_among(self, known: Fingerprints) -> bool:
        return any(relief.likeness(known) >= THRESHOLD for relief in self._reliefs)


class _Relief:
    """How far each point of a sound's spectrogram stands out from those around it."""

    def __init__(self, sound: Floats) -> None:
        padded = np.zeros(2 * (_FRAME + len(sound) // 2 + 1), np.float32)
        np.subtract(sound, sound.mean(), out=padded[_FRAME:][: len(sound)])
        halved = padded[::2] + np.convolve(padded[1::2], _BETWEEN, "same")
        frames = sliding_window_view(halved[:-1], _FRAME)[::_HOP]
        spectrum = scipy.fft.rfft(frames * _WINDOW, overwrite_x=True)[:, _LOWEST_BIN:][:, :_BINS]
        powers = np.square(np.abs(spectrum).T, order="C")
        self._levels = np.log(powers + (0.001 * powers.mean() + 1e-20))
        # Taking away the neighbours' mean removes the microphone, and then any steady tone.
        detail = self._levels - _local_mean(self._levels, 5)
        detail -= _local_mean(detail.T, 41).T
        squares = np.square(detail)
        nearby = _local_mean(_local_mean(squares, 31).T, 5).T
        detail /= np.sqrt(nearby + (0.3 * squares.mean() + 1e-9))
        # Each frame counts by its own variance, or silence would inflate what chance can reach.
        variances = np.einsum("ij,ij->j", detail, detail) / _BINS + 1e-9
        self._detail: Floats = detail / np.sqrt(variances @ variances / variances.sum())

    def fingerprints(self) -> Fingerprints:
        detail = np.pad(self._detail, 1)
        rows = np.maximum(np.maximum(detail[:-2], detail[2:]), detail[1:-1])
        around = np.maximum(np.maximum(rows[:, :-2], rows[:, 2:]), rows[:, 1:-1])
        # Loud points are the last that noise covers.
        merit = self._detail + 0.3 * self._levels
        merit[self._detail < np.maximum(around, 0.7)] = -np.inf
        stretches = np.array_split(merit, -(-merit.shape[1] // _STEPS), axis=1)
        return np.stack([_best_points(stretch) for stretch in stretches])

    def likeness(self, known: Fingerprints) -> float:
        """The best fit of any stretch at any offset, in deviations of chance."""
        if not len(known):
            return 0.0
        length = self._detail.shape[1]
        detail = np.zeros((_BINS + 1, length + 2 * _STEPS), np.int8)
        detail[:-1, _STEPS:-_STEPS] = np.clip(self._detail, -_LIMIT, _LIMIT) * _SCALE
        offsets = sliding_window_view(detail, length + _STEPS, axis=1)
        # How many of a stretch's points fall inside the sound, at each offset.
        bins, steps = np.divmod(known, _STEPS)
        own = (steps + (_STEPS + 1) * np.arange(len(known))[:, None] + 1)[bins < _BINS]
        before = np.bincount(own, minlength=len(known) * (_STEPS + 1)).reshape(len(known), -1)
        before = before.cumsum(axis=1)
        first = _STEPS - np.arange(length + _STEPS)
        inside = before[:, (first + length).clip(0, _STEPS)] - before[:, first.clip(0, _STEPS)]
        sums = np.stack(
            [offsets[at].sum(axis=0, dtype=np.int16) for at in zip(bins, steps, strict=True)]
        )
        return float((sums / np.sqrt(inside + 8)).max() / _SCALE)


@dataclass(frozen=True)
class Memory:
    """What a profile has heard. Accepts never push the enrolment out."""

    enrolled: Fingerprints = field(default_factory=_none)
    accepted: Fingerprints = field(default_factory=_none)

    @classmethod
    def from_bytes(cls, content: bytes | None) -> Self:
        numbers = np.frombuffer(content or bytes(2), "<u2")
        return cls(*np.split(numbers[1:].reshape(-1, _POINTS), [numbers[0]]))

    def to_bytes(self) -> bytes:
        return np.append(len(self.enrolled), self.everything).astype("<u2").tobytes()

    @property
    def everything(self) -> Fingerprints:
        return np.concatenate([self.enrolled, self.accepted])

    def with_enrolled(self, traces: Sequence[Trace]) -> "Memory":
        return self.and_then(
            Memory(np.concatenate([_none(), *(one.fingerprints for one in traces)]))
        )

    def with_accepted(self, traces: Sequence[Trace]) -> "Memory":
        """One accept can't push all the others out. Clips' starts, which are scored, come first."""
        stretches = np.concatenate([_none(), *(trace.fingerprints for trace in traces)])
        places = [place for trace in traces for place in range(len(trace.fingerprints))]
        kept = np.argsort(places, kind="stable")[:_PER_ACCEPT]
        return self.and_then(Memory(accepted=stretches[kept]))

    def and_then(self, later: "Memory") -> "Memory":
        enrolled = np.concatenate([self.enrolled, later.enrolled])
        if len(enrolled) > _MOST:
            enrolled = np.delete(enrolled, slice(_MOST // 2, -_MOST // 2), axis=0)
        return Memory(enrolled, np.concatenate([self.accepted, later.accepted])[-_MOST:])


def _local_mean(values: Floats, width: int) -> Floats:
    """Down the rows, mirrored at the ends: twice as quick as SciPy's `uniform_filter1d`."""
    windows = sliding_window_view(values[_mirrored(len(values), width // 2)], width, axis=0)
    means: Floats = windows @ np.full(width, 1 / width, np.float32)
    return means


@lru_cache(256)
def _mirrored(length: int, margin: int) -> NDArray[np.intp]:
    return np.pad(np.arange(length), margin, "symmetric")


def _best_points(merit: Floats) -> Fingerprints:
    [peaks] = np.nonzero(merit.ravel() > -np.inf)
    best = peaks[np.argsort(-merit.ravel()[peaks])[:_POINTS]]
    bins, steps = np.divmod(best, merit.shape[1])
    # In order of place, since their order of merit would say something of their levels.
    points = np.sort(bins * _STEPS + steps)
    return np.pad(points, (0, _POINTS - len(points)), constant_values=_NO_POINT).astype(np.uint16)
