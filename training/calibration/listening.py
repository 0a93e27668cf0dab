"""Hearing the calibration people in the scenes that make strangers most alike."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from app.audio.units import Floats
from app.biometrics.matcher import Matcher
from app.biometrics.modalities.protocol import Heard, Modality, embeddings_in
from app.biometrics.profile import Embedding
from app.manifest import Row
from training.calibration.trials import Cell, Listened, cells
from training.data.clips import RATE, read_mono
from training.data.disguise import Surroundings
from training.data.scenes import Scene, clean, simulated_scenes
from training.data.splits import by_person, with_roles
from training.progress import track

# Each length of speech in seconds, and how many such probes one person gives at most.
_SPEECH_PROBES = {1: 8, 3: 10, 9: 3}
_MOST_SECONDS = 60
# Disguised impostors may pass 1% of the time. This aims well under that.
_DISGUISE_ALLOWANCE = 5
_DISGUISED_PER_VICTIM = 48


class Person:
    def __init__(self, number: int, rows: list[Row]) -> None:
        self.number, rows = number, with_roles(rows)
        self.enrolling, self.probing = (
            _clips([row for row in rows if row.role == role]) for role in ("enroll", "probe")
        )

    def by_role(self, modality: Modality, scene: Scene = clean) -> Listened:
        enrolled, pieces = (_pieces(modality, own, scene) for own in (self.enrolling, self.probing))
        return Listened.of(modality, self.number, enrolled, pieces)

    def speaking(self, modality: Modality, scene: Scene) -> Listened:
        """Only for impostor trials: all of the speech makes both the profile and the probes."""
        varied = [scene(clip) for clip in _first_seconds([*self.enrolling, *self.probing])]
        samples, probes = np.concatenate(varied), {}
        for seconds, most in _SPEECH_PROBES.items():
            length = seconds * RATE
            starts = np.linspace(0, len(samples) - length, min(most, len(samples) // length))
            tried = [modality.probe([samples[None, at : at + length]]) for at in starts.astype(int)]
            probes[seconds] = [probe.embedding for probe in tried if isinstance(probe, Heard)]
        return Listened(self.number, _pieces(modality, varied, clean), probes)


def people_in(rows: Sequence[Row], first_number: int) -> list[Person]:
    """The people of one corpus."""
    return [Person(*pair) for pair in enumerate(by_person(rows).values(), first_number)]


def in_each_scene(
    modality: Modality, people: Sequence[Person]
) -> Iterator[tuple[str, list[Listened]]]:
    listen = Person.speaking if modality.hears_words else Person.by_role
    for name, scene in track(list(simulated_scenes(seed=1).items()), "Calibrating"):
        yield name, [listen(person, modality, scene) for person in people]


def disguised(
    matcher: Matcher, people: Sequence[Person], heard: Sequence[Listened]
) -> Iterator[Cell]:
    """Impostors who have their victim's microphone and background, as far as a filter gives it."""
    rng, probing = np.random.default_rng(0), [person for person in people if person.probing]
    own = {person.number: Surroundings(person.probing) for person in probing}
    found: list[Cell] = []
    for victim, listened in track(list(zip(people, heard, strict=True)), "Disguising impostors"):
        others = [person for person in probing if person is not victim]
        if not others or not (templates := listened.templates(matcher)):
            continue
        target, probes = Surroundings(victim.enrolling), []
        for turn in range(_DISGUISED_PER_VICTIM):
            impostor = others[turn % len(others)]
            clips = [impostor.probing[at] for at in rng.permutation(len(impostor.probing))]
            clips = clips[: rng.choice([1, 1, 3])]
            # Each clip is equalised by itself, or by all of the impostor's.
            source = Surroundings(clips) if rng.random() < 0.5 else own[impostor.number]
            probe = matcher.modality.probe([target.lend(clip, source, rng)[None] for clip in clips])
            probes += [(impostor.number, probe.embedding)] if isinstance(probe, Heard) else []
        owned = [(victim.number, template) for template in templates]
        found += cells(matcher, "disguised", owned, probes) if probes else []
    return (replace(cell, allowance=_DISGUISE_ALLOWANCE, is_attack=True) for cell in found)


def _pieces(modality: Modality, clips: list[Floats], scene: Scene) -> list[Embedding]:
    return embeddings_in(modality.enrolment([scene(clip)[None] for clip in clips])) if clips else []


def _clips(rows: list[Row]) -> list[Floats]:
    return list(_first_seconds(read_mono(row.path) for row in rows))


def _first_seconds(clips: Iterable[Floats]) -> Iterator[Floats]:
    left = _MOST_SECONDS * RATE
    for clip in clips:
        yield clip[:left]
        if (left := left - len(clip)) < RATE:
            return
