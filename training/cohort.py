"""The background of other voices that scores are normalised against."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.audio.units import Floats
from app.biometrics.modalities.protocol import Heard, Modality
from app.biometrics.profile import unit
from app.biometrics.verifiers import Cosine, CosineSettings
from app.errors import EarmarkError
from app.manifest import Row
from training.data.clips import RATE, crop, read_mono
from training.data.scenes import simulated_scenes
from training.data.splits import by_corpus, by_person
from training.progress import track

# No entry is one person's template: each is the mean of this many people.
PEOPLE_PER_ENTRY = 3
_NEAREST = 50
_CLIPS_PER_CORPUS = 300
_CLIPS_PER_PERSON = 4


@dataclass(frozen=True)
class Cohort:
    settings: CosineSettings
    entries: Floats
    corpora: list[str]

    def without(self, corpus: str) -> Floats:
        """What recordings like that corpus's meet where the cohort has nothing like them."""
        others = self.entries[np.array(self.corpora) != corpus]
        return others if len(others) >= _NEAREST else self.entries


def build_cohort(modality: Modality, rows: Sequence[Row]) -> Cohort:
    rng = np.random.default_rng(0)
    chosen = [row for corpus in by_corpus(rows).values() for row in _sample(corpus, rng)]
    clips = [_excerpt(row, rng) for row in chosen]
    groups = defaultdict(list)
    for name, scene in track(
        list(simulated_scenes(0, one_far_room=False).items()), "Building the cohort"
    ):
        for row, clip in zip(chosen, clips, strict=True):
            if isinstance(probe := modality.probe([scene(clip)[None]]), Heard):
                groups[row.corpus, name].append((row.who, probe.embedding.vector))
    if all(len(dict(heard)) < PEOPLE_PER_ENTRY for heard in groups.values()):
        raise EarmarkError(
            f"A cohort needs clear recordings from {PEOPLE_PER_ENTRY} `train` people."
        )

    vectors = np.stack([vector for heard in groups.values() for _, vector in heard])
    centre = vectors.mean(axis=0)
    mixed = [
        (corpus, entry)
        for (corpus, _), heard in groups.items()
        for entry in _mix_neighbours([(who, unit(vector - centre)) for who, vector in heard])
    ]
    # Rounded to what the bundle stores.
    entries = np.stack([entry for _, entry in mixed]).astype(np.float16).astype(np.float32)
    settings = CosineSettings(nearest=_NEAREST, typical=0, centre=centre.astype(float).round(5))
    typical = float(np.median(Cosine(settings, entries).commonness(vectors)))
    return Cohort(settings.model_copy(update={"typical": typical}), entries, [c for c, _ in mixed])


def _sample(rows: list[Row], rng: np.random.Generator) -> list[Row]:
    """Spread over as many people as the corpus has."""
    ranked = [
        (turn, rng.random(), own[index])
        for own in by_person(rows).values()
        for turn, index in enumerate(rng.permutation(len(own))[:_CLIPS_PER_PERSON])
    ]
    return [row for *_, row in sorted(ranked, key=lambda entry: entry[:2])[:_CLIPS_PER_CORPUS]]


def _excerpt(row: Row, rng: np.random.Generator) -> Floats:
    samples = read_mono(row.path)
    return crop(samples, min(len(samples), 4 * RATE), rng)


def _mix_neighbours(heard: list[tuple[tuple[str, str], Floats]]) -> list[Floats]:
    """Mixing voices that are alike gives an entry that is still like a voice."""
    vectors = np.stack([vector for _, vector in heard])
    unused = np.ones(len(heard), bool)
    entries = []
    for first in range(len(heard)):
        if not unused[first]:
            continue
        members: dict[tuple[str, str], int] = {}
        for index in np.argsort(-(vectors @ vectors[first])):
            if unused[index]:
                members.setdefault(heard[index][0], index)
            if len(members) == PEOPLE_PER_ENTRY:
                unused[list(members.values())] = False
                entries.append(unit(vectors[list(members.values())].mean(axis=0)))
                break
    return entries
