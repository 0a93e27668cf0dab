"""Collect a subject's clips into a profile, without opening a way round verification."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from app.biometrics import drift
from app.biometrics.checks import passphrase
from app.biometrics.checks.replay import Memory
from app.biometrics.enrolment import is_one_person, matching
from app.biometrics.profile import Embedding, Profile
from app.errors import Code, Problem
from app.flows import lockout, policy, screen
from app.flows.attempt import Attempt
from app.flows.hearing import Hearing
from app.flows.lookup import (
    UNFINISHED_LIFE,
    UNUSED_LIFE,
    changed_meanwhile,
    holding,
    opened,
    profile_in,
    require_welcome,
)
from app.flows.offer import News, Offer
from app.flows.requests import EnrollRequest, Override
from app.flows.results import Enrolment, Outcome, Refusal, Screening
from app.flows.service import Caller, Service
from app.store import erasures, profiles, subjects
from app.store.audit import Event
from app.store.profiles import StoredProfile
from app.store.subjects import Subject
from app.store.tables import new_id

_REFUSALS = {
    Code.SEVERAL_PEOPLE: "These clips, with any sent earlier, don't all sound like one person. "
    "None was added. Record the person alone; to start again, delete the unfinished profile.",
    Code.CLIPS_DO_NOT_MATCH: "The clips don't match the profile, which counts as a failure. If you "
    "know that they are the subject's, send override=add_unmatched or override=replace.",
    Code.PASSPHRASE_UNUSABLE: f"A passphrase takes {passphrase.SAYINGS} new recordings of the same "
    f"words, each with {passphrase.SHORTEST:g} to {passphrase.LONGEST:g} s of speech.",
}


def enroll(
    service: Service, caller: Caller, request: EnrollRequest, idempotency_key: str | None = None
) -> Outcome:
    if not request.consent:
        raise Problem(Code.CONSENT_REQUIRED, "Ask the person first, then send consent=true.")
    attempt = Attempt(service, caller, request, idempotency_key)
    with attempt.refusals_audited(Event.ENROLL):
        return _enroll(attempt, request)


def _enroll(attempt: Attempt, request: EnrollRequest) -> Outcome:
    service, tenant, now = attempt.service, attempt.caller.tenant, attempt.service.clock()
    with service.database.read() as connection:
        if first := attempt.first_result(connection):
            return first
        require_welcome(connection, tenant, request.subject_id)
        subject = subjects.find(connection, tenant, request.subject_id)
        held = profiles.of_subject(connection, tenant, subject.ref, now) if subject else []
        shelf = service.library.shelf(connection)
        bundles = shelf.current(request.modality)
        if target := _target(held, request):
            bundles = [shelf.for_space(target.space)]
    if request.passphrase and not bundles[0].modality.hears_words:
        raise Problem(Code.INVALID_REQUEST, f"{request.modality} has no passphrase.")
    hearing = Hearing(request, request.modality, enrolling=True)
    bundle = hearing.best_of(bundles)
    policy.supported_threshold(bundle, tenant.target_fmr)
    if target and not target.finished:
        # Or a fraudster could enrol in scraps that are each too short to be known by.
        hearing.earlier[target.space] = opened(target).embeddings
    enrolling = _Enrolling(
        attempt,
        request,
        Offer.of(bundle, hearing.clips(bundle)),
        watchlist=screen.on_watchlist(service, tenant, [hearing]),
        duplicates=screen.among_subjects(service, tenant, hearing, request.subject_id),
    )
    return attempt.settle(enrolling.decide)


def _target(held: Sequence[StoredProfile], request: EnrollRequest) -> StoredProfile | None:
    """The profile that the clips join, if there is one yet."""
    finished = profile_in(held, request.modality, finished=True)
    if finished and request.override != Override.REPLACE:
        return finished
    others = [one for one in held if one.finished and one is not finished]
    if others and not finished and request.override != Override.ADD_MODALITY:
        raise Problem(
            Code.OVERRIDE_REQUIRED,
            f"The subject is enrolled by {others[0].modality}. To add {request.modality}, a back "
            "end sends override=add_modality.",
        )
    return profile_in(held, request.modality, finished=False)


@dataclass(frozen=True)
class _Enrolling:
    attempt: Attempt
    request: EnrollRequest
    offer: Offer
    watchlist: Screening
    duplicates: Screening

    def decide(self, connection: Connection, now: datetime) -> Outcome:
        tenant, request = self.attempt.caller.tenant, self.request
        subject = subjects.lock(connection, tenant, request.subject_id)
        # Clips that can't be used make no subject.
        if subject is None:
            news = self.offer.new_to([], Memory())
            if (refusal := self._refusal(news)) or not self._usable(news):
                require_welcome(connection, tenant, request.subject_id)
                return self._outcome(connection, now, None, None, news, refusal or [])
            subject = subjects.lock_or_create(connection, tenant, request.subject_id, now)
        require_welcome(connection, tenant, request.subject_id)
        held = profiles.of_subject(connection, tenant, subject.ref, now)
        target = _target(held, request)
        if target and target.space != self.offer.bundle.space:
            raise changed_meanwhile()
        profile = opened(target) if target else None
        earlier = profile.embeddings if profile else []
        news = self.offer.new_to(
            earlier, Memory.from_bytes(target.fingerprints if target else None)
        )

        added = [self.attempt.stamped(one, now) for one in self._usable(news)]
        refusal = self._refusal(news)
        if added and not refusal:
            if profile and target and target.finished:
                added = self._matching(connection, now, subject, profile, added)
                refusal = None if added else Code.CLIPS_DO_NOT_MATCH
            elif earlier and not is_one_person(self.offer.bundle, earlier + added):
                refusal = Code.SEVERAL_PEOPLE
        if added and not refusal:
            profile = self.offer.bundle.matcher.profile(earlier + added, profile)
            if request.passphrase:
                profile = profile.model_copy(update={"passphrase": news.sayings()})
            self._save(connection, now, subject, held, profile, news.memory)
        return self._outcome(connection, now, subject, profile, news, refusal or added)

    def _usable(self, news: News) -> list[Embedding]:
        """A passphrase is recorded again whole if one saying can't be judged."""
        spoilt = self.request.passphrase and any(one.verdict == "retry" for one in news.verdicts)
        return [] if spoilt else news.embeddings

    def _refusal(self, news: News) -> Code | None:
        """What is wrong with the clips themselves."""
        if not self._usable(news):
            return None
        if self.request.passphrase and not passphrase.is_usable(news.sayings()):
            return Code.PASSPHRASE_UNUSABLE
        return None if is_one_person(self.offer.bundle, news.embeddings) else Code.SEVERAL_PEOPLE

    def _matching(
        self,
        connection: Connection,
        now: datetime,
        subject: Subject,
        profile: Profile,
        offered: list[Embedding],
    ) -> list[Embedding]:
        """Adding to a finished profile is a verification, though a match clears no failures."""
        if self.request.override == Override.ADD_UNMATCHED:
            return offered
        caller, bundle = self.attempt.caller, self.offer.bundle
        lockout.require_unlocked(subject, now)
        threshold = policy.supported_threshold(bundle, caller.tenant.target_fmr)
        if not (taken := matching(bundle, profile, offered, threshold)):
            lockout.count_failure(self.attempt.service, connection, caller, subject, now)
        return taken

    def _save(
        self,
        connection: Connection,
        now: datetime,
        subject: Subject,
        held: Sequence[StoredProfile],
        profile: Profile,
        memory: Memory,
    ) -> None:
        tenant, request, bundle = self.attempt.caller.tenant, self.request, self.offer.bundle
        stored = _target(held, request) or StoredProfile(
            id=new_id(),
            subject_ref=subject.ref,
            modality=request.modality,
            space=bundle.space,
            finished=False,
            created_at=now,
            consented_at=now,
            expires_at=now + UNFINISHED_LIFE,
            content=b"",
            template=b"",
        )
        outgoing = profiles.expired(connection, subject.ref, now)
        if stored.finished or bundle.modality.needed(profile.enrolled).nothing:
            replaced = profile_in(held, request.modality, finished=True)
            if replaced and replaced.id != stored.id:
                outgoing.append(replaced.id)
                memory = Memory.from_bytes(replaced.fingerprints).and_then(memory)
            stored = replace(stored, finished=True, expires_at=now + UNUSED_LIFE)
        erasures.delete_profiles(connection, tenant, outgoing, now)
        self.attempt.erased.extend(outgoing)
        stored = replace(holding(stored, profile), fingerprints=memory.to_bytes())
        profiles.save(connection, tenant, stored)

    def _outcome(
        self,
        connection: Connection,
        now: datetime,
        subject: Subject | None,
        profile: Profile | None,
        news: News,
        change: list[Embedding] | Code,
    ) -> Outcome:
        """`change` is what was added, or why the clips were refused."""
        refusal, added = (change, []) if isinstance(change, Code) else (None, change)
        request, bundle = self.request, self.offer.bundle
        embeddings = profile.embeddings if profile else []
        needed = bundle.modality.needed(embeddings)
        status = "enrolled" if needed.nothing else "collecting"
        retry = None if change else next((one.reason for one in news.verdicts if one.reason), None)
        entry_id = self.attempt.caller.audit(
            connection,
            Event.ENROLL,
            now,
            subject.ref if subject else None,
            "refused" if refusal else "retry" if retry else status,
            reason=refusal or retry,
            modality=request.modality,
            consent=request.consent,
            override=request.override,
            passphrase=request.passphrase or None,
            model=bundle.label,
            duplicates=self.duplicates.status if self.duplicates.status != "clear" else None,
            **self.watchlist.for_audit(),
        )
        if refusal:
            return Refusal(
                id=entry_id,
                at=now,
                code=refusal,
                detail=_REFUSALS[refusal],
                watchlist=self.watchlist,
            )
        return Enrolment(
            id=entry_id,
            at=now,
            subject_id=request.subject_id,
            modality=request.modality,
            status=status,
            seconds=round(sum(embedding.seconds for embedding in embeddings), 2),
            seconds_added=round(sum(embedding.seconds for embedding in added), 2),
            seconds_needed=needed.seconds,
            clips_needed=needed.clips,
            advice=needed.advice,
            times_lacking=drift.times_lacking(embeddings),
            passphrase=bool(profile and profile.passphrase),
            clips=news.verdicts,
            model=bundle.label,
            good_probe=bundle.spec.good_probe,
            watchlist=self.watchlist,
            duplicates=self.duplicates,
        )
