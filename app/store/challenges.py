"""Challenges that are waiting for their answer."""

from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from app.store.tables import challenges
from app.store.tenants import Tenant


def add(
    connection: Connection,
    tenant: Tenant,
    challenge_id: str,
    ref: str,
    content: bytes,
    expires_at: datetime,
) -> None:
    sealed = tenant.vault.seal(content, f"challenge:{challenge_id}:{ref}")
    connection.execute(
        insert(challenges),
        {"id": challenge_id, "subject_ref": ref, "sealed": sealed, "expires_at": expires_at},
    )


def find(
    connection: Connection, tenant: Tenant, challenge_id: str, ref: str, now: datetime
) -> bytes | None:
    own = select(challenges.c.sealed).filter_by(id=challenge_id, subject_ref=ref)
    sealed = connection.scalar(own.where(challenges.c.expires_at > now))
    return tenant.vault.open(sealed, f"challenge:{challenge_id}:{ref}") if sealed else None


def spend(connection: Connection, challenge_id: str) -> None:
    connection.execute(delete(challenges).where(challenges.c.id == challenge_id))


def purge(connection: Connection, now: datetime) -> None:
    connection.execute(delete(challenges).where(challenges.c.expires_at <= now))
