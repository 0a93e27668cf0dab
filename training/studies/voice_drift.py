"""Does enrolling in several states help to know a changed voice? After Kong et al., 2021."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
from matplotlib.figure import Figure

from app.biometrics.bundle import BUILT_IN, Bundle
from app.errors import EarmarkError
from app.manifest import Row
from training.classical.classifiers import CLASSIFIERS, SELECTIONS, Effort, select
from training.classical.functionals import WINDOW
from training.classical.identification import Listener, Outcome
from training.classical.occasions import MOST, Protocol, Speaker, speakers, state_of
from training.classical.people import choosing_people
from training.data.channels import Rng
from training.data.splits import by_corpus
from training.evaluation.report import Cell, Plot, Table
from training.progress import track
from training.study import Findings, Setting

_USUAL: Protocol = (3, 0, 0)
_VARIED: Protocol = (1, 1, 1)
# Its Tables 3 to 5, by daytime, evening and night sessions: all, then each of those times.
_PAPER: dict[Protocol, tuple[float, ...]] = {
    (1, 0, 0): (77.5, 77.5, 81.3, 73.3),
    (0, 1, 0): (86.2, 86.5, 91.3, 82.5),
    (0, 0, 1): (85.3, 82.0, 86.3, 90.8),
    (2, 0, 0): (90.4, 92.5, 96.3, 81.7),
    (1, 1, 0): (90.5, 93.5, 95.0, 80.8),
    (1, 0, 1): (91.9, 91.5, 93.8, 90.0),
    (0, 1, 1): (95.6, 96.0, 97.5, 92.5),
    _USUAL: (93.0, 95.0, 98.8, 84.2),
    (2, 0, 1): (95.0, 95.0, 95.0, 91.7),
    _VARIED: (98.1, 97.5, 98.8, 98.3),
}
# Its Table 6, in the order of `CLASSIFIERS`.
_PAPER_ON_TWENTY = {
    "GB": (71.7, 89.9, 74.8, 91.1, 60.5, 85.7, 89.9, 90.3, 88.4),
    "RF": (91.9, 78.7, 92.2, 83.3, 88.8, 63.2, 81.8, 92.2, 85.7),
    "DT": (88.0, 87.6, 65.9, 78.3, 74.0, 88.0, 68.2, 86.4, 78.3),
}
_STATES = ("Usual", "Second", "Third", "Other states")
_GROUP, _LARGE_GROUP, _FEWEST = 10, 20, 4
_FOLDS = 4
_FULL = Effort(stages=10, trees=200, epochs=60, bags=20, depths=(4, 7, 10))
_TOY = Effort(stages=2, trees=20, epochs=5, bags=2, depths=(4,))

# A selection and a classifier.
_Pair = tuple[str, str]
# One outcome for each fold, by method and protocol.
_Results = dict[tuple[str, Protocol], list[Outcome]]


class _Choice:
    """Made on all five occasions, which favours neither the usual enrolment nor the varied."""

    def __init__(self, listener: Listener, choosing: Sequence[Speaker], effort: Effort) -> None:
        self._listener, self._effort = listener, effort
        windows = listener.enrolled(choosing, MOST)
        self.selections = {name: select(name, windows, effort) for name in SELECTIONS}
        self.best = _best(self.grid(choosing, MOST))

    def tried(self, group: Sequence[Speaker], protocol: Protocol, pair: _Pair) -> Outcome:
        kept = self.selections[pair[0]].kept
        return self._listener.by_functionals(group, protocol, pair[1], kept, self._effort)

    def grid(self, group: Sequence[Speaker], protocol: Protocol) -> dict[_Pair, Outcome]:
        pairs = track(list(product(SELECTIONS, CLASSIFIERS)), f"Classifying {len(group)} people")
        return {pair: self.tried(group, protocol, pair) for pair in pairs}


@dataclass(frozen=True)
class _Pool:
    """Some people of one corpus, with how many clips make an occasion."""

    rows: Sequence[Row]
    clips: int

    def group(self, size: int, rng: Rng) -> list[Speaker]:
        able = speakers(self.rows, self.clips, rng)[:_LARGE_GROUP]
        return [able[at] for at in rng.permutation(len(able))[:size]]


def run(setting: Setting) -> Findings:
    rng = np.random.default_rng(setting.seed)
    chooses = choosing_people(setting.rows, rng)
    # Once before the clips are described, so that a corpus that can't serve fails at once.
    _pools(setting.rows, chooses, rng)
    listener = Listener(Bundle.read(BUILT_IN / "voice"), setting.rows)
    choosing, tested = _pools(listener.usable, chooses, rng)

    effort, folds = (_TOY, 1) if setting.toy else (_FULL, _FOLDS)
    choices = [
        _Choice(listener, choosing.group(_GROUP, rng), replace(effort, seed=setting.seed + fold))
        for fold in range(folds)
    ]
    results = {name: _test(listener, pool, choices, rng) for name, pool in tested.items()}
    large = max((pool.group(_LARGE_GROUP, rng) for pool in tested.values()), key=len)
    return Findings(
        "Enrolling a voice that changes",
        "Closed-set identification after enrolling on one, two or three occasions, in one state "
        "or in several. 1/1/1 is one occasion in the usual state, a second and a third. After "
        "Kong et al., 2021.",
        [
            *(_by_protocol(name, own) for name, own in results.items()),
            _every_pair(listener, large, choices),
            _chosen(choices),
            _favourites(listener, choices),
        ],
        [
            Plot(f"{name}: accuracy by the probe's state", _bars(own))
            for name, own in results.items()
        ],
        [
            "The paper's 20 people stayed awake for 25 hours; its states are day, evening and "
            "night, an occasion is 2 to 3 minutes, and a probe 30 s. Here states come from the "
            "manifest's `state`, or else `session`, and a probe is one clip, never of a sentence "
            "that enrolled. `Joined` takes a person's probes in one state as one.",
            *(_described(name, pool, rng) for name, pool in tested.items()),
            f"librosa gives {len(listener.feature_names):,} functionals of each {WINDOW:g} s "
            f"window, in place of openSMILE's 12,515. There are {effort.bags} bags for its 50, and "
            f"{effort.stages} stages of boosting. Other people choose the features and the "
            "classifier, once a fold on 3/1/1, where the paper chooses for each protocol.",
            "Accuracy is balanced: the mean over people of recall. The paper's formula is mean "
            f"precision. The speech gate left out {len(setting.rows) - len(listener.usable)} of "
            f"{len(setting.rows)} clips.",
        ],
    )


def _pools(
    rows: Sequence[Row], chooses: set[tuple[str, str]], rng: Rng
) -> tuple[_Pool, dict[str, _Pool]]:
    """The corpus that chooses, and each that tests."""

    def able(side: list[Row]) -> dict[str, _Pool]:
        pools = {}
        for name, own in by_corpus(side).items():
            by_one, by_two = (len(speakers(own, clips, rng)) for clips in (1, 2))
            if by_one >= _FEWEST:
                pools[name] = _Pool(own, 2 if by_two >= min(by_one, _GROUP) else 1)
        return pools

    choosing = able([row for row in rows if row.who in chooses])
    tested = able([row for row in rows if row.who not in chooses])
    if not choosing or not tested:
        raise EarmarkError(
            f"This study needs {_FEWEST} people to choose settings and {_FEWEST} to test. Each "
            f"needs clear speech in three states or sessions: {MOST[0]} clips in the commonest, "
            "one in each of the others, and more to probe with. Give the manifest a `state` or "
            "`session` column, or use person/session/clip."
        )
    return max(choosing.values(), key=lambda pool: len(pool.rows)), tested


def _best(grid: dict[_Pair, Outcome]) -> _Pair:
    return max(grid, key=lambda pair: grid[pair].balanced_accuracy())


def _test(listener: Listener, pool: _Pool, choices: Sequence[_Choice], rng: Rng) -> _Results:
    protocols = [*_PAPER, MOST]
    results: _Results = {key: [] for key in product(("Functionals", "Embedding"), protocols)}
    for choice in track(choices, f"Testing on {pool.rows[0].corpus}"):
        group = pool.group(_GROUP, rng)
        for one in protocols:
            results["Functionals", one].append(choice.tried(group, one, choice.best))
            results["Embedding", one].append(listener.by_embedding(group, one))
    return results


def _percent(
    outcomes: Sequence[Outcome], measure: Callable[[Outcome], float] = Outcome.balanced_accuracy
) -> float | None:
    """The mean over the folds that had probes."""
    values = [measure(outcome) for outcome in outcomes if len(outcome.people)]
    return 100 * float(np.mean(values)) if values else None


def _by_state(outcomes: Sequence[Outcome]) -> list[float | None]:
    return [_percent([one.in_state(state) for one in outcomes]) for state in range(len(_STATES))]


def _named(protocol: Protocol) -> str:
    return "/".join(map(str, protocol))


def _by_protocol(corpus: str, results: _Results) -> Table:
    rows: list[list[Cell]] = [
        [
            method,
            _named(protocol),
            _percent(outcomes),
            _percent(outcomes, Outcome.mean_precision),
            *_by_state(outcomes),
            _percent([outcome.joined() for outcome in outcomes]),
            *_PAPER.get(protocol, [None] * 4),
        ]
        for (method, protocol), outcomes in results.items()
    ]
    ours = ["Method", "Occasions", "Accuracy", "Precision", *_STATES, "Joined"]
    paper = [f"Paper: {time}" for time in ("all", "day", "evening", "night")]
    people = results["Embedding", MOST][0].scores.shape[1]
    return Table(f"{corpus}: {people} people, %", [*ours, *paper], rows)


def _every_pair(listener: Listener, group: Sequence[Speaker], choices: Sequence[_Choice]) -> Table:
    grid = choices[0].grid(group, _VARIED)
    marks = {"chosen on others": choices[0].best, "best on the test": _best(grid)}

    def figures(outcome: Outcome) -> list[Cell]:
        precision = _percent([outcome], Outcome.mean_precision)
        return [_percent([outcome]), precision, _percent([outcome.joined()])]

    rows: list[list[Cell]] = [
        [
            *pair,
            *figures(outcome),
            _PAPER_ON_TWENTY[pair[0]][CLASSIFIERS.index(pair[1])],
            ", ".join(mark for mark, marked in marks.items() if marked == pair),
        ]
        for pair, outcome in grid.items()
    ]
    rows.append([None, "Embedding", *figures(listener.by_embedding(group, _VARIED)), None, ""])
    columns = ["Selection", "Classifier", "Accuracy", "Precision", "Joined", "Paper", "Note"]
    corpus = group[0].probes[0].corpus
    return Table(f"Every classifier on {len(group)} people of {corpus}, 1/1/1, %", columns, rows)


def _chosen(choices: Sequence[_Choice]) -> Table:
    rows: list[list[Cell]] = [
        [
            fold,
            name,
            selection.depth,
            int(selection.kept.sum()),
            100 * selection.accuracy_at_random,
            100 * selection.accuracy_by_recording,
            choice.best[1] if choice.best[0] == name else None,
        ]
        for fold, choice in enumerate(choices, 1)
        for name, selection in choice.selections.items()
    ]
    splits = ["Windows split at random, %", "Split by recording, %"]
    columns = ["Fold", "Selection", "Depth", "Features", *splits, "Chosen, with"]
    return Table("Selection, on the choosing people", columns, rows)


def _favourites(listener: Listener, choices: Sequence[_Choice]) -> Table:
    counts = Counter(
        listener.feature_names[at]
        for choice in choices
        for selection in choice.selections.values()
        for at in np.flatnonzero(selection.kept)
    )
    return Table(
        "The features kept most often", ["Feature", "Times"], counts.most_common(14), folded=True
    )


def _described(corpus: str, pool: _Pool, rng: Rng) -> str:
    occasions = pool.group(1, rng)[0].occasions
    states = ", ".join(state_of(own[0][0]) for own in occasions)
    return f"{corpus}: clips in an occasion, {pool.clips}; one person's three states, {states}."


def _bars(results: _Results) -> Figure:
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    for axes, method in zip(figure.subplots(1, 2), ("Functionals", "Embedding"), strict=True):
        for at, protocol in enumerate((_USUAL, _VARIED, MOST)):
            heights = np.array(_by_state(results[method, protocol]), float)
            axes.bar(np.arange(len(_STATES)) + (at - 1) / 4, heights, 1 / 4, label=_named(protocol))
        axes.set_xticks(range(len(_STATES)), _STATES)
        axes.set(title=method, ylabel="balanced accuracy (%)", ylim=(0, 100))
        axes.legend(title="occasions", loc="lower left")
    return figure
