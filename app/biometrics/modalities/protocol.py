"""What every modality provides: a gate, a front end with its encoder, and an enrolment rule."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from app.audio.quality import Retry
from app.audio.stereo import Channel
from app.audio.units import Decibels, Floats, Seconds
from app.biometrics.profile import Embedding, pooled
from app.biometrics.sensor import Measure


@dataclass(frozen=True)
class Prompt:
    """What a challenge asks for: digits to say, or the seed of a stimulus to play."""

    digits: str | None = None
    seed: str | None = None


@dataclass(frozen=True)
class Setting:
    """What the caller says of a request's clips."""

    channel: Channel | None = None
    side: Channel = Channel.LEFT
    prompt: Prompt = Prompt()


PLAIN = Setting()


@dataclass(frozen=True)
class Heard:
    """One clip of an enrolment, or all the clips of a probe."""

    embeddings: list[Embedding]
    # As recorded, for the replay check.
    sounds: list[Floats] = field(default_factory=list)
    # Without its pauses, for the passphrase check.
    speech: Floats | None = None
    answers_prompt: bool = True

    @property
    def embedding(self) -> Embedding:
        return self.embeddings[0] if len(self.embeddings) == 1 else pooled(self.embeddings)


@dataclass(frozen=True)
class Needed:
    """What a profile lacks before it can be used."""

    advice: str
    seconds: Seconds = 0
    clips: int = 0

    @property
    def nothing(self) -> bool:
        return self.seconds <= 0 and self.clips <= 0


class Modality(Protocol):
    """Clips are decoded at `rate`, and shaped (channels, samples)."""

    rate: int
    lowest_rate: int
    # A vector is this many equal blocks, such as two ears. One that wasn't heard is all zeros.
    parts: int
    most_embeddings: int
    hears_words: bool
    advice: dict[Retry, str]

    def probe(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> Heard | Retry:
        """Analyse the clips as one probe."""

    def enrolment(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> list[Heard | Retry]:
        """What each clip adds to a profile."""

    def needed(self, embeddings: Sequence[Embedding]) -> Needed: ...

    def prompt(self, challenge_id: str) -> Prompt | None:
        """A new challenge, where the modality has one."""

    def self_test(self) -> Floats:
        """The outputs for a fixed signal."""


@runtime_checkable
class SensorModality(Modality, Protocol):
    """One whose bundles each belong to a sensor."""

    # The lowest ratio of sound to white noise that a bundle is made for.
    noisiest: Decibels

    def measures(self, clip: Floats, most: int) -> list[Measure] | Retry:
        """Up to `most` pieces, as they are before the sensor's part makes embeddings of them."""


def embeddings_in(clips: Sequence[Heard | Retry]) -> list[Embedding]:
    return [piece for clip in clips if isinstance(clip, Heard) for piece in clip.embeddings]


def joined(clips: Sequence[Heard | Retry]) -> Heard | Retry:
    """The usable clips as one probe, or why the first can't be used."""
    usable = [clip for clip in clips if isinstance(clip, Heard)]
    if not usable:
        return clips[0]
    return Heard(embeddings_in(usable), [sound for clip in usable for sound in clip.sounds])
