"""The gates of breath and non-verbal sounds."""

import numpy as np
import pytest
from scipy.signal import sawtooth

from app.audio.front_end import at_level
from app.audio.quality import Retry
from app.manifest import read_corpora
from tests.support.bundles import built_in
from tests.support.sounds import RATE, noise
from training.data.channels import coloured_noise
from training.data.splits import in_split
from training.evaluation.results import Comparisons
from training.evaluation.trials import Plan, run_trials

NAMES = ("nonverbal", "breath-nose")
TIME = np.arange(4 * RATE) / RATE


def heard(name, sound):
    return built_in(name).modality.probe([np.asarray([sound], np.float32)])


def groan(seconds):
    time = TIME[: round(seconds * RATE)]
    return 0.1 * sawtooth(2 * np.pi * (130 - 40 * time) * time) * np.hanning(len(time))


STEADY = {
    "silence": (0 * TIME, Retry.NO_SIGNAL),
    "hiss": (noise(4), Retry.WRONG_SOUND),
    "faint hiss": (noise(4, 0.001), Retry.WRONG_SOUND),
    "half a second of hiss": (noise(0.5), Retry.WRONG_SOUND),
    "rumble": (
        at_level(coloured_noise(4 * RATE, np.random.default_rng(1)), -30),
        Retry.WRONG_SOUND,
    ),
    "hum": (0.3 * np.sin(2 * np.pi * 50 * TIME) + noise(4, 0.001), Retry.WRONG_SOUND),
    "buzz": (0.3 * sawtooth(2 * np.pi * 100 * TIME), Retry.WRONG_SOUND),
    "a click": (noise(0.01), Retry.TOO_SHORT),
    "nan": (np.append(noise(1), np.nan), Retry.INVALID_SAMPLES),
}


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("sound", STEADY)
def test_silence_and_steady_noise_are_not_judged(name, sound):
    samples, reason = STEADY[sound]
    assert heard(name, samples) == reason


def test_a_quarter_second_groan_passes_alone_or_in_a_long_clip():
    assert heard("nonverbal", groan(0.25)).embedding.seconds == pytest.approx(0.25, abs=0.03)
    assert (
        heard("nonverbal", np.pad(groan(0.25), 5 * RATE) + noise(10.25, 0.001)).embedding.seconds
        < 0.6
    )


def test_each_sound_in_a_clip_counts():
    clip = np.concatenate([np.pad(groan(0.4 + take / 20), RATE // 2) for take in range(8)])
    modality = built_in("nonverbal").modality
    [found] = modality.enrolment([clip[None].astype(np.float32)])
    assert (
        modality.needed(found.embeddings).nothing,
        modality.needed(found.embeddings[2:]).clips,
    ) == (True, 2)


def test_speakers_who_share_a_microphone_are_not_let_in(recordings):
    rows = in_split(read_corpora([recordings / "an4"]), "test")
    assert (
        Comparisons(run_trials(built_in("nonverbal"), rows)).impostor.values >= 3
    ).mean() <= 0.003


def test_quiet_breath_passes():
    breathing = noise(4, 0.0003) + noise(4, 0.0008, seed=1) * np.sin(np.pi * TIME / 2) ** 2
    assert not isinstance(heard("breath-nose", breathing), Retry)


@pytest.mark.parametrize(
    ("name", "corpus", "seconds"),
    [
        ("nonverbal", "emogator", None),
        ("breath-nose", "breath-nose", None),
        ("breath-stethoscope", "breath-stethoscope", 3),
    ],
)
def test_real_people_enrol_and_the_promise_holds(recordings, name, corpus, seconds):
    bundle, rows = built_in(name), in_split(read_corpora([recordings / corpus]), "test")
    trials = run_trials(bundle, rows, plan=Plan(seconds))
    found = Comparisons(trials)
    assert not trials.not_enrolled
    assert np.mean([clip.embedding is None for clip in trials.probes]) <= 0.02
    assert (found.impostor.values >= 3).mean() <= 0.003
    assert found.curve.eer() == pytest.approx(bundle.spec.error_rates[0].eer, abs=0.005)
