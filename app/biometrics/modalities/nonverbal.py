"""Recognition by laughs, sighs, groans and the like. Speech will do too."""

import numpy as np

from app.audio import quality
from app.audio.front_end import FrontEnd
from app.audio.quality import Retry
from app.audio.units import Floats, Seconds
from app.biometrics.modalities.sounds import Sounds, even_spans
from app.biometrics.network import Network
from app.biometrics.profile import Embedding, unit
from app.biometrics.speech import SpeechDetector

# The length of a typical sound. Speech, and any other long sound, is cut into such pieces.
_SOUND: Seconds = 1.25


class Nonverbal(Sounds):
    lowest_rate, shortest = 8_000, 0.15
    how_to_count = "Each sound counts as one, and so does each 1.25 s of speech."
    advice = quality.ADVICE | {
        Retry.TOO_SHORT: "That was too short. Record again, for about a second.",
        Retry.WRONG_SOUND: "No voice was heard. Record again, closer to the microphone.",
    }

    def __init__(self, front_end: FrontEnd, encoder: Network, detector: SpeechDetector) -> None:
        super().__init__(front_end, encoder)
        self._detector = detector

    def cut(self, samples: Floats) -> list[slice]:
        step = self.rate // 50
        if len(samples) < step:
            return []
        [loud] = np.nonzero(quality.loud_steps(samples, step, margin=6, brief=True))
        # With the margins, this is a pause of half a second.
        runs = np.split(loud, np.nonzero(np.diff(loud) > 13)[0] + 1) if loud.size else []
        sounds = [(run[0] * step, (run[-1] + 1) * step) for run in runs] or [(0, len(samples))]
        return [
            piece
            for start, stop in sounds
            for piece in even_spans(start, stop, int((stop - start) / self.rate / _SOUND))
        ]

    def embed(self, sound: Floats) -> Embedding:
        log_mel, chances = self._detector.chances(sound)
        measures = log_mel, self._detector.front_end.centres(), np.ones(len(log_mel), bool)
        return Embedding(
            vector=unit(self._encoder(self._front_end(sound))),
            seconds=len(sound) / self.rate,
            snr=quality.signal_to_noise(*measures),
            treble=quality.treble(*measures),
            speech=float(chances.mean()),
        )
