"""One modality's share of a verification: its score, its checks, and what an accept leaves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Self

import numpy as np
from sqlalchemy import Connection

from app.audio.quality import Retry
from app.biometrics import drift
from app.biometrics.bundle import Bundle
from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.biometrics.checks import passphrase
from app.biometrics.checks.replay import Memory, Trace
from app.biometrics.modalities.protocol import Heard
from app.biometrics.profile import Embedding
from app.errors import Code, Problem
from app.flows.attempt import Attempt
from app.flows.hearing import Hearing
from app.flows.lookup import (
    UNUSED_LIFE,
    changed_meanwhile,
    finished_profile,
    holding,
    no_passphrase,
    opened,
)
from app.flows.results import PartResult, Veto
from app.store import profiles
from app.store.profiles import StoredProfile


@dataclass(frozen=True)
class Part:
    """All that is worked out before the subject is locked."""

    bundle: Bundle
    probe: Heard | Retry
    # One for each clip and, since a recording can be sent in scraps, then one for them all.
    traces: list[Trace]
    # The bundle that the profile is moving to, and what it heard.
    newer: tuple[Bundle, Heard] | None

    @classmethod
    def hear(cls, hearing: Hearing, bundle: Bundle, newer: Bundle | None) -> Self:
        [probe] = hearing.clips(hearing.best_of([bundle]))
        sounds = probe.sounds if isinstance(probe, Heard) else []
        traces = list(map(Trace, [*sounds, np.concatenate(sounds)] if sounds[1:] else sounds))
        if newer and isinstance(hearing.embedding(newer), Embedding):
            [afresh] = hearing.clips(newer)
            assert isinstance(afresh, Heard)
            return cls(bundle, probe, traces, (newer, afresh))
        return cls(bundle, probe, traces, None)

    @property
    def advice(self) -> str | None:
        return self.bundle.modality.advice[self.probe] if isinstance(self.probe, Retry) else None

    def unscored(self) -> PartResult:
        reason = self.probe if isinstance(self.probe, Retry) else None
        return PartResult(
            modality=self.bundle.spec.modality, reason=reason, model=self.bundle.label
        )


class Comparison:
    """`held` is all of the subject's profiles, read under its lock."""

    def __init__(self, part: Part, held: Sequence[StoredProfile], needs_passphrase: bool) -> None:
        assert isinstance(part.probe, Heard)
        self._part, self._probe, bundle = part, part.probe, part.bundle
        self._stored = finished_profile(held, bundle.spec.modality)
        if self._stored.space != bundle.space:
            raise changed_meanwhile()
        self._profile = opened(self._stored)
        template, self._embedding = self._profile.template, part.probe.embedding
        if not bundle.matcher.parts_shared([template], [self._embedding]).any():
            raise Problem(Code.NOT_ENROLLED, "The subject has not enrolled that side.")
        self.score = bundle.score(template, self._embedding)
        veto = self._veto(held, needs_passphrase and bundle.modality.hears_words)
        self.result = part.unscored().model_copy(update={"score": self.score, "reason": veto})

    def accepted(self, attempt: Attempt, connection: Connection, now: datetime) -> None:
        tenant, memory = attempt.caller.tenant, Memory.from_bytes(self._stored.fingerprints)
        memory = memory.with_accepted(self._part.traces[: len(self._probe.sounds)])
        stored = replace(self._stored, fingerprints=memory.to_bytes(), expires_at=now + UNUSED_LIFE)
        if tenant.learning and (taught := self._taught(attempt, stored, now)):
            profiles.save(connection, tenant, taught)
        else:
            profiles.remember(connection, tenant, stored)

    def _taught(
        self, attempt: Attempt, stored: StoredProfile, now: datetime
    ) -> StoredProfile | None:
        # A stricter request must not make learning rarer, nor a looser policy easier.
        bar = max(threshold_for(attempt.caller.tenant.target_fmr), threshold_for(DEFAULT_FMR))
        bundle, profile = self._part.bundle, self._profile
        if not drift.teaches(bundle, profile, self._embedding, self.score, bar):
            return None
        if self._part.newer:
            newer, heard = self._part.newer
            pieces = [attempt.stamped(piece, now) for piece in heard.embeddings]
            profile, moved = drift.towards(newer, profile, pieces)
            return holding(replace(stored, space=newer.space) if moved else stored, profile)
        learned = drift.with_learned(bundle, profile, attempt.stamped(self._embedding, now))
        return holding(stored, learned) if learned else None

    def _veto(self, held: Sequence[StoredProfile], needs_passphrase: bool) -> Veto | None:
        """Said whatever the score, so that it tells an attacker nothing of that."""
        sayings, speech = self._profile.passphrase, self._probe.speech
        if needs_passphrase and not sayings:
            raise no_passphrase()
        # A clip that was heard as one modality may come back as another.
        known = np.concatenate([Memory.from_bytes(one.fingerprints).everything for one in held])
        if any(trace.is_among(known) for trace in self._part.traces):
            return "replay"
        if needs_passphrase and (speech is None or not passphrase.is_said(sayings, speech)):
            return "wrong_phrase"
        return None if self._probe.answers_prompt else "wrong_phrase"
