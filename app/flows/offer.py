"""The clips that an enrolment offers, and which of them a profile could take."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from app.audio.quality import Retry
from app.audio.units import Floats
from app.biometrics.bundle import Bundle
from app.biometrics.checks import passphrase
from app.biometrics.checks.replay import Memory, Trace
from app.biometrics.modalities.protocol import Heard
from app.biometrics.profile import Embedding, new_to
from app.flows.results import ClipVerdict


@dataclass(frozen=True)
class Offer:
    bundle: Bundle
    clips: list[Heard | Retry]
    traces: list[list[Trace]]

    @classmethod
    def of(cls, bundle: Bundle, clips: list[Heard | Retry]) -> Self:
        traces = [list(map(Trace, one.sounds)) if isinstance(one, Heard) else [] for one in clips]
        return cls(bundle, clips, traces)

    def new_to(self, held: Sequence[Embedding], memory: Memory) -> "News":
        """Audio that the profile has heard, or that comes twice, adds nothing."""
        verdicts, fresh, embeddings = [], [], list(held)
        for clip, traces in zip(self.clips, self.traces, strict=True):
            if isinstance(clip, Retry):
                advice = self.bundle.modality.advice[clip]
                verdicts.append(ClipVerdict(verdict="retry", reason=clip, advice=advice))
                continue
            pieces = new_to(embeddings, clip.embeddings)
            if not pieces or any(trace.is_among(memory.everything) for trace in traces):
                verdicts.append(ClipVerdict(verdict="repeat", advice="Record a new clip."))
                continue
            seconds = round(sum(piece.seconds for piece in pieces), 2)
            verdicts.append(ClipVerdict(verdict="ok", seconds=seconds))
            fresh.append(clip)
            embeddings += pieces
            memory = memory.with_enrolled(traces)
        return News(verdicts, fresh, embeddings[len(held) :], memory)


@dataclass(frozen=True)
class News:
    verdicts: list[ClipVerdict]
    clips: list[Heard]
    embeddings: list[Embedding]
    # The profile's, with these clips in it.
    memory: Memory

    def sayings(self) -> list[Floats]:
        return [passphrase.outline(clip.speech) for clip in self.clips if clip.speech is not None]
