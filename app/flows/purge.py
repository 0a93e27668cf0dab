"""Deleting what has outlived its purpose. Every worker does this, so each step may run twice."""

from datetime import datetime, timedelta

from app.flows.service import Caller, Service
from app.store import (
    audit,
    bundles,
    challenges,
    erasures,
    profiles,
    repeats,
    subjects,
    tenants,
    tokens,
)
from app.store.audit import Event
from app.store.tenants import Tenant


def purge(service: Service) -> None:
    now, database = service.clock(), service.database
    with database.read() as connection:
        every = tenants.every(connection, service.root)
    for tenant in every:
        with database.read() as connection:
            owners = profiles.owners_of_expired(connection, tenant, now)
            owners += subjects.due_for_review(connection, tenant, now)
        for ref in owners:
            _expire(service, tenant, ref, now)
    # These are single statements, which need no transaction.
    with database.read() as connection:
        tokens.purge(connection, expired_before=now - timedelta(days=1))
        challenges.purge(connection, now)
        repeats.purge(connection, now)
        erasures.forget_buckets(connection, before=now - timedelta(hours=1))
        bundles.purge(connection, superseded_before=now - timedelta(days=1))
        service.library.unload_unused(connection)
        for tenant in every:
            while audit.purge(connection, tenant, before=now - timedelta(days=tenant.audit_days)):
                pass
            service.galleries.refresh(connection, tenant, now)
            service.watchlists.of(connection, tenant)
    database.scrub()


def _expire(service: Service, tenant: Tenant, ref: str, now: datetime) -> None:
    """A subject goes with its last profile."""
    with service.database.write() as connection:
        subject = subjects.lock_by_ref(connection, tenant, ref)
        if subject is None:
            return
        expired = profiles.expired(connection, ref, now)
        if stays := bool(profiles.of_subject(connection, tenant, ref, now)):
            erasures.delete_profiles(connection, tenant, expired, now)
            subjects.review_at(connection, ref, None)
        else:
            erasures.delete_subject(connection, tenant, subject, now)
        if expired or not stays:
            Caller(tenant).audit(connection, Event.PROFILE_EXPIRED, now, ref, profiles=len(expired))
