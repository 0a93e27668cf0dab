"""The ear's error rates, on captures made from real impulse responses.

python -m benchmarks.ear DATA [--bundle FOLDER]
"""

import argparse
from dataclasses import replace
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np
import scipy.signal

from app.audio import impulse
from app.audio.decode import decode
from app.audio.stereo import Channel
from app.biometrics.bundle import BUILT_IN, Bundle
from app.manifest import read_corpora
from benchmarks.tables import RATES, THRESHOLD, percent, rates, show
from tests.support.ears import drifted
from training.data.captures import capture, read_clip
from training.data.splits import in_split
from training.evaluation.trials import Plan, run_trials


def responses(row):
    return decode(row.path.read_bytes(), impulse.RATE)


def joined(runs):
    """Several runs' probes against their own profiles, as one set of trials."""
    scores = np.hstack([run.scores for run in runs])
    refused = max((run.not_enrolled for run in runs), key=len)
    probes = [probe for run in runs for probe in run.probes]
    return replace(runs[0], probes=probes, scores=scores, not_enrolled=refused)


def all_choices(bundle, rows, plan):
    read = cache(partial(read_clip, bundle.modality))
    chosen = [
        [replace(row, role="enroll" if row.session in three else "probe") for row in rows]
        for three in combinations("12345", 3)
    ]
    return joined(
        [run_trials(bundle, own, lambda row: read(replace(row, role="")), plan) for own in chosen]
    )


def other_earphone(bundle, rows, colour=None):
    """Three noisy captures of one fitting enrol, and a fourth probes."""
    rng = np.random.default_rng(0)
    takes = [
        replace(row, session=str(take), role="enroll" if take < 3 else "probe")
        for row in rows
        for take in range(4)
    ]
    heard = colour or (lambda response: response)
    trials = run_trials(bundle, takes, lambda row: capture(heard(responses(row)), rng, 25))
    strangers = trials.scores[~np.eye(len(rows), dtype=bool)]
    judged = strangers[np.isfinite(strangers)]
    refused = list(trials.not_enrolled.values()).count("unknown_sensor")
    fmr = percent(judged >= THRESHOLD, 2) if judged.size else "-"
    return f"{refused} of {len(rows)}", fmr


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bundle", type=Path, default=BUILT_IN / "ear-hd580")
    options = parser.parse_args()
    bundle, rng = Bundle.read(options.bundle), np.random.default_rng(0)
    rows = in_split(read_corpora([options.data / "ear-hd580"]), "test")
    show(bundle.label, *RATES)
    for name, plan in (
        ("Left ear", Plan(channel=Channel.LEFT)),
        ("Right ear", Plan(channel=Channel.RIGHT)),
        ("Both ears", Plan()),
    ):
        show(name, *rates(run_trials(bundle, rows, plan=plan)))
        show(f"{name}, all ten choices", *rates(all_choices(bundle, rows, plan)))

    def degraded(row):
        if row.role == "enroll":
            return read_clip(bundle.modality, row)
        at_44_100 = drifted(capture(responses(row), rng, 5), rng.choice([-100, 100]), 44_100)
        return scipy.signal.resample_poly(at_44_100, 160, 147, axis=1).astype(np.float32)

    show(
        "Both ears, probes at 5 dB, 44.1 kHz and 100 ppm",
        *rates(run_trials(bundle, rows, degraded)),
    )

    show("Another earphone", "Refused as unknown_sensor", "FMR % among the rest")
    show("ear-qc20", *other_earphone(bundle, read_corpora([options.data / "ear-qc20"])))
    first = [row for row in rows if row.session == "1"]
    for name, taps in {
        "6 dB brighter": [1, -0.35],
        "a ripple of 3 dB": [1, 0, 0, 0, 0, 0, 0, 0.33],
    }.items():
        colour = partial(scipy.signal.lfilter, taps, 1)
        show(f"ear-hd580, {name}", *other_earphone(bundle, first, colour))


if __name__ == "__main__":
    main()
