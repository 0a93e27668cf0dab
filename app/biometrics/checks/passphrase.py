"""Is this the phrase that the subject enrolled? It compares sounds, so any language will do."""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

from app.audio.front_end import FrontEnd
from app.audio.units import Doubles, Floats, Seconds

SAYINGS = 3
SHORTEST: Seconds = 0.8
LONGEST: Seconds = 10
# 1% of the other sentences of CREMA-D's training people come under this.
MOST_DISTANCE = 0.22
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
        min(_apart(one, other) for other in sayings if other is not one) <= MOST_DISTANCE + 0.03
        for one in sayings
    )


def is_said(sayings: Sequence[Floats], speech: Floats) -> bool:
    return distance(sayings, outline(speech)) <= MOST_DISTANCE


def distance(sayings: Sequence[Floats], heard: Floats) -> float:
    distances = [_apart(one, heard) for one in sayings]
    return float(np.mean(distances) + np.min(distances)) / 2


def _apart(one: Floats, other: Floats) -> float:
    """How far apart two outlines are, less half of how far they are with one backwards.

    That allows for what makes any two phrases near: being short, or from a steady voice.
    """
    return (
        _least_cost(_frames(one), _frames(other))
        - _least_cost(_frames(one, -1), _frames(other)) / 2
    )


def _least_cost(one: Doubles, other: Doubles) -> float:
    """The mean distance between frames, under dynamic time warping."""
    costs = 1 - one @ other.T
    totals = np.append(0, np.full(costs.shape[1], np.inf))
    for cost, along in zip(costs, np.cumsum(costs + _STALL, axis=1), strict=True):
        entering = np.minimum(totals[:-1] + 2 * cost, totals[1:] + cost + _STALL)
        totals[0], totals[1:] = np.inf, along + np.minimum.accumulate(entering - along)
    return float(totals[-1] / sum(costs.shape))


def _frames(flat: Floats, way: int = 1) -> Doubles:
    cepstra = flat.reshape(-1, _FRONT_END.size)[::way].astype(float)
    slopes = np.asarray(np.gradient(cepstra, axis=0))
    frames: Doubles = np.hstack([cepstra, slopes / (2 * slopes.std() + 1e-9)])
    frames /= np.linalg.norm(frames, axis=1, keepdims=True) + 1e-9
    return frames
