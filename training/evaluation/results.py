"""What `evaluate` finds. These models are also the JSON that it writes."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel, Field

from app.audio.units import Doubles, Floats, Mask
from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.biometrics.gallery import why_no_match
from app.biometrics.spec import DetPoint, ErrorRates
from training.evaluation.metrics import (
    Curve,
    Rate,
    Scores,
    equal_error_rate,
    fnmr_at_fmr,
    proportion,
)
from training.evaluation.trials import Clip, Trials

FMR_TARGETS = (0.01, 0.001, 0.0001)
_DET_FMRS = (0.0001, 0.0002, 0.0005, 0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4)
FEW_PEOPLE = 5
_RAW_PEOPLE = 12

LABELS = {
    "eer": "EER",
    **{f"fnmr_at_fmr_{target:g}": f"FNMR at FMR {100 * target:g}%" for target in FMR_TARGETS},
    "fmr": "FMR at the default threshold",
    "fnmr": "FNMR at the default threshold",
    "failure_to_enrol": "Failure to enrol",
    "failure_to_acquire": "Failure to acquire",
    "top1_error": "Top-1 error",
    "fnir": "Open set: enrolled person not named (FNIR)",
    "fpir": "Open set: stranger named (FPIR)",
}


class ClipResult(BaseModel):
    path: str
    person: str
    role: str
    verdict: str
    seconds: float
    scores: dict[str, float] = Field(description="A probe's score against each profile.")
    uncalibrated_cosines: dict[str, float | None] = Field(
        description="The mean cosine to each person's other clips, where people are few."
    )


class CorpusResult(BaseModel):
    corpus: str
    people: int
    rates: dict[str, Rate | None] = Field(description="Null where there were no trials.")
    det: list[DetPoint]
    notes: list[str]
    not_enrolled: dict[str, str]
    clips: list[ClipResult]


class Evaluation(BaseModel):
    model: str
    threshold: float
    corpora: list[CorpusResult]


class Comparisons:
    """The trials, sorted into genuine and impostor ones."""

    def __init__(self, trials: Trials) -> None:
        names = list(dict.fromkeys(clip.row.person for clip in trials.clips))
        number = {name: index for index, name in enumerate(names)}
        self.population = len(names)
        self.owners = np.array([number[name] for name in trials.profiles], np.intp)
        self.speakers = np.array([number[clip.row.person] for clip in trials.probes], np.intp)
        self.same = self.owners[:, None] == self.speakers
        people = np.stack(np.broadcast_arrays(self.owners[:, None], self.speakers))
        # A refused genuine probe is a non-match; a refused impostor is not a trial.
        judged = ~self.same & np.isfinite(trials.scores)
        self.genuine = Scores(trials.scores[self.same], people[:1, self.same])
        self.impostor = Scores(trials.scores[judged], people[:, judged])
        both = self.genuine.values.size and self.impostor.values.size
        self.curve = Curve(self.genuine, self.impostor) if both else None


def summarise(trials: Trials) -> CorpusResult:
    comparisons = Comparisons(trials)
    return CorpusResult(
        corpus=trials.corpus,
        people=comparisons.population,
        rates=dict.fromkeys(LABELS) | _rates(trials, comparisons),
        det=[
            DetPoint(fmr=fmr, fnmr=round(comparisons.curve.fnmr_at(fmr), 4))
            for fmr in _DET_FMRS
            if comparisons.curve and fmr * comparisons.impostor.values.size >= 1
        ],
        notes=_notes(trials, comparisons),
        not_enrolled=trials.not_enrolled,
        clips=_clips(trials),
    )


def _rates(trials: Trials, found: Comparisons) -> dict[str, Rate | None]:
    size, threshold = found.population, threshold_for(DEFAULT_FMR)
    rates: dict[str, Rate | None] = {}
    if found.curve:
        rates["eer"] = equal_error_rate(found.curve, size)
        for target in FMR_TARGETS:
            rates[f"fnmr_at_fmr_{target:g}"] = fnmr_at_fmr(found.curve, target, size)
    rates["fmr"] = proportion(found.impostor.values >= threshold, found.impostor.people, size)
    rates["fnmr"] = proportion(found.genuine.values < threshold, found.genuine.people, size)
    refused = np.array([person in trials.not_enrolled for person in trials.profiles], bool)
    rates["failure_to_enrol"] = proportion(refused, found.owners[None], size)
    unheard = np.array([clip.embedding is None for clip in trials.probes], bool)
    rates["failure_to_acquire"] = proportion(unheard, found.speakers[None], size)
    if found.curve:
        own = np.where(found.same, trials.scores, -np.inf).max(axis=0)
        others = np.where(found.same, -np.inf, trials.scores)
        first, mated = own > others.max(axis=0), found.same.any(axis=0)
        missed = ~(first & _matches(trials.scores, trials.trusted))
        rates["top1_error"] = proportion(~first[mated], found.speakers[None, mated], size)
        rates["fnir"] = proportion(missed[mated], found.speakers[None, mated], size)
        # Each probe is also searched for as a stranger, with its own profile taken away.
        rates["fpir"] = proportion(
            _matches(others, trials.trusted)[~unheard], found.speakers[None, ~unheard], size
        )
    return rates


def _matches(scores: Doubles, trusted: float) -> Mask:
    """For each probe, whether `/identify` would name somebody."""
    ranked = -np.sort(-scores, axis=0)[:2].T
    searched = np.isfinite(scores).sum(axis=0)
    return np.array(
        [
            why_no_match(top.tolist(), threshold_for(DEFAULT_FMR, people), trusted) is None
            for top, people in zip(ranked, searched, strict=True)
        ]
    )


def _notes(trials: Trials, found: Comparisons) -> list[str]:
    notes = []
    if not trials.probes:
        notes.append("There are no probes: each person needs a clip to enrol and another to test.")
    for why, count in Counter(trials.not_enrolled.values()).items():
        notes.append(f"People who failed to enrol with {why}: {count}.")
    if found.population < FEW_PEOPLE:
        notes.append(
            f"{found.population} people are too few to check a calibration or to trust a rate. "
            "Read the raw similarities, which are uncalibrated."
        )
    count = found.impostor.values.size
    if thin := [f"{100 * target:g}%" for target in FMR_TARGETS if 0 < count * target < 1]:
        notes.append(
            f"{count} impostor trials can't show an FMR of {' or '.join(thin)}: there, the "
            "threshold is just above the highest impostor."
        )
    return notes


def _clips(trials: Trials) -> list[ClipResult]:
    scores = {id(clip): column for clip, column in zip(trials.probes, trials.scores.T, strict=True)}
    cosines = _raw_cosines(trials.clips)
    return [
        ClipResult(
            path=str(clip.row.path),
            person=clip.row.person,
            role=clip.row.role,
            verdict=clip.verdict,
            seconds=round(clip.embedding.seconds, 2) if clip.embedding else 0,
            scores={
                person: score
                for person, score in zip(trials.profiles, scores.get(id(clip), ()), strict=False)
                if score > -np.inf
            },
            uncalibrated_cosines=cosines[index],
        )
        for index, clip in enumerate(trials.clips)
    ]


def _raw_cosines(clips: Sequence[Clip]) -> list[dict[str, float | None]]:
    own: dict[str, list[Floats]] = {clip.row.person: [] for clip in clips}
    if len(own) > _RAW_PEOPLE:
        return [{} for _ in clips]
    for clip in clips:
        own[clip.row.person] += [clip.embedding.vector] if clip.embedding else []
    totals = {person: np.sum(vectors, axis=0) for person, vectors in own.items()}

    def mean(clip: Clip, person: str) -> float | None:
        itself = person == clip.row.person
        if clip.embedding is None or len(own[person]) <= itself:
            return None
        total = float(clip.embedding.vector @ totals[person])
        return round((total - itself) / (len(own[person]) - itself), 4)

    return [{person: mean(clip, person) for person in own} for clip in clips]


def headline_rates(results: Sequence[CorpusResult]) -> list[ErrorRates]:
    """What a bundle records of its evaluation."""
    headlines = []
    for result in results:
        rates = {name: result.rates[name] for name in ("eer", "fmr", "fnmr")}
        if all(rates.values()):
            values = {name: round(rate.value, 6) for name, rate in rates.items() if rate}
            headlines.append(
                ErrorRates(corpus=result.corpus, people=result.people, det=result.det, **values)
            )
    return headlines
