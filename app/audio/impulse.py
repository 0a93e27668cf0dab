"""The stimulus that an earphone plays, and the impulse response hidden in its echo."""

import hashlib
from dataclasses import dataclass
from functools import lru_cache

import av
import numpy as np
import scipy.fft

from app.audio.quality import Retry
from app.audio.units import Decibels, Doubles, Floats

RATE = 48_000
PERIOD = 2**14 - 1
AVERAGED = 5
# The first period only fills the ear with sound, and the last may be cut short.
_PLAYED = AVERAGED + 2
_FEWEST = 3
_LEVEL = 0.2
_SEARCHED = 20 * RATE
# A response is read from this window, which opens a little before its peak.
_LEAD, _LENGTH = 128, 512
_TAPER = np.concatenate([np.hanning(64)[:32], np.ones(_LENGTH - 160), np.hanning(256)[128:]])
_RADIANS = 2 * np.pi * scipy.fft.rfftfreq(_LENGTH)
_ABOVE_RUMBLE = slice(3, None)
_MIN_SNR: Decibels = 24
_MAX_MOVEMENT: Decibels = -27


@dataclass(frozen=True)
class Response:
    samples: Floats
    snr: Decibels


def stimulus(seed: str | None = None) -> Floats:
    return np.tile(_period(seed), _PLAYED)


def recover(capture: Floats, seed: str | None = None) -> Response | Retry:
    """The response of one ear, from a capture at `RATE` whose delay, gain and clock are unknown."""
    if len(capture) < (_FEWEST + 1) * PERIOD:
        return Retry.TOO_SHORT
    padded = np.pad(capture[:_SEARCHED] - capture.mean(), (PERIOD, 0))
    # In coarse steps, so that most captures find their filter in the cache.
    size = scipy.fft.next_fast_len((len(padded) // 2**14 + 2) * 2**14, real=True)
    spectrum = scipy.fft.rfft(padded, size)
    found = _periods(scipy.fft.irfft(spectrum * _matched_filter(seed, size, 0)))
    if not isinstance(found, Retry) and (drift := round(_drift(found[0]) * 4) / 4):
        found = _periods(scipy.fft.irfft(spectrum * _matched_filter(seed, size, drift)))
    if isinstance(found, Retry):
        return found
    spectra, noise = found
    spectra = spectra * np.exp(1j * _drift(spectra) * np.outer(range(len(spectra)), _RADIANS))
    mean = spectra.mean(axis=0)
    energy = np.square(np.abs(mean[_ABOVE_RUMBLE])).sum()
    if (snr := 10 * np.log10(energy * len(spectra) / noise)) < _MIN_SNR:
        return Retry.TOO_NOISY
    movement = spectra[:, _ABOVE_RUMBLE].var(axis=0, ddof=1).sum() - 1.5 * noise
    if movement > energy * 10 ** (_MAX_MOVEMENT / 10):
        return Retry.MOVED
    return Response(scipy.fft.irfft(mean).astype(np.float32), float(snr))


@lru_cache(maxsize=8)
def _period(seed: str | None) -> Floats:
    """The maximum-length sequence, or for a seed, noise whose spectrum is just as flat."""
    if seed is None:
        from scipy.signal import max_len_seq  # half a second to import

        sequence = 2.0 * max_len_seq(14)[0] - 1
    else:
        # Unlike NumPy's generators, a hash gives the same numbers in every version.
        turns = np.frombuffer(hashlib.shake_256(seed.encode()).digest(PERIOD // 2), np.uint8) / 256
        sequence = scipy.fft.irfft(np.append(0, np.exp(2j * np.pi * turns)), PERIOD)
    return np.asarray(np.clip(_LEVEL * sequence / sequence.std(), -0.99, 0.99), np.float32)


@lru_cache(maxsize=4)
def _matched_filter(seed: str | None, size: int, drift: float) -> np.ndarray:
    """For a period that the recorder's clock has made `drift` samples longer."""
    period = _period(seed)
    if drift:
        # Rates are whole numbers, and only their ratio matters.
        frame = av.AudioFrame.from_ndarray(period[None], "flt", "mono")
        frame.sample_rate = 4 * PERIOD
        resampler = av.AudioResampler(rate=round(4 * (PERIOD + drift)))
        parts = resampler.resample(frame) + resampler.resample(None)
        period = np.concatenate([part.to_ndarray()[0] for part in parts], dtype=np.float32)
    return np.asarray(scipy.fft.rfft(period, size).conj())


def _periods(echoes: Floats) -> tuple[Doubles, float] | Retry:
    """The spectrum of each whole period's response, and the noise energy in one of them."""
    peak = int(np.abs(echoes).argmax())
    starts = np.arange((peak - _LEAD) % PERIOD, len(echoes) - PERIOD, PERIOD)
    spectra = _spectra(echoes, starts)
    energies = np.square(np.abs(spectra[:, _ABOVE_RUMBLE])).sum(axis=1)
    # Between one response and the next there is only noise.
    between = np.arange(PERIOD // 4, PERIOD - 2 * _LENGTH, 4 * _LENGTH)
    [heard] = np.nonzero(energies >= 0.3 * energies.max())
    whole = np.arange(heard[0] + 1, heard[-1])[:AVERAGED]
    quiet = _spectra(echoes, (starts[whole if whole.size else heard, None] + between).ravel())
    noise = float(np.square(np.abs(quiet[:, _ABOVE_RUMBLE])).sum(axis=1).mean())
    if energies.max() <= 5 * noise:
        return Retry.WRONG_SOUND
    return (spectra[whole], noise) if len(whole) >= _FEWEST else Retry.TOO_SHORT


def _spectra(echoes: Floats, starts: np.ndarray) -> Doubles:
    spectra: Doubles = scipy.fft.rfft(echoes[starts[:, None] + np.arange(_LENGTH)] * _TAPER)
    return spectra


def _drift(spectra: Doubles) -> float:
    """How many samples later each period's response comes than the one before."""
    across = (spectra[1:] * spectra[:-1].conj()).sum(axis=0)
    across[: _ABOVE_RUMBLE.start] = 0
    lags = np.arange(-64, 65)
    drift = lags[scipy.fft.irfft(across, 8 * _LENGTH)[lags].argmax()] / 8
    rest = across * np.exp(1j * drift * _RADIANS)
    return float(drift - (_RADIANS @ rest.imag) / (_RADIANS**2 @ np.abs(rest)))
