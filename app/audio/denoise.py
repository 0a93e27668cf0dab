"""Wavelet denoising, for front ends that ask for it."""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.audio.units import Floats

# The median magnitude of Gaussian noise, in deviations.
_MEDIAN_DEVIATIONS = 0.6745


class Denoising(BaseModel):
    """Shrinks each level of detail towards zero, by more where it is mostly noise (BayesShrink)."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    wavelet: str = Field("db4", description="A discrete wavelet's name in PyWavelets.")
    levels: int = Field(3, ge=1, le=8)

    @field_validator("wavelet")
    @classmethod
    def _is_known(cls, name: str) -> str:
        # No shipped bundle needs it, so the service starts without.
        import pywt  # type: ignore[import-untyped]

        if name not in pywt.wavelist(kind="discrete"):
            raise ValueError("use a discrete wavelet of PyWavelets, like db4 or sym8")
        return name

    def __call__(self, samples: Floats) -> Floats:
        """Denoise each clip of (..., samples) by its own noise level."""
        import pywt

        rough, *details = pywt.wavedec(samples, self.wavelet, level=self.levels)
        # Speech is sparse in the finest details, so their median measures the noise.
        noise = np.square(np.median(np.abs(details[-1]), -1, keepdims=True) / _MEDIAN_DEVIATIONS)
        for detail in details:
            signal = np.square(detail).mean(axis=-1, keepdims=True) - noise
            threshold = noise / np.sqrt(np.maximum(signal, 1e-20))
            detail -= np.clip(detail, -threshold, threshold)
        denoised: Floats = pywt.waverec([rough, *details], self.wavelet)
        return denoised[..., : samples.shape[-1]]
