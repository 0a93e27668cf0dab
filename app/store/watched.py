"""The entries of a tenant's watchlist, encrypted and bound to their rows."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select, update

from app.store.database import Record
from app.store.tables import tenants, watched
from app.store.tenants import Tenant


@dataclass(frozen=True)
class StoredEntry:
    id: str
    modality: str
    space: str
    created_at: datetime
    content: bytes = field(repr=False)


def add(connection: Connection, tenant: Tenant, entry: StoredEntry) -> None:
    sealed = tenant.vault.seal(entry.content, _binding(entry))
    values = vars(entry) | {"tenant_id": tenant.id, "sealed": sealed}
    del values["content"]
    connection.execute(insert(watched), values)
    _note_change(connection, tenant)


def remove(connection: Connection, tenant: Tenant, ids: Sequence[str]) -> int:
    own = delete(watched).where(watched.c.tenant_id == tenant.id, watched.c.id.in_(ids))
    if count := connection.execute(own).rowcount:
        _note_change(connection, tenant)
    return count


def ids(connection: Connection, tenant: Tenant) -> set[str]:
    return set(connection.scalars(select(watched.c.id).where(watched.c.tenant_id == tenant.id)))


def page(
    connection: Connection, tenant: Tenant, start: str, limit: int | None = None
) -> list[StoredEntry]:
    """From the id `start` on."""
    own = select(watched).where(watched.c.tenant_id == tenant.id, watched.c.id >= start)
    return [
        StoredEntry(
            row.id,
            row.modality,
            row.space,
            row.created_at,
            tenant.vault.open(row.sealed, _binding(row)),
        )
        for row in connection.execute(own.order_by(watched.c.id).limit(limit))
    ]


def _note_change(connection: Connection, tenant: Tenant) -> None:
    own = update(tenants).where(tenants.c.id == tenant.id)
    connection.execute(own.values(watchlist_revision=tenants.c.watchlist_revision + 1))


def _binding(row: StoredEntry | Record) -> str:
    return f"watched:{row.id}:{row.modality}:{row.space}"
