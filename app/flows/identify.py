"""Who is this? It changes no profile, counter or fingerprint."""

from datetime import datetime

from app.biometrics.calibration import threshold_for
from app.biometrics.gallery import why_no_match
from app.flows import policy
from app.flows.hearing import Hearing
from app.flows.requests import IdentifyRequest
from app.flows.results import Candidate, Identification, NoMatch
from app.flows.search import Fit, Found, search
from app.flows.service import Caller, Service
from app.store.audit import Event


def identify(service: Service, caller: Caller, request: IdentifyRequest) -> Identification:
    fmr = policy.fmr_for(caller, request.target_fmr)
    hearing = Hearing(request, request.modality, enrolling=False)
    found = search(service, caller.tenant, hearing, request.top_k, request.among)
    threshold, now = threshold_for(fmr, found.searched), service.clock()
    reason = found.retry or _why_not(found, threshold, now)
    match = None if reason else found.ranked[0]
    decision = "retry" if found.retry else "match" if match else "no_match"
    with service.database.write() as connection:
        entry_id = caller.audit(
            connection,
            Event.IDENTIFY,
            now,
            match.subject.ref if match else None,
            decision,
            modality=request.modality,
            reason=reason,
            score=match.score if match else None,
            threshold=threshold,
            searched=found.searched,
            models=[bundle.label for bundle in found.bundles],
        )
    return Identification(
        id=entry_id,
        at=now,
        modality=request.modality,
        decision=decision,
        reason=reason,
        advice=found.bundles[0].modality.advice[found.retry] if found.retry else None,
        subject_id=match.subject.subject_id if match else None,
        threshold=threshold,
        extrapolated=any(threshold > one.spec.calibration.measured for one in found.bundles),
        searched=found.searched,
        candidates=[_candidate(fit, now) for fit in found.ranked[: request.top_k]],
    )


def _why_not(found: Found, threshold: float, now: datetime) -> NoMatch | None:
    if not found.ranked:
        return "empty_gallery"
    # Said whatever their score, or the reason would tell an attacker when a clip passes.
    if found.ranked[0].subject.is_locked(now):
        return "locked"
    return why_no_match([fit.score for fit in found.ranked], threshold, found.trusted)


def _candidate(fit: Fit, now: datetime) -> Candidate:
    locked = fit.subject.is_locked(now)
    score = None if locked else fit.score
    return Candidate(subject_id=fit.subject.subject_id, score=score, locked=locked)
