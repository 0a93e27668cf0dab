from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.biometrics.checks import passphrase
from app.biometrics.checks.digits import OTHER, PASSED_OVER, align
from app.biometrics.checks.replay import Memory, Trace
from tests.support.bundles import built_in
from tests.support.sounds import FORMATS, RATE, john_says, noise, probe, samples, sentence, spoken
from training.data import channels

JOHN = samples(probe("john"))
HEARD = Memory().with_enrolled([Trace(JOHN)])
RNG = np.random.default_rng(0)
COPIES = {name: lambda make=make: samples(make()) for name, make in FORMATS.items()} | {
    "quiet and inverted": lambda: -0.01 * JOHN,
    "one second of it": lambda: JOHN[RATE + 77 :][:RATE],
    "noise at 20 dB": lambda: JOHN + noise(len(JOHN) / RATE, JOHN.std() / 10),
    "a room": lambda: channels.through_room(JOHN, channels.simulate_room(RNG, (-6, -6))),
    "between other words": lambda: np.concatenate(
        [samples(sentence(1)), JOHN, samples(sentence(2))]
    ),
}


@pytest.mark.parametrize("name", COPIES)
def test_a_copy_is_known(name):
    assert Trace(COPIES[name]()).is_among(HEARD.everything)


def test_the_same_words_said_again_are_new():
    first, *again = (Trace(samples(john_says(f"phrase-{take}"))) for take in range(1, 6))
    assert not any(trace.is_among(first.fingerprints) for trace in again)


def test_silence_around_a_new_sound_does_not_make_it_a_replay():
    known = Memory().with_enrolled([Trace(noise(4, seed=take)) for take in range(60)]).everything
    for seconds in (2, 20):
        assert not Trace(np.pad(JOHN, seconds * RATE)).is_among(known)


@pytest.mark.parametrize("before", [0, 59, 63, 118])
def test_a_copy_is_found_anywhere_in_a_long_sound(before):
    assert Trace(np.concatenate([noise(before) / 100, JOHN])).is_among(HEARD.everything)


def test_memory_is_bounded_keeps_the_enrolment_and_survives_storage():
    memory, last = HEARD, None
    for take in range(110):
        last = Trace(noise(0.5, seed=take))
        memory = memory.with_accepted([last])
    stored = Memory.from_bytes(memory.to_bytes())
    assert len(memory.to_bytes()) < 25_500
    assert Trace(JOHN).is_among(stored.enrolled)
    assert last.is_among(stored.accepted)
    assert not Trace(noise(0.5, seed=0)).is_among(stored.everything)


def test_a_few_long_accepts_do_not_push_the_others_out():
    memory, long = Memory().with_accepted([Trace(JOHN)]), Trace(noise(200))
    for _ in range(2):
        memory = memory.with_accepted([long])
    assert Trace(JOHN).is_among(memory.accepted)


@given(st.integers(0, 999), st.text("012", min_size=1, max_size=3))
def test_the_alignment_is_the_best_path_that_reads_the_digits(seed, digits):
    log_chances = np.random.default_rng(seed).normal(0, 3, (5, OTHER + 1)).astype(np.float32)
    costs = log_chances.max(axis=1, keepdims=True) - log_chances
    costs[:, OTHER] *= PASSED_OVER
    readings = [
        costs[range(5), path].sum()
        for path in product([0, 1, 2, OTHER], repeat=5)
        if "".join(str(one) for one, _ in groupby(path) if one != OTHER) == digits
    ]
    doubt, steps = align(log_chances, digits)
    assert doubt == pytest.approx(min(readings), abs=1e-4)
    assert (np.diff(steps) > 0).all()


def test_only_the_samples_that_hold_the_digits_are_kept():
    digits, hiss = spoken("4907"), noise(3, 0.001)
    held = built_in().modality.digits.holding("4907", np.concatenate([hiss, digits, hiss]))
    assert len(held) < len(digits)
    assert np.square(held).sum() > 0.8 * np.square(digits).sum()


def test_digits_that_could_not_fit_are_not_read():
    assert align(np.zeros((3, OTHER + 1), np.float32), "1122")[0] == np.inf


def test_a_passphrase_matches_only_its_words():
    sayings = [passphrase.outline(samples(john_says(f"phrase-{take}"))) for take in (1, 2, 3)]
    assert passphrase.is_usable(sayings)
    assert passphrase.is_said(sayings, samples(john_says("phrase-4")))
    assert not any(passphrase.is_said(sayings, samples(sentence(n))) for n in range(1, 11))
    assert not passphrase.is_usable([*sayings[:2], passphrase.outline(samples(sentence(1)))])
