"""Tenants, with their data keys and policies."""

from dataclasses import dataclass

from sqlalchemy import Connection, bindparam, select, update

from app.store.crypto import Vault, new_key
from app.store.database import Record, upsert
from app.store.tables import new_id, tenants

DEFAULT = "default"
COLUMNS = (tenants.c.id.label("tenant_id"), tenants.c.name.label("tenant_name"), *tenants.c[2:])
_RAISE = (
    update(tenants)
    .where(tenants.c.id == bindparam("own"))
    .values(revision=tenants.c.revision + 1)
    .returning(tenants.c.revision)
)


@dataclass(frozen=True)
class Tenant:
    """As it stood when it was read."""

    id: str
    name: str
    vault: Vault
    target_fmr: float
    learning: bool
    audit_days: int
    revision: int
    watchlist_revision: int

    def id_hash(self, subject_id: str) -> bytes:
        return self.vault.hash("subject", subject_id)


def from_record(row: Record, root: Vault) -> Tenant:
    """`row` has `COLUMNS`."""
    vault = Vault(root.open(row.wrapped_key, f"tenant:{row.tenant_id}"))
    return Tenant(
        row.tenant_id,
        row.tenant_name,
        vault,
        row.target_fmr,
        row.learning,
        row.audit_days,
        row.revision,
        row.watchlist_revision,
    )


def every(connection: Connection, root: Vault) -> list[Tenant]:
    return [from_record(row, root) for row in connection.execute(select(*COLUMNS))]


def ensure(connection: Connection, root: Vault, name: str, policy: dict[str, object]) -> Tenant:
    """The tenant of that name, made with `policy` if there is none."""
    tenant_id = new_id()
    wrapped = root.seal(new_key(), f"tenant:{tenant_id}")
    connection.execute(
        upsert(connection, tenants).on_conflict_do_nothing(),
        {
            "id": tenant_id,
            "name": name,
            "wrapped_key": wrapped,
            "revision": 0,
            "watchlist_revision": 0,
            **policy,
        },
    )
    return from_record(
        connection.execute(select(*COLUMNS).where(tenants.c.name == name)).one(), root
    )


def set_policy(connection: Connection, tenant: Tenant, policy: dict[str, object]) -> None:
    connection.execute(update(tenants).where(tenants.c.id == tenant.id).values(policy))


def revision(connection: Connection, tenant: Tenant) -> int:
    return int(
        connection.execute(select(tenants.c.revision).where(tenants.c.id == tenant.id)).scalar_one()
    )


def next_revision(connection: Connection, tenant: Tenant) -> int:
    """Locks the tenant until the commit. To avoid deadlocks, lock the subject first."""
    return int(connection.execute(_RAISE, {"own": tenant.id}).scalar_one())
