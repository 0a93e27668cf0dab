"""Clips of a fixed set of people, and how to divide them between training and testing."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.audio.units import Floats, Seconds
from app.errors import EarmarkError
from app.manifest import Row
from training.data.channels import Rng
from training.data.clips import RATE, Recordings
from training.data.splits import by_corpus, by_person

_TESTED_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Clip:
    """A recording, or a piece of one."""

    row: Row
    samples: Floats


# It gives each clip's logits, with people numbered as `people_of` does.
Model = Callable[[Sequence[Clip]], Floats]


@dataclass(frozen=True)
class Split:
    training: list[Clip]
    test: list[Clip]

    @property
    def shared_sessions(self) -> str:
        """A room and a microphone give a person away, even in another recording."""
        trained = {(clip.row.who, clip.row.session) for clip in self.training}
        same = {clip.row.who for clip in self.test if (clip.row.who, clip.row.session) in trained}
        return (
            f"{len(same)} of {len(grouped(self.test))} people are tested in a session that trains"
        )


def choose_people(rows: Sequence[Row], most: int | None = None) -> list[Row]:
    """Of one corpus, the people with the largest files among those who have several."""
    able = [own for own in by_person(rows).values() if len(own) > 1]
    if len(able) < 2:
        raise EarmarkError(
            f"This study needs two people or more, each with two recordings or more. "
            f"{rows[0].corpus} has {len(able)}."
        )
    able.sort(key=lambda own: -sum(row.path.stat().st_size for row in own))
    return [row for own in able[:most] for row in own]


def held_back(rows: Sequence[Row]) -> set[Row]:
    """Each person's probes. Without both roles, their last sessions, or else their last files."""
    tested: set[Row] = set()
    for own in (own for part in by_corpus(rows).values() for own in by_person(part).values()):
        sessions = list(dict.fromkeys(row.session for row in own))
        if {"enroll", "probe"} <= {row.role for row in own}:
            tested.update(row for row in own if row.role == "probe")
        elif len(sessions) > 1:
            tested.update(row for row in own if row.session in sessions[-_tested(sessions) :])
        else:
            tested.update(own[-_tested(own) :])
    return tested


def clips_of(recordings: Recordings) -> list[Clip]:
    """`recordings` must have been read with `separate`."""
    return [
        Clip(row, np.divide(samples, 32768, dtype=np.float32))
        for rows, stretches in zip(recordings.rows, recordings.stretches, strict=True)
        for row, samples in zip(rows, stretches, strict=True)
    ]


def cut(clips: Sequence[Clip], seconds: Seconds) -> list[Clip]:
    """Pieces that don't overlap. A remainder is dropped, unless it is the whole clip."""
    length = round(seconds * RATE)
    return [
        Clip(clip.row, clip.samples[start : start + length])
        for clip in clips
        for start in range(0, max(1, len(clip.samples) - length + 1), length)
    ]


def grouped(clips: Sequence[Clip]) -> dict[tuple[str, str], list[Clip]]:
    """By person, in order of corpus and name."""
    people = defaultdict(list)
    for clip in clips:
        people[clip.row.who].append(clip)
    return dict(sorted(people.items()))


def people_of(clips: Sequence[Clip]) -> NDArray[np.intp]:
    """Each clip's person, numbered in the order of `grouped`."""
    numbers = {who: number for number, who in enumerate(grouped(clips))}
    return np.array([numbers[clip.row.who] for clip in clips])


def by_recording(clips: Sequence[Clip], tested: set[Row]) -> Split:
    training = [clip for clip in clips if clip.row not in tested]
    return Split(training, [clip for clip in clips if clip.row in tested])


def at_random(clips: Sequence[Clip], rng: Rng, most: int | None = None) -> Split:
    """Test on a fifth of up to `most` clips a person. A recording's pieces fall on both sides."""
    split = Split([], [])
    for own in grouped(clips).values():
        drawn = [own[index] for index in rng.permutation(len(own))[:most]]
        split.test.extend(drawn[: _tested(drawn)])
        split.training.extend(drawn[_tested(drawn) :])
    return split


def _tested(items: Sequence[object]) -> int:
    return max(1, round(_TESTED_SHARE * len(items)))
