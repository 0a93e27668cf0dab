"""Ranking a tenant's subjects for some clips."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.audio.quality import Retry
from app.biometrics.bundle import Bundle
from app.biometrics.profile import Embedding, Template
from app.flows.hearing import Hearing
from app.flows.service import Service
from app.store import profiles, subjects
from app.store.subjects import Subject
from app.store.tenants import Tenant

# The scan ranks by cosine and the verifier may rank otherwise, so it passes on more than is asked.
SPARE_CANDIDATES = 24


@dataclass(frozen=True)
class Fit:
    subject: Subject
    score: float


@dataclass(frozen=True)
class Found:
    """`bundles` are those of the profiles searched; failing any, the one that suits the clips."""

    bundles: list[Bundle]
    searched: int
    left_out: int
    ranked: list[Fit]
    retry: Retry | None

    @property
    def trusted(self) -> float:
        return min(bundle.spec.calibration.trusted for bundle in self.bundles)


def search(
    service: Service, tenant: Tenant, hearing: Hearing, count: int, among: Sequence[str] = ()
) -> Found:
    """At least the best `count`. Profiles of another sensor than the clips' are left out."""
    now = service.clock()
    with service.database.read() as connection:
        shelf = service.library.shelf(connection)
        current = shelf.current(hearing.modality)
        if among:
            refs = subjects.refs_of(connection, tenant, among)
            held = profiles.templates_of(connection, tenant, refs, now)
            sizes = dict(Counter(one.space for one in held))
        else:
            galleries = service.galleries.of(connection, tenant, now)
            sizes = galleries.sizes()
        spaces = {row.space for row in shelf.rows if row.modality == hearing.modality} & set(sizes)
        bundles = [shelf.for_space(space) for space in sorted(spaces)]

    bundles = hearing.that_know(bundles)
    searched = sum(sizes[bundle.space] for bundle in bundles)
    left_out = sum(sizes[space] for space in spaces) - searched
    bundles = bundles or [hearing.best_of(current)]
    probes = {bundle: hearing.embedding(bundle) for bundle in bundles}
    retry = next((probe for probe in probes.values() if isinstance(probe, Retry)), None)
    heard = {bundle: probe for bundle, probe in probes.items() if isinstance(probe, Embedding)}
    if retry or not searched:
        return Found(bundles, searched, left_out, [], retry)
    if among:
        shortlist = [one.id for one in held]
    else:
        wanted = 2 * count + SPARE_CANDIDATES
        shortlist = [
            profile_id
            for bundle, probe in heard.items()
            for profile_id in galleries.nearest(bundle.space, probe.vector, wanted)
        ]
    with service.database.read() as connection:
        return Found(
            bundles, searched, left_out, _rank(connection, tenant, shortlist, heard, now), None
        )


def _rank(
    connection: Connection,
    tenant: Tenant,
    shortlist: list[str],
    heard: dict[Bundle, Embedding],
    now: datetime,
) -> list[Fit]:
    """Each candidate is read afresh, so an erased subject is never named."""
    by_space = defaultdict(list)
    for stored in profiles.templates(connection, tenant, shortlist, now):
        by_space[stored.space].append(stored)
    scores: dict[str, float] = {}
    for bundle, probe in heard.items():
        if found := by_space[bundle.space]:
            templates = [Template.model_validate_json(one.content) for one in found]
            column = bundle.scores(templates, [probe])[:, 0].tolist()
            scores.update(zip([one.subject_ref for one in found], column, strict=True))
    owners = subjects.by_ref(connection, tenant, list(scores))
    fits = [Fit(subject, scores[ref]) for ref, subject in owners.items()]
    return sorted(fits, key=lambda fit: (-fit.score, fit.subject.ref))
