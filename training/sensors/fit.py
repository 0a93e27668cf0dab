"""From people recorded on one sensor to a bundle for it.

There are seldom enough people to set some aside, so every choice, and the calibration, is made by
cross-validation: each trial is between two people whom that fold's fit has not met.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import TypeVar

import numpy as np

from app.audio.units import Floats
from app.biometrics.bundle import Bundle
from app.biometrics.matcher import Matcher
from app.biometrics.modalities.protocol import Modality, SensorModality
from app.biometrics.profile import pooled
from app.biometrics.scorer import Scorer
from app.biometrics.sensor import Sensor, recognises
from app.biometrics.spec import SENSOR_FILE
from app.biometrics.verifiers import (
    BcSvmSettings,
    Cosine,
    CosineSettings,
    VerifierSettings,
    verifier_for,
)
from app.errors import EarmarkError
from app.manifest import Row
from training.calibration.fit import calibrate
from training.calibration.genuine import Honest
from training.calibration.trials import Cell, Listened, compare, curve_of, impostors
from training.data.splits import FEWEST_CALIBRATION_PEOPLE
from training.draft import Draft, sources
from training.progress import console, track
from training.recipe import Search
from training.sensors.head import Whitening, fit_sensor, sample_cohort
from training.sensors.measures import Measured, measure_people

T = TypeVar("T")
_FOLDS = 4
# About how many times somebody is left out.
_TO_CHOOSE, _TO_CALIBRATE = 160, 400
_NEAREST = 30
_LOOKALIKE_ALLOWANCE = 2
# The edge of the sensor lies this far past nearly all of its unmet people.
_USUAL, _ROOM = 0.98, 1.2
# Stands in while the measures are taken, which don't depend on it.
_UNFITTED = Sensor(*[np.zeros(1, np.float32)] * 4)


@dataclass(frozen=True)
class _Fold:
    sensor: Sensor
    cohort: Floats
    unmet: dict[int, Measured]

    def listened(self, modality: Modality, lookalike: int | None = None) -> list[Listened]:
        found = []
        for number, person in self.unmet.items():
            takes = person.recorded if lookalike is None else person.lookalikes[lookalike]
            enrolled, pieces = (
                list(map(self.sensor.embed, own)) for own in (takes.enrolling, takes.probing)
            )
            found.append(Listened.of(modality, number, enrolled, pieces))
        return found


def fit_to_sensor(draft: Draft, rows: Sequence[Row], search: Search) -> Bundle:
    modality = draft.adding({SENSOR_FILE: _UNFITTED.to_bytes()}).build()
    assert isinstance(modality, SensorModality)
    people = measure_people(modality, rows)
    if len(people) < FEWEST_CALIBRATION_PEOPLE:
        raise EarmarkError(
            f"A sensor needs usable recordings of {FEWEST_CALIBRATION_PEOPLE} people, and about 20 "
            f"are better. These give {len(people)}."
        )
    whitenings = [Whitening(*pair) for pair in product(search.softness, search.between)]
    by_whitening = {
        one: _folds(people, one, _TO_CHOOSE) for one in track(whitenings, "Fitting the sensor")
    }
    whitening = _best(
        {one: _errors(modality, folds, _cosine) for one, folds in by_whitening.items()}
    )
    folds = by_whitening[whitening]
    candidates = _verifiers(search)
    verifier = candidates[
        _best({name: _errors(modality, folds, one) for name, one in candidates.items()})
    ]

    folds = _folds(people, whitening, _TO_CALIBRATE)
    edge = _edge(folds)
    folds = [replace(fold, sensor=_bounded(fold.sensor, edge)) for fold in folds]
    matchers = [
        Matcher(modality, verifier_for(verifier(fold.cohort), fold.cohort)) for fold in folds
    ]
    trials = [
        cell
        for fold, matcher in track(list(zip(folds, matchers, strict=True)), "Calibrating")
        for cell in _impostor_trials(fold, matcher, draft.sensor)
    ]
    calibration = calibrate(trials)
    honest = [
        Honest(draft.sensor, Scorer(matcher, calibration), listened)
        for fold, matcher in zip(folds[:_FOLDS], matchers, strict=False)
        for listened in fold.listened(modality)
    ]
    sensor = _bounded(fit_sensor(people, whitening), edge)
    cohort = sample_cohort(sensor, people)
    draft = draft.adding({SENSOR_FILE: sensor.to_bytes()}, sources(rows, "calibration"))
    return draft.finished(verifier(cohort), cohort, calibration, honest)


def _folds(people: Sequence[Measured], whitening: Whitening, turns: int) -> list[_Fold]:
    """Few people are dealt out more often, so that most pairs of them meet."""
    rng, folds = np.random.default_rng(0), []
    for _ in range(np.clip(turns // len(people), 2, 20)):
        for unmet in np.array_split(rng.permutation(len(people)), _FOLDS):
            met = [person for number, person in enumerate(people) if number not in unmet]
            sensor = fit_sensor(met, whitening)
            own = {number: people[number] for number in unmet.tolist()}
            folds.append(_Fold(sensor, sample_cohort(sensor, met), own))
    return folds


def _cosine(cohort: Floats) -> VerifierSettings:
    settings = CosineSettings(centre=[0] * cohort.shape[1], nearest=_NEAREST, typical=0)
    typical = np.median(Cosine(settings, cohort[100:]).commonness(cohort[:100]))
    return settings.model_copy(update={"typical": float(typical)})


def _verifiers(search: Search) -> dict[str, Callable[[Floats], VerifierSettings]]:
    def svm(ratio: float, mixed: int, gamma: float) -> Callable[[Floats], VerifierSettings]:
        return lambda cohort: BcSvmSettings(
            centre=[0] * cohort.shape[1], nearest=_NEAREST, ratio=ratio, mixed=mixed, gamma=gamma
        )

    grid = product(search.ratio, search.mixed, search.gamma)
    return {"cosine": _cosine} | {
        "bc_svm r={} N_BC={} gamma={}".format(*one): svm(*one) for one in grid
    }


def _errors(
    modality: Modality, folds: Sequence[_Fold], verifier: Callable[[Floats], VerifierSettings]
) -> tuple[float, float]:
    """The EER, and the FNMR at an FMR of 0.1%, of one piece of one part against whole profiles."""
    trials: list[Cell] = []
    for fold in folds:
        matcher = Matcher(modality, verifier_for(verifier(fold.cohort), fold.cohort))
        group = fold.listened(modality)
        singles = [replace(one, probes={1: one.probes[1]}) for one in group]
        trials += [
            cell for cell in compare(matcher, "", singles, largest_only=True) if cell.parts == 1
        ]
    if not trials:
        raise EarmarkError(
            f"Each person needs {modality.needed([]).clips + 1} usable captures or breaths. "
            "A breath is a clip, or 3 s of a long one."
        )
    curve = curve_of(trials)
    return curve.eer(), curve.fnmr_at(0.001)


def _best(errors: dict[T, tuple[float, float]]) -> T:
    for choice, (eer, fnmr) in errors.items():
        console.print(f"{choice}: EER {eer:.2%}, FNMR {fnmr:.1%} at FMR 0.1%", highlight=False)
    return min(errors, key=lambda choice: errors[choice][0] + errors[choice][1] / 4)


def _edge(folds: Sequence[_Fold]) -> float:
    novelties = [
        fold.sensor.novelty(measure)
        for fold in folds
        for person in fold.unmet.values()
        for measure in person.recorded.both
    ]
    return _ROOM * float(np.quantile(novelties, _USUAL))


def _bounded(sensor: Sensor, edge: float) -> Sensor:
    return replace(sensor, signature_whitening=sensor.signature_whitening / np.float32(edge))


def _impostor_trials(fold: _Fold, matcher: Matcher, name: str) -> list[Cell]:
    """On this sensor, and on each lookalike for those whom it would let enrol."""
    trials = []
    for at in (None, *range(len(next(iter(fold.unmet.values())).lookalikes))):
        group = fold.listened(matcher.modality, at)
        admitted = [one for one in group if one.enrolled and recognises(pooled(one.enrolled), True)]
        found = impostors(list(compare(matcher, name, admitted))) if admitted else []
        allowance = 1 if at is None else _LOOKALIKE_ALLOWANCE
        trials += [replace(cell, scene=f"{at}", allowance=allowance) for cell in found]
    return trials
