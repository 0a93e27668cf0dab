"""Challenges, which no recording made beforehand can answer."""

from collections.abc import Collection, Mapping
from datetime import datetime, timedelta

from pydantic import BaseModel, Field, TypeAdapter
from sqlalchemy import Connection

from app.biometrics.bundle import Bundle
from app.biometrics.modalities.protocol import Prompt
from app.errors import Code, Problem
from app.flows import lockout
from app.flows.lookup import bundles_of, known
from app.flows.requests import ChallengeRequest
from app.flows.service import Caller, Service
from app.store import challenges, subjects
from app.store.audit import Event
from app.store.subjects import Subject
from app.store.tables import new_id

_PROMPTS = TypeAdapter(dict[str, Prompt])


class Challenge(BaseModel):
    challenge_id: str
    digits: str | None = Field(description="To be said one by one.", examples=["408153"])
    language: str | None = Field(description="The digits are understood only in this.")
    probe_url: str | None = Field(description="The path of the sound that the earphones must play.")
    expires_at: datetime


def challenge(service: Service, caller: Caller, request: ChallengeRequest) -> Challenge:
    now = service.clock()
    with service.database.write() as connection:
        subject = known(subjects.lock(connection, caller.tenant, request.subject_id))
        lockout.require_unlocked(subject, now)
        shelf = service.library.shelf(connection)
        bundles = bundles_of(shelf, caller.tenant, subject, request.modalities, now)
        expires_at = now + timedelta(seconds=request.seconds)
        if not (issued := issue(connection, caller, subject, bundles, now, expires_at)):
            raise Problem(Code.INVALID_REQUEST, f"{request.modality} has no challenge.")
        return issued


def issue(
    connection: Connection,
    caller: Caller,
    subject: Subject,
    bundles: Mapping[str, Bundle],
    now: datetime,
    expires_at: datetime,
) -> Challenge | None:
    """One challenge for all of these modalities that have one."""
    challenge_id = new_id()
    offered = {name: bundle.modality.prompt(challenge_id) for name, bundle in bundles.items()}
    if not (prompts := {name: prompt for name, prompt in offered.items() if prompt}):
        return None
    content = _PROMPTS.dump_json(prompts)
    challenges.add(connection, caller.tenant, challenge_id, subject.ref, content, expires_at)
    caller.audit(connection, Event.CHALLENGE_ISSUED, now, subject.ref, challenge_id=challenge_id)
    digits = next((prompt.digits for prompt in prompts.values() if prompt.digits), None)
    seed = next((prompt.seed for prompt in prompts.values() if prompt.seed), None)
    return Challenge(
        challenge_id=challenge_id,
        digits=digits,
        language=digits and "en",
        probe_url=seed and f"/ear/probe.wav?challenge_id={seed}",
        expires_at=expires_at,
    )


def prompts_of(
    connection: Connection,
    caller: Caller,
    subject: Subject,
    challenge_id: str | None,
    modalities: Collection[str],
    now: datetime,
) -> dict[str, Prompt]:
    """What the challenge asks of each modality. All that it asks must be answered."""
    if challenge_id is None:
        return {}
    if not (content := challenges.find(connection, caller.tenant, challenge_id, subject.ref, now)):
        raise Problem(
            Code.CHALLENGE_UNUSABLE,
            "The challenge is used, expired or not this subject's. Ask for a new one.",
        )
    prompts = _PROMPTS.validate_json(content)
    if missing := sorted(prompts.keys() - modalities):
        raise Problem(Code.CHALLENGE_UNUSABLE, f"The challenge needs a {missing[0]} clip.")
    return prompts
