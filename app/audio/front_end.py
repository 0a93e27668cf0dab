"""The one mel filter bank that every model uses, in training and in serving."""

from functools import cache
from typing import Literal, Self

import numpy as np
import scipy.fft
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.audio.denoise import Denoising
from app.audio.units import Decibels, Doubles, Floats, Hertz


class FrontEnd(BaseModel):
    """Lengths are in samples. Only whole frames are used."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    rate: int = Field(16_000, ge=8_000, le=96_000)
    frame: int = Field(400, gt=0)
    hop: int = Field(160, gt=0)
    fft: int = Field(512, gt=0)
    bands: int = Field(64, gt=0)
    low: Hertz = 20
    high: Hertz = 7_600
    window: Literal["hann", "hamming", "povey"] = "hann"
    mel: Literal["kaldi", "slaney"] = "kaldi"
    level: Decibels | None = Field(-26, description="The RMS that a clip is brought to, in dBFS.")
    denoise: Denoising | None = None
    pre_emphasis: float = Field(0, description="Kaldi's, after each frame's mean is removed.")
    log_floor: float | None = Field(1e-5, gt=0, description="None leaves the powers linear.")
    cepstra: int | None = Field(None, gt=0, description="How many MFCCs replace the bands.")
    subtract_mean: bool = False

    @model_validator(mode="after")
    def _is_possible(self) -> Self:
        if self.frame > self.fft or not 0 <= self.low < self.high <= self.rate / 2:
            raise ValueError("frame must fit in fft, and low and high in half the rate")
        return self

    def __call__(self, samples: Floats) -> Floats:
        """Turn (..., samples) into (..., frames, bands)."""
        if self.level is not None:
            samples = at_level(samples, self.level)
        if self.denoise:
            samples = self.denoise(samples)
        frames = sliding_window_view(samples, self.frame, axis=-1)[..., :: self.hop, :]
        if self.pre_emphasis:
            frames = frames - frames.mean(axis=-1, keepdims=True)
            frames[..., 1:] -= self.pre_emphasis * frames[..., :-1]
            frames[..., 0] *= 1 - self.pre_emphasis
        padded = np.zeros((*frames.shape[:-1], self.fft), np.float32)
        np.multiply(frames, _window(self), out=padded[..., : self.frame])
        spectrum = scipy.fft.rfft(padded, overwrite_x=True)
        features: Floats = (np.square(spectrum.real) + np.square(spectrum.imag)) @ _filters(self)
        if self.log_floor is not None:
            features = np.log(np.maximum(features, self.log_floor))
        if self.cepstra:
            features = scipy.fft.dct(features, norm="ortho")[..., : self.cepstra]
        if self.subtract_mean:
            features -= features.mean(axis=-2, keepdims=True)
        return features

    @property
    def size(self) -> int:
        """How many features a frame has."""
        return min(self.cepstra or self.bands, self.bands)

    def centres(self) -> Doubles:
        """Each band's centre frequency."""
        return _edges(self)[1:-1]


def at_level(samples: Floats, level: Decibels) -> Floats:
    """Remove any offset and scale to an RMS of `level`, so that gain changes nothing."""
    centred: Floats = samples - samples.mean(axis=-1, keepdims=True)
    rms = np.sqrt(np.square(centred).mean(axis=-1, keepdims=True))
    centred *= 10 ** (level / 20) / np.maximum(rms, 1e-9)
    return centred


@cache
def _window(front_end: FrontEnd) -> Floats:
    length = front_end.frame
    shapes = {
        "hann": np.hanning(length + 1)[:-1],
        "hamming": np.hamming(length),
        "povey": np.hanning(length) ** 0.85,
    }
    return shapes[front_end.window].astype(np.float32)


def _to_mel(hertz: Doubles, scale: str) -> Doubles:
    if scale == "kaldi":
        return 1127 * np.log1p(hertz / 700)
    above = 15 + 27 * np.log(np.maximum(hertz, 1000) / 1000) / np.log(6.4)
    return np.where(hertz < 1000, hertz * 0.015, above)


@cache
def _edges(front_end: FrontEnd) -> Doubles:
    hertz = np.linspace(front_end.low, front_end.high, 100_000)
    mels = _to_mel(hertz, front_end.mel)
    return np.interp(np.linspace(mels[0], mels[-1], front_end.bands + 2), mels, hertz)


@cache
def _filters(front_end: FrontEnd) -> Floats:
    bins = np.arange(front_end.fft // 2 + 1, dtype=np.float64) * front_end.rate / front_end.fft
    edges = _edges(front_end)
    # Kaldi's triangles are straight in mels and peak at 1; Slaney's, in hertz, with equal areas.
    if front_end.mel == "kaldi":
        bins, edges = _to_mel(bins, "kaldi"), _to_mel(edges, "kaldi")
    triangles = np.stack(
        [np.interp(bins, edges[band : band + 3], [0, 1, 0]) for band in range(front_end.bands)], 1
    )
    if front_end.mel == "slaney":
        triangles *= 2 / (edges[2:] - edges[:-2])
    return triangles.astype(np.float32)
