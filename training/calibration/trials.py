"""Comparisons among calibration people, with both sides in the same surroundings."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from app.audio.units import Doubles, Mask
from app.biometrics.calibration import conditions
from app.biometrics.matcher import Matcher
from app.biometrics.modalities.protocol import Modality
from app.biometrics.profile import Embedding, Template, each_part, pooled
from training.evaluation.metrics import Curve, Scores

# How many pieces a probe may join, and how many such probes one person gives at most.
PROBE_SIZES = {1: 24, 2: 8, 3: 8, 5: 4, 8: 3}


@dataclass(frozen=True)
class Cell:
    """The trials of one corpus, scene, probe size and profile size, all as flat arrays."""

    corpus: str
    similarities: Doubles
    terms: dict[str, Doubles]
    people: NDArray[np.intp]
    parts: int
    # Each corpus keeps the promise, give or take `allowance` times. A named scene is also checked.
    scene: str = ""
    allowance: float = 1
    is_attack: bool = False

    def where(self, keep: Mask) -> Self:
        terms = {name: term[keep] for name, term in self.terms.items()}
        return replace(
            self, similarities=self.similarities[keep], terms=terms, people=self.people[:, keep]
        )

    @property
    def genuine(self) -> Mask:
        return np.asarray(self.people[0] == self.people[1])


@dataclass(frozen=True)
class Listened:
    """One person in one scene: the pieces that they enrol with, and probes by size."""

    person: int
    enrolled: list[Embedding]
    probes: dict[int, list[Embedding]]

    @classmethod
    def of(
        cls, modality: Modality, person: int, enrolled: list[Embedding], pieces: list[Embedding]
    ) -> Self:
        """Pieces change roles where there is too little to enrol, or nothing to probe with."""
        if not (pieces and modality.needed(enrolled).nothing):
            both = enrolled + pieces
            enrolled = least_that_enrols(modality, both[:-1])
            pieces = both[len(enrolled) :]
        probes = {
            size: [
                pooled(pieces[start : start + size])
                for start in size * spread(len(pieces) // size, most)
            ]
            for size, most in PROBE_SIZES.items()
        }
        return cls(person, enrolled, probes)

    def templates(self, matcher: Matcher) -> tuple[Template, Template] | None:
        """Of the smallest profile that would enrol, and of the largest."""
        if not (least := least_that_enrols(matcher.modality, self.enrolled)):
            return None
        most = matcher.profile(self.enrolled).template
        return most if len(least) == len(self.enrolled) else matcher.template(least), most


def spread(count: int, most: int) -> NDArray[np.intp]:
    """Up to `most` of `count` places, evenly apart."""
    return np.linspace(0, count - 1, min(most, count)).astype(np.intp)


def least_that_enrols(modality: Modality, pieces: list[Embedding]) -> list[Embedding]:
    prefixes = (pieces[:count] for count in range(1, len(pieces) + 1))
    return next((prefix for prefix in prefixes if modality.needed(prefix).nothing), [])


def compare(
    matcher: Matcher, corpus: str, group: Sequence[Listened], largest_only: bool = False
) -> Iterator[Cell]:
    """Everyone against everyone, themselves included."""
    enrolled = {one.person: both for one in group if (both := one.templates(matcher))}
    for templates in list(zip(*enrolled.values(), strict=True))[largest_only:]:
        for size in group[0].probes:
            whole = [(one.person, probe) for one in group for probe in one.probes[size]]
            for probes in filter(None, _by_parts(whole, matcher.modality.parts)):
                yield from cells(
                    matcher, corpus, list(zip(enrolled, templates, strict=True)), probes
                )


def cells(
    matcher: Matcher,
    corpus: str,
    owned: Sequence[tuple[int, Template]],
    spoken: Sequence[tuple[int, Embedding]],
) -> Iterator[Cell]:
    """One for each number of parts compared."""
    (owners, templates), (speakers, probes) = zip(*owned, strict=True), zip(*spoken, strict=True)
    people = np.stack(np.meshgrid(owners, speakers, indexing="ij"))
    similarities, terms = matcher.similarities(templates, probes), conditions(templates, probes)
    shared = matcher.parts_shared(templates, probes)
    for parts in np.unique(shared[shared > 0]).tolist():
        yield Cell(corpus, similarities, terms, people, parts).where(shared == parts)


def impostors(trials: Sequence[Cell]) -> list[Cell]:
    return [cell.where(~cell.genuine) for cell in trials if not cell.genuine.all()]


def curve_of(trials: Sequence[Cell]) -> Curve:
    values = np.concatenate([cell.similarities for cell in trials])
    people = np.concatenate([cell.people for cell in trials], axis=1)
    genuine = people[0] == people[1]
    return Curve(*(Scores(values[own], people[:, own]) for own in (genuine, ~genuine)))


def _by_parts(
    probes: list[tuple[int, Embedding]], parts: int
) -> Iterator[list[tuple[int, Embedding]]]:
    """The probes as they are and, where they have several parts, as each part alone."""
    yield probes
    if parts > 1:
        yield [(person, part) for person, probe in probes for part in each_part(probe, parts)]
