"""The audit trail. It names a subject only by a random reference."""

from collections.abc import Sequence
from datetime import datetime
from enum import StrEnum

from sqlalchemy import Connection, delete, func, insert, select

from app.store.database import Record
from app.store.tables import audit
from app.store.tenants import Tenant

_APPEND = insert(audit)
_BATCH = 10_000


class Event(StrEnum):
    ENROLL = "enroll"
    VERIFY = "verify"
    IDENTIFY = "identify"
    TOKEN_MINTED = "token_minted"
    CHALLENGE_ISSUED = "challenge_issued"
    WATCHLIST_ADDED = "watchlist_added"
    WATCHLIST_REMOVED = "watchlist_removed"
    SUBJECT_LOCKED = "subject_locked"
    SUBJECT_UNLOCKED = "subject_unlocked"
    SUBJECT_EXPORTED = "subject_exported"
    SUBJECT_ERASED = "subject_erased"
    OPT_OUT_LIFTED = "opt_out_lifted"
    PROFILE_DELETED = "profile_deleted"
    PROFILE_EXPIRED = "profile_expired"
    PROFILE_RESET = "profile_reset"
    KEY_CREATED = "key_created"
    KEY_REVOKED = "key_revoked"
    POLICY_CHANGED = "policy_changed"
    MODEL_INSTALLED = "model_installed"
    MASTER_KEY_ADDED = "master_key_added"
    MASTER_KEY_RETIRED = "master_key_retired"


def append(connection: Connection, **columns: object) -> None:
    connection.execute(_APPEND, columns)


def search(
    connection: Connection,
    tenant: Tenant,
    *,
    equal: dict[str, str | None],
    since: datetime | None = None,
    until: datetime | None = None,
    before: str | None = None,
    limit: int | None = None,
) -> Sequence[Record]:
    """Newest first. `equal` maps columns to values; None leaves a column free."""
    query = select(audit).filter_by(
        tenant_id=tenant.id, **{name: value for name, value in equal.items() if value is not None}
    )
    if since:
        query = query.where(audit.c.at >= since)
    if until:
        query = query.where(audit.c.at < until)
    if before:
        query = query.where(audit.c.id < before)
    return connection.execute(query.order_by(audit.c.id.desc()).limit(limit)).all()


def tally(connection: Connection, tenant: Tenant, event: Event, latest: int) -> Sequence[Record]:
    """The latest entries of an event, counted by outcome and reason, commonest first."""
    reason = audit.c.details["reason"].as_string().label("reason")
    own = select(audit.c.at, audit.c.outcome, reason).filter_by(tenant_id=tenant.id, event=event)
    rows = own.order_by(audit.c.id.desc()).limit(latest).subquery()
    kinds, count = rows.c["outcome", "reason"], func.count().label("entries")
    counted = select(*kinds, count, func.min(rows.c.at).label("first")).group_by(*kinds)
    return connection.execute(counted.order_by(count.desc(), *kinds)).all()


def purge(connection: Connection, tenant: Tenant, before: datetime) -> int:
    """Deletes one batch."""
    own = audit.c.tenant_id == tenant.id
    batch = select(audit.c.id).where(own, audit.c.at < before).limit(_BATCH)
    return connection.execute(delete(audit).where(own, audit.c.id.in_(batch))).rowcount
