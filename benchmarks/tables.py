"""Printing figures as the rows of a Markdown table."""

import numpy as np

from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from training.evaluation.results import Comparisons

THRESHOLD = threshold_for(DEFAULT_FMR)
RATES = ("EER %", "FNMR % at FMR 0.1%", "FMR %", "FNMR %", "Failed to enrol %", "Not judged %")


def percent(flags, digits=1):
    return f"{100 * np.mean(flags):.{digits}f}"


def show(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def rates(trials):
    """The cells under `RATES`."""
    found = Comparisons(trials)
    return (
        percent(found.curve.eer(), 2),
        percent(found.curve.fnmr_at(0.001)),
        percent(found.impostor.values >= THRESHOLD, 2),
        percent(found.genuine.values < THRESHOLD),
        percent(len(trials.not_enrolled) / len(trials.profiles)),
        percent([clip.embedding is None for clip in trials.probes]),
    )
