"""Making one person's sounds seem to come from another's microphone and room."""

from collections.abc import Sequence

import numpy as np
import scipy.fft
import scipy.signal
from scipy.ndimage import uniform_filter1d

from app.audio.front_end import at_level
from app.audio.units import Floats
from training.data.channels import Rng

_FRAME = 512
_MOST_GAIN = 30


class Surroundings:
    """A person's long-term spectrum and background noise, as an impostor could measure them."""

    def __init__(self, sounds: Sequence[Floats]) -> None:
        frames = np.concatenate([_powers(sound) for sound in sounds])
        loudness = frames.sum(axis=1)
        self.spectrum = uniform_filter1d(frames.mean(axis=0), 5) + 1e-12
        self.noise = frames[loudness <= np.quantile(loudness, 0.05)].mean(axis=0)

    def lend(self, sound: Floats, own: "Surroundings", rng: Rng) -> Floats:
        """Move a sound from its `own` surroundings into these."""
        size = scipy.fft.next_fast_len(len(sound), real=True)
        places = np.linspace(0, _FRAME // 2, size // 2 + 1), np.arange(_FRAME // 2 + 1)
        gains = np.sqrt(self.spectrum / own.spectrum).clip(1 / _MOST_GAIN, _MOST_GAIN)
        spectrum = scipy.fft.rfft(at_level(sound, 0), size) * np.interp(*places, gains)
        spectrum += scipy.fft.rfft(rng.standard_normal(size)) * np.interp(*places, self.noise**0.5)
        return at_level(scipy.fft.irfft(spectrum, size)[: len(sound)].astype(np.float32), -26)


def _powers(sound: Floats) -> Floats:
    """Shaped (frames, bins), and scaled so that white noise of unit power gives 1."""
    padded = np.pad(at_level(sound, 0), (0, max(0, _FRAME - len(sound))))
    *_, density = scipy.signal.spectrogram(padded, window="hann", nperseg=_FRAME)
    return np.asarray(density.T / 2, np.float32)
