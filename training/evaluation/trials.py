"""Enrol and probe one corpus with the code that serves."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from app.audio.quality import Retry
from app.audio.stereo import Channel
from app.audio.units import Doubles, Floats, Seconds
from app.biometrics.bundle import Bundle
from app.biometrics.enrolment import is_one_person
from app.biometrics.modalities.protocol import Heard, Setting, embeddings_in
from app.biometrics.profile import Embedding, Template, distinct, pooled
from app.biometrics.sensor import recognises
from app.errors import Code, Problem
from app.manifest import Row
from training.calibration.genuine import Honest
from training.calibration.trials import Listened, least_that_enrols
from training.data.captures import read_clip
from training.data.splits import by_person, with_roles
from training.progress import track

Reader = Callable[[Row], Floats]


@dataclass(frozen=True)
class Clip:
    row: Row
    verdict: str
    pieces: list[Embedding] = field(default_factory=list)

    @cached_property
    def embedding(self) -> Embedding | None:
        return Heard(self.pieces).embedding if self.pieces else None


@dataclass(frozen=True)
class Trials:
    """`scores` is (profiles, probes), and -inf where the profile or the probe was refused."""

    corpus: str
    clips: list[Clip]
    profiles: list[str]
    not_enrolled: dict[str, str]
    probes: list[Clip]
    scores: Doubles
    trusted: float


@dataclass(frozen=True)
class Plan:
    """How clips become enrolments and probes."""

    probe_seconds: Seconds | None = None
    joined: int = 1
    least: bool = False
    channel: Channel | None = None


AS_RECORDED = Plan()


def run_trials(
    bundle: Bundle, rows: Sequence[Row], read: Reader | None = None, plan: Plan = AS_RECORDED
) -> Trials:
    """`read` can stand in for decoding, to degrade the clips."""
    read = read or partial(read_clip, bundle.modality)
    corpus = rows[0].corpus
    clips: list[Clip] = []
    outcomes: dict[str, Template | str] = {}
    for person, own in track(list(by_person(rows).items()), f"Scoring {corpus}"):
        own = with_roles(own, bundle.modality.needed([]).clips)
        if enrolling := [row for row in own if row.role == "enroll"]:
            enrolled, outcomes[person] = _enrol(bundle, enrolling, read, plan)
            clips += enrolled
        clips += _probes(bundle, [row for row in own if row.role == "probe"], read, plan)

    probes = [clip for clip in clips if clip.row.role == "probe"]
    templates = {i: one for i, one in enumerate(outcomes.values()) if isinstance(one, Template)}
    judged = {i: clip.embedding for i, clip in enumerate(probes) if clip.embedding}
    scores = np.full((len(outcomes), len(probes)), -np.inf)
    if templates and judged:
        scores[np.ix_(list(templates), list(judged))] = bundle.scores(
            list(templates.values()), list(judged.values())
        )
    refused = {person: why for person, why in outcomes.items() if isinstance(why, str)}
    return Trials(
        corpus, clips, list(outcomes), refused, probes, scores, bundle.spec.calibration.trusted
    )


def honest_people(bundle: Bundle, trials: Trials) -> Iterator[Honest]:
    for number, person in enumerate(trials.profiles):
        own = [clip for clip in trials.clips if clip.row.person == person]
        enrolled, probing = (
            [piece for clip in own if clip.row.role == role for piece in clip.pieces]
            for role in ("enroll", "probe")
        )
        yield Honest(trials.corpus, bundle, Listened.of(bundle.modality, number, enrolled, probing))


def _enrol(
    bundle: Bundle, rows: list[Row], read: Reader, plan: Plan
) -> tuple[list[Clip], Template | str]:
    """Each clip's verdict, and the template or why there is none."""
    sounds, unread = {}, {}
    for row in rows:
        try:
            sounds[row] = read(row)
        except Problem as problem:
            unread[row] = problem.code
    if unread:
        # The service refuses the whole request.
        verdicts = [Clip(row, unread.get(row, "not_judged")) for row in rows]
        return verdicts, next(iter(unread.values()))
    try:
        heard = bundle.modality.enrolment(list(sounds.values()), Setting(plan.channel))
    except Problem as problem:
        return [Clip(row, problem.code) for row in rows], problem.code
    clips = [
        Clip(row, one) if isinstance(one, Retry) else Clip(row, "ok", one.embeddings)
        for row, one in zip(rows, heard, strict=True)
    ]
    embeddings = embeddings_in(heard)
    embeddings = embeddings and distinct(embeddings)
    if not (least := least_that_enrols(bundle.modality, embeddings)):
        return clips, Code.TOO_LITTLE_SOUND
    embeddings = least if plan.least else embeddings
    if not recognises(pooled(embeddings), enrolling=True):
        return clips, Code.UNKNOWN_SENSOR
    if not is_one_person(bundle, embeddings):
        return clips, Code.SEVERAL_PEOPLE
    return clips, bundle.matcher.profile(embeddings).template


def _probes(bundle: Bundle, rows: list[Row], read: Reader, plan: Plan) -> Iterator[Clip]:
    pieces = []
    for row in rows:
        try:
            clip = read(row)
        except Problem as problem:
            yield Clip(row, problem.code)
            continue
        length = round((plan.probe_seconds or 0) * bundle.modality.rate) or clip.shape[1] or 1
        starts = range(0, max(clip.shape[1] - length, 0) + 1, length)
        pieces += [(row, clip[:, start : start + length]) for start in starts]
    for start in range(0, len(pieces) - plan.joined + 1, plan.joined):
        (row, *_), sounds = zip(*pieces[start : start + plan.joined], strict=True)
        yield _probe(bundle, row, sounds, Setting(plan.channel))


def _probe(bundle: Bundle, row: Row, sounds: Sequence[Floats], setting: Setting) -> Clip:
    try:
        probe = bundle.modality.probe(sounds, setting)
    except Problem as problem:
        return Clip(row, problem.code)
    if isinstance(probe, Retry):
        return Clip(row, probe)
    if not recognises(probe.embedding, enrolling=False):
        return Clip(row, Code.UNKNOWN_SENSOR)
    return Clip(row, "ok", probe.embeddings)
