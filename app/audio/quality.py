"""Why a clip can't be judged, and measures of how good it is."""

from enum import StrEnum

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from app.audio.front_end import FrontEnd
from app.audio.units import Decibels, Doubles, Floats, Mask

CLEAN: Decibels = 60
_SILENT_DEVIATION = 10 ** (-85 / 20)


class Retry(StrEnum):
    """These depend on the clip alone, so they say nothing about who made it."""

    TOO_SHORT = "too_short"
    NO_SIGNAL = "no_signal"
    TOO_NOISY = "too_noisy"
    CLIPPED = "clipped"
    WRONG_SOUND = "wrong_sound"
    MOVED = "moved"
    INVALID_SAMPLES = "invalid_samples"


# Each modality rewords those that don't suit it.
ADVICE = {
    Retry.TOO_SHORT: "That was too short. Record again, for a few seconds.",
    Retry.NO_SIGNAL: "Nothing was heard. Check that the microphone is on, and record again.",
    Retry.TOO_NOISY: "There was too much noise. Move somewhere quieter, and record again.",
    Retry.CLIPPED: "That was too loud. Hold the microphone further away, and record again.",
    Retry.WRONG_SOUND: "That was not the sound that is needed. Record again.",
    Retry.MOVED: "The earphone moved. Keep still, and try again.",
    Retry.INVALID_SAMPLES: "The recording is damaged. Record again.",
}


def basic_fault(channels: Floats) -> Retry | None:
    """What rules a clip out, whatever its modality."""
    if not channels.size:
        return Retry.TOO_SHORT
    # Some float files are scaled like 16-bit ones. Past that, or NaN, it is not sound.
    if not -1e6 < channels.min() <= channels.max() < 1e6:
        return Retry.INVALID_SAMPLES
    if channels.std(axis=1).max() < _SILENT_DEVIATION:
        return Retry.NO_SIGNAL
    return None


def is_clipped(samples: Floats, share: float = 0.15) -> bool:
    """Codecs and resampling ripple a flat top, so this counts what is near the peak."""
    magnitudes = np.abs(samples - samples.mean())
    return bool(np.count_nonzero(magnitudes > 0.75 * magnitudes.max()) > share * len(samples))


def loud_steps(samples: Floats, step: int, margin: int, brief: bool = False) -> Mask:
    """Which steps of a clean recording hold its sound, widened by `margin` steps.

    A `brief` sound may be a few steps of a long recording. Otherwise those are taken for a click.
    """
    steps = samples[: len(samples) // step * step].reshape(-1, step)
    levels = 10 * np.log10(steps.var(axis=1) + 1e-12)
    floor, peak = np.percentile(levels, [5, max(97, 100 - 300 / len(levels)) if brief else 97])
    loud = levels > np.clip(floor + 8, peak - 32, peak - 12)
    return np.asarray(maximum_filter1d(loud, 2 * margin + 1), bool)


def swell(samples: Floats, rate: int) -> Decibels:
    """How much the level rises and falls in any range of frequencies, beyond mere roughness.

    It is near 0 for steady noise or hum of any colour and loudness.
    """
    powers = np.exp(FrontEnd(rate=rate, hop=200, bands=64, log_floor=1e-7)(samples))
    eighths = (powers / powers.mean(axis=0)).reshape(len(powers), 8, -1).mean(axis=2)
    ranges = np.column_stack([eighths, eighths[:, 1:5].mean(axis=1), eighths[:, 4:].mean(axis=1)])
    roughness = np.square(np.diff(10 * np.log10(ranges), axis=0)).mean(axis=0)
    smooth = 10 * np.log10(uniform_filter1d(ranges, 4, axis=0)[2:-1].clip(1e-9))
    return float(np.sqrt(max((smooth.var(axis=0) - roughness / 4).max(), 0)))


def signal_to_noise(log_mel: Floats, centres: Doubles, active: Mask) -> Decibels:
    """How far the loud active frames stand above the quietest, in the telephone band."""
    levels = _band_levels(log_mel, centres, 300, 3_400)
    return _quantile(levels[active], 0.8) - _quantile(levels, 0.05)


def treble(log_mel: Floats, centres: Doubles, active: Mask) -> Decibels:
    """The level above the telephone band against that in it: about -50 dB over a line."""
    high = _band_levels(log_mel[active], centres, 4_700, 7_000)
    middle = _band_levels(log_mel[active], centres, 300, 3_400)
    return _quantile(high, 0.9) - _quantile(middle, 0.9)


def _band_levels(log_mel: Floats, centres: Doubles, low: float, high: float) -> Floats:
    first, last = np.searchsorted(centres, [low, high])
    levels: Floats = 10 * np.log10(np.exp(log_mel[:, first:last]).mean(axis=1))
    return levels


def _quantile(values: Floats, share: float) -> float:
    # Ten times quicker than np.quantile on a few hundred values.
    return float(np.sort(values)[int(share * (len(values) - 1))])
