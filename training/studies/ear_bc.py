"""Do between-class features lower the FRR of an ear's SVM? After Yasuhara et al., 2022."""

import csv
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.modalities import ear
from app.biometrics.sensor import Measure
from app.errors import EarmarkError, Problem
from app.manifest import Row
from training.classical.ear_machines import (
    NO_MIXING,
    Arm,
    Fittings,
    Mixing,
    Plain,
    Platt,
    Served,
    curve_of,
)
from training.classical.people import choosing_people
from training.data.captures import read_clip
from training.evaluation.metrics import Curve, fnmr_at_fmr
from training.evaluation.plots import draw_det
from training.evaluation.report import Cell, Plot, Table
from training.progress import track
from training.study import Findings, Setting

_FARS = (0.0001, 0.001, 0.01)
_HEADLINE_FAR = 0.001
_MEASURES = ("AUC", "EER %", *(f"FRR % at FAR {100 * far:g}%" for far in _FARS))
_HEADLINE = _MEASURES.index("FRR % at FAR 0.1%")
_FEWEST_PEOPLE = 4
# Six enrolled features, each with 1,500 of the background.
_PAPER_PAIRS = 9_000
_PAPER_BEST = Mixing(0.4, 0.5)
_COARSE = [Mixing(*cell) for cell in product((0.1, 0.2, 0.3, 0.4, 0.5, 0.6), (0.1, 0.5, 1))]
_TOY = [Mixing(0.2, 0.1), _PAPER_BEST]
_TOY_PEOPLE = 8
_METHODS = {"Plain SVM": Plain, "Plain SVM, Platt": Platt, "Served SVM": Served}


@dataclass(frozen=True)
class _Search:
    """One method on the tested people, and the cell that other people chose."""

    method: Plain
    curves: dict[Mixing, Curve]
    chosen: Mixing

    @property
    def cells(self) -> dict[str, Mixing]:
        return {
            "no BC": NO_MIXING,
            "chosen on others": self.chosen,
            "the paper's cell": _PAPER_BEST,
            "best on the test": _best(self.curves),
        }

    def settings(self, mixing: Mixing) -> list[Cell]:
        return [mixing.ratio if mixing.share else None, self.method.count(mixing)]


def run(setting: Setting) -> Findings:
    people, unused = _fittings(setting.rows)
    rng = np.random.default_rng(setting.seed)
    chooses = choosing_people([row for row in setting.rows if row.who in people], rng)
    choosing = [own for who, own in people.items() if who in chooses]
    tested = [own for who, own in people.items() if who not in chooses]
    if min(len(choosing), len(tested)) < _FEWEST_PEOPLE:
        raise EarmarkError(
            f"This study needs {_FEWEST_PEOPLE} people to choose settings and {_FEWEST_PEOPLE} to "
            f"test, each with {ear.FITTINGS + 1} usable ear captures from separate sessions. "
            f"The data gives {len(choosing)} and {len(tested)}."
        )
    if setting.toy:
        choosing, tested = choosing[:_TOY_PEOPLE], tested[:_TOY_PEOPLE]
    paper = _paper()
    searches = {}
    for name, method in _METHODS.items():
        grid = _TOY if setting.toy else list(paper)[1:] if method is Plain else _COARSE
        searches[name] = _search(name, method, grid, choosing, tested)

    some = searches["Plain SVM"].curves[NO_MIXING]
    return Findings(
        "Between-class features for the ear",
        "Each person's SVM also learns, as impostors, N_BC mixtures of r parts of their own "
        "feature with 1 - r of a similar stranger's. After Yasuhara et al., 2022.",
        [
            _headline(searches, paper, len(tested)),
            *(_grid(name, search, paper) for name, search in searches.items()),
        ],
        [
            Plot("DET curves on the tested people", _det_curves(searches)),
            Plot("FRR % at FAR 0.1% over the grid", _by_ratio(searches["Plain SVM"], paper)),
        ],
        [
            "The paper has 52 people measured 30 times with an in-ear earphone, of which 6 enrol. "
            f"Here {len(tested)} people are tested on one ear and {ear.FITTINGS} fittings enrol, "
            f"in turn: {len(some.genuine.values):,} genuine trials. No recording or session both "
            f"enrols and probes. {unused} of {len(setting.rows)} clips were not used.",
            f"The background is {len(choosing)} other people, who also choose r and N_BC, each "
            "half against the other. The paper's is the 50 people outside each trial, and it "
            "picks its cell on the test. N_BC is the same share of all pairs as in the paper.",
            "The plain SVM is scikit-learn's default, as in the paper, read by its decision value "
            "or by Platt's probability; `CalibratedClassifierCV` stands in for the deprecated "
            "`probability=True`. The served SVM follows a projection fitted to the background.",
        ],
    )


def _fittings(rows: Sequence[Row]) -> tuple[dict[tuple[str, str], Fittings], int]:
    """The ear that was heard most, once a session; and how many clips that leaves out."""
    if len({row.corpus for row in rows}) > 1:
        raise EarmarkError("This study takes one corpus, since two earphones can't be compared.")
    modality = Bundle.read(BUILT_IN / "ear-hd580").modality
    measured: dict[Row, Measure] = {}
    for row in track(rows, "Measuring"):
        try:
            if isinstance(measure := ear.measure(read_clip(modality, row)), Measure):
                measured[row] = measure
        except Problem as problem:
            raise EarmarkError(f"{row.path} is no ear capture: {problem.detail}") from problem
    side = int(np.argmax(sum(1 * measure.present for measure in measured.values())))
    sessions: dict[tuple[str, str], dict[str, Measure]] = defaultdict(dict)
    for row, measure in measured.items():
        if measure.present[side]:
            one = replace(
                measure, features=measure.features[[side]], signature=measure.signature[[side]]
            )
            sessions[row.who].setdefault(row.session or str(row.path), one)
    people = {who: list(own.values()) for who, own in sessions.items() if len(own) > ear.FITTINGS}
    return dict(people), len(rows) - sum(map(len, people.values()))


def _search(
    name: str,
    method: type[Plain],
    grid: Sequence[Mixing],
    choosing: Sequence[Fittings],
    tested: Sequence[Fittings],
) -> _Search:
    halves = choosing[::2], choosing[1::2]
    arms = [Arm(one, method(other)) for one, other in (halves, halves[::-1])]
    chosen = _best({cell: curve_of(arms, cell) for cell in track(grid, f"{name}: choosing")})
    test = Arm(tested, method(choosing))
    cells = track([NO_MIXING, *grid], f"{name}: testing")
    return _Search(test.method, {cell: curve_of([test], cell) for cell in cells}, chosen)


def _best(curves: dict[Mixing, Curve]) -> Mixing:
    mixed = [cell for cell in curves if cell.share]
    return min(mixed, key=lambda cell: (curves[cell].fnmr_at(_HEADLINE_FAR), curves[cell].eer()))


def _paper() -> dict[Mixing, list[float]]:
    """Its Table 2, which agrees with its text where its Table 1 does not. No mixing is first."""
    with Path(__file__).with_name("ear_bc_paper.csv").open(encoding="utf-8") as file:
        lines = [list(map(float, line)) for line in list(csv.reader(file))[1:]]
    return {
        Mixing(ratio, count / _PAPER_PAIRS) if count else NO_MIXING: figures
        for ratio, count, *figures in lines
    }


def _figures(curve: Curve) -> list[float]:
    fars, frrs = curve.points()
    # Each step in the FRR is a share of the genuine trials, beaten by that FAR of the impostors.
    auc = 1 - float(np.diff(frrs) @ fars[:-1])
    return [auc, 100 * curve.eer(), *(100 * curve.fnmr_at(far) for far in _FARS)]


def _shown(figures: Sequence[float]) -> list[Cell]:
    return [f"{figures[0]:.4f}", *figures[1:]]


def _headline(searches: dict[str, _Search], paper: dict[Mixing, list[float]], people: int) -> Table:
    before, after = paper[NO_MIXING], paper[_PAPER_BEST]
    cell: list[Cell] = [_PAPER_BEST.ratio, round(_PAPER_BEST.share * _PAPER_PAIRS)]
    rows: list[list[Cell]] = [
        ["Paper", "no BC", None, 0, *_shown(before), None, 0.0],
        [
            "Paper",
            "best on the test",
            *cell,
            *_shown(after),
            None,
            before[_HEADLINE] - after[_HEADLINE],
        ],
    ]
    for name, search in searches.items():
        before = _figures(search.curves[NO_MIXING])
        for how, mixing in search.cells.items():
            after = _figures(search.curves[mixing])
            frr = fnmr_at_fmr(search.curves[mixing], _HEADLINE_FAR, people)
            interval = f"{100 * frr.low:.1f} to {100 * frr.high:.1f}"
            gain = before[_HEADLINE] - after[_HEADLINE]
            rows.append([name, how, *search.settings(mixing), *_shown(after), interval, gain])
    columns = ["Method", "Cell", "r", "N_BC", *_MEASURES, "95% interval at 0.1%", "Gain at 0.1%"]
    return Table("With and without between-class features", columns, rows)


def _grid(name: str, search: _Search, paper: dict[Mixing, list[float]]) -> Table:
    rows = [
        [
            *search.settings(mixing),
            *_shown(_figures(curve)),
            round(mixing.share * _PAPER_PAIRS),
            *_shown(paper[mixing]),
        ]
        for mixing, curve in search.curves.items()
    ]
    columns = ["r", "N_BC", *_MEASURES, *(f"Paper: {one}" for one in ("N_BC", *_MEASURES))]
    return Table(f"The grid: {name}", columns, rows, folded=type(search.method) is not Plain)


def _det_curves(searches: dict[str, _Search]) -> Figure:
    figure = Figure(figsize=(13, 4.2), layout="constrained")
    for axes, (name, search) in zip(figure.subplots(1, 3), searches.items(), strict=True):
        for how, mixing in search.cells.items():
            draw_det(axes, search.curves[mixing], how)
        axes.set(title=name, xlabel="FAR (%)", ylabel="FRR (%)")
        axes.legend()
    return figure


def _by_ratio(search: _Search, paper: dict[Mixing, list[float]]) -> Figure:
    figure = Figure(figsize=(11, 4.2), layout="constrained")
    ours = {mixing: _figures(curve) for mixing, curve in search.curves.items()}
    sources = {"Paper": paper, "Plain SVM": ours}
    for axes, (name, figures) in zip(figure.subplots(1, 2), sources.items(), strict=True):
        for share in sorted({mixing.share for mixing in figures} - {0}):
            line = {one.ratio: figures[one][_HEADLINE] for one in figures if one.share == share}
            axes.plot(list(line), list(line.values()), ".-", label=f"{100 * share:g}% of pairs")
        axes.axhline(figures[NO_MIXING][_HEADLINE], color="black", linestyle="--", label="no BC")
        axes.set(title=name, xlabel="r", ylabel="FRR (%)", ylim=(0, 100))
        axes.legend(fontsize="small")
    return figure
