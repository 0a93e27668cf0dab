"""Taking data away: a subject, a profile, or what a profile has learned."""

from datetime import datetime
from typing import Annotated

from pydantic import Field
from sqlalchemy import Connection

from app.errors import Code, Problem
from app.flows.ledger import Line, publish
from app.flows.lookup import holding, known, opened
from app.flows.records import no_such_profile
from app.flows.requests import AnyCase, Request
from app.flows.service import Caller, Service
from app.store import erasures, profiles, subjects, tokens
from app.store.audit import Event
from app.store.profiles import StoredProfile


class EraseRequest(Request):
    opt_out: Annotated[bool, AnyCase] = Field(
        False, description="Also refuse later enrolments. Only a keyed hash of the id is kept."
    )


def erase_subject(service: Service, caller: Caller, subject_id: str, opt_out: bool) -> None:
    """Someone who has not enrolled yet can opt out too, or have their token erased."""
    tenant, now = caller.tenant, service.clock()
    id_hash = tenant.id_hash(subject_id)
    with service.database.write() as connection:
        held = (
            opt_out
            or subjects.find(connection, tenant, subject_id)
            or tokens.any_for(connection, id_hash)
        )
        # Even with nothing held, this waits for or stops a first enrolment that is under way.
        subject = subjects.lock_or_create(connection, tenant, subject_id, now)
        refs = erasures.delete_subject(connection, tenant, subject, now)
        if opt_out:
            erasures.opt_out(connection, tenant, id_hash)
        if found := bool(held or refs[1:]):
            caller.audit(connection, Event.SUBJECT_ERASED, now, subject.ref, opt_out=opt_out)
    known(subject if found else None)
    publish(service, Line(tenant=tenant.id, erased=refs, opted_out=[id_hash.hex()] * opt_out))


def lift_opt_out(service: Service, caller: Caller, subject_id: str) -> None:
    id_hash = caller.tenant.id_hash(subject_id)
    with service.database.write() as connection:
        if not erasures.opt_in(connection, id_hash):
            raise Problem(Code.NOT_FOUND, "This id has not opted out.")
        caller.audit(connection, Event.OPT_OUT_LIFTED, service.clock())
    publish(service, Line(tenant=caller.tenant.id, opted_in=[id_hash.hex()]))


def delete_profile(service: Service, caller: Caller, profile_id: str) -> None:
    """The subject stays, with its failures and any lock."""
    now = service.clock()
    with service.database.write() as connection:
        stored = _lock_profile(connection, caller, profile_id, now)
        erasures.delete_profiles(connection, caller.tenant, [stored.id], now)
        caller.audit(
            connection, Event.PROFILE_DELETED, now, stored.subject_ref, modality=stored.modality
        )
    publish(service, Line(tenant=caller.tenant.id, erased=[stored.id]))


def forget_learned(service: Service, caller: Caller, profile_id: str) -> None:
    """Return a profile to its enrolment."""
    now = service.clock()
    with service.database.write() as connection:
        stored = _lock_profile(connection, caller, profile_id, now)
        profile = opened(stored)
        matcher = service.library.shelf(connection).for_space(stored.space).matcher
        enrolled = matcher.profile(profile.enrolled, profile)
        profiles.save(connection, caller.tenant, holding(stored, enrolled))
        caller.audit(
            connection, Event.PROFILE_RESET, now, stored.subject_ref, modality=stored.modality
        )


def _lock_profile(
    connection: Connection, caller: Caller, profile_id: str, now: datetime
) -> StoredProfile:
    for seen in profiles.by_id(connection, caller.tenant, [profile_id], now):
        subjects.lock_by_ref(connection, caller.tenant, seen.subject_ref)
        for stored in profiles.by_id(connection, caller.tenant, [profile_id], now):
            return stored
    raise no_such_profile()
