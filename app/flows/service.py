"""What every flow works with, and who is asking."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from enum import StrEnum

from sqlalchemy import Connection

from app.flows.galleries import Galleries
from app.flows.library import Library
from app.flows.requests import Grant
from app.flows.watchlists import Watchlists
from app.settings import Settings
from app.store import audit
from app.store.audit import Event
from app.store.crypto import Vault
from app.store.database import Database
from app.store.tables import new_id
from app.store.tenants import Tenant


def utc_now() -> datetime:
    return datetime.now(UTC)


@dataclass(frozen=True)
class Service:
    settings: Settings
    database: Database
    root: Vault
    clock: Callable[[], datetime] = utc_now
    library: Library = field(default_factory=Library)
    galleries: Galleries = field(default_factory=Galleries)
    watchlists: Watchlists = field(default_factory=Watchlists)


class Role(StrEnum):
    ADMIN = "admin"
    BACKEND = "backend"
    PHONE = "phone"


@dataclass(frozen=True)
class Token:
    id: str
    grant: Grant
    spent: bool


@dataclass(frozen=True)
class Caller:
    """A phone acts under the key that minted its token. The command line has no key."""

    tenant: Tenant
    role: Role = Role.ADMIN
    key_id: str | None = None
    token: Token | None = None

    def audit(
        self,
        connection: Connection,
        event: Event,
        now: datetime,
        subject_ref: str | None = None,
        outcome: str | None = None,
        **details: object,
    ) -> str:
        """Add an entry in the transaction that did the deed, and return its id."""
        if self.token:
            details["token_id"] = self.token.id
            context = self.token.grant.context
            details["context_sha256"] = context and hashlib.sha256(context.encode()).hexdigest()
        entry_id = new_id()
        audit.append(
            connection,
            tenant_id=self.tenant.id,
            id=entry_id,
            at=now,
            event=event,
            key_id=self.key_id,
            subject_ref=subject_ref,
            outcome=outcome,
            details={name: value for name, value in details.items() if value is not None},
        )
        return entry_id
