"""Profiles, encrypted and bound to their rows. An expired one is never read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection, Executable, bindparam, func, insert, select, update

from app.store import tenants
from app.store.database import Record
from app.store.tables import profiles
from app.store.tenants import Tenant

_LIVE = select(*(one for one in profiles.c if one is not profiles.c.sealed_fingerprints)).where(
    profiles.c.tenant_id == bindparam("tenant"), profiles.c.expires_at > bindparam("now")
)
_OWN = _LIVE.where(profiles.c.subject_ref == bindparam("ref"))
_OF_SUBJECT = _OWN.add_columns(profiles.c.sealed_fingerprints)
_HEADINGS = _OWN.with_only_columns(profiles.c.modality, profiles.c.space, profiles.c.finished)
_TEMPLATES = _LIVE.where(profiles.c.finished).with_only_columns(
    *profiles.c["id", "subject_ref", "modality", "space", "finished", "revision", "sealed_template"]
)
_TEMPLATES_BY_ID = _TEMPLATES.where(profiles.c.id.in_(bindparam("ids", expanding=True)))
_ADD = insert(profiles)
_CHANGE = update(profiles).where(profiles.c.id == bindparam("own"))
# A larger batch loads no faster, and leaves megabytes behind.
_TEMPLATES_AT_ONCE = 500
_EXPIRED_AT_ONCE = 2_000


@dataclass(frozen=True)
class Heading:
    """What can be known of a profile without opening it."""

    modality: str
    space: str
    finished: bool


@dataclass(frozen=True)
class StoredProfile(Heading):
    id: str
    subject_ref: str
    created_at: datetime
    consented_at: datetime
    expires_at: datetime
    content: bytes = field(repr=False)
    template: bytes = field(repr=False)
    # None where they weren't read. Saving then leaves them as they are.
    fingerprints: bytes | None = field(default=None, repr=False)


@dataclass(frozen=True, slots=True)
class StoredTemplate:
    """Of a finished profile."""

    id: str
    subject_ref: str
    space: str
    revision: int
    content: bytes = field(repr=False)


def headings(connection: Connection, tenant: Tenant, ref: str, now: datetime) -> list[Heading]:
    rows = connection.execute(_HEADINGS, {"tenant": tenant.id, "now": now, "ref": ref})
    return [Heading(*row) for row in rows]


def of_subject(
    connection: Connection, tenant: Tenant, ref: str, now: datetime
) -> list[StoredProfile]:
    return _read(connection, tenant, _OF_SUBJECT, now, ref=ref)


def of_subjects(
    connection: Connection, tenant: Tenant, refs: Sequence[str], now: datetime
) -> list[StoredProfile]:
    chosen = _LIVE.where(profiles.c.subject_ref.in_(refs))
    return _read(connection, tenant, chosen, now)


def by_id(
    connection: Connection, tenant: Tenant, ids: Sequence[str], now: datetime
) -> list[StoredProfile]:
    chosen = _LIVE.where(profiles.c.id.in_(ids))
    return _read(connection, tenant, chosen, now)


def page(
    connection: Connection, tenant: Tenant, after: str, limit: int, now: datetime
) -> list[StoredProfile]:
    chosen = _LIVE.where(profiles.c.id > after).order_by(profiles.c.id).limit(limit)
    return _read(connection, tenant, chosen, now)


def templates(
    connection: Connection, tenant: Tenant, ids: Sequence[str], now: datetime
) -> list[StoredTemplate]:
    return _templates(connection, tenant, _TEMPLATES_BY_ID, now, ids=ids)


def templates_of(
    connection: Connection, tenant: Tenant, refs: Sequence[str], now: datetime
) -> list[StoredTemplate]:
    return _templates(connection, tenant, _TEMPLATES.where(profiles.c.subject_ref.in_(refs)), now)


def changed_since(
    connection: Connection, tenant: Tenant, revision: int, now: datetime
) -> Iterator[list[StoredTemplate]]:
    """A batch at a time. No two profiles share a revision."""
    newer = _TEMPLATES.where(profiles.c.revision > bindparam("seen"))
    query = newer.order_by(profiles.c.revision).limit(_TEMPLATES_AT_ONCE)
    while batch := _templates(connection, tenant, query, now, seen=revision):
        yield batch
        revision = batch[-1].revision


def count_by_space(connection: Connection, tenant: Tenant, now: datetime) -> dict[str, int]:
    counts = (
        _LIVE.with_only_columns(profiles.c.space, func.count())
        .where(profiles.c.finished)
        .group_by(profiles.c.space)
    )
    return {row[0]: row[1] for row in connection.execute(counts, {"tenant": tenant.id, "now": now})}


def expired(connection: Connection, ref: str, now: datetime) -> list[str]:
    own = select(profiles.c.id).where(profiles.c.subject_ref == ref, profiles.c.expires_at <= now)
    return list(connection.scalars(own))


def owners_of_expired(connection: Connection, tenant: Tenant, now: datetime) -> list[str]:
    due = (profiles.c.tenant_id == tenant.id, profiles.c.expires_at <= now)
    owners = select(profiles.c.subject_ref).where(*due).limit(_EXPIRED_AT_ONCE)
    return list(connection.scalars(owners))


def save(connection: Connection, tenant: Tenant, profile: StoredProfile) -> None:
    values = row_for(tenant, profile, tenants.next_revision(connection, tenant))
    if not connection.execute(_CHANGE, values | {"own": profile.id}).rowcount:
        connection.execute(_ADD, values)


def row_for(tenant: Tenant, profile: StoredProfile, revision: int) -> dict[str, object]:
    row = {name: value for name, value in vars(profile).items() if name in profiles.c}
    if profile.fingerprints is not None:
        row["sealed_fingerprints"] = _sealed_fingerprints(tenant, profile)
    return row | {
        "tenant_id": tenant.id,
        "sealed": tenant.vault.seal(profile.content, _binding("profile", profile)),
        "sealed_template": tenant.vault.seal(profile.template, _binding("template", profile)),
        "revision": revision,
    }


def remember(connection: Connection, tenant: Tenant, profile: StoredProfile) -> None:
    """Save only its fingerprints and expiry, which no gallery follows."""
    changes = {
        "sealed_fingerprints": _sealed_fingerprints(tenant, profile),
        "expires_at": profile.expires_at,
    }
    connection.execute(_CHANGE, changes | {"own": profile.id})


def _sealed_fingerprints(tenant: Tenant, profile: StoredProfile) -> bytes:
    return tenant.vault.seal(profile.fingerprints or b"", f"fingerprints:{profile.id}")


def _read(
    connection: Connection, tenant: Tenant, query: Executable, now: datetime, **bound: str
) -> list[StoredProfile]:
    rows = connection.execute(query, {"tenant": tenant.id, "now": now, **bound})
    return [_opened(tenant, row) for row in rows]


def _templates(
    connection: Connection, tenant: Tenant, query: Executable, now: datetime, **bound: object
) -> list[StoredTemplate]:
    return [
        StoredTemplate(
            row.id,
            row.subject_ref,
            row.space,
            row.revision,
            tenant.vault.open(row.sealed_template, _binding("template", row)),
        )
        for row in connection.execute(query, {"tenant": tenant.id, "now": now, **bound}).all()
    ]


def _opened(tenant: Tenant, row: Record) -> StoredProfile:
    fingerprints = row._mapping.get("sealed_fingerprints")
    return StoredProfile(
        row.modality,
        row.space,
        row.finished,
        row.id,
        row.subject_ref,
        row.created_at,
        row.consented_at,
        row.expires_at,
        tenant.vault.open(row.sealed, _binding("profile", row)),
        tenant.vault.open(row.sealed_template, _binding("template", row)),
        tenant.vault.open(fingerprints, f"fingerprints:{row.id}") if fingerprints else None,
    )


def _binding(kind: str, row: StoredProfile | Record) -> str:
    return f"{kind}:{row.id}:{row.subject_ref}:{row.modality}:{row.space}:{row.finished:d}"
