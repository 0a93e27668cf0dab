"""The error rates of breath and non-verbal sounds, and whether a microphone can lend a match.

python -m benchmarks.sounds DATA [breath] [nonverbal]
"""

import argparse
from functools import cache, partial
from pathlib import Path

import numpy as np

from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.modalities.protocol import Heard, embeddings_in
from app.manifest import read_corpora
from benchmarks.tables import RATES, THRESHOLD, percent, rates, show
from training.data.captures import read_clip
from training.data.channels import through_line
from training.data.disguise import Surroundings
from training.data.splits import by_person, in_split
from training.evaluation.results import Comparisons
from training.evaluation.trials import Plan, run_trials


def show_sizes(bundle, rows, read, seconds=None):
    show(f"{bundle.label} on {rows[0].corpus}", *RATES)
    for name, plan in {
        "One": Plan(seconds),
        "Three": Plan(seconds, joined=3),
        "Eight": Plan(seconds, joined=8),
        "One, least enrolment": Plan(seconds, least=True),
        "Three, least enrolment": Plan(seconds, joined=3, least=True),
    }.items():
        show(name, *rates(run_trials(bundle, rows, read, plan)))


def breath(data):
    sensors = {"breath-nose": None, "breath-stethoscope": 3}
    corpora = {name: in_split(read_corpora([data / name]), "test") for name in sensors}
    corpora["breath-phone"] = read_corpora([data / "breath-phone"])
    for name, seconds in sensors.items():
        bundle = Bundle.read(BUILT_IN / name)
        read = cache(partial(read_clip, bundle.modality))
        show_sizes(bundle, corpora[name], read, seconds)
        show("Another sensor", "Refused as unknown_sensor", "Enrolled", "FMR % among those")
        for other in corpora.keys() - {name}:
            trials = run_trials(bundle, corpora[other], read, Plan(3))
            impostors = Comparisons(trials).impostor.values
            show(
                other,
                list(trials.not_enrolled.values()).count("unknown_sensor"),
                len(trials.profiles) - len(trials.not_enrolled),
                percent(impostors >= THRESHOLD, 2) if impostors.size else "-",
            )


def disguised(bundle, rows, read, count, each_clip):
    """Every impostor tries every victim twice, with `count` sounds."""
    people, rng, passed = by_person(rows), np.random.default_rng(0), []
    clips = {
        role: {
            name: [read(row)[0] for row in own if row.role == role] for name, own in people.items()
        }
        for role in ("enroll", "probe")
    }
    own = {name: Surroundings(sounds) for name, sounds in clips["probe"].items()}
    for victim, sounds in clips["enroll"].items():
        heard = bundle.modality.enrolment([sound[None] for sound in sounds])
        template, target = (
            bundle.matcher.profile(embeddings_in(heard)).template,
            Surroundings(sounds),
        )
        for impostor in sorted(people.keys() - {victim}) * 2:
            tried = [
                clips["probe"][impostor][at]
                for at in rng.permutation(len(clips["probe"][impostor]))[:count]
            ]
            lent = [
                target.lend(one, Surroundings([one]) if each_clip else own[impostor], rng)[None]
                for one in tried
            ]
            if isinstance(probe := bundle.modality.probe(lent), Heard):
                passed.append(bundle.score(template, probe.embedding) >= THRESHOLD)
    return percent(passed, 2)


def nonverbal(data):
    bundle = Bundle.read(BUILT_IN / "nonverbal")
    read = cache(partial(read_clip, bundle.modality))
    rows = in_split(read_corpora([data / "emogator"]), "test")
    show_sizes(bundle, rows, read)
    show(
        "One, both sides on a line",
        *rates(run_trials(bundle, rows, lambda row: through_line(read(row)[0])[None])),
    )
    for name in ("librispeech", "crema-d", "an4", "emodb"):
        show(
            f"Speech: {name}",
            *rates(run_trials(bundle, in_split(read_corpora([data / name]), "test"))),
        )
    show("Disguised impostors accepted, %", "One sound", "Three")
    for name, each_clip in (("Equalised as a whole", False), ("Equalised clip by clip", True)):
        show(name, *(disguised(bundle, rows, read, count, each_clip) for count in (1, 3)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("modalities", nargs="*", default=["breath", "nonverbal"])
    options = parser.parse_args()
    for name in options.modalities:
        {"breath": breath, "nonverbal": nonverbal}[name](options.data)


if __name__ == "__main__":
    main()
