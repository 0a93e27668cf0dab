"""What honest people's own trials show: how well an enrolment agrees, and what probe is enough."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.biometrics.enrolment import agreement
from app.biometrics.profile import Embedding, each_part
from app.biometrics.scorer import Scorer
from app.biometrics.spec import GoodProbe
from training.calibration.trials import PROBE_SIZES, Listened, least_that_enrols

# Calibration people are mostly heard on one day; a real enrolment spans several, and agrees less.
_ALLOWANCE = 0.45
_GOOD_FNMR = 0.2
_FEWEST_PROBES = 10


@dataclass(frozen=True)
class Honest:
    """Someone whom `scorer` has not learned from, heard as they were recorded."""

    corpus: str
    scorer: Scorer
    listened: Listened


def one_person_score(people: Sequence[Honest]) -> float:
    """Somewhat under what nearly all of these people's own enrolments reach, and at most 1."""
    agreements = [agreement(one.scorer, pieces) for one in people for pieces in _enrolments(one)]
    judged = [score for score in agreements if np.isfinite(score)] or [0]
    low = float(np.quantile(judged, 0.02))
    # Under 0.5 the check catches few pairs, so that is taken wherever honest people clear it well.
    score = round(min(1, max(_ALLOWANCE * low, min(0.5, low - 0.25))), 2)
    # Lower still, it would refuse hardly more pairs than honest people.
    return score if score >= 0.1 else 0


def _enrolments(person: Honest) -> Iterator[list[Embedding]]:
    """The smallest and the largest and, of two ears, each alone."""
    modality, whole = person.scorer.matcher.modality, person.listened.enrolled
    if least := least_that_enrols(modality, whole):
        yield from (least, whole)
        if modality.parts > 1:
            yield from map(
                list, zip(*(each_part(one, modality.parts) for one in least), strict=False)
            )


def good_probe(people: Sequence[Honest]) -> GoodProbe | None:
    """The smallest that is good enough on every corpus that has such probes."""
    misses: dict[int, dict[str, list[bool]]] = defaultdict(lambda: defaultdict(list))
    seconds: dict[int, list[float]] = defaultdict(list)
    for one in people:
        if templates := one.listened.templates(one.scorer.matcher):
            for size, probes in one.listened.probes.items():
                scores = one.scorer.scores(templates[1:], probes)[0] if probes else np.zeros(0)
                misses[size][one.corpus] += list(scores < threshold_for(DEFAULT_FMR))
                seconds[size] += [probe.seconds for probe in probes]
    # A hard corpus must not drop out by having no long probes.
    corpora = [name for name, own in misses[1].items() if len(own) >= _FEWEST_PROBES]
    for size in PROBE_SIZES:
        rates = [
            np.mean(own) if len(own) >= _FEWEST_PROBES else 1
            for own in map(misses[size].__getitem__, corpora)
        ]
        if (worst := float(max(rates, default=1))) < _GOOD_FNMR:
            typical = round(float(np.median(seconds[size])), 1)
            return GoodProbe(clips=size, seconds=typical, fnmr=round(worst, 3))
    return None
