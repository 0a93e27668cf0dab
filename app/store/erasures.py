"""Deleting subjects and profiles, the ledger of what was deleted, and opt-outs."""

from collections.abc import Iterator, Sequence
from datetime import datetime

from sqlalchemy import Connection, delete, select, update

from app.store import tenants
from app.store.database import upsert
from app.store.subjects import Subject, review_at
from app.store.tables import erasures, opt_outs, profiles, repeats, subjects, tokens
from app.store.tenants import Tenant


def delete_subject(
    connection: Connection, tenant: Tenant, subject: Subject, now: datetime
) -> list[str]:
    """Returns the references that went: the subject's and its profiles'."""
    id_hash = tenant.id_hash(subject.subject_id)
    for table in (tokens, repeats):
        connection.execute(delete(table).where(table.c.id_hash == id_hash))
    own = delete(profiles).where(profiles.c.subject_ref == subject.ref)
    refs = [subject.ref, *connection.scalars(own.returning(profiles.c.id))]
    connection.execute(delete(subjects).where(subjects.c.ref == subject.ref))
    record(connection, tenant, refs, now, _bucket(id_hash))
    return refs


def delete_profiles(
    connection: Connection, tenant: Tenant, ids: Sequence[str], now: datetime
) -> None:
    if ids:
        own = delete(profiles).where(profiles.c.tenant_id == tenant.id, profiles.c.id.in_(ids))
        gone = connection.execute(own.returning(profiles.c.subject_ref, profiles.c.expires_at))
        for ref, expires_at in gone.all():
            review_at(connection, ref, expires_at)
        record(connection, tenant, ids, now)


def record(
    connection: Connection,
    tenant: Tenant,
    refs: Sequence[str],
    now: datetime,
    bucket: int | None = None,
) -> None:
    revision = tenants.next_revision(connection, tenant)
    shared = {"tenant_id": tenant.id, "revision": revision, "erased_at": now, "bucket": bucket}
    connection.execute(
        upsert(connection, erasures).on_conflict_do_nothing(),
        [{"ref": ref, **shared} for ref in refs],
    )


def since(connection: Connection, tenant: Tenant, revision: int) -> Iterator[str]:
    newer = (erasures.c.tenant_id == tenant.id, erasures.c.revision > revision)
    yield from connection.scalars(select(erasures.c.ref).where(*newer))


def may_be_erased_since(connection: Connection, tenant: Tenant, subject_id: str) -> bool:
    """Whether this id, or one of the few that share its bucket, went after `tenant` was read."""
    newer = select(erasures.c.ref).where(
        erasures.c.tenant_id == tenant.id,
        erasures.c.revision > tenant.revision,
        erasures.c.bucket == _bucket(tenant.id_hash(subject_id)),
    )
    return connection.scalar(newer.limit(1)) is not None


def forget_buckets(connection: Connection, before: datetime) -> None:
    old = update(erasures).where(erasures.c.bucket >= 0, erasures.c.erased_at < before)
    connection.execute(old.values(bucket=None))


def opt_out(connection: Connection, tenant: Tenant, id_hash: bytes) -> None:
    added = upsert(connection, opt_outs).values(id_hash=id_hash, tenant_id=tenant.id)
    connection.execute(added.on_conflict_do_nothing())


def opt_in(connection: Connection, id_hash: bytes) -> bool:
    own = delete(opt_outs).where(opt_outs.c.id_hash == id_hash)
    return connection.execute(own).rowcount > 0


def has_opted_out(connection: Connection, tenant: Tenant, subject_id: str) -> bool:
    own = select(opt_outs).where(opt_outs.c.id_hash == tenant.id_hash(subject_id))
    return connection.execute(own).first() is not None


def opted_out(connection: Connection, tenant: Tenant) -> Iterator[bytes]:
    yield from connection.scalars(
        select(opt_outs.c.id_hash).where(opt_outs.c.tenant_id == tenant.id)
    )


def _bucket(id_hash: bytes) -> int:
    return int.from_bytes(id_hash[:2]) >> 4
