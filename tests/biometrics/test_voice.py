import numpy as np
import pytest
from scipy.signal import chirp, sawtooth

from app.audio.decode import decode, decode_all
from app.audio.quality import Retry
from app.biometrics.enrolment import is_one_person
from app.biometrics.modalities.protocol import embeddings_in
from tests.support.bundles import built_in
from tests.support.sounds import FORMATS, RATE, enrolment, noise, probe, samples
from training.data import non_speech

VOICE = built_in().modality
JOHN = samples(probe("john"))
TIME = np.arange(8 * RATE) / RATE


def heard(*channels):
    found = VOICE.probe([np.array(channels, np.float32)])
    return found if isinstance(found, Retry) else found.embedding


def pieces(name):
    return embeddings_in(VOICE.enrolment(decode_all(enrolment(name), RATE)))


def tune():
    notes = np.repeat(220 * 2 ** (np.resize([0, 4, 7, 12, 9, 5, 2], 32) / 12), RATE // 4)
    phase = 2 * np.pi * np.cumsum(notes) / RATE
    return sum(np.sin(k * phase) / k for k in range(1, 7)) * np.exp(-8 * (TIME % 0.25)) / 4


NOT_SPEECH = {
    "silence": (0 * TIME, Retry.NO_SIGNAL),
    "offset": (0 * TIME + 0.4, Retry.NO_SIGNAL),
    "faint hiss": (noise(8, 1e-4), Retry.NO_SIGNAL),
    "hum": (0.3 * np.sin(2 * np.pi * 50 * TIME), Retry.WRONG_SOUND),
    "buzz": (0.3 * sawtooth(2 * np.pi * 120 * TIME), Retry.WRONG_SOUND),
    "white noise": (noise(8), Retry.WRONG_SOUND),
    "noise in syllables": (noise(8) * np.sin(2 * np.pi * 2 * TIME) ** 2, Retry.WRONG_SOUND),
    "sweep": (0.3 * chirp(TIME, 80, 8, 4000), Retry.WRONG_SOUND),
    "tune": (tune(), Retry.WRONG_SOUND),
    "one nan": (np.append(JOHN, np.nan), Retry.INVALID_SAMPLES),
    "infinity": (np.append(JOHN, np.inf), Retry.INVALID_SAMPLES),
    "huge": (JOHN * 1e30, Retry.INVALID_SAMPLES),
    "nothing": ([], Retry.TOO_SHORT),
    "one word": (JOHN[: RATE * 4 // 10], Retry.TOO_SHORT),
    "overdriven": (np.clip(JOHN * 20, -1, 1), Retry.CLIPPED),
}


@pytest.mark.parametrize("name", NOT_SPEECH)
def test_what_cannot_be_judged_gets_its_reason(name):
    sound, reason = NOT_SPEECH[name]
    assert heard(sound) == reason
    assert VOICE.enrolment([np.array([sound], np.float32)]) == [reason]


def test_random_music_hum_and_clatter_are_refused():
    rng = np.random.default_rng(7)
    assert all(isinstance(heard(non_speech.synthesise(4 * RATE, rng)), Retry) for _ in range(60))


def test_real_music_and_ambience_are_refused(recordings):
    files = [recordings / "containers" / "no-duration.webm", *recordings.glob("noise/[!c]*/*.opus")]
    assert {VOICE.probe([decode(file.read_bytes(), RATE)]) for file in files} == {Retry.WRONG_SOUND}


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_is_judged_and_ranks_the_right_person_first(name):
    templates = [
        built_in().matcher.template(pieces(person)) for person in ("john", "cori", "ljspeech")
    ]
    john, *others = built_in().scores(
        templates, [VOICE.probe([decode(FORMATS[name](), RATE)]).embedding]
    )
    assert john > max(others)
    assert max(others) < 1


@pytest.mark.parametrize(
    "channels",
    [
        (JOHN, JOHN),
        (JOHN, -JOHN),
        (JOHN, 0 * JOHN),
        (0 * JOHN, JOHN),
        (noise(len(JOHN) / RATE, 0.3), JOHN),
        (0.5 * np.roll(JOHN, 7) + noise(len(JOHN) / RATE, 0.01), JOHN),
        (0.02 * JOHN,),
        (32_768 * JOHN,),
        (JOHN + 0.2,),
    ],
    ids="same opposite left right noisy-side two-microphones quiet unscaled offset".split(),
)
def test_stereo_gain_and_offset_give_the_mono_result(channels):
    np.testing.assert_allclose(heard(*channels).vector, heard(JOHN).vector, atol=1e-4)


def test_pauses_are_not_speech_wherever_the_speech_lies():
    padded = heard(np.concatenate([noise(200, 0.001), JOHN, noise(30, 0.001)]))
    assert padded.seconds == pytest.approx(heard(JOHN).seconds, abs=0.6)
    assert padded.vector @ heard(JOHN).vector > 0.9


def test_a_long_clip_is_embedded_only_as_far_as_it_helps():
    long = np.tile(JOHN, 60)
    assert heard(long).seconds == 20
    assert VOICE.enrolment([long[None]])[0].embedding.seconds == pytest.approx(120)


def test_one_person_is_told_from_two():
    assert all(is_one_person(built_in(), pieces(name)) for name in ("john", "cori", "ljspeech"))
    assert not is_one_person(built_in(), pieces("cori") + pieces("ljspeech"))
