"""Is this the subject?"""

import math
from dataclasses import dataclass
from datetime import datetime
from functools import partial

from sqlalchemy import Connection

from app.audio.quality import Retry
from app.biometrics.calibration import threshold_for
from app.biometrics.fusion import fuse
from app.errors import Code, Problem
from app.flows import challenges, lockout, policy, screen
from app.flows.attempt import Attempt
from app.flows.comparison import Comparison, Part
from app.flows.hearing import Hearing
from app.flows.lookup import bundles_of, known
from app.flows.requests import VerifyRequest
from app.flows.results import VETO_ADVICE, Outcome, PartResult, Screening, Verification
from app.flows.service import Caller, Service
from app.store import challenges as stored_challenges
from app.store import profiles, subjects
from app.store.audit import Event


@dataclass(frozen=True)
class _Heard:
    request: VerifyRequest
    parts: list[Part]
    # The modalities that can carry the decision.
    deciding: list[str]
    threshold: float
    watchlist: Screening


def verify(
    service: Service, caller: Caller, request: VerifyRequest, idempotency_key: str | None = None
) -> Outcome:
    if caller.token and set(request.clips) != set(wanted := caller.token.grant.modalities):
        raise Problem(Code.FORBIDDEN, f"The token is for {' and '.join(wanted)}, and nothing else.")
    attempt = Attempt(service, caller, request, idempotency_key)
    with attempt.refusals_audited(Event.VERIFY):
        return _verify(attempt, request)


def _verify(attempt: Attempt, request: VerifyRequest) -> Outcome:
    service, caller, now = attempt.service, attempt.caller, attempt.service.clock()
    with service.database.read() as connection:
        # Read first: if a twin has just locked the subject, its result is then found too.
        subject = subjects.find(connection, caller.tenant, request.subject_id)
        if first := attempt.first_result(connection):
            return first
        subject = known(subject)
        lockout.require_unlocked(subject, now)
        shelf = service.library.shelf(connection)
        bundles = bundles_of(shelf, caller.tenant, subject, request.clips, now)
        prompts = challenges.prompts_of(
            connection, caller, subject, request.challenge_id, bundles, now
        )
        # A profile of an older encoder moves to the current one, so both hear the clips.
        newer = {
            name: shelf.successor(bundle, caller.tenant.target_fmr)
            for name, bundle in bundles.items()
        }
    fmr = policy.fmr_for(caller, request.target_fmr)
    deciding = policy.deciding(bundles, prompts, request.passphrase, fmr)

    hearings = {name: Hearing(request, name, False, prompts.get(name)) for name in bundles}
    parts = [
        Part.hear(hearings[name], bundle, newer[name] if caller.tenant.learning else None)
        for name, bundle in bundles.items()
    ]
    watchlist = screen.on_watchlist(service, caller.tenant, list(hearings.values()))
    heard = _Heard(request, parts, deciding, threshold_for(fmr), watchlist)
    return attempt.settle(partial(_decide, attempt, heard))


def _decide(attempt: Attempt, heard: _Heard, connection: Connection, now: datetime) -> Verification:
    """The subject's row is held throughout, so parallel attempts are compared one at a time."""
    caller, request = attempt.caller, heard.request
    subject = known(subjects.lock(connection, caller.tenant, request.subject_id))
    lockout.require_unlocked(subject, now)
    challenges.prompts_of(connection, caller, subject, request.challenge_id, request.clips, now)
    held = profiles.of_subject(connection, caller.tenant, subject.ref, now)

    score: float | None = None
    reason: str | None
    if unjudged := [part for part in heard.parts if isinstance(part.probe, Retry)]:
        results = [part.unscored() for part in heard.parts]
        decision, reason, advice = "retry", unjudged[0].unscored().reason, unjudged[0].advice
    else:
        comparisons = [Comparison(part, held, request.passphrase) for part in heard.parts]
        results = [comparison.result for comparison in comparisons]
        scores = {one.result.modality: one.score for one in comparisons}
        score = fuse([scores.pop(name) for name in heard.deciding], list(scores.values()))
        reason = next((result.reason for result in results if result.reason), None)
        advice = VETO_ADVICE.get(reason or "")
        reason = reason or (None if score >= heard.threshold else "below_threshold")
        decision = "reject" if reason else "accept"
        if request.challenge_id:
            stored_challenges.spend(connection, request.challenge_id)
        if reason:
            lockout.count_failure(attempt.service, connection, caller, subject, now)
        else:
            lockout.clear_failures(connection, subject)
            for comparison in comparisons:
                comparison.accepted(attempt, connection, now)

    facts = _facts(heard, results) | {"reason": reason, "score": score}
    entry_id = caller.audit(
        connection,
        Event.VERIFY,
        now,
        subject.ref,
        decision,
        **facts,
        **heard.watchlist.for_audit(),
        challenge_id=request.challenge_id,
        passphrase=request.passphrase or None,
    )
    measured = min(part.bundle.spec.calibration.measured for part in heard.parts)
    return Verification.model_validate(
        facts
        | {
            "id": entry_id,
            "at": now,
            "subject_id": request.subject_id,
            "decision": decision,
            "advice": advice,
            "extrapolated": heard.threshold + math.log10(len(heard.deciding)) > measured,
            "parts": results,
            "watchlist": heard.watchlist,
        }
    )


def _facts(heard: _Heard, results: list[PartResult]) -> dict[str, object]:
    return {
        "modality": "+".join(result.modality for result in results),
        "model": "+".join(result.model for result in results),
        "threshold": heard.threshold,
    }
