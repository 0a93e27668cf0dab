"""Subjects. Whatever changes one, or its profiles, first locks its row."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, bindparam, select, update

from app.store.database import Record, upsert
from app.store.tables import new_id, subjects
from app.store.tenants import Tenant

_FIND = select(subjects).where(subjects.c.id_hash == bindparam("hash"))
_LOCK = _FIND.with_for_update()
_CHANGE = update(subjects).where(subjects.c.ref == bindparam("own"))
_BATCH = 1_000


@dataclass(frozen=True)
class Subject:
    ref: str
    subject_id: str
    created_at: datetime
    failures: int
    locked_until: datetime | None

    def is_locked(self, now: datetime) -> bool:
        return self.locked_until is not None and self.locked_until > now


def find(connection: Connection, tenant: Tenant, subject_id: str) -> Subject | None:
    row = connection.execute(_FIND, {"hash": tenant.id_hash(subject_id)}).first()
    return _subject(tenant, row) if row else None


def lock(connection: Connection, tenant: Tenant, subject_id: str) -> Subject | None:
    row = connection.execute(_LOCK, {"hash": tenant.id_hash(subject_id)}).first()
    return _subject(tenant, row) if row else None


def lock_by_ref(connection: Connection, tenant: Tenant, ref: str) -> Subject | None:
    own = select(subjects).where(subjects.c.ref == ref, subjects.c.tenant_id == tenant.id)
    row = connection.execute(own.with_for_update()).first()
    return _subject(tenant, row) if row else None


def lock_or_create(
    connection: Connection, tenant: Tenant, subject_id: str, now: datetime
) -> Subject:
    added = upsert(connection, subjects).values(row_for(tenant, subject_id, now))
    # An update that changes nothing, for its lock.
    locked = added.on_conflict_do_update(
        index_elements=["id_hash"], set_={"failures": subjects.c.failures}
    )
    return _subject(tenant, connection.execute(locked.returning(subjects)).one())


def row_for(tenant: Tenant, subject_id: str, now: datetime) -> dict[str, object]:
    ref = new_id()
    return {
        "ref": ref,
        "tenant_id": tenant.id,
        "id_hash": tenant.id_hash(subject_id),
        "sealed_id": tenant.vault.seal(subject_id.encode(), f"subject:{ref}"),
        "created_at": now,
        "failures": 0,
    }


def set_failures(
    connection: Connection, subject: Subject, failures: int, locked_until: datetime | None
) -> None:
    connection.execute(
        _CHANGE, {"own": subject.ref, "failures": failures, "locked_until": locked_until}
    )


def review_at(connection: Connection, ref: str, when: datetime | None) -> None:
    connection.execute(_CHANGE, {"own": ref, "review_at": when})


def due_for_review(connection: Connection, tenant: Tenant, now: datetime) -> list[str]:
    due = (subjects.c.tenant_id == tenant.id, subjects.c.review_at <= now)
    return list(connection.scalars(select(subjects.c.ref).where(*due).limit(_BATCH)))


def page(
    connection: Connection, tenant: Tenant, after: str, limit: int, among: Sequence[str]
) -> list[Subject]:
    """An empty `among` leaves nobody out."""
    own = select(subjects).where(subjects.c.tenant_id == tenant.id, subjects.c.ref > after)
    if among:
        own = own.where(subjects.c.ref.in_(among))
    rows = connection.execute(own.order_by(subjects.c.ref).limit(limit))
    return [_subject(tenant, row) for row in rows]


def by_ref(connection: Connection, tenant: Tenant, refs: Sequence[str]) -> dict[str, Subject]:
    own = select(subjects).where(subjects.c.ref.in_(refs))
    return {row.ref: _subject(tenant, row) for row in connection.execute(own)}


def refs_of(connection: Connection, tenant: Tenant, subject_ids: Sequence[str]) -> list[str]:
    hashes = [tenant.id_hash(subject_id) for subject_id in subject_ids]
    return list(connection.scalars(select(subjects.c.ref).where(subjects.c.id_hash.in_(hashes))))


def _subject(tenant: Tenant, row: Record) -> Subject:
    subject_id = tenant.vault.open(row.sealed_id, f"subject:{row.ref}").decode()
    # Otherwise a hash that was moved to another row would hand over that row's profiles.
    if tenant.id_hash(subject_id) != row.id_hash:
        raise ValueError("A subject's row has been tampered with.")
    return Subject(row.ref, subject_id, row.created_at, row.failures, row.locked_until)
