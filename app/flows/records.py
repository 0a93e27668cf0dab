"""Reading what is held about subjects."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Sequence
from datetime import datetime
from typing import TypeVar

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.biometrics import drift
from app.errors import Code, Problem
from app.flows.lookup import known, opened
from app.flows.requests import PageRequest, RowId
from app.flows.results import Page
from app.flows.service import Caller, Service
from app.store import profiles, subjects
from app.store.profiles import StoredProfile
from app.store.subjects import Subject

T = TypeVar("T")
_MOST_OPENED = 5_000


class SubjectSearch(PageRequest):
    contains: str = Field(
        "",
        max_length=256,
        description="Part of the id, in any case. A page may be empty and still have a `next`.",
    )
    ref: list[RowId] = Field([], max_length=100, description="Only these, from the audit trail.")


class ProfileRecord(BaseModel):
    id: str
    subject_id: str
    modality: str
    status: str = Field(examples=["enrolled", "collecting"])
    model: str
    outdated: bool = Field(description="Made by an older encoder than new enrolments use.")
    seconds: float
    seconds_needed: float
    clips_needed: int
    passphrase: bool
    embeddings: int
    learned: int = Field(description="How many of the embeddings come from accepts.")
    occasions: int
    times_lacking: list[drift.TimeOfDay]
    created_at: datetime
    consented_at: datetime
    expires_at: datetime


class SubjectRecord(BaseModel):
    subject_id: str
    ref: str = Field(description="The random reference that the audit trail uses.")
    created_at: datetime
    failures: int
    locked_until: datetime | None
    profiles: list[ProfileRecord]


def read_subject(service: Service, caller: Caller, subject_id: str) -> SubjectRecord:
    with service.database.read() as connection:
        subject = known(subjects.find(connection, caller.tenant, subject_id))
        return subject_records(service, connection, caller, [subject])[0]


def list_subjects(service: Service, caller: Caller, page: SubjectSearch) -> Page[SubjectRecord]:
    """Ids are encrypted, so a search opens them one by one, and only so many a request."""
    wanted, most = _folded(page.contains), _MOST_OPENED if page.contains else page.limit
    with service.database.read() as connection:
        read = subjects.page(connection, caller.tenant, page.cursor or "", most + 1, page.ref)
        seen = paged(read, most, lambda subject: subject.ref)
        fitting = [one for one in seen.items if wanted in _folded(one.subject_id)]
        found = paged(fitting, page.limit, lambda subject: subject.ref)
        records = subject_records(service, connection, caller, found.items)
    return Page(items=records, next=found.next or seen.next)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def read_profile(service: Service, caller: Caller, profile_id: str) -> ProfileRecord:
    with service.database.read() as connection:
        found = profiles.by_id(connection, caller.tenant, [profile_id], service.clock())
        if records := _profile_records(service, connection, caller, found):
            return records[0]
    raise no_such_profile()


def list_profiles(service: Service, caller: Caller, page: PageRequest) -> Page[ProfileRecord]:
    with service.database.read() as connection:
        found = profiles.page(
            connection, caller.tenant, page.cursor or "", page.limit + 1, service.clock()
        )
        records = _profile_records(service, connection, caller, found[: page.limit])
    return Page(items=records, next=found[-2].id if len(found) > page.limit else None)


def paged(items: list[T], limit: int, cursor_of: Callable[[T], str]) -> Page[T]:
    """`items` holds one more than `limit` where another page follows."""
    return Page(items=items[:limit], next=cursor_of(items[limit - 1]) if items[limit:] else None)


def no_such_profile() -> Problem:
    return Problem(Code.NOT_FOUND, "There is no such profile.")


def subject_records(
    service: Service, connection: Connection, caller: Caller, found: Sequence[Subject]
) -> list[SubjectRecord]:
    now = service.clock()
    held = profiles.of_subjects(connection, caller.tenant, [one.ref for one in found], now)
    by_owner = defaultdict(list)
    for record in _profile_records(service, connection, caller, held):
        by_owner[record.subject_id].append(record)
    return [
        SubjectRecord(
            subject_id=subject.subject_id,
            ref=subject.ref,
            created_at=subject.created_at,
            failures=subject.failures,
            locked_until=subject.locked_until if subject.is_locked(now) else None,
            profiles=sorted(by_owner[subject.subject_id], key=lambda record: record.id),
        )
        for subject in found
    ]


def _profile_records(
    service: Service, connection: Connection, caller: Caller, held: Sequence[StoredProfile]
) -> list[ProfileRecord]:
    shelf = service.library.shelf(connection)
    current = {row.space for row in shelf.current_rows()}
    owners = subjects.by_ref(connection, caller.tenant, [one.subject_ref for one in held])
    records = []
    for stored in (one for one in held if one.subject_ref in owners):
        bundle, profile = shelf.for_space(stored.space), opened(stored)
        needed = bundle.modality.needed(profile.embeddings)
        records.append(
            ProfileRecord(
                id=stored.id,
                subject_id=owners[stored.subject_ref].subject_id,
                modality=stored.modality,
                status="enrolled" if stored.finished else "collecting",
                model=bundle.label,
                outdated=stored.space not in current,
                seconds=round(sum(one.seconds for one in profile.embeddings), 2),
                seconds_needed=needed.seconds,
                clips_needed=needed.clips,
                passphrase=bool(profile.passphrase),
                embeddings=len(profile.embeddings),
                learned=len(profile.learned),
                occasions=drift.occasions(profile.embeddings),
                times_lacking=drift.times_lacking(profile.embeddings),
                created_at=stored.created_at,
                consented_at=stored.consented_at,
                expires_at=stored.expires_at,
            )
        )
    return records
