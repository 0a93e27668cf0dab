"""Each person's pieces of sound, described once, before anything is fitted to the sensor."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import scipy.fft

from app.audio.quality import Retry
from app.audio.stereo import is_mono
from app.audio.units import Decibels, Floats
from app.biometrics.modalities.protocol import SensorModality
from app.biometrics.sensor import Measure
from app.errors import EarmarkError, Problem
from app.manifest import Row
from training.calibration.trials import spread
from training.data.captures import read_clip
from training.data.channels import with_noise
from training.data.scenes import Scene
from training.data.splits import with_roles
from training.progress import console, track

# Sensors that are too like this one to be told from it: how far each one's response differs.
_LOOKALIKES: tuple[Decibels, ...] = (1, 1, 2, 2)
# How much two units of one model, or two placings of one unit, are taken to differ.
_UNITS: Decibels = 0.7
_MOST_CLIPS = 96


@dataclass(frozen=True)
class Takes:
    enrolling: list[Measure]
    probing: list[Measure]

    @property
    def both(self) -> list[Measure]:
        return self.enrolling + self.probing


@dataclass(frozen=True)
class Measured:
    """One person: as recorded, through a unit that differs for each clip, and on each lookalike."""

    recorded: Takes
    varied: Takes
    lookalikes: list[Takes]


def measure_people(modality: SensorModality, rows: Sequence[Row]) -> list[Measured]:
    people: dict[tuple[str, str], list[Row]] = {}
    for row in rows:
        people.setdefault(row.who, []).append(row)
    rng, faults, measured = np.random.default_rng(0), Counter[str](), []
    curves = [_curve(size, rng) for size in _LOOKALIKES]
    lookalikes: list[Scene] = [partial(_coloured, curve=curve) for curve in curves]
    lookalikes.append(lambda clip: _noisy(clip, modality.noisiest, rng))

    def varied_unit(clip: Floats) -> Floats:
        snr = modality.noisiest + rng.uniform(0, 40)
        return _noisy(_coloured(clip, _curve(_UNITS, rng)), snr, rng)

    for own in track(list(people.values()), "Measuring"):
        clips = [_read(modality, with_roles(own), role) for role in ("enroll", "probe")]
        takes = partial(_takes, modality, clips)
        recorded = takes(lambda clip: clip, _MOST_CLIPS, faults)
        varied = takes(varied_unit, 24, Counter())
        others = [takes(scene, 12, Counter()) for scene in lookalikes]
        measured += [Measured(recorded, varied, others)] if len(recorded.both) > 1 else []
    for fault, count in faults.items():
        console.print(f"Clips left out as {fault}: {count}")
    return measured


def _read(modality: SensorModality, rows: list[Row], role: str) -> list[Floats]:
    own, clips = [row for row in rows if row.role == role], []
    for row in (own[at] for at in spread(len(own), _MOST_CLIPS)):
        try:
            clip = read_clip(modality, row)
        except Problem as problem:
            raise EarmarkError(f"{row.path}: {problem.detail}") from problem
        # Or the noise that is added to each would make two ears of one.
        clips.append(clip[:1] if is_mono(clip) else clip)
    return clips


def _takes(
    modality: SensorModality,
    clips: list[list[Floats]],
    scene: Scene,
    most: int,
    faults: Counter[str],
) -> Takes:
    found: list[list[Measure]] = [[], []]
    for own, measures in zip(clips, found, strict=True):
        for at in spread(len(own), most):
            pieces = modality.measures(scene(own[at]), -(-most // len(own)))
            if isinstance(pieces, Retry):
                faults[pieces] += 1
            else:
                measures += pieces
    return Takes(*found)


def _curve(size: Decibels, rng: np.random.Generator) -> Floats:
    """A smooth random response in decibels, from 0 to the Nyquist rate."""
    orders = np.arange(1, 13)
    waves = np.cos(np.pi * np.outer(orders, np.linspace(0, 1, 256)))
    return np.asarray(rng.normal(0, size / orders**0.5) @ waves, np.float32)


def _coloured(clip: Floats, curve: Floats) -> Floats:
    size = scipy.fft.next_fast_len(clip.shape[1], real=True)
    gains = np.interp(np.linspace(0, 255, size // 2 + 1), np.arange(256), 10 ** (curve / 20))
    coloured = scipy.fft.irfft(scipy.fft.rfft(clip, size) * gains.astype(np.float32), size)
    return np.asarray(coloured[:, : clip.shape[1]], np.float32)


def _noisy(clip: Floats, snr: Decibels, rng: np.random.Generator) -> Floats:
    return with_noise(clip, rng.standard_normal(clip.shape, np.float32), snr)
