"""Closed-set identification of a group of speakers, by functionals or by the served embedding."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from app.audio.units import Doubles, Floats, Mask
from app.biometrics.bundle import Bundle
from app.biometrics.modalities.protocol import Heard
from app.biometrics.profile import Embedding
from app.manifest import Row
from training.classical.classifiers import Effort, Windows, classify
from training.classical.functionals import functionals
from training.classical.occasions import Protocol, Speaker
from training.data.clips import read_mono
from training.evaluation.metrics import People
from training.progress import track


@dataclass(frozen=True)
class Outcome:
    """`scores` is (probes, people)."""

    scores: Doubles
    people: People
    states: People

    def in_state(self, state: int) -> Self:
        own = self.states == state
        return type(self)(self.scores[own], self.people[own], self.states[own])

    def joined(self) -> Self:
        """Each person's probes in one state, as one long probe."""
        keys, group = np.unique([self.people, self.states], axis=1, return_inverse=True)
        scores = [self.scores[group == one].mean(axis=0) for one in range(keys.shape[1])]
        return type(self)(np.stack(scores), keys[0], keys[1])

    def balanced_accuracy(self) -> float:
        """The mean over people of their recall."""
        return self._mean_right(self.people)

    def mean_precision(self) -> float:
        """What the paper's formula gives. Someone who is never named counts as zero."""
        return self._mean_right(self.scores.argmax(axis=1))

    def _mean_right(self, groups: People) -> float:
        right, size = self.scores.argmax(axis=1) == self.people, self.scores.shape[1]
        shares = np.bincount(groups, right, size) / np.bincount(groups, minlength=size).clip(1)
        return float(shares[np.unique(self.people)].mean())


class Listener:
    """Describes each clip once. `usable` are those that pass the bundle's gate."""

    def __init__(self, bundle: Bundle, rows: Sequence[Row]) -> None:
        self._bundle = bundle
        self._embeddings: dict[Row, Embedding] = {}
        self._functionals: dict[Row, Floats] = {}
        self.feature_names: list[str] = []
        for row in track(rows, "Describing the clips"):
            heard = bundle.modality.probe([read_mono(row.path)[None]])
            if isinstance(heard, Heard) and heard.speech is not None:
                self._embeddings[row] = heard.embedding
                self._functionals[row], self.feature_names = functionals(heard.speech)
        self.usable = list(self._embeddings)

    def enrolled(self, group: Sequence[Speaker], protocol: Protocol) -> Windows:
        return self._windows([speaker.enrolling(protocol) for speaker in group])

    def by_functionals(
        self,
        group: Sequence[Speaker],
        protocol: Protocol,
        classifier: str,
        kept: Mask,
        effort: Effort,
    ) -> Outcome:
        probes = self._windows([speaker.probes for speaker in group])
        return _outcome(
            group, classify(classifier, kept, self.enrolled(group, protocol), probes, effort)
        )

    def by_embedding(self, group: Sequence[Speaker], protocol: Protocol) -> Outcome:
        templates = [
            self._bundle.matcher.template(
                [self._embeddings[row] for row in one.enrolling(protocol)]
            )
            for one in group
        ]
        probes = [self._embeddings[row] for speaker in group for row in speaker.probes]
        return _outcome(group, self._bundle.scores(templates, probes).T)

    def _windows(self, people: Sequence[Sequence[Row]]) -> Windows:
        features = [self._functionals[row] for own in people for row in own]
        clips = np.repeat(range(len(features)), [len(one) for one in features])
        return Windows(np.concatenate(features), _owners(people)[clips], clips)


def _owners(people: Sequence[Sequence[Row]]) -> People:
    return np.repeat(range(len(people)), [len(own) for own in people])


def _outcome(group: Sequence[Speaker], scores: Doubles) -> Outcome:
    states = np.concatenate([speaker.states for speaker in group])
    return Outcome(scores, _owners([speaker.probes for speaker in group]), states)
