"""Installed bundles, kept in the database so that every replica has them."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from enum import IntEnum

from sqlalchemy import Connection, delete, exists, insert, select, update

from app.store.database import Record
from app.store.tables import bundle_files, bundles, profiles, watched

_PREFERRED_FIRST = select(bundles).order_by(
    bundles.c.origin.desc(), bundles.c.dated.desc(), bundles.c.id
)


class Origin(IntEnum):
    """A higher origin is preferred, so that no upgrade displaces an operator's choice."""

    PACKAGE = 0
    PRELOADED = 1
    OPERATOR = 2


def listed(connection: Connection) -> Sequence[Record]:
    """By origin, and then the latest first."""
    return connection.execute(_PREFERRED_FIRST).all()


def files_of(connection: Connection, bundle_id: str) -> dict[str, bytes]:
    own = select(bundle_files).where(bundle_files.c.bundle_id == bundle_id)
    return {row.name: row.content for row in connection.execute(own)}


def add(
    connection: Connection, bundle_id: str, files: Mapping[str, bytes], **columns: object
) -> None:
    connection.execute(insert(bundles).values(id=bundle_id, **columns))
    connection.execute(
        insert(bundle_files),
        [{"bundle_id": bundle_id, "name": name, "content": data} for name, data in files.items()],
    )


def change(connection: Connection, bundle_id: str, **columns: object) -> None:
    connection.execute(update(bundles).where(bundles.c.id == bundle_id).values(columns))


def purge(connection: Connection, superseded_before: datetime) -> None:
    """Delete long-superseded bundles whose embeddings no profile or watchlist holds."""
    used = exists().where(profiles.c.space == bundles.c.space) | exists().where(
        watched.c.space == bundles.c.space
    )
    connection.execute(delete(bundles).where(bundles.c.superseded_at < superseded_before, ~used))
