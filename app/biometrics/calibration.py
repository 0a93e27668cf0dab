"""The common scale: a score is -log10 of the chance that an impostor scores as high."""

import math
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import log_ndtr, ndtri

from app.audio.units import Doubles
from app.biometrics.profile import Embedding

DEFAULT_FMR = 0.001
MAX_EXTRAPOLATION = 3.0
_SHARED = ("both_narrow", "both_noisy", "both_unfamiliar", "both_speech")
CONDITIONS = {"probe_length", "profile_length", *_SHARED}


def threshold_for(fmr: float, people: int = 1) -> float:
    """A search gives an impostor one chance for each person searched."""
    return round(-math.log10(fmr) + math.log10(max(people, 1)), 6)


def conditions(templates: Sequence[Embedding], probes: Sequence[Embedding]) -> dict[str, Doubles]:
    """What makes strangers sound more alike, each from 0 to 1 and shaped (templates, probes)."""
    template, probe = _traits(templates)[:, :, None], _traits(probes)[:, None, :]
    shared = np.minimum(template, probe)
    return {
        "probe_length": np.broadcast_to(probe[0], shared[0].shape),
        "profile_length": np.broadcast_to(template[0], shared[0].shape),
        **dict(zip(_SHARED, shared[1:], strict=True)),
    }


def _traits(embeddings: Sequence[Embedding]) -> Doubles:
    facts = [(one.seconds, one.treble, one.snr, one.novelty, one.speech) for one in embeddings]
    seconds, treble, snr, novelty, speech = np.array(facts).T
    traits = [seconds / (seconds + 3), (-30 - treble) / 12, (30 - snr) / 18, novelty, 2 * speech]
    return np.array(traits).clip(0, 1)


class Tail(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    centre: float
    spread: float = Field(gt=0)


class Calibration(BaseModel):
    """Impostors' similarities, less the weighted conditions, have a normal upper tail."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    weights: dict[str, float]
    tails: list[Tail] = Field(min_length=1, description="For one part compared, then for two.")
    people: int
    pairs: int = Field(gt=0, description="Pairs of people who were compared.")
    trusted_beyond: float = Field(ge=0, le=MAX_EXTRAPOLATION)

    @property
    def measured(self) -> float:
        """The highest threshold that the calibration's pairs of people can show."""
        return math.log10(self.pairs)

    @property
    def trusted(self) -> float:
        return self.measured + self.trusted_beyond

    def scores(
        self, similarities: Doubles, terms: dict[str, Doubles], parts: np.ndarray
    ) -> Doubles:
        """`parts` is how many were compared. Where none was, the score is 0."""
        centres, spreads = np.array([(tail.centre, tail.spread) for tail in self.tails]).T
        shifted = similarities - sum(weight * terms[name] for name, weight in self.weights.items())
        # A bundle made from single ears has one tail, which is cautious for the mean of two.
        tail = np.minimum(parts, len(self.tails)) - 1
        deviations = (shifted - centres[tail]) / spreads[tail]
        # Past what was measured the tail falls exponentially, which is the more cautious shape.
        knee = max(1.0, -float(ndtri(1 / self.pairs)))
        slope = math.exp(-(knee**2) / 2 - log_ndtr(-knee)) / math.sqrt(2 * math.pi)
        beyond = slope * np.maximum(deviations - knee, 0)
        scores: Doubles = (beyond - log_ndtr(-np.minimum(deviations, knee))) / math.log(10)
        return np.where(parts > 0, scores, 0)
