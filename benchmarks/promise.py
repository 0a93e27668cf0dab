"""Whether the false-match rate holds at the default threshold, and what that costs.

python -m benchmarks.promise DATA [--bundle FOLDER]

DATA holds the public corpora. AMR is encoded by SoX, since FFmpeg can only decode it.
"""

import argparse
import subprocess
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from itertools import combinations, compress
from pathlib import Path

import numpy as np

from app.biometrics import drift
from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.biometrics.enrolment import is_one_person
from app.biometrics.gallery import why_no_match
from app.biometrics.modalities.protocol import Heard, embeddings_in
from app.biometrics.profile import Embedding
from app.manifest import read_corpora
from benchmarks.tables import THRESHOLD, percent, show
from tests.support.sounds import RATE, encode, samples, wav
from training.calibration.trials import least_that_enrols
from training.data.channels import through_room
from training.data.clips import read_mono
from training.data.scenes import noisy_room
from training.data.splits import by_corpus, by_person, in_split
from training.evaluation.results import Comparisons
from training.evaluation.trials import run_trials

CORPORA = ("librispeech", "crema-d", "an4", "emodb")
sound_of = cache(lambda row: read_mono(row.path))


def amr(sound):
    sox = "sox -V1 -R -t wav - -r 8000 -C 7 -t amr-nb -".split()
    return samples(subprocess.run(sox, input=wav(sound), capture_output=True, check=True).stdout)


def middle_second(row):
    sound = sound_of(row)
    return sound[max(0, (len(sound) - RATE) // 2) :][:RATE] if row.role == "probe" else sound


def conditions(data):
    living_room, bedroom = (read_mono(file) for file in sorted(data.glob("rooms/*/*.flac")))
    noise = read_mono(data / "noise" / "city" / "001.opus")
    rooms = [noisy_room(one, noise, 15, np.random.default_rng(0)) for one in (living_room, bedroom)]
    return {
        "clean": sound_of,
        "mu-law": lambda row: samples(encode(sound_of(row), "wav", "pcm_mulaw", 8_000)),
        "AMR": lambda row: amr(sound_of(row)),
        "living room": lambda row: through_room(sound_of(row), living_room),
        "living room and noise": lambda row: rooms[0](sound_of(row)),
        "bedroom and noise": lambda row: rooms[1](sound_of(row)),
        "1 s probes": middle_second,
    }


def show_conditions(bundle, corpora, data):
    print("\nFMR % / FNMR % / retry %, with both sides in the condition")
    show("", *corpora, "FMR over all")
    clean = None
    for name, degrade in conditions(data).items():
        trials = [
            run_trials(bundle, rows, lambda row, f=degrade: f(row)[None])
            for rows in corpora.values()
        ]
        clean, sorted_out = clean or trials, list(map(Comparisons, trials))
        cells = [
            f"{percent(found.impostor.values >= THRESHOLD, 2)} / "
            f"{percent(found.genuine.values < THRESHOLD)} / "
            f"{percent([clip.embedding is None for clip in own.probes])}"
            for own, found in zip(trials, sorted_out, strict=True)
        ]
        impostors = np.concatenate([found.impostor.values for found in sorted_out])
        show(name, *cells, percent(impostors >= THRESHOLD, 3))
    return clean


class Corpus:
    """One corpus's clean profiles and probes."""

    def __init__(self, bundle, rows, trials):
        self.bundle, self.trials = bundle, trials
        self.probes = [clip for clip in trials.probes if clip.embedding]
        self.pieces = {}
        for person, own in by_person([row for row in rows if row.role == "enroll"]).items():
            heard = bundle.modality.enrolment([sound_of(row)[None] for row in own])
            if person not in trials.not_enrolled:
                self.pieces[person] = embeddings_in(heard)

    def rates(self, profiles, probes=None):
        """`profiles` by person, and `probes` as (person, embedding or retry)."""
        probes = probes or [(clip.row.person, clip.embedding) for clip in self.trials.probes]
        judged = [isinstance(probe, Embedding) for _, probe in probes]
        scores = np.full((len(profiles), len(probes)), -np.inf)
        scores[:, judged] = self.bundle.scores(
            [profile.template for profile in profiles.values()],
            [probe for _, probe in compress(probes, judged)],
        )
        same = np.array(list(profiles))[:, None] == [person for person, _ in probes]
        fmr = percent(scores[~same & judged] >= THRESHOLD, 2)
        unenrolled = [True for person, _ in probes if person in self.trials.not_enrolled]
        return f"{fmr} / {percent([*(scores[same] < THRESHOLD), *unenrolled])}"

    def whole_profiles(self):
        return {
            person: self.bundle.matcher.profile(pieces) for person, pieces in self.pieces.items()
        }

    def least_profiles(self):
        least = partial(least_that_enrols, self.bundle.modality)
        return {
            person: self.bundle.matcher.profile(least(pieces))
            for person, pieces in self.pieces.items()
        }

    def joined_probes(self):
        heard = [
            (person, self.bundle.modality.probe([sound_of(row)[None] for row in own[at : at + 3]]))
            for person, own in by_person([clip.row for clip in self.trials.probes]).items()
            for at in range(0, len(own) - 2, 3)
        ]
        return [(person, one.embedding if isinstance(one, Heard) else one) for person, one in heard]

    def worst_tenth(self):
        found, accepted = Comparisons(self.trials), self.trials.scores >= THRESHOLD
        worst = []
        for errors, counted in (
            (accepted, ~found.same & np.isfinite(self.trials.scores)),
            (~accepted, found.same),
        ):
            rates = sorted(e[c].mean() for e, c in zip(errors, counted, strict=True) if c.any())
            worst.append(rates[-max(1, round(len(rates) / 10)) :])
        return f"{percent(worst[0], 2)} / {percent(worst[1])}"

    def learning(self):
        """Each chapter or emotion is an occasion, scored before the profile learns from it."""
        occasions = defaultdict(lambda: defaultdict(list))
        for clip in self.probes:
            occasions[clip.row.person][clip.row.session, clip.row.state].append(clip.embedding)
        profiles, misses = self.whole_profiles(), []
        for person, enrolled in list(profiles.items()):
            for day, probes in enumerate(occasions[person].values()):
                scores = self.bundle.scores([enrolled.template, profiles[person].template], probes)
                misses += list(scores.T < THRESHOLD) if day else []
                for probe in probes:
                    profiles[person] = self._taught(profiles[person], probe, day)
        if not misses:
            return "-", "-"
        change = " to ".join(percent(side) for side in np.transpose(misses))
        return change, self.rates(profiles).partition(" ")[0]

    def _taught(self, profile, probe, day):
        score = self.bundle.score(profile.template, probe)
        if not drift.teaches(self.bundle, profile, probe, score, THRESHOLD):
            return profile
        heard_at = datetime(2027, 1, 1, tzinfo=UTC) + timedelta(day)
        return (
            drift.with_learned(
                self.bundle, profile, probe.model_copy(update={"heard_at": heard_at})
            )
            or profile
        )

    def mixed_enrolments(self):
        halves = [pieces[: (len(pieces) + 1) // 2] for pieces in self.pieces.values()]
        caught = [not is_one_person(self.bundle, a + b) for a, b in combinations(halves, 2)]
        return (
            f"{percent(caught, 0)} / {len(self.trials.not_enrolled)} of {len(self.trials.profiles)}"
        )

    def strangers_named(self, size):
        """Each probe searches galleries of other people from its own corpus."""
        rng, named = np.random.default_rng(0), []
        others = np.where(Comparisons(self.trials).same, -np.inf, self.trials.scores)
        for column in others.T:
            scores = column[np.isfinite(column)]
            for _ in range(20 * bool(scores.size)):
                ranked = np.sort(rng.permutation(scores)[:size])[::-1]
                threshold = threshold_for(DEFAULT_FMR, len(ranked))
                named.append(why_no_match(ranked, threshold, self.trials.trusted) is None)
        return percent(named, 2)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--bundle", type=Path, default=BUILT_IN / "voice")
    options = parser.parse_args()
    bundle = Bundle.read(options.bundle)
    print(bundle.label)
    rows = by_corpus(in_split(read_corpora(options.data / name for name in CORPORA), "test"))
    clean = show_conditions(bundle, rows, options.data)

    corpora = [Corpus(bundle, *pair) for pair in zip(rows.values(), clean, strict=True)]
    learned = [corpus.learning() for corpus in corpora]
    print("\nClean; FMR % / FNMR % unless stated")
    show("", *rows)
    show("EER %", *(percent(Comparisons(trials).curve.eer()) for trials in clean))
    show("Whole enrolment", *(c.rates(c.whole_profiles()) for c in corpora))
    show("The least that enrols", *(c.rates(c.least_profiles()) for c in corpora))
    show("Three probes joined", *(c.rates(c.whole_profiles(), c.joined_probes()) for c in corpora))
    show("Worst tenth of profiles", *(c.worst_tenth() for c in corpora))
    show("FNMR % on later occasions, without and with learning", *(change for change, _ in learned))
    show("FMR % after learning", *(fmr for _, fmr in learned))
    show("Two-person enrolments refused, % / honest ones", *(c.mixed_enrolments() for c in corpora))
    for label, size in (("3", 3), ("8", 8), ("all the others", None)):
        show(f"Strangers named, %, searching {label}", *(c.strangers_named(size) for c in corpora))


if __name__ == "__main__":
    main()
