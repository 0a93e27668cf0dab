"""The last step of an embedding where a bundle belongs to one sensor, and knowing that sensor."""

import io
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.audio.units import Decibels, Floats, Mask, Seconds
from app.biometrics.profile import Embedding, unit


@dataclass(frozen=True)
class Measure:
    """A piece of sound, described alike whatever made it. Both arrays have a row for each part."""

    features: Floats
    # The long-term spectrum in decibels, which shows the sensor more than the person.
    signature: Floats
    seconds: Seconds
    snr: Decibels

    @property
    def present(self) -> Mask:
        return np.asarray(self.features.any(axis=1))


@dataclass(frozen=True)
class Sensor:
    centres: Floats
    projection: Floats
    usual_signature: Floats
    # Scaled so that a novelty of 1 is the edge of what this sensor gives.
    signature_whitening: Floats

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        return cls(**np.load(io.BytesIO(content), allow_pickle=False))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez(file, **{name: array.astype(np.float32) for name, array in vars(self).items()})
        return file.getvalue()

    def embed(self, measure: Measure) -> Embedding:
        blocks = unit((measure.features - self.centres) @ self.projection)
        return Embedding(
            vector=unit((blocks * measure.present[:, None]).ravel()),
            seconds=measure.seconds,
            snr=measure.snr,
            novelty=self.novelty(measure),
        )

    def novelty(self, measure: Measure) -> float:
        offsets = measure.signature[measure.present] - self.usual_signature
        return float(np.linalg.norm(offsets @ self.signature_whitening, axis=1).mean())


def recognises(embedding: Embedding, enrolling: bool) -> bool:
    """Strangers sound alike only when both sides share an odd sensor, so a probe has more room."""
    return embedding.novelty <= (1 if enrolling else 1.5)
