"""The schema. `migrations/` builds it, and a test holds the two together."""

import secrets
import time
from datetime import UTC, datetime

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    String,
    Table,
    TypeDecorator,
    UniqueConstraint,
)


class Moment(TypeDecorator[datetime]):
    """A time in UTC. SQLite keeps no zone, and Postgres answers in the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def new_id() -> str:
    """Random, after the time, so that rows page in order without a counter that tenants share."""
    return f"{time.time_ns() // 1000:014x}{secrets.token_hex(9)}"


Id = String(32)
metadata = MetaData(
    naming_convention={
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "pk": "pk_%(table_name)s",
    }
)

# The store's root key, wrapped once by each master key that may open it.
key_slots = Table(
    "key_slots",
    metadata,
    Column("id", Id, primary_key=True),
    Column("wrapped_root", LargeBinary, nullable=False),
)

tenants = Table(
    "tenants",
    metadata,
    Column("id", Id, primary_key=True),
    Column("name", String(64), nullable=False, unique=True),
    Column("wrapped_key", LargeBinary, nullable=False),
    Column("target_fmr", Double, nullable=False),
    Column("learning", Boolean, nullable=False),
    Column("audit_days", Integer, nullable=False),
    # Raised by every transaction that changes a gallery, so it rises in the order of commits.
    Column("revision", BigInteger, nullable=False),
    Column("watchlist_revision", BigInteger, nullable=False),
)

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Id, primary_key=True),
    Column("tenant_id", ForeignKey("tenants.id"), nullable=False, index=True),
    Column("name", String(100), nullable=False),
    Column("role", String(16), nullable=False),
    Column("secret_hash", LargeBinary, nullable=False, unique=True),
    Column("created_at", Moment, nullable=False),
    Column("revoked_at", Moment),
)

bundles = Table(
    "bundles",
    metadata,
    Column("id", Id, primary_key=True),
    Column("modality", String(64), nullable=False),
    Column("sensor", String(64), nullable=False),
    Column("space", Id, nullable=False),
    Column("origin", Integer, nullable=False),
    # When it was installed or, for a bundle that came with the software, made.
    Column("dated", Moment, nullable=False),
    Column("superseded_at", Moment),
)

bundle_files = Table(
    "bundle_files",
    metadata,
    Column("bundle_id", ForeignKey("bundles.id", ondelete="CASCADE"), primary_key=True),
    Column("name", String(64), primary_key=True),
    Column("content", LargeBinary, nullable=False),
)

# The caller's id for a subject is stored only encrypted, and found by a keyed hash.
subjects = Table(
    "subjects",
    metadata,
    Column("ref", Id, primary_key=True),
    Column("tenant_id", ForeignKey("tenants.id"), nullable=False),
    Column("id_hash", LargeBinary, nullable=False, unique=True),
    Column("sealed_id", LargeBinary, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("failures", Integer, nullable=False),
    Column("locked_until", Moment),
    # When its last deleted profile would have expired. It goes then, unless it has another.
    Column("review_at", Moment, index=True),
    Index(None, "tenant_id", "ref"),
)

# An unfinished profile can stand beside a finished one, which it replaces when it is complete.
profiles = Table(
    "profiles",
    metadata,
    Column("id", Id, primary_key=True),
    Column("tenant_id", Id, nullable=False),
    Column("subject_ref", ForeignKey("subjects.ref"), nullable=False),
    Column("modality", String(64), nullable=False),
    Column("space", Id, nullable=False, index=True),
    Column("finished", Boolean, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("consented_at", Moment, nullable=False),
    Column("expires_at", Moment, nullable=False, index=True),
    # Last, and the smallest first, since SQLite reads through a row to reach a column.
    Column("sealed_template", LargeBinary, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("sealed_fingerprints", LargeBinary),
    UniqueConstraint("subject_ref", "modality", "finished"),
    Index(None, "tenant_id", "revision"),
    Index(None, "tenant_id", "id"),
)

watched = Table(
    "watched",
    metadata,
    Column("tenant_id", ForeignKey("tenants.id"), primary_key=True),
    Column("id", Id, primary_key=True),
    Column("modality", String(64), nullable=False),
    Column("space", Id, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("created_at", Moment, nullable=False),
)

challenges = Table(
    "challenges",
    metadata,
    Column("id", Id, primary_key=True),
    Column(
        "subject_ref", ForeignKey("subjects.ref", ondelete="CASCADE"), nullable=False, index=True
    ),
    Column("sealed", LargeBinary, nullable=False),
    Column("expires_at", Moment, nullable=False, index=True),
)

# The random references of erased subjects and profiles. Galleries follow it; restores replay it.
erasures = Table(
    "erasures",
    metadata,
    Column("ref", Id, primary_key=True),
    Column("tenant_id", Id, nullable=False),
    Column("revision", BigInteger, nullable=False),
    Column("erased_at", Moment, nullable=False),
    # Twelve bits of the id's hash, kept for an hour: enough to stop an enrolment in flight.
    Column("bucket", Integer, index=True),
    Index(None, "tenant_id", "revision"),
)

opt_outs = Table(
    "opt_outs",
    metadata,
    Column("id_hash", LargeBinary, primary_key=True),
    Column("tenant_id", ForeignKey("tenants.id"), nullable=False),
)

tokens = Table(
    "tokens",
    metadata,
    Column("id", Id, primary_key=True),
    Column("key_id", ForeignKey("api_keys.id"), nullable=False),
    Column("secret_hash", LargeBinary, nullable=False, unique=True),
    Column("id_hash", LargeBinary, nullable=False, index=True),
    Column("sealed_grant", LargeBinary, nullable=False),
    Column("sealed_result", LargeBinary),
    Column("retries", Integer, nullable=False),
    Column("spent", Boolean, nullable=False),
    Column("expires_at", Moment, nullable=False, index=True),
)

# First results, by Idempotency-Key.
repeats = Table(
    "repeats",
    metadata,
    Column("key_hash", LargeBinary, primary_key=True),
    Column("request_hash", LargeBinary, nullable=False),
    Column("id_hash", LargeBinary, nullable=False, index=True),
    Column("sealed_result", LargeBinary),
    Column("expires_at", Moment, nullable=False, index=True),
)

audit = Table(
    "audit",
    metadata,
    Column("tenant_id", Id, primary_key=True),
    Column("id", Id, primary_key=True),
    Column("at", Moment, nullable=False),
    Column("event", String(32), nullable=False),
    Column("key_id", Id),
    Column("subject_ref", Id),
    Column("outcome", String(32)),
    Column("details", JSON, nullable=False),
    Index(None, "tenant_id", "at"),
    Index(None, "tenant_id", "event", "id"),
    Index(None, "tenant_id", "outcome", "id"),
    Index(None, "subject_ref", "id"),
)
