"""Decoded recordings, kept in one file that every training process maps."""

import hashlib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from app.audio.decode import decode
from app.audio.front_end import at_level
from app.audio.quality import loud_steps
from app.audio.stereo import sources
from app.audio.units import Floats
from app.errors import Code, EarmarkError, Problem
from app.manifest import Row
from training.progress import track

RATE = 16_000
_STEP = RATE // 50
_LOWEST_RATE = 4_000
_LONGEST_FILE = 4 * 3600


def read_mono(path: Path, one_speaker: bool = True) -> Floats:
    """Decode a file as the service would. It must hold some sound."""
    try:
        channels = decode(path.read_bytes(), RATE, _LONGEST_FILE, _LOWEST_RATE)
    except Problem as problem:
        why = (
            "It is over four hours long." if problem.code == Code.AUDIO_TOO_LONG else problem.detail
        )
        raise EarmarkError(f"{path}: {why}") from problem
    if channels.shape[1] < RATE // 10 or not np.isfinite(channels).all():
        raise EarmarkError(f"{path} holds no usable sound. Remove it.")
    if not one_speaker:
        return np.asarray(channels[channels.var(axis=1).argmax()])
    [samples, *other] = sources(channels, RATE, None)
    if other:
        raise EarmarkError(f"{path} has different sound on each side. Keep only the person's.")
    return samples


def crop(samples: NDArray[np.int16] | Floats, length: int, rng: np.random.Generator) -> Floats:
    """A random stretch; a short recording is repeated."""
    if len(samples) < length:
        return np.resize(np.roll(samples, rng.integers(len(samples))), length).astype(np.float32)
    start = rng.integers(len(samples) - length + 1)
    return samples[start : start + length].astype(np.float32)


class Recordings:
    """Each person's clips, without their long pauses.

    Speech is joined session by session. With `separate`, each clip stays a stretch of its own.
    """

    def __init__(
        self,
        rows: Sequence[Row],
        cache: Path,
        *,
        one_speaker: bool = True,
        separate: bool = False,
        trimmed: bool = True,
        shares: Mapping[str, float] | None = None,
    ) -> None:
        stretches = defaultdict(list)
        for row in rows:
            stretches[row.who, row.path if separate else row.session].append(row)
        listing = [(row.who, row.session, str(row.path), row.path.stat().st_size) for row in rows]
        self.digest = hashlib.sha256(repr((listing, separate, trimmed)).encode()).hexdigest()[:16]
        samples_file, ends_file = cache / f"{self.digest}.pcm", cache / f"{self.digest}.npy"
        if not ends_file.exists():
            cache.mkdir(parents=True, exist_ok=True)
            np.save(ends_file, _write(list(stretches.values()), samples_file, one_speaker, trimmed))
        samples = np.asarray(np.memmap(samples_file, np.int16, "r"))
        people, first_rows = defaultdict(list), defaultdict(list)
        for own, part in zip(
            stretches.values(), np.split(samples, np.load(ends_file)), strict=False
        ):
            people[own[0].who].append(part)
            first_rows[own[0].who].append(own[0])
        self.rows: list[list[Row]] = list(first_rows.values())
        self.people: list[tuple[str, str]] = list(people)
        self.stretches: list[list[NDArray[np.int16]]] = list(people.values())
        self.corpora, self.corpus_of = np.unique([who[0] for who in people], return_inverse=True)
        # Between drawing people equally and drawing seconds equally.
        self._weights = np.array([sum(map(len, parts)) ** 0.6 for parts in self.stretches])
        self._weights *= [(shares or {}).get(corpus, 1) for corpus, _ in people]
        self._odds = np.cumsum(self._weights)

    def draw_person(self, rng: np.random.Generator) -> int:
        return int(np.searchsorted(self._odds, rng.uniform(0, self._odds[-1])))

    def draw_neighbours(self, count: int, rng: np.random.Generator) -> list[int]:
        """People of one corpus, all different if it has enough."""
        [own] = np.nonzero(self.corpus_of == self.corpus_of[self.draw_person(rng)])
        shares = self._weights[own] / self._weights[own].sum()
        return [int(one) for one in rng.choice(own, count, replace=len(own) < count, p=shares)]

    def sample(self, person: int, length: int, rng: np.random.Generator) -> Floats:
        stretches = self.stretches[person]
        return crop(stretches[rng.integers(len(stretches))], length, rng) / np.float32(32768)


def _write(stretches: list[list[Row]], target: Path, one_speaker: bool, trimmed: bool) -> list[int]:
    ends = []
    with target.open("wb") as file:
        for rows in track(stretches, "Decoding"):
            for row in rows:
                samples = at_level(read_mono(row.path, one_speaker), -28)
                keep = np.repeat(loud_steps(samples, _STEP, margin=6), _STEP)
                kept = samples[: len(keep)][keep] if trimmed and keep.any() else samples
                file.write((np.clip(kept, -1, 1) * 32767).astype(np.int16).tobytes())
            ends.append(file.tell() // 2)
    return ends
