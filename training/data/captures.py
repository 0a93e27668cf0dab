"""Clips as a modality would get them. An ear's impulse response becomes a capture."""

import zlib

import numpy as np
import scipy.signal

from app.audio import impulse
from app.audio.decode import decode
from app.audio.units import Decibels, Floats
from app.biometrics.modalities.protocol import Modality
from app.manifest import Row
from training.data.channels import Rng


def read_clip(modality: Modality, row: Row) -> Floats:
    """Shaped (channels, samples). The same row always gives the same clip."""
    content = row.path.read_bytes()
    clip = decode(content, modality.rate, lowest_rate=modality.lowest_rate)
    if modality.rate == impulse.RATE and 0 < clip.shape[1] < impulse.PERIOD:
        rng = np.random.default_rng(zlib.crc32(content))
        return capture(clip, rng, snr=rng.uniform(15, 35))
    return clip


def capture(responses: Floats, rng: Rng, snr: Decibels, seed: str | None = None) -> Floats:
    """What microphones with these responses hear of the stimulus: late, and in white noise."""
    echoes = scipy.signal.oaconvolve(impulse.stimulus(seed)[None], responses, axes=1)
    echoes *= rng.uniform(0.02, 0.1) / echoes.std()
    noise = echoes.std() * 10 ** (-snr / 20)
    late = np.pad(echoes, ((0, 0), (int(rng.integers(100, impulse.RATE // 4)), 0)))
    return np.asarray(late + noise * rng.standard_normal(late.shape, np.float32), np.float32)
