"""What enrolling and verifying share: taking effect exactly once."""

import hashlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from functools import cached_property

from sqlalchemy import Connection

from app.biometrics.profile import Embedding
from app.errors import Code, Problem
from app.flows import kept, tokens
from app.flows.ledger import Line, publish
from app.flows.lookup import changed_meanwhile
from app.flows.requests import SubjectRequest
from app.flows.results import Outcome
from app.flows.service import Caller, Service
from app.store import subjects
from app.store.audit import Event
from app.store.repeats import Repeat

_REPEAT_LIFE = timedelta(days=1)


@dataclass(frozen=True)
class Attempt:
    service: Service
    caller: Caller
    request: SubjectRequest
    idempotency_key: str | None
    # Profiles that the attempt replaces, for the ledger once it has committed.
    erased: list[str] = field(default_factory=list)

    @contextmanager
    def refusals_audited(self, event: Event) -> Iterator[None]:
        """A refusal by policy changes nothing, but whoever reads the trail needs to see it."""
        try:
            yield
        except Problem as problem:
            if problem.code in (Code.LOCKED, Code.OPTED_OUT, Code.OVERRIDE_REQUIRED):
                with self.service.database.write() as connection:
                    subject = subjects.find(connection, self.caller.tenant, self.request.subject_id)
                    ref, now = subject.ref if subject else None, self.service.clock()
                    self.caller.audit(connection, event, now, ref, "refused", reason=problem.code)
            raise

    def first_result(self, connection: Connection) -> Outcome | None:
        """What this very request came to before, if it is a repeat."""
        if self._repeat and (stored := self._repeat.first_result(connection)):
            first = kept.from_bytes(connection, self.caller.tenant, stored)
            return first.model_copy(update={"repeated": True})
        if self.caller.token and self.caller.token.spent:
            raise Problem(Code.UNAUTHENTICATED, tokens.SPENT)
        return None

    def settle(self, decide: Callable[[Connection, datetime], Outcome]) -> Outcome:
        """Run `decide` in one transaction with the token and the Idempotency-Key."""
        with self.service.database.write() as connection:
            now = self.service.clock()
            if self._repeat and not self._repeat.claim(connection, now + _REPEAT_LIFE):
                if first := self.first_result(connection):
                    return first
                raise changed_meanwhile()
            outcome = decide(connection, now)
            tokens.charge(connection, self.caller, outcome, now)
            if self._repeat:
                self._repeat.keep(connection, kept.to_bytes(outcome))
        if self.erased:
            publish(self.service, Line(tenant=self.caller.tenant.id, erased=self.erased))
        return outcome

    def stamped(self, embedding: Embedding, now: datetime) -> Embedding:
        local_time = self.request.local_time
        hour = None if local_time is None else local_time.hour
        return embedding.model_copy(update={"heard_at": now, "local_hour": hour})

    @cached_property
    def _repeat(self) -> Repeat | None:
        if self.idempotency_key is None:
            return None
        tenant, request = self.caller.tenant, self.request
        # A phone must not reach a back end's results, or another phone's, by guessing a key.
        owner = self.caller.token.id if self.caller.token else "backend"
        clips = [
            (name, hashlib.sha256(clip).hexdigest())
            for name, own in request.clips.items()
            for clip in own
        ]
        return Repeat(
            tenant,
            key_hash=tenant.vault.hash(f"repeat:{owner}", self.idempotency_key),
            request_hash=tenant.vault.hash("request", f"{request.model_dump_json()}{clips}"),
            id_hash=tenant.id_hash(request.subject_id),
        )
