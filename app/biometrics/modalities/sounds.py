"""What breath and non-verbal sounds share: a clip is cut into sounds, each with an embedding."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from app.audio import quality
from app.audio.front_end import FrontEnd
from app.audio.quality import Retry
from app.audio.stereo import sources
from app.audio.units import Decibels, Floats, Seconds
from app.biometrics.checks.replay import TRACED_AFTER, TRACED_PAUSE
from app.biometrics.modalities.protocol import PLAIN, Heard, Needed, Setting, joined
from app.biometrics.network import Network, test_signal
from app.biometrics.profile import Embedding
from app.errors import Code, Problem

ENROLMENT_MINIMUM = 8
# More sounds than this no longer change a decision.
_PROBE_ENOUGH = 10
_LEAST_SWELL: Decibels = 2.2
_LISTENED: Seconds = 180


class Sounds(ABC):
    parts, most_embeddings, hears_words = 1, 96, False
    lowest_rate: int
    advice: dict[Retry, str]
    shortest: Seconds
    how_to_count: str

    def __init__(self, front_end: FrontEnd, encoder: Network) -> None:
        self.rate = front_end.rate
        self._front_end, self._encoder = front_end, encoder

    @abstractmethod
    def cut(self, samples: Floats) -> list[slice]:
        """The stretches that may each hold one sound."""

    @abstractmethod
    def embed(self, sound: Floats) -> Embedding: ...

    def probe(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> Heard | Retry:
        return joined(self._hear(clips, setting, _PROBE_ENOUGH))

    def enrolment(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> list[Heard | Retry]:
        return self._hear(clips, setting, self.most_embeddings // 2)

    def needed(self, embeddings: Sequence[Embedding]) -> Needed:
        missing = max(0, ENROLMENT_MINIMUM - len(embeddings))
        better = "More is better, and of varied kinds: it gives fewer false rejections."
        advice = f"Send {missing} more. {self.how_to_count}" if missing else better
        return Needed(advice, clips=missing)

    def prompt(self, challenge_id: str) -> None:
        return None

    def self_test(self) -> Floats:
        return self.embed(test_signal(self.rate)).vector

    def find(
        self, clip: Floats, setting: Setting, most: int
    ) -> tuple[Floats, list[Floats]] | Retry:
        """What to trace of the side that holds sounds, and the first `most` of them."""
        if fault := quality.basic_fault(clip):
            return fault
        clip = clip[:, : round(_LISTENED * self.rate)]
        sides = sources(clip, self.rate, setting.channel)
        found = [self._sounds(side, most) for side in sides]
        usable = [one for one in found if not isinstance(one, Retry)]
        if len(usable) > 1:
            raise Problem(
                Code.CHANNEL_REQUIRED,
                "The two sides of the recording carry different sounds. "
                "Set `channel` to `left` or `right` to say which is the subject.",
            )
        return (usable or found)[0]

    def _hear(self, clips: Sequence[Floats], setting: Setting, enough: int) -> list[Heard | Retry]:
        found = [self.find(clip, setting, -(-enough // len(clips))) for clip in clips]
        return [
            one if isinstance(one, Retry) else Heard(list(map(self.embed, one[1])), [one[0]])
            for one in found
        ]

    def _sounds(self, samples: Floats, most: int) -> tuple[Floats, list[Floats]] | Retry:
        sounds, fault = [], Retry.TOO_SHORT
        traced, margin = np.zeros(len(samples), bool), round(TRACED_PAUSE / 2 * self.rate)
        for span in self.cut(samples):
            sound = samples[span]
            if (seconds := len(sound) / self.rate) < self.shortest:
                continue
            # A short sound has had less time to rise and fall.
            if quality.swell(sound, self.rate) < min(_LEAST_SWELL, 4 * seconds):
                fault = Retry.WRONG_SOUND
            # Heartbeats saturate a stethoscope for up to half of the time, and breath survives it.
            elif quality.is_clipped(sound, share=0.6):
                fault = Retry.CLIPPED
            else:
                sounds.append(sound)
                traced[max(0, span.start - margin) : span.stop + margin] = True
            if len(sounds) == most:
                traced[span.stop :][: round(TRACED_AFTER * self.rate)] = True
                break
        return (samples[traced], sounds) if sounds else fault


def even_spans(start: int, stop: int, count: int) -> list[slice]:
    """At least one."""
    edges = np.linspace(start, stop, max(1, count) + 1).astype(int).tolist()
    return [slice(*pair) for pair in pairwise(edges)]
