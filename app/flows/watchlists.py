"""Each tenant's watchlist in memory, following the database."""

import threading
from collections import defaultdict
from dataclasses import dataclass, field

from pydantic import BaseModel
from sqlalchemy import Connection

from app.biometrics.gallery import Gallery
from app.biometrics.profile import Template, vectors_of
from app.store import watched
from app.store.tenants import Tenant


class Watched(BaseModel):
    """What an entry keeps encrypted."""

    label: str
    template: Template


@dataclass(frozen=True)
class Watchlist:
    """It never changes once it is made, so a request can search it without a lock."""

    revision: int = 0
    entries: dict[str, tuple[str, Watched]] = field(default_factory=dict)
    by_space: dict[str, Gallery] = field(default_factory=dict)


class Watchlists:
    def __init__(self) -> None:
        self._tenants: dict[str, Watchlist] = defaultdict(Watchlist)
        self._loading = threading.Lock()

    def of(self, connection: Connection, tenant: Tenant) -> Watchlist:
        """At least as fresh as `tenant`."""
        if (held := self._tenants[tenant.id]).revision == tenant.watchlist_revision:
            return held
        with self._loading:
            if (held := self._tenants[tenant.id]).revision != tenant.watchlist_revision:
                held = self._tenants[tenant.id] = _caught_up(connection, tenant, held)
            return held


def _caught_up(connection: Connection, tenant: Tenant, held: Watchlist) -> Watchlist:
    ids = watched.ids(connection, tenant)
    entries = {one: held.entries[one] for one in ids & held.entries.keys()}
    if new := ids - entries.keys():
        for stored in watched.page(connection, tenant, min(new)):
            entries[stored.id] = stored.space, Watched.model_validate_json(stored.content)
    by_space = {space: Gallery() for space, _ in entries.values()}
    for space, gallery in by_space.items():
        own = {one: entry.template for one, (where, entry) in entries.items() if where == space}
        gallery.add(list(own), vectors_of(list(own.values())))
    return Watchlist(tenant.watchlist_revision, entries, by_space)
