"""Short-lived tokens, so that a phone never holds an API key."""

from datetime import datetime, timedelta
from typing import Literal

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.errors import Code, Problem
from app.flows import challenges, kept, lockout, policy
from app.flows.lookup import (
    bundles_of,
    finished_profile,
    known,
    no_passphrase,
    opened,
    require_welcome,
)
from app.flows.requests import Grant, TokenRequest
from app.flows.results import Enrolment, Outcome, Verification
from app.flows.service import Caller, Service
from app.store import profiles, subjects, tokens
from app.store.audit import Event

FREE_RETRIES = 3
SPENT = "The token is spent, expired or revoked. Mint a new one."


class NewToken(BaseModel):
    id: str = Field(description="Keep this in the back end, to read the result.")
    token: str = Field(description="Give this to the phone.")
    challenge: challenges.Challenge | None = Field(description="And this, which it must answer.")
    expires_at: datetime


class TokenState(BaseModel):
    id: str
    status: Literal["pending", "completed", "exhausted", "expired"] = Field(
        description="Only `completed` has a verdict. `exhausted` means too many retries."
    )
    subject_id: str
    action: str
    modality: str
    context: str | None
    expires_at: datetime
    result: Outcome | None = Field(description="The latest result, with its score.")


def mint(service: Service, caller: Caller, request: TokenRequest) -> NewToken:
    tenant, now = caller.tenant, service.clock()
    grant, challenge = Grant(**dict(request)), None
    expires_at = now + timedelta(seconds=grant.seconds)
    with service.database.write() as connection:
        shelf = service.library.shelf(connection)
        shelf.current(grant.modality)
        subject = subjects.lock(connection, tenant, grant.subject_id)
        require_welcome(connection, tenant, grant.subject_id)
        if grant.action == "verify":
            subject = known(subject)
            lockout.require_unlocked(subject, now)
            fmr = policy.fmr_for(caller, grant.target_fmr)
            bundles = bundles_of(shelf, tenant, subject, grant.modalities, now)
            if grant.passphrase:
                held = profiles.of_subject(connection, tenant, subject.ref, now)
                if not any(opened(finished_profile(held, name)).passphrase for name in bundles):
                    raise no_passphrase()
            challenged = {
                name: bundle
                for name, bundle in bundles.items()
                if not (grant.passive or (grant.passphrase and bundle.modality.hears_words))
            }
            challenge = challenges.issue(connection, caller, subject, challenged, now, expires_at)
            issued = challenge.challenge_id if challenge else None
            proven = challenges.prompts_of(connection, caller, subject, issued, bundles, now)
            policy.deciding(bundles, proven, grant.passphrase, fmr)
            terms = {"target_fmr": fmr, "challenge_id": issued}
            grant = grant.model_copy(update=terms)
        content = grant.model_dump_json().encode()
        token_id, secret = tokens.create(
            connection, tenant, caller.key_id, grant.subject_id, content, expires_at
        )
        caller.audit(
            connection,
            Event.TOKEN_MINTED,
            now,
            subject.ref if subject else None,
            token_id=token_id,
            action=grant.action,
            modality=grant.modality,
            override=grant.override,
            passive=grant.passive or None,
        )
    return NewToken(id=token_id, token=secret, challenge=challenge, expires_at=expires_at)


def read_token(service: Service, caller: Caller, token_id: str) -> TokenState:
    with service.database.read() as connection:
        token = tokens.get(connection, caller.tenant, token_id)
        if token is None:
            raise Problem(Code.NOT_FOUND, "There is no such token. Results are kept for a day.")
        stored = tokens.result_of(caller.tenant, token)
        result = kept.from_bytes(connection, caller.tenant, stored) if stored else None
    grant = Grant.model_validate_json(tokens.grant_of(caller.tenant, token))
    live = token.expires_at > service.clock()
    gave_up = token.retries > FREE_RETRIES
    return TokenState(
        id=token.id,
        status=("exhausted" if gave_up else "completed")
        if token.spent
        else ("pending" if live else "expired"),
        expires_at=token.expires_at,
        result=result,
        **grant.model_dump(include={"subject_id", "action", "modality", "context"}),
    )


def charge(connection: Connection, caller: Caller, outcome: Outcome, now: datetime) -> None:
    """Record the outcome on a phone's token. If it has ended meanwhile, nothing here commits."""
    if caller.token is None:
        return
    token = tokens.lock(connection, caller.token.id)
    if token is None or token.spent or token.expires_at <= now:
        raise Problem(Code.UNAUTHENTICATED, SPENT)
    retry = collecting = False
    if isinstance(outcome, Verification):
        retry = outcome.decision == "retry"
    elif isinstance(outcome, Enrolment):
        retry = not outcome.seconds_added
        collecting = outcome.status == "collecting"
    retries = token.retries + retry
    spent = retries > FREE_RETRIES or not (retry or collecting)
    tokens.record(connection, caller.tenant, token.id, kept.to_bytes(outcome), retries, spent)
