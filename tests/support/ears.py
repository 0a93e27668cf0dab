"""Captures of made-up ears: a tube, under a headphone like the built-in bundle's."""

import numpy as np
import scipy.fft
import scipy.signal

from app.audio import impulse
from tests.support.sounds import wav
from training.data.captures import capture

_SOUND = 343
_HERTZ = scipy.fft.rfftfreq(1024, 1 / impulse.RATE)
# Kilohertz and decibels of a typical open over-ear headphone, at the entrance of the canal.
_HEADPHONE = {
    0: -30, 0.1: 0, 0.5: 0.6, 1: 1, 1.5: 2, 2: 2.4, 2.6: 3, 3.1: 3.2, 3.5: 2.2, 3.8: 0.2, 4.2: 6,
    4.8: 8.5, 5.5: 7.5, 7: 5, 8: 1, 9.5: -5, 12: -3, 14: -4, 16: -2, 18.5: -3, 19.6: -40, 24: -45,
}  # fmt: skip


def tube(person, fitting=0):
    """Both ears' impulse responses: a folded tube, which a refitting shifts a little."""
    shape, placing = np.random.default_rng(person), np.random.default_rng([person, fitting, 1])
    paths = shape.uniform([0.012, 0.025, 0.05], [0.025, 0.05, 0.08], (2, 3))
    paths *= placing.normal(1, 0.01, paths.shape)
    strengths = shape.uniform(0.35, 0.7, paths.shape) * shape.choice([-1, 1], paths.shape)
    echoes = strengths[..., None] * np.exp(-2j * np.pi * _HERTZ * paths[..., None] / _SOUND)
    # Long waves pass round the folds of the ear.
    shaped = np.abs(1 + echoes * np.clip((_HERTZ - 3_000) / 4_000, 0, 1)).prod(axis=1)
    levels = np.interp(_HERTZ / 1_000, list(_HEADPHONE), list(_HEADPHONE.values()))
    # And a few broad resonances of the outer ear.
    knots = np.geomspace(500, 20_000, 24)
    levels = levels + [
        np.interp(_HERTZ, knots, shape.normal(0, (knots / 4_000) ** 0.7)) for _ in "LR"
    ]
    return np.roll(scipy.fft.irfft(shaped * 10 ** (levels / 20)), 48, axis=1)[:, :256]


def recording(person, fitting=0, snr=30, seed=None):
    rng = np.random.default_rng([person, fitting, 2])
    return capture(tube(person, fitting), rng, snr, seed)


def clip(person, fitting=0, **options):
    return as_wav(recording(person, fitting, **options))


def as_wav(channels, rate=impulse.RATE):
    return wav(*channels, rate=rate)


def drifted(channels, ppm, rate=impulse.RATE):
    """As a recorder at `rate` would have them, whose clock is `ppm` fast."""
    padded = np.pad(channels, ((0, 0), (0, 160_000 - channels.shape[1])))
    length = round(padded.shape[1] * (1 + ppm / 1e6) * rate / impulse.RATE)
    return scipy.signal.resample(padded, length, axis=1).astype(np.float32)
