"""Error rates, as pure functions of scores. A score at the threshold is accepted."""

import math
from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from numpy.typing import NDArray
from pydantic import BaseModel
from scipy.sparse import csr_array

from app.audio.units import Doubles, Mask

People = NDArray[np.intp]
_RESAMPLES = 400


class Rate(BaseModel):
    """With its 95% interval. Where there were no errors, `high` is a one-sided bound."""

    value: float
    errors: int
    trials: int
    low: float
    high: float


class Scores:
    """Trials in rising order of score. `people` is (1, trials), or (2, trials) for impostors."""

    def __init__(self, values: Doubles, people: People) -> None:
        order = np.argsort(values)
        self.values, self.people = values[order], people[:, order]


class _SharesBefore:
    """The share of trials that come before each of the rising `stops`."""

    def __init__(self, people: People, stops: NDArray[np.intp]) -> None:
        self._people, self._stops = people, stops

    def __call__(self, counts: Doubles | None = None) -> Doubles:
        """`counts` repeats each person."""
        if counts is None:
            return self._stops / (self._people.shape[1] or np.nan)
        groups, tally = self._tally
        totals: Doubles = np.cumsum(tally @ math.prod(counts[one] for one in groups))
        return totals[:-1] / (totals[-1] or np.nan)

    @cached_property
    def _tally(self) -> tuple[tuple[People, ...], csr_array]:
        """Trials by stop and by who took part, so that a resample need not visit each trial."""
        shape, trials = self._people.max(axis=1) + 1, np.arange(self._people.shape[1])
        groups, columns = np.unique(np.ravel_multi_index(self._people, shape), return_inverse=True)
        rows = np.searchsorted(self._stops, trials, "right")
        size = len(self._stops) + 1, len(groups)
        tally = csr_array((np.ones(len(trials)), (rows, columns)), shape=size)
        return np.unravel_index(groups, shape), tally


class Curve:
    """FMR and FNMR at each threshold where the FNMR changes, and above every score."""

    def __init__(self, genuine: Scores, impostor: Scores) -> None:
        self.genuine = genuine
        thresholds = np.append(np.unique(genuine.values[np.isfinite(genuine.values)]), np.inf)
        self._missed, self._stopped = (
            _SharesBefore(own.people, np.searchsorted(own.values, thresholds))
            for own in (genuine, impostor)
        )

    def points(self, counts: Doubles | None = None) -> tuple[Doubles, Doubles]:
        return 1 - self._stopped(counts), self._missed(counts)

    def eer(self, counts: Doubles | None = None) -> float:
        """The lowest rate that neither error exceeds."""
        return float(np.maximum(*self.points(counts)).min())

    def fnmr_at(self, target: float, counts: Doubles | None = None) -> float:
        """At the lowest threshold whose FMR is at most `target`."""
        fmr, fnmr = self.points(counts)
        return float(fnmr[fmr <= target + 1e-12].min(initial=1)) if np.isfinite(fmr[0]) else np.nan


def equal_error_rate(curve: Curve, population: int) -> Rate:
    return _rate(curve.eer, curve.genuine.people, population)


def fnmr_at_fmr(curve: Curve, target: float, population: int) -> Rate:
    return _rate(partial(curve.fnmr_at, target), curve.genuine.people, population)


def proportion(errors: Mask, people: People, population: int) -> Rate | None:
    """The share of trials that went wrong; None if there were no trials."""
    if not errors.size:
        return None
    wrong = _SharesBefore(people[:, np.argsort(~errors)], np.array([errors.sum()]))
    return _rate(lambda counts: wrong(counts)[0], people, population)


def _rate(statistic: Callable[[Doubles | None], float], people: People, population: int) -> Rate:
    """One person's trials err together, so it is people who are resampled."""
    value, trials = float(statistic(None)), people.shape[1]
    if value in (0, 1):
        independent = np.unique(np.sort(people, axis=0), axis=1).shape[1]
        margin = 1 - 0.05 ** (1 / independent)
        low, high = (1 - margin, 1.0) if value else (0.0, margin)
        return Rate(value=value, errors=int(value * trials), trials=trials, low=low, high=high)
    chances = np.full(population, 1 / population)
    draws = np.random.default_rng(0).multinomial(population, chances, _RESAMPLES)
    low, high = np.nanpercentile([statistic(counts) for counts in draws * 1.0], [2.5, 97.5])
    return Rate(value=value, errors=round(value * trials), trials=trials, low=low, high=high)
