"""Is this the phrase that the subject enrolled? It compares sounds, so any language will do."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from app.audio.front_end import FrontEnd
from app.audio.units import Doubles, Floats, Seconds

SAYINGS = 3
SHORTEST: Seconds = 0.8
LONGEST: Seconds = 10
MOST_DISTANCE = 0.59
_FRONT_END = FrontEnd(frame=512, hop=320, bands=32, low=150, high=7_000, cepstra=8)
_SECOND = _FRONT_END.rate // _FRONT_END.hop
# What it costs to hold one saying still while the other moves on.
_STALL = 0.25


def outline(speech: Floats) -> Floats:
    """How the spectrum's broad shape moves, with no pitch and no lasting colour. It is flat."""
    cepstra = _FRONT_END(speech)
    cepstra = cepstra - uniform_filter1d(cepstra, _SECOND // 2, axis=0)
    cepstra /= (cepstra.std(axis=0) + 1e-6) ** 0.7
    return np.asarray(cepstra.ravel() / (cepstra.std() + 1e-6), np.float32)


def is_usable(sayings: Sequence[Floats]) -> bool:
    """Whether the outlines are of a fit length, and each is the phrase that the others are."""
    lengths = [len(one) / _FRONT_END.size / _SECOND for one in sayings]
    if len(sayings) < SAYINGS or not SHORTEST <= min(lengths) <= max(lengths) <= LONGEST:
        return False
    return all(
        min(_warped(one, other) for other in sayings if other is not one) <= MOST_DISTANCE + 0.04
        for one in sayings
    )


def is_said(sayings: Sequence[Floats], speech: Floats) -> bool:
    return distance(sayings, outline(speech)) <= MOST_DISTANCE


def distance(sayings: Sequence[Floats], heard: Floats) -> float:
    distances = [_warped(one, heard) for one in sayings]
    return float(np.mean(distances) + np.min(distances)) / 2


def _warped(one: Floats, other: Floats) -> float:
    """The mean distance between two outlines' frames, under dynamic time warping."""
    costs = 1 - _frames(one) @ _frames(other).T
    totals = np.append(0, np.full(costs.shape[1], np.inf))
    for cost, along in zip(costs, np.cumsum(costs + _STALL, axis=1), strict=True):
        entering = np.minimum(totals[:-1] + 2 * cost, totals[1:] + cost + _STALL)
        totals[0], totals[1:] = np.inf, along + np.minimum.accumulate(entering - along)
    return float(totals[-1] / sum(costs.shape))


def _frames(flat: Floats) -> Doubles:
    cepstra = flat.reshape(-1, _FRONT_END.size).astype(float)
    slopes = np.asarray(np.gradient(cepstra, axis=0))
    frames: Doubles = np.hstack([cepstra, slopes / (2 * slopes.std() + 1e-9)])
    frames /= np.linalg.norm(frames, axis=1, keepdims=True) + 1e-9
    return frames
