"""Finding a subject's profile, or saying what is missing."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import datetime, timedelta
from typing import TypeVar

from sqlalchemy import Connection

from app.biometrics.bundle import Bundle
from app.biometrics.profile import Profile
from app.errors import Code, Problem
from app.flows.library import Shelf
from app.store import erasures, profiles
from app.store.profiles import Heading, StoredProfile
from app.store.subjects import Subject
from app.store.tenants import Tenant

Held = TypeVar("Held", bound=Heading)
UNFINISHED_LIFE = timedelta(days=1)
UNUSED_LIFE = timedelta(days=3 * 365)


def known(subject: Subject | None) -> Subject:
    if subject is None:
        raise Problem(Code.UNKNOWN_SUBJECT, "No subject has this id.")
    return subject


def profile_in(held: Sequence[Held], modality: str, finished: bool) -> Held | None:
    return next((one for one in held if (one.modality, one.finished) == (modality, finished)), None)


def finished_profile(held: Sequence[Held], modality: str) -> Held:
    if profile := profile_in(held, modality, finished=True):
        return profile
    if profile_in(held, modality, finished=False):
        raise Problem(
            Code.ENROLMENT_UNFINISHED, "The profile is still collecting. Send /enroll more clips."
        )
    raise Problem(Code.NOT_ENROLLED, f"The subject has no {modality} profile.")


def opened(stored: StoredProfile) -> Profile:
    return Profile.from_bytes(stored.content, stored.template)


def holding(stored: StoredProfile, profile: Profile) -> StoredProfile:
    content, template = profile.to_bytes()
    return replace(stored, content=content, template=template)


def bundles_of(
    shelf: Shelf, tenant: Tenant, subject: Subject, modalities: Iterable[str], now: datetime
) -> dict[str, Bundle]:
    """The bundle that scores each of these profiles."""
    held = profiles.headings(shelf.connection, tenant, subject.ref, now)
    return {name: shelf.for_space(finished_profile(held, name).space) for name in modalities}


def require_welcome(connection: Connection, tenant: Tenant, subject_id: str) -> None:
    """Nothing is written about someone who opted out, or was erased since the request began."""
    if erasures.has_opted_out(connection, tenant, subject_id):
        raise Problem(Code.OPTED_OUT, "The subject has opted out. Only an admin can lift that.")
    if erasures.may_be_erased_since(connection, tenant, subject_id):
        raise changed_meanwhile()


def no_passphrase() -> Problem:
    return Problem(Code.NOT_ENROLLED, "The subject has not enrolled a passphrase.")


def changed_meanwhile() -> Problem:
    return Problem(
        Code.SUBJECT_CHANGED,
        "The subject was erased or changed while this request was under way. Nothing was stored.",
    )
