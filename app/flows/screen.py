"""Looking for a request's person on the watchlist, and among the other subjects."""

import math
from collections.abc import Sequence

from app.biometrics.bundle import Bundle
from app.biometrics.calibration import threshold_for
from app.biometrics.profile import Embedding, parts_heard
from app.flows.hearing import Hearing
from app.flows.results import Hit, Screening
from app.flows.search import SPARE_CANDIDATES, search
from app.flows.service import Service
from app.flows.watchlists import Watchlist
from app.store.tenants import Tenant

_MOST_HITS = 5


def on_watchlist(service: Service, tenant: Tenant, hearings: Sequence[Hearing]) -> Screening:
    if not tenant.watchlist_revision:
        return Screening(status="clear")
    by_modality = {hearing.modality: hearing for hearing in hearings}
    with service.database.read() as connection:
        watchlist = service.watchlists.of(connection, tenant)
        shelf = service.library.shelf(connection)
        spaces = {row.space for row in shelf.rows if row.modality in by_modality}
        bundles = [shelf.for_space(space) for space in spaces & watchlist.by_space.keys()]
    if not watchlist.entries:
        return Screening(status="clear")

    hits, searched, trusted, doubt = [], 0, math.inf, None
    for bundle in bundles:
        probe = by_modality[bundle.spec.modality].embedding(bundle)
        if isinstance(probe, Embedding):
            hits += _nearest(watchlist, bundle, probe)
            searched += _comparable(watchlist, bundle, probe)
            trusted = min(trusted, bundle.spec.calibration.trusted)
        elif probe:
            doubt = "not_judged"
    doubt = doubt or ("not_comparable" if searched < len(watchlist.entries) else None)
    return _screening(hits, searched, tenant.target_fmr, trusted, doubt)


def among_subjects(service: Service, tenant: Tenant, hearing: Hearing, own_id: str) -> Screening:
    """Whether the person is already enrolled in this modality under another id."""
    found = search(service, tenant, hearing, _MOST_HITS)
    others = [fit for fit in found.ranked if fit.subject.subject_id != own_id]
    hits = [
        Hit(id=fit.subject.ref, subject_id=fit.subject.subject_id, score=fit.score)
        for fit in others
    ]
    searched = found.searched - (len(found.ranked) - len(others))
    # Only an ear that the profile lacks scores exactly 0.
    skipped = found.left_out or any(fit.score == 0 for fit in others)
    doubt = "not_judged" if found.retry else "not_comparable" if skipped else None
    return _screening(hits, searched, tenant.target_fmr, found.trusted, doubt)


def _nearest(watchlist: Watchlist, bundle: Bundle, probe: Embedding) -> list[Hit]:
    ids = watchlist.by_space[bundle.space].nearest(probe.vector, SPARE_CANDIDATES)
    entries = [watchlist.entries[one][1] for one in ids]
    scores = bundle.scores([entry.template for entry in entries], [probe])[:, 0]
    return [
        Hit(id=one, label=entry.label, score=score)
        for one, entry, score in zip(ids, entries, scores, strict=True)
    ]


def _comparable(watchlist: Watchlist, bundle: Bundle, probe: Embedding) -> int:
    """An entry of a left ear says nothing of a right one."""
    if parts_heard([probe], bundle.modality.parts).all():
        return len(watchlist.by_space[bundle.space])
    own = [entry.template for space, entry in watchlist.entries.values() if space == bundle.space]
    return int((bundle.matcher.parts_shared(own, [probe]) > 0).sum())


def _screening(
    hits: list[Hit], searched: int, fmr: float, trusted: float, doubt: str | None
) -> Screening:
    """`doubt` is why finding nobody would prove nothing."""
    threshold = threshold_for(fmr, searched)
    hits = sorted((hit for hit in hits if hit.score >= threshold), key=lambda hit: -hit.score)
    reason = "gallery_too_large" if threshold > trusted else None if hits else doubt
    status = "undecided" if reason else "hit" if hits else "clear"
    facts = {"searched": searched, "threshold": threshold, "hits": hits[:_MOST_HITS]}
    return Screening.model_validate({"status": status, "reason": reason, **facts})
