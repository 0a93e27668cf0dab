"""Ways to learn one ear against a background, and the trials that compare them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.svm import SVC

from app.audio.units import Doubles, Floats
from app.biometrics.modalities.ear import FITTINGS
from app.biometrics.profile import unit
from app.biometrics.sensor import Measure
from app.biometrics.verifiers import BcSvm, BcSvmSettings
from training.evaluation.metrics import Curve, Scores
from training.sensors.head import Whitening, fit_sensor, sample_cohort
from training.sensors.measures import Measured, Takes

# One person's fittings, each a measure of one ear.
Fittings = Sequence[Measure]

_TURNS = 5
_WHITENING = Whitening(softness=0.15, between=0.05)
_NEAREST, _GAMMA = 30, 2


@dataclass(frozen=True)
class Mixing:
    """`share` is of all pairs of an enrolled and a background feature, so it suits any corpus."""

    ratio: float
    share: float


NO_MIXING = Mixing(ratio=0.5, share=0)


class Plain:
    """The paper's: scikit-learn's default SVM on the feature as it is, by its decision value."""

    def __init__(self, background: Sequence[Fittings]) -> None:
        # The verifier learns from every other entry of its cohort.
        self._cohort = np.repeat(unit(_features(background)), 2, axis=0)

    def vectors(self, features: Floats) -> Floats:
        return unit(features)

    def verifier(self, mixing: Mixing) -> BcSvm:
        settings = BcSvmSettings(
            centre=[0] * self._cohort.shape[1],
            nearest=_NEAREST,
            gamma=_GAMMA,
            ratio=mixing.ratio,
            mixed=self.count(mixing),
        )
        return BcSvm(settings, self._cohort)

    def count(self, mixing: Mixing) -> int:
        """N_BC."""
        return math.ceil(round(mixing.share * FITTINGS * len(self._cohort[::2]), 6))

    def scores(self, verifier: BcSvm, own: Floats, probes: Floats) -> Doubles:
        svm = SVC().fit(*verifier.training_set(own))
        return np.asarray(svm.decision_function(probes))


class Platt(Plain):
    """The same, by Platt's probability, as the paper reads it."""

    def scores(self, verifier: BcSvm, own: Floats, probes: Floats) -> Doubles:
        svm = CalibratedClassifierCV(SVC(), cv=FITTINGS, ensemble=False)
        return np.asarray(svm.fit(*verifier.training_set(own)).predict_proba(probes)[:, 1])


class Served(Plain):
    """The service's verifier, after a projection and a cohort fitted to the background."""

    def __init__(self, background: Sequence[Fittings]) -> None:
        people = [Measured(Takes(list(own), []), Takes([], []), []) for own in background]
        self._sensor = fit_sensor(people, _WHITENING)
        self._cohort = sample_cohort(self._sensor, people)

    def vectors(self, features: Floats) -> Floats:
        return unit((features - self._sensor.centres) @ self._sensor.projection)

    def scores(self, verifier: BcSvm, own: Floats, probes: Floats) -> Doubles:
        return np.asarray(verifier(own[:1], [verifier.fit(own)], probes)[0])


@dataclass(frozen=True)
class Arm:
    """People who enrol and attack each other, and a method that has met none of them."""

    people: Sequence[Fittings]
    method: Plain


def curve_of(arms: Sequence[Arm], mixing: Mixing) -> Curve:
    """In turn, three fittings enrol. The person's others, and all of everyone else's, probe."""
    scores, pairs, first = [], [], 0
    for arm in arms:
        score = partial(arm.method.scores, arm.method.verifier(mixing))
        vectors = arm.method.vectors(_features(arm.people))
        owners = first + np.repeat(range(len(arm.people)), [len(own) for own in arm.people])
        first += len(arm.people)
        for person in np.unique(owners):
            own = np.flatnonzero(owners == person)
            for start in np.unique(np.arange(_TURNS) * len(own) // _TURNS):
                enrolled = np.roll(own, -start)[:FITTINGS]
                scores.append(np.delete(score(vectors[enrolled], vectors), enrolled))
                pairs.append(np.stack(np.broadcast_arrays(person, np.delete(owners, enrolled))))
    values, people = np.concatenate(scores), np.hstack(pairs)
    genuine = people[0] == people[1]
    return Curve(
        Scores(values[genuine], people[:1, genuine]), Scores(values[~genuine], people[:, ~genuine])
    )


def _features(people: Sequence[Fittings]) -> Floats:
    return np.concatenate([measure.features for own in people for measure in own])
