"""A subject's embeddings for one modality, and the template that follows from them."""

import base64
from collections.abc import Sequence
from datetime import datetime
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer, PlainValidator

from app.audio.quality import CLEAN
from app.audio.units import Decibels, Floats, Mask, Seconds

_SAME_AUDIO = 1 - 2e-6


def _read_vector(value: str | Floats) -> Floats:
    if isinstance(value, str):
        return np.frombuffer(base64.b64decode(value), "<f4")
    return np.asarray(value, np.float32)


Vector = Annotated[
    Floats,
    PlainValidator(_read_vector),
    PlainSerializer(lambda vector: base64.b64encode(vector.astype("<f4").tobytes()).decode()),
]


class Embedding(BaseModel):
    """A unit vector, with the amount and quality of the sound behind it."""

    model_config = ConfigDict(frozen=True)

    vector: Vector
    seconds: Seconds
    snr: Decibels = CLEAN
    treble: Decibels = 0
    # How unlike the bundle's sensor it sounded. Past 1, it is taken for another's.
    novelty: float = 0
    # How much of it was speech, where a modality takes other sounds too.
    speech: float = 0
    heard_at: datetime | None = None
    local_hour: int | None = None
    origin: Literal["enrolled", "learned"] = "enrolled"


class Machine(BaseModel):
    """A subject's SVM, as plain arrays. A decision of `zero + unit` is typical of the subject."""

    support: Vector
    weights: list[float]
    bias: float
    zero: float = 0
    unit: float = 1


class Template(Embedding):
    """The mean of a profile, with what its verifier learned of each part."""

    machines: list[Machine | None]


class Successor(BaseModel):
    """Embeddings from a newer encoder, gathered until they are enough to replace the profile."""

    space: str
    embeddings: list[Embedding]


class Profile(BaseModel):
    model_config = ConfigDict(frozen=True)

    format: Literal[1] = 1
    embeddings: list[Embedding]
    template: Template
    successor: Successor | None = None
    # Each saying's outline; see `checks.passphrase`.
    passphrase: list[Vector] = []

    @property
    def enrolled(self) -> list[Embedding]:
        return [one for one in self.embeddings if one.origin == "enrolled"]

    @property
    def learned(self) -> list[Embedding]:
        return [one for one in self.embeddings if one.origin == "learned"]

    @classmethod
    def from_bytes(cls, content: bytes, template: bytes) -> Self:
        return cls.model_validate_json(b'{"template":%b,%b' % (template, content[1:]))

    def to_bytes(self) -> tuple[bytes, bytes]:
        """The template is apart from the rest, since a search needs nothing else."""
        rest = self.model_dump_json(exclude={"template"})
        return rest.encode(), self.template.model_dump_json(exclude_defaults=True).encode()


def distinct(embeddings: Sequence[Embedding]) -> list[Embedding]:
    vectors = vectors_of(embeddings).astype(float)
    firsts = (vectors @ vectors.T > _SAME_AUDIO).argmax(axis=1).tolist()
    return [one for index, one in enumerate(embeddings) if firsts[index] == index]


def new_to(held: Sequence[Embedding], offered: Sequence[Embedding]) -> list[Embedding]:
    """Those of `offered` whose audio isn't in `held`, which has no repeats itself."""
    return distinct([*held, *offered])[len(held) :]


def pooled(embeddings: Sequence[Embedding]) -> Embedding:
    """The mean, in which each embedding counts for its seconds."""
    seconds = np.array([embedding.seconds for embedding in embeddings])
    shares = seconds / seconds.sum()
    return Embedding(
        vector=unit(shares @ vectors_of(embeddings)),
        seconds=seconds.sum(),
        snr=shares @ [embedding.snr for embedding in embeddings],
        treble=shares @ [embedding.treble for embedding in embeddings],
        novelty=shares @ [embedding.novelty for embedding in embeddings],
        speech=shares @ [embedding.speech for embedding in embeddings],
    )


def vectors_of(embeddings: Sequence[Embedding]) -> Floats:
    return np.array([embedding.vector for embedding in embeddings])


def parts_heard(embeddings: Sequence[Embedding], parts: int) -> Mask:
    """Shaped (embeddings, parts)."""
    return np.asarray(vectors_of(embeddings).reshape(len(embeddings), parts, -1).any(axis=2))


def each_part(embedding: Embedding, parts: int) -> list[Embedding]:
    """The embedding as it would be with only one of its parts, for each that it has."""
    masks = np.eye(parts, dtype=np.float32).repeat(len(embedding.vector) // parts, axis=1)
    vectors = [vector for vector in masks * embedding.vector if vector.any()]
    return [embedding.model_copy(update={"vector": unit(vector)}) for vector in vectors]


def unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=-1, keepdims=True), np.float32)
