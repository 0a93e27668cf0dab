"""Recognition by the echo of the ear, which an earphone's inward microphone hears."""

from collections.abc import Sequence

import numpy as np
import scipy.fft

from app.audio import impulse, quality
from app.audio.impulse import Response
from app.audio.quality import Retry
from app.audio.stereo import Channel, is_mono
from app.audio.units import Decibels, Floats
from app.biometrics.modalities.protocol import PLAIN, Heard, Needed, Prompt, Setting, joined
from app.biometrics.profile import Embedding, parts_heard
from app.biometrics.sensor import Measure, Sensor

FITTINGS = 3
TAPS = 256
_FFT = 2048
_HERTZ = scipy.fft.rfftfreq(_FFT, 1 / impulse.RATE)
_BAND = (_HERTZ >= 100) & (_HERTZ <= 22_000)
# Under this share of the peak, a spectrum is noise, which would move the minimum phase.
_FLOOR = 0.01
# The ends of the spectrum are taken as flat. They show the recorder's filters and noise, which
# through the minimum phase would move every tap, and make strangers on one phone alike.
_TRUSTED = np.interp(_HERTZ, [150, 300, 17_800, 18_500], [0, 1, 1, 0])
_SIGNATURE_EDGES = np.searchsorted(_HERTZ, np.geomspace(1_400, 18_500, 41) - 1_000)


class Ear:
    rate, lowest_rate = impulse.RATE, 44_100
    parts, most_embeddings, hears_words = len(Channel), 12, False
    noisiest: Decibels = 3
    advice = quality.ADVICE | {
        Retry.TOO_SHORT: "The recording missed part of the test sound. Try again.",
        Retry.WRONG_SOUND: "The test sound wasn't heard. Check the earphones, and try again.",
        Retry.CLIPPED: "The test sound was too loud. Turn the volume down, and try again.",
    }

    def __init__(self, sensor: Sensor) -> None:
        self._sensor = sensor

    def probe(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> Heard | Retry:
        return joined(self.enrolment(clips, setting))

    def enrolment(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> list[Heard | Retry]:
        measured = [measure(clip, setting) for clip in clips]
        return [
            one if isinstance(one, Retry) else Heard([self._sensor.embed(one)]) for one in measured
        ]

    def measures(self, clip: Floats, most: int) -> list[Measure] | Retry:
        return measured if isinstance(measured := measure(clip), Retry) else [measured]

    def needed(self, embeddings: Sequence[Embedding]) -> Needed:
        held = parts_heard(embeddings, self.parts).sum(axis=0).max() if embeddings else 0
        missing = max(0, FITTINGS - int(held))
        again = "Take the earphones off and put them on again before each capture."
        advice = f"Send {missing} more of the same ear. {again}" if missing else "That is enough."
        return Needed(advice, clips=missing)

    def prompt(self, challenge_id: str) -> Prompt:
        return Prompt(seed=challenge_id)

    def self_test(self) -> Floats:
        sound = impulse.stimulus("self-test")
        echo = sound + 0.5 * np.roll(sound, 7) - 0.3 * np.roll(sound, 19)
        measured = measure(echo[None], Setting(prompt=Prompt(seed="self-test")))
        assert isinstance(measured, Measure)
        return self._sensor.embed(measured).vector


def measure(clip: Floats, setting: Setting = PLAIN) -> Measure | Retry:
    if fault := quality.basic_fault(clip):
        return fault
    found = {
        side: impulse.recover(capture, setting.prompt.seed)
        for side, capture in _captures(clip, setting).items()
        if not quality.basic_fault(capture[None])
    }
    # An earphone that isn't worn hears no stimulus, and the other ear still counts.
    faults = [one for one in found.values() if isinstance(one, Retry) and one != Retry.WRONG_SOUND]
    ears = {side: one for side, one in found.items() if isinstance(one, Response)}
    if faults or not ears:
        return faults[0] if faults else Retry.WRONG_SOUND
    if quality.is_clipped(clip[clip.var(axis=1).argmax()]):
        return Retry.CLIPPED
    features = np.zeros((len(Channel), TAPS), np.float32)
    for side, response in ears.items():
        features[list(Channel).index(side)] = feature(response.samples)
    return Measure(
        features,
        _signature(features),
        seconds=impulse.AVERAGED * impulse.PERIOD / impulse.RATE,
        snr=min(response.snr for response in ears.values()),
    )


def feature(response: Floats) -> Floats:
    """The paper's: minimum phase, unit power, 256 taps, 100 Hz to 22 kHz."""
    magnitudes = np.abs(scipy.fft.rfft(response, _FFT))
    levels = np.log(np.maximum(magnitudes, _FLOOR * magnitudes.max()))
    cepstrum = scipy.fft.irfft(_TRUSTED * (levels - np.average(levels, weights=_TRUSTED)))
    cepstrum[1 : _FFT // 2] *= 2
    cepstrum[_FFT // 2 + 1 :] = 0
    early = scipy.fft.irfft(np.exp(scipy.fft.rfft(cepstrum)))
    taps = early[:TAPS] / np.linalg.norm(early)
    return np.asarray(scipy.fft.irfft(scipy.fft.rfft(taps, _FFT) * _BAND)[:TAPS], np.float32)


def _captures(clip: Floats, setting: Setting) -> dict[Channel, Floats]:
    if is_mono(clip):
        return {setting.channel or setting.side: clip[0]}
    both = dict(zip(Channel, clip, strict=True))
    return {setting.channel: both[setting.channel]} if setting.channel else both


def _signature(features: Floats) -> Floats:
    powers = np.square(np.abs(scipy.fft.rfft(features, _FFT)))
    bands = np.add.reduceat(powers, _SIGNATURE_EDGES, axis=1)[:, :-1] / np.diff(_SIGNATURE_EDGES)
    levels = 10 * np.log10(bands + 1e-9)
    # Ears differ least at low frequencies, so those set the level.
    return np.asarray(levels - levels[:, :16].mean(axis=1, keepdims=True), np.float32)
