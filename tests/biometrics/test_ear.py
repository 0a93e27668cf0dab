import io

import numpy as np
import pytest
from scipy.io import wavfile
from sklearn.svm import SVC

from app.audio import impulse
from app.audio.decode import decode
from app.audio.quality import Retry
from app.audio.stereo import Channel
from app.biometrics.modalities.protocol import Prompt, Setting
from app.biometrics.profile import Profile, unit, vectors_of
from app.manifest import read_corpora
from tests.support import ears
from tests.support.bundles import built_in
from tests.support.sounds import RATE, noise
from training.data.splits import in_split
from training.evaluation.results import Comparisons
from training.evaluation.trials import run_trials

BUNDLE = built_in("ear-hd580")
CAPTURE = ears.recording(0)
HALF = CAPTURE.shape[1] // 2


def heard(capture, **setting):
    found = BUNDLE.modality.probe([np.asarray(capture, np.float32)], Setting(**setting))
    return found if isinstance(found, Retry) else found.embedding


def test_the_stimulus_repeats_a_maximum_length_sequence():
    periods = np.sign(impulse.stimulus()).reshape(-1, 2**14 - 1)
    assert len(periods) > 5
    assert (periods == periods[0]).all()
    correlation = np.fft.irfft(np.abs(np.fft.rfft(periods[0].astype(float))) ** 2, 2**14 - 1)
    np.testing.assert_allclose(correlation[1:], -1, atol=1e-6)


def test_the_response_is_recovered():
    wanted = np.abs(np.fft.rfft(ears.tube(0)[0], 512))[3:190]
    found = np.abs(np.fft.rfft(impulse.recover(CAPTURE[0]).samples))[3:190]
    np.testing.assert_allclose(unit(found), unit(wanted), atol=0.002)


def as_16_bit(capture):
    file = io.BytesIO()
    wavfile.write(file, 44_100, np.round(32_767 * capture.T).astype(np.int16))
    return decode(file.getvalue(), impulse.RATE)


SAME_FITTING = {
    "late": np.pad(CAPTURE, ((0, 0), (5 * impulse.RATE, 777))),
    "early": CAPTURE[:, 20_000:],
    "cut short": CAPTURE[:, :-12_000],
    "looped": np.tile(CAPTURE, 2),
    "quiet and inverted": -0.01 * CAPTURE,
    "offset": CAPTURE + 0.2,
    "hum": CAPTURE + 0.2 * np.sin(np.arange(CAPTURE.shape[1]) * 2 * np.pi * 50 / impulse.RATE),
    "noisy": ears.recording(0, snr=12),
    "fast clock": ears.drifted(CAPTURE, 100),
    "44.1 kHz and a slow clock": as_16_bit(ears.drifted(CAPTURE, -100, 44_100)),
}


@pytest.mark.parametrize("name", SAME_FITTING)
def test_delay_gain_rate_and_clock_change_little(name):
    assert heard(SAME_FITTING[name]).vector @ heard(CAPTURE).vector > 0.97


UNUSABLE = {
    "silence": (0 * CAPTURE, Retry.NO_SIGNAL),
    "noise": (noise(8)[None], Retry.WRONG_SOUND),
    "tone": (np.sin(np.arange(8 * RATE) / 9)[None] / 4, Retry.WRONG_SOUND),
    "a second": (CAPTURE[:, : impulse.RATE], Retry.TOO_SHORT),
    "three periods": (
        CAPTURE * (np.arange(2 * HALF + CAPTURE.shape[1] % 2) < HALF),
        Retry.TOO_SHORT,
    ),
    "drowned": (ears.recording(0, snr=-5), Retry.TOO_NOISY),
    "overdriven": (np.clip(CAPTURE * 100, -1, 1), Retry.CLIPPED),
    "knocked": (CAPTURE * np.where(np.arange(CAPTURE.shape[1]) < HALF, 1, 0.8), Retry.MOVED),
    "slipped": (np.hstack([CAPTURE[:, :HALF], CAPTURE[:, HALF + 3 :]]), Retry.MOVED),
    "another stimulus": (ears.recording(0, seed="old"), Retry.WRONG_SOUND),
}


@pytest.mark.parametrize("name", UNUSABLE)
def test_what_cannot_be_judged_gets_its_reason(name):
    capture, reason = UNUSABLE[name]
    assert heard(capture) == reason


def test_a_challenges_stimulus_gives_the_same_response():
    answered = heard(ears.recording(0, seed="new"), prompt=Prompt(seed="new"))
    assert answered.vector @ heard(CAPTURE).vector > 0.99
    assert heard(CAPTURE, prompt=Prompt(seed="new")) == Retry.WRONG_SOUND


def test_one_ear_is_the_same_however_it_is_sent():
    left, right = CAPTURE
    alone = heard([right], side=Channel.RIGHT).vector
    assert not alone[: len(alone) // 2].any()
    for other in (
        heard([right, right], side=Channel.RIGHT),
        heard([left, right], channel=Channel.RIGHT),
        heard([0 * left, right]),
        heard([noise(len(left) / RATE, 0.001), right]),
    ):
        np.testing.assert_allclose(other.vector, alone, atol=1e-6)


def test_the_bound_on_a_profile_never_drops_an_ear():
    sides = [0] * 6 + [1] * 3 + [0] * 7
    captures = [
        heard(ears.recording(0, take)[side:][:1], side=list(Channel)[side])
        for take, side in enumerate(sides)
    ]
    profile = BUNDLE.matcher.profile(captures)
    assert (len(profile.embeddings), all(profile.template.machines)) == (12, True)


def test_a_stored_machine_decides_as_scikit_learn_would():
    own, *others = [
        [heard(ears.recording(person, take)) for take in range(3)] for person in range(3)
    ]
    stored = Profile.from_bytes(*BUNDLE.matcher.profile(own).to_bytes())
    left = [unit(np.split(vectors_of(one), 2, axis=1)[0]) for one in (own, *others)]
    verifier, settings = BUNDLE.matcher.verifier, BUNDLE.spec.verifier
    features, labels = verifier.training_set(left[0])
    assert (labels.sum(), len(features)) == (3, 3 + len(BUNDLE.cohort) // 2 + settings.mixed)
    probes = np.concatenate(left).astype(float)
    expected = SVC(C=10, gamma=settings.gamma).fit(features, labels).decision_function(probes)
    found = verifier.decisions(stored.template.machines[0], probes)
    np.testing.assert_allclose(found, expected, atol=1e-12)


def test_real_ears_are_told_apart(recordings):
    trials = run_trials(BUNDLE, in_split(read_corpora([recordings / "ear-hd580"]), "test"))
    found = Comparisons(trials)
    [recorded] = BUNDLE.spec.error_rates
    assert found.curve.eer() == pytest.approx(recorded.eer, abs=0.005)
    assert (found.impostor.values >= 3).mean() <= 0.002
