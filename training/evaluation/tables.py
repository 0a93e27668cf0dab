"""An evaluation, laid out as a report."""

import os
from collections.abc import Sequence
from pathlib import Path

from training.evaluation.metrics import Rate
from training.evaluation.plots import plot_scores
from training.evaluation.report import Plot, Report, Section, Table
from training.evaluation.results import FEW_PEOPLE, LABELS, Comparisons, CorpusResult, Evaluation
from training.evaluation.trials import Trials


def as_report(evaluation: Evaluation, trials: Sequence[Trials]) -> Report:
    return Report(
        f"Evaluation of {evaluation.model}",
        f"The default threshold is {evaluation.threshold:g}. A genuine probe that was refused, or "
        "whose person failed to enrol, is a non-match. The FMR is over the impostor probes that "
        "were judged. Intervals are bootstrapped over people.",
        [
            _section(result, own, evaluation.threshold)
            for result, own in zip(evaluation.corpora, trials, strict=True)
        ],
    )


def _section(result: CorpusResult, trials: Trials, threshold: float) -> Section:
    tables = [_rates(result), _clips(result)]
    if result.not_enrolled:
        failures = list(result.not_enrolled.items())
        tables.append(Table("People who did not enrol", ["Person", "Why"], failures, folded=True))
    figure = plot_scores(Comparisons(trials), threshold)
    plots = [Plot("DET curve and score histograms", figure)] if figure else []
    return Section(tables, plots, result.notes, title=result.corpus)


def _rates(result: CorpusResult) -> Table:
    return Table(
        f"{result.corpus}: {result.people} people",
        ["Measure", "Rate", "Errors / trials", "95% interval"],
        [[LABELS[name], *_rate_cells(rate)] for name, rate in result.rates.items()],
    )


def _rate_cells(rate: Rate | None) -> list[str]:
    if rate is None:
        return ["-", "no trials", "-"]
    high = _percent(rate.high)
    interval = f"{_percent(rate.low)} to {high}" if rate.value else f"under {high}"
    return [_percent(rate.value), f"{rate.errors} / {rate.trials}", interval]


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _clips(result: CorpusResult) -> Table:
    """Each clip's verdict and, for small sets, its mean cosine to each person's other clips."""
    folder = os.path.commonpath([Path(clip.path).parent for clip in result.clips])
    people = list(result.clips[0].uncalibrated_cosines)
    rows = [
        [os.path.relpath(clip.path, folder), clip.role, clip.verdict, f"{clip.seconds:g}"]
        + ["-" if mean is None else f"{mean:.2f}" for mean in clip.uncalibrated_cosines.values()]
        for clip in result.clips
    ]
    title = "Clips, with raw cosines to each person's other clips (uncalibrated)"
    columns = ["Clip", "Role", "Verdict", "Seconds", *people]
    return Table(title if people else "Clips", columns, rows, folded=result.people >= FEW_PEOPLE)
