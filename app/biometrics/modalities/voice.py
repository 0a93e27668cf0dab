"""Recognition by speech, whatever is said."""

import math
import secrets
from collections.abc import Sequence

import numpy as np

from app.audio import quality
from app.audio.front_end import FrontEnd
from app.audio.quality import Retry
from app.audio.units import Floats, Seconds
from app.biometrics.checks.digits import DigitReader
from app.biometrics.modalities.protocol import PLAIN, Heard, Needed, Prompt, Setting
from app.biometrics.network import Network, test_signal
from app.biometrics.profile import Embedding, unit
from app.biometrics.speech import Speech, SpeechDetector

ENROLMENT_MINIMUM: Seconds = 6
PROBE_MINIMUM: Seconds = 0.5
# More speech than this no longer changes a decision.
_PROBE_ENOUGH: Seconds = 20
_ENROLMENT_ENOUGH: Seconds = 120
# A long clip is enrolled in pieces, so that a second person in it shows.
_PIECE: Seconds = 4
_DIGITS = 6


class Voice:
    lowest_rate, parts, most_embeddings, hears_words = 8_000, 1, 32, True
    advice = quality.ADVICE | {
        Retry.WRONG_SOUND: "No speech was heard. Record again, speaking in your normal voice."
    }

    def __init__(
        self, front_end: FrontEnd, encoder: Network, detector: SpeechDetector, digits: DigitReader
    ) -> None:
        self.rate = front_end.rate
        self._front_end, self._encoder = front_end, encoder
        self.detector, self.digits = detector, digits

    def probe(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> Heard | Retry:
        heard = [self.detector(clip, setting.channel, _PROBE_ENOUGH) for clip in clips]
        parts = [part for part in heard if isinstance(part, Speech)]
        if not parts:
            return next(part for part in heard if isinstance(part, Retry))
        seconds = [part.seconds for part in parts]
        if sum(seconds) < PROBE_MINIMUM:
            return Retry.TOO_SHORT
        speech = np.concatenate([part.samples for part in parts])
        speech = speech[: round(_PROBE_ENOUGH * self.rate)]
        # Only the digits are scored, so that no other voice in the clip can lend them a match.
        digits = setting.prompt.digits
        scored = self.digits.holding(digits, speech) if digits else speech
        embedding = self._embed(
            speech if scored is None else scored,
            snr=np.dot(seconds, [part.snr for part in parts]) / sum(seconds),
            treble=np.dot(seconds, [part.treble for part in parts]) / sum(seconds),
        )
        sounds = [part.recorded for part in parts]
        return Heard([embedding], sounds, speech, answers_prompt=scored is not None)

    def enrolment(self, clips: Sequence[Floats], setting: Setting = PLAIN) -> list[Heard | Retry]:
        share = max(_ENROLMENT_ENOUGH / len(clips), _PIECE)
        return [self._pieces(self.detector(clip, setting.channel, share)) for clip in clips]

    def needed(self, embeddings: Sequence[Embedding]) -> Needed:
        held = sum(embedding.seconds for embedding in embeddings)
        missing = max(0, math.ceil(round((ENROLMENT_MINIMUM - held) * 10, 6)) / 10)
        better = "More is better: 20 s or more, from several days, gives fewer false rejections."
        return Needed(f"Send {missing:g} s more speech. {better}" if missing else better, missing)

    def prompt(self, challenge_id: str) -> Prompt:
        return Prompt(digits=f"{secrets.randbelow(10**_DIGITS):0{_DIGITS}}")

    def self_test(self) -> Floats:
        signal = test_signal(self.rate)
        _, chances = self.detector.chances(signal)
        others = [chances.mean(), self.digits.log_chances(signal).mean() / 20]
        return np.append(self._embed(signal, 0, 0).vector, others)

    def _pieces(self, speech: Speech | Retry) -> Heard | Retry:
        if isinstance(speech, Retry):
            return speech
        if speech.seconds < PROBE_MINIMUM:
            return Retry.TOO_SHORT
        pieces = np.array_split(speech.samples, max(1, round(speech.seconds / _PIECE)))
        embeddings = [self._embed(piece, speech.snr, speech.treble) for piece in pieces]
        return Heard(embeddings, [speech.recorded], speech.samples)

    def _embed(self, samples: Floats, snr: float, treble: float) -> Embedding:
        vector = unit(self._encoder(self._front_end(samples)))
        return Embedding(vector=vector, seconds=len(samples) / self.rate, snr=snr, treble=treble)
