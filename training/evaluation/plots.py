"""The DET curve and the score histograms."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import ndtri

from training.evaluation.metrics import Curve
from training.evaluation.results import Comparisons

_TICKS = np.array([0.0001, 0.001, 0.01, 0.05, 0.2, 0.5, 0.8])


def draw_det(axes: Axes, curve: Curve, label: str | None = None) -> None:
    fmr, fnmr = (ndtri(np.clip(rate, 1e-6, 1 - 1e-6)) for rate in curve.points())
    axes.step(fmr, fnmr, where="pre", label=label)
    labels = [f"{100 * tick:g}" for tick in _TICKS]
    axes.set_xticks(ndtri(_TICKS), labels)
    axes.set_yticks(ndtri(_TICKS), labels)
    axes.set(xlim=ndtri([0.00005, 0.6]), ylim=ndtri([0.0008, 0.9]))
    axes.set(title="DET curve", xlabel="FMR (%)", ylabel="FNMR (%)")
    axes.grid(alpha=0.3)


def plot_scores(comparisons: Comparisons, threshold: float) -> Figure | None:
    """None where one kind of trial is missing."""
    if comparisons.curve is None:
        return None
    figure = Figure(figsize=(10, 4.2), layout="constrained")
    det, histogram = figure.subplots(1, 2)
    draw_det(det, comparisons.curve)

    genuine, impostor = comparisons.genuine.values, comparisons.impostor.values
    bins = np.linspace(0, max(genuine[-1], impostor[-1], threshold + 1), 50).tolist()
    for label, scores in (("impostor", impostor), ("genuine", genuine)):
        histogram.hist(scores[np.isfinite(scores)], bins, alpha=0.6, label=label, log=True)
    histogram.axvline(threshold, color="black", linestyle="--", label="default threshold")
    histogram.set(title="Scores", xlabel="score", ylabel="trials")
    histogram.legend()
    return figure
