"""Acoustic functionals: statistics of how a voice's pitch, energy and spectrum move."""

from functools import cache

import librosa
import numpy as np

from app.audio.units import Doubles, Floats, Seconds
from training.data.clips import RATE

WINDOW: Seconds = 1.2
_FFT, _HOP = 512, 160
_FRAMES = round(WINDOW * RATE / _HOP)
# So that a bag drawn from one short clip a person still holds several people.
_FEWEST_WINDOWS = 3
_PERCENTILES = (1, 25, 50, 75, 99)


def functionals(speech: Floats) -> tuple[Floats, list[str]]:
    """A row for each window, two thirds of which overlap the next; and the columns' names."""
    named = _contours(speech)
    levels = np.stack(list(named.values()))
    contours = np.vstack([levels, np.gradient(levels, axis=1)])
    frames = contours.shape[1]
    length = min(_FRAMES, frames)
    count = max(_FEWEST_WINDOWS, 1 + round(3 * (frames - length) / length))
    starts = np.linspace(0, frames - length, count).astype(int)
    statistics = _statistics(np.stack([contours[:, at : at + length] for at in starts]))
    return (
        np.hstack(list(statistics.values()), dtype=np.float32),
        _names(tuple(named), tuple(statistics)),
    )


def _contours(speech: Floats) -> dict[str, Doubles]:
    magnitudes = np.abs(librosa.stft(speech, n_fft=_FFT, hop_length=_HOP))
    mel = librosa.feature.melspectrogram(S=magnitudes**2, sr=RATE, n_fft=_FFT, n_mels=40)
    bands = librosa.power_to_db(mel)
    pitch = librosa.yin(speech, fmin=60, fmax=500, sr=RATE, frame_length=1024, hop_length=_HOP)
    groups = {
        "mfcc": librosa.feature.mfcc(S=bands, n_mfcc=24),
        "band": (bands - bands.mean(axis=0)).reshape(20, 2, -1).mean(axis=1),
        "contrast": librosa.feature.spectral_contrast(S=magnitudes, sr=RATE, n_bands=5),
    }
    single = {
        "pitch": np.log2(pitch),
        "energy": librosa.feature.rms(S=magnitudes, frame_length=_FFT),
        "crossings": librosa.feature.zero_crossing_rate(speech, frame_length=_FFT, hop_length=_HOP),
        "centroid": librosa.feature.spectral_centroid(S=magnitudes, sr=RATE),
        "bandwidth": librosa.feature.spectral_bandwidth(S=magnitudes, sr=RATE),
        "rolloff": librosa.feature.spectral_rolloff(S=magnitudes, sr=RATE),
        "flatness": np.log(librosa.feature.spectral_flatness(S=magnitudes)),
        "flux": librosa.onset.onset_strength(S=bands, center=False),
    }
    return {name: contour.ravel() for name, contour in single.items()} | {
        f"{name} {number}": contour
        for name, group in groups.items()
        for number, contour in enumerate(group)
    }


def _statistics(windows: Doubles) -> dict[str, Doubles]:
    """Windows are (windows, contours, frames), and each statistic is over the frames."""
    mean, deviation = windows.mean(axis=2), windows.std(axis=2)
    offsets = windows - mean[..., None]
    standard = offsets / (deviation[..., None] + 1e-9)
    time = np.linspace(-1, 1, windows.shape[2])
    slope = offsets @ time / (time @ time)
    percentiles = np.percentile(windows, _PERCENTILES, axis=2)
    return {
        "mean": mean,
        "deviation": deviation,
        "skewness": (np.square(standard) * standard).mean(axis=2),
        "kurtosis": np.square(np.square(standard)).mean(axis=2),
        "slope": slope,
        "error of the line": np.abs(offsets - slope[..., None] * time).mean(axis=2),
        "range": percentiles[-1] - percentiles[0],
    } | {f"percentile {at}": one for at, one in zip(_PERCENTILES, percentiles, strict=True)}


@cache
def _names(contours: tuple[str, ...], statistics: tuple[str, ...]) -> list[str]:
    moving = [*contours, *(f"change of {contour}" for contour in contours)]
    return [f"{contour}: {statistic}" for statistic in statistics for contour in moving]
