"""Recognition by the sound of breathing, on the one sensor that the bundle was made for."""

import numpy as np

from app.audio import quality
from app.audio.front_end import FrontEnd
from app.audio.quality import Retry
from app.audio.units import Decibels, Floats, Seconds
from app.biometrics.modalities.protocol import PLAIN
from app.biometrics.modalities.sounds import Sounds, even_spans
from app.biometrics.network import Network
from app.biometrics.profile import Embedding
from app.biometrics.sensor import Measure, Sensor

# About one breath, in and out.
_CYCLE: Seconds = 3
_SIGNATURE = FrontEnd(frame=512, hop=512, bands=32, log_floor=1e-7)


class Breath(Sounds):
    # Stethoscopes record at 4 kHz.
    lowest_rate, shortest = 4_000, 0.3
    noisiest: Decibels = 20
    how_to_count = "A clip of one breath counts as one, and so does each 3 s of breathing."
    advice = quality.ADVICE | {
        Retry.WRONG_SOUND: "No breath was heard. Check the sensor, and breathe more deeply.",
        Retry.CLIPPED: "That was too loud. Turn the recording level down, and record again.",
    }

    def __init__(self, front_end: FrontEnd, encoder: Network, sensor: Sensor) -> None:
        super().__init__(front_end, encoder)
        self._sensor = sensor

    def cut(self, samples: Floats) -> list[slice]:
        return even_spans(0, len(samples), round(len(samples) / self.rate / _CYCLE))

    def embed(self, sound: Floats) -> Embedding:
        return self._sensor.embed(self._measure(sound))

    def measures(self, clip: Floats, most: int) -> list[Measure] | Retry:
        found = self.find(clip, PLAIN, most)
        return found if isinstance(found, Retry) else list(map(self._measure, found[1]))

    def _measure(self, sound: Floats) -> Measure:
        features = self._encoder(self._front_end(sound))
        signature = 10 / np.log(10) * _SIGNATURE(sound).mean(axis=0)
        return Measure(features[None], signature[None], len(sound) / self.rate, quality.CLEAN)
