"""The error rates of the replay, digit and passphrase checks, and of watchlists and fusion.

python -m benchmarks.checks DATA [replay] [digits] [passphrase] [watchlist] [fusion]
"""

import argparse
import time
from collections import defaultdict
from functools import cache, partial
from itertools import combinations
from pathlib import Path

import numpy as np

from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.biometrics.checks import passphrase
from app.biometrics.checks.digits import align
from app.biometrics.checks.replay import Trace
from app.biometrics.fusion import fuse
from app.biometrics.modalities.protocol import Prompt, Setting, embeddings_in
from app.biometrics.speech import Speech
from app.manifest import read_corpora
from benchmarks.tables import THRESHOLD, percent, show
from tests.support.sounds import RATE, encode, samples
from training.data import channels
from training.data.clips import crop, read_mono
from training.data.splits import by_person, in_split
from training.data.words import digits_in, one_changed
from training.evaluation.results import Comparisons
from training.evaluation.trials import Plan, run_trials

VOICE = Bundle.read(BUILT_IN / "voice")
REPLAYED = {
    "librispeech": "voice",
    "crema-d": "voice",
    "emodb": "voice",
    "emogator": "nonverbal",
    "breath-nose": "breath-nose",
    "breath-stethoscope": "breath-stethoscope",
}
sound_of = cache(lambda row: read_mono(row.path))


def rows_of(data, corpus, split):
    rows = read_corpora([data / corpus])
    return [row for row in rows if row.split == split]


@cache
def speech_of(row):
    found = VOICE.modality.detector(sound_of(row)[None], None, 20)
    return found.samples if isinstance(found, Speech) else None


def copies(data, rng):
    rooms = [read_mono(file) for file in sorted(data.glob("rooms/*/*.flac"))]
    street = read_mono(data / "noise" / "city" / "001.opus")

    def noisy(sound, snr):
        noise = crop(street, len(sound), rng) if rng.random() < 0.5 else rng.normal(size=len(sound))
        return channels.with_noise(sound, noise, snr)

    return {
        "MP3, 44.1 kHz, -20 dB": lambda one: samples(encode(one / 10, "mp3", "libmp3lame", 44_100)),
        "Opus, 12 kbit/s": lambda one: channels.through_codec(one, 12_000),
        "Mu-law, 8 kHz": lambda one: samples(encode(one, "wav", "pcm_mulaw", 8_000)),
        "Middle two thirds": lambda one: one[len(one) // 6 : -len(one) // 6],
        "Noise at 20 dB": lambda one: noisy(one, 20),
        "Living room": lambda one: noisy(channels.through_room(one, rooms[0]), 30),
        "Bedroom": lambda one: noisy(channels.through_room(one, rooms[1]), 30),
    }


def replay(data, split):
    """Each clip is checked against up to 64 others of its person, and 60 clips are copied."""
    rng = np.random.default_rng(0)
    changes = copies(data, rng)
    show("Caught, %", *changes, "Honest clips flagged", "With 3 s of silence on each side")
    for corpus, name in REPLAYED.items():
        modality = Bundle.read(BUILT_IN / name).modality

        def trace(sound, modality=modality):
            # A copy that can't be judged can't pass, so it counts as neither caught nor missed.
            found = (
                modality.detector(sound[None], None, 20)
                if modality.hears_words
                else modality.find(sound[None], Setting(), 10)
            )
            if not isinstance(found, str):
                return Trace(found.recorded if modality.hears_words else found[0])
            return None

        flagged, padded, originals = [], [], []
        for own in by_person(rows_of(data, corpus, split)).values():
            sounds = [sound_of(row) for row in own]
            if corpus == "breath-stethoscope":
                sounds = [piece for sound in sounds for piece in np.array_split(sound, 10)]
            heard = [(sound, one) for sound in sounds[:65] if (one := trace(sound))]
            for sound, one in heard if len(heard) > 1 else []:
                known = np.concatenate([two.fingerprints for _, two in heard if two is not one])
                flagged.append(one.is_among(known))
                padded.append(Trace(np.pad(sound, 3 * RATE)).is_among(known))
            originals += [(sound, one.fingerprints) for sound, one in heard]
        chosen = [originals[at] for at in rng.permutation(len(originals))[:60]]
        caught = [
            [copy.is_among(known) for sound, known in chosen if (copy := trace(change(sound)))]
            for change in changes.values()
        ]
        if flagged:
            show(
                corpus,
                *(percent(own, 0) if own else "-" for own in caught),
                f"{sum(flagged)} of {len(flagged)}",
                sum(padded),
            )


def digits(data, split):
    reader, rng = VOICE.modality.digits, np.random.default_rng(0)
    an4 = [row for row in rows_of(data, "an4", split) if row.role != "enroll"]
    foreign = in_split(read_corpora([data / "speechocean"]), "calibration")
    street = read_mono(data / "noise" / "city" / "001.opus")
    sets = {
        "an4": (an4, 3, lambda sound: sound),
        "an4, on a line": (an4, 3, channels.through_line),
        "an4, in noise at 15 dB": (
            an4,
            3,
            lambda one: channels.with_noise(one, crop(street, len(one), rng), 15),
        ),
        "speechocean": (foreign, 1, lambda sound: sound),
    }
    show("Passed, %", "Clips", "Right", "One changed", "One extra", "Random", "Added ms")
    for name, (rows, fewest, scene) in sets.items():
        right, near, extra, random, times = [], [], [], [], []
        for row in rows:
            said, speech = (
                digits_in(row) or "",
                VOICE.modality.detector(scene(sound_of(row))[None], None, 20),
            )
            if not isinstance(speech, Speech):
                right += [False] * (len(said) >= fewest)
                continue
            log_chances = reader.log_chances(speech.samples)
            size = len(said) if len(said) >= 3 else 6
            drawn = {
                "".join(rng.choice(list("0123456789"), size)) for _ in range(100 if said else 10)
            }
            for passed, answers in (
                (near, one_changed(said) * (len(said) >= fewest)),
                (extra, [said[:at] + said[at + 1 :] for at in range(len(said)) if said[2:]]),
                (random, drawn - {said}),
            ):
                passed += [
                    align(log_chances, one)[0] <= reader.settings.most_doubt for one in answers
                ]
            if len(said) >= fewest:
                started = time.process_time()
                right.append(reader.holding(said, speech.samples) is not None)
                times.append(1000 * (time.process_time() - started))
        show(
            name,
            len(right),
            percent(right),
            percent(near),
            percent(extra) if extra else "",
            percent(random, 3),
            f"{np.median(times):.1f}",
        )

    accepted = defaultdict(list)
    people = by_person(rows_of(data, "an4", split))
    for name, own in people.items():
        enrolling = [sound_of(row)[None] for row in own if row.role == "enroll"]
        if not enrolling:
            continue
        template = VOICE.matcher.profile(
            embeddings_in(VOICE.modality.enrolment(enrolling))
        ).template
        # The victim's letters and words hold no digit to give the join away.
        recording = np.concatenate([sound_of(row) for row in own if digits_in(row) == ""])[
            : 8 * RATE
        ]
        for row in [row for row in an4 if row.person != name][::6]:
            joined = [np.concatenate([recording, sound_of(row)])[None]]
            for label, setting in (
                ("passive", Setting()),
                ("digits", Setting(prompt=Prompt(digits_in(row)))),
            ):
                probe = VOICE.modality.probe(joined, setting)
                accepted[label].append(
                    probe.answers_prompt and VOICE.score(template, probe.embedding) >= THRESHOLD
                )
    print(
        "A victim's recording joined to an impostor's digits, accepted %:",
        {label: percent(own) for label, own in accepted.items()},
        len(accepted["digits"]),
    )


def phrases(data, split):
    """Three takes of a sentence enrol, in whichever emotions, and every other clip probes."""
    show("Passed, %", "Enrolments taken", "The same sentence", "The person's others")
    for corpus in ("crema-d", "emodb"):
        usable, same, other = [], [], []
        for own in by_person(rows_of(data, corpus, split)).values():
            outlines = {
                row: passphrase.outline(speech_of(row)) for row in own if speech_of(row) is not None
            }
            for text in sorted({row.text for row in own}):
                takes = [row for row in outlines if row.text == text]
                for three in list(combinations(takes, 3))[:: len(takes)] if len(takes) > 3 else []:
                    sayings = [outlines[row] for row in three]
                    usable.append(passphrase.is_usable(sayings))
                    strangers = [row for row in outlines if row.text != text][len(usable) % 6 :: 6]
                    for row in [
                        *(row for row in own if row.text == text and row not in three),
                        *strangers,
                    ]:
                        passed = (
                            row in outlines
                            and passphrase.distance(sayings, outlines[row])
                            <= passphrase.MOST_DISTANCE
                        )
                        (same if row.text == text else other).append(passed)
        if usable:
            show(
                corpus,
                percent(usable),
                f"{percent(same)} of {len(same)}",
                f"{percent(other, 2)} of {len(other)}",
            )


def watchlist(data, split, bundle):
    """Lists are drawn from the speaker's own corpus, which is the hard case."""
    rng = np.random.default_rng(0)
    show("False alarms % / listed people missed %", "1 entry", "8", "Everyone")
    for corpus in ("librispeech", "crema-d", "an4", "emodb"):
        trials = run_trials(bundle, rows_of(data, corpus, split))
        same, cells = Comparisons(trials).same, []
        for size in (1, 8, len(trials.profiles) - 1):
            threshold = threshold_for(DEFAULT_FMR, size)
            alarms = [
                rng.permutation(scores[~own])[:size].max() >= threshold
                for scores, own in zip(trials.scores.T, same.T, strict=True)
                for _ in range(20)
                if np.isfinite(scores).any()
            ]
            cells.append(f"{percent(alarms, 2)} / {percent(trials.scores[same] < threshold, 0)}")
        show(corpus, *cells)


def fusion(data, split, bundle):
    """Simulated: each speaker is paired with someone else's breath, sounds or ears."""
    rng = np.random.default_rng(0)
    voice = Comparisons(run_trials(bundle, rows_of(data, "librispeech", split)))
    show(
        "FMR % / FNMR %",
        "Voice alone",
        "The other alone",
        "Fused",
        "Accepted % with the victim's voice and a stranger's other",
    )
    for name, corpus, plan in (
        ("ear-hd580", "ear-hd580", Plan()),
        ("nonverbal", "emogator", Plan(joined=3)),
        ("breath-nose", "breath-nose", Plan(joined=3)),
    ):
        other = Comparisons(
            run_trials(Bundle.read(BUILT_IN / name), rows_of(data, corpus, split), plan=plan)
        )
        impostor, genuine, half = (
            np.stack([rng.choice(one.values, 100_000), rng.choice(two.values, 100_000)])
            for one, two in (
                (voice.impostor, other.impostor),
                (voice.genuine, other.genuine),
                (voice.genuine, other.impostor),
            )
        )
        fused = [
            np.array([fuse(pair) for pair in own.T.tolist()]) for own in (impostor, genuine, half)
        ]
        cells = [
            f"{percent(strangers >= THRESHOLD, 2)} / {percent(own < THRESHOLD)}"
            for strangers, own in (*zip(impostor, genuine, strict=True), fused[:2])
        ]
        show(corpus, *cells, percent(fused[2] >= THRESHOLD, 2))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--split", default="test")
    parser.add_argument("--bundle", type=Path, default=BUILT_IN / "voice", help="for the last two")
    options = parser.parse_args()
    parts = {"replay": replay, "digits": digits, "passphrase": phrases}
    parts |= {
        one.__name__: partial(one, bundle=Bundle.read(options.bundle))
        for one in (watchlist, fusion)
    }
    for name in options.parts or parts:
        parts[name](options.data, options.split)


if __name__ == "__main__":
    main()
