"""Fits the impostor tail to the hardest calibration corpus, and checks how far it holds."""

import math
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from scipy.optimize import nnls
from scipy.special import ndtri

from app.audio.units import Doubles
from app.biometrics.calibration import MAX_EXTRAPOLATION, Calibration, Tail
from app.errors import EarmarkError
from training.calibration.trials import Cell
from training.data.splits import FEWEST_CALIBRATION_PEOPLE

_TAIL = np.array([0.1, 0.03, 0.01, 0.003, 0.001])
_SPLITS = 15
# No one corpus may show more than this many times the promised rate.
_TOLERANCE = 3
# Nor one named scene of it more than this, unless it has an allowance of its own.
_SCENE = 2.5


def calibrate(cells: Sequence[Cell]) -> Calibration:
    """From impostor trials."""
    if len(_people(cells)) < FEWEST_CALIBRATION_PEOPLE:
        raise EarmarkError(
            f"Calibration needs {FEWEST_CALIBRATION_PEOPLE} people or more, each with enough "
            f"sound to enrol and probe, and found {len(_people(cells))}. More are better."
        )
    return fit_tail(cells).model_copy(update={"trusted_beyond": trusted_beyond(cells)})


def fit_tail(cells: Sequence[Cell]) -> Calibration:
    weights = _condition_weights([cell for cell in cells if not cell.is_attack])
    weights["both_speech"] = _speech_weight(cells, weights)
    by_parts = [
        [cell for cell in cells if cell.parts == parts]
        for parts in range(1, max(cell.parts for cell in cells) + 1)
    ]
    pairs = np.sort(np.concatenate([cell.people for cell in cells], axis=1), axis=0)
    return Calibration(
        weights=weights,
        tails=[_tail(own or cells, weights) for own in by_parts],
        people=len(_people(cells)),
        pairs=len(np.unique(pairs[0] * (pairs.max() + 1) + pairs[1])),
        trusted_beyond=0,
    )


def _tail(cells: Sequence[Cell], weights: dict[str, float]) -> Tail:
    groups = defaultdict(list)
    for cell in cells:
        lift = sum(weights[name] * term for name, term in cell.terms.items())
        for scene in {"", cell.scene}:
            groups[cell.corpus, scene, cell.allowance].append(cell.similarities - lift)
    quantiles = [
        np.quantile(
            np.concatenate(shifted), 1 - (_SCENE if scene and allowance == 1 else allowance) * _TAIL
        )
        for (_, scene, allowance), shifted in groups.items()
    ]
    worst, deviations = np.max(quantiles, axis=0), -ndtri(_TAIL)
    spread, centre = np.polyfit(deviations, worst, 1)
    # A tail that bends upwards must still not be over the line at the default rate.
    centre = max(centre, worst[-1] - spread * deviations[-1])
    return Tail(centre=centre, spread=max(spread, 1e-6))


def trusted_beyond(cells: Sequence[Cell]) -> float:
    """Fit on half of each corpus, and see how far past its range the fit holds on the rest."""
    cells = [cell for cell in cells if not cell.is_attack]
    people, rng = _people(cells), np.random.default_rng(0)
    # One pair's trials rise and fall together, so a few people can pass this check by luck.
    furthest = min(MAX_EXTRAPOLATION, fit_tail(cells).measured)
    steps = np.arange(0.25, furthest + 0.01, 0.25)
    names = dict.fromkeys(cell.corpus for cell in cells)
    by_corpus = [_people([cell for cell in cells if cell.corpus == name]) for name in names]
    excesses = []
    for _ in range(_SPLITS):
        chosen = np.zeros(people.max() + 1, bool)
        for own in by_corpus:
            chosen[rng.choice(own, len(own) // 2, replace=False)] = True
        fitted, left_out = (_among(cells, side) for side in (chosen, ~chosen))
        if fitted and left_out:
            tail, scores = fit_tail(fitted), defaultdict(list)
            for cell in (cell for cell in left_out if cell.allowance == 1):
                scores[cell.corpus].append(
                    tail.scores(cell.similarities, cell.terms, np.array(cell.parts))
                )
            corpora = [np.concatenate(parts) for parts in scores.values()]
            excesses.append([_excess(corpora, tail.measured + step) for step in steps])
    holds = np.median(excesses, axis=0) <= _TOLERANCE if excesses else np.zeros(1, bool)
    return float(0.25 * np.cumprod(holds).sum())


def _excess(corpora: Sequence[Doubles], threshold: float) -> float:
    """The worst corpus's false matches over those promised, among corpora that could show one."""
    promised = [(scores, len(scores) * 10**-threshold) for scores in corpora]
    ratios = [np.count_nonzero(scores >= threshold) / due for scores, due in promised if due >= 1]
    return float(max(ratios, default=math.inf))


def _condition_weights(cells: Sequence[Cell]) -> dict[str, float]:
    """How much each condition lifts the top 1% of impostors. None may lower a threshold."""
    names = list(cells[0].terms)
    terms = np.array([[cell.terms[name].mean() for name in names] for cell in cells])
    tops = np.array([np.quantile(cell.similarities, 0.99) for cell in cells])
    corpora = np.array([cell.corpus for cell in cells])
    for corpus in set(corpora):
        terms[corpora == corpus] -= terms[corpora == corpus].mean(axis=0)
        tops[corpora == corpus] -= tops[corpora == corpus].mean()
    ridge = 0.1 * np.eye(len(names))
    weights, _ = nnls(np.vstack([terms, ridge]), np.append(tops, np.zeros(len(names))))
    return dict(zip(names, weights.tolist(), strict=True))


def _speech_weight(cells: Sequence[Cell], weights: dict[str, float]) -> float:
    """Speech comes in corpora of its own, so its weight is the one that asks least of the rest."""
    speech = float(np.mean([cell.terms["both_speech"].mean() for cell in cells]))
    if not speech:
        return 0

    def usual_threshold(weight: float) -> float:
        tail = _tail(cells, weights | {"both_speech": weight})
        return float(tail.centre - tail.spread * ndtri(_TAIL[-1]) + weight * speech / 2)

    return min((tenths / 10 for tenths in range(11)), key=usual_threshold)


def _among(cells: Sequence[Cell], chosen: np.ndarray) -> list[Cell]:
    return [
        part
        for cell in cells
        if (part := cell.where(chosen[cell.people[0]] & chosen[cell.people[1]])).similarities.size
    ]


def _people(cells: Sequence[Cell]) -> np.ndarray:
    return np.unique([person for cell in cells for person in np.unique(cell.people)])
