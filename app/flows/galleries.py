"""Each tenant's templates in memory, following the database."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime

from sqlalchemy import Connection

from app.audio.units import Floats, Seconds
from app.biometrics.gallery import Gallery
from app.biometrics.profile import Embedding, vectors_of
from app.errors import Code, Problem
from app.store import erasures, profiles, tenants
from app.store.tenants import Tenant

_PATIENCE: Seconds = 1


@dataclass
class TenantGalleries:
    revision: int = 0
    by_space: dict[str, Gallery] = field(default_factory=dict)
    lock: threading.Lock = field(default_factory=threading.Lock)

    def catch_up(self, connection: Connection, tenant: Tenant, now: datetime) -> None:
        with self._turn():
            # A request can be older than the gallery. So can a database, after a failover.
            if tenant.revision < self.revision > tenants.revision(connection, tenant):
                self.revision, self.by_space = 0, {}
            if tenant.revision <= self.revision:
                return
            first_load = not self.by_space
            for batch in profiles.changed_since(connection, tenant, self.revision, now):
                # In a first load, only what changes while it runs can come twice.
                unseen = tenant.revision if first_load else 0
                self._discard({one.id for one in batch if one.revision > unseen})
                for space in {one.space for one in batch}:
                    own = [one for one in batch if one.space == space]
                    vectors = vectors_of(
                        [Embedding.model_validate_json(one.content) for one in own]
                    )
                    self.by_space.setdefault(space, Gallery()).add([one.id for one in own], vectors)
            # It reads only what is there, so the past's erasures don't concern it.
            erased_after = tenant.revision if first_load else self.revision
            self._discard(set(erasures.since(connection, tenant, erased_after)))
            self.revision = tenant.revision

    def sizes(self) -> dict[str, int]:
        with self.lock:
            return {space: len(gallery) for space, gallery in self.by_space.items() if gallery}

    def nearest(self, space: str, probe: Floats, count: int) -> list[str]:
        with self.lock:
            return self.by_space[space].nearest(probe, count) if space in self.by_space else []

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Waiting out a long first load would hold a thread that verifications need."""
        if not self.lock.acquire(timeout=-1 if self.revision else _PATIENCE):
            raise Problem(Code.OVERLOADED, "The gallery is still loading.", retry_after=5)
        try:
            yield
        finally:
            self.lock.release()

    def _discard(self, ids: set[str]) -> None:
        for gallery in self.by_space.values():
            gallery.discard(ids)


class Galleries:
    def __init__(self) -> None:
        self._tenants: dict[str, TenantGalleries] = {}

    def of(self, connection: Connection, tenant: Tenant, now: datetime) -> TenantGalleries:
        """At least as fresh as `tenant`. The first search loads it."""
        galleries = self._tenants.setdefault(tenant.id, TenantGalleries())
        galleries.catch_up(connection, tenant, now)
        return galleries

    def refresh(self, connection: Connection, tenant: Tenant, now: datetime) -> None:
        """So that erased templates leave memory even while nobody searches."""
        if (galleries := self._tenants.get(tenant.id)) and galleries.revision:
            self.of(connection, tenant, now)
