"""A client for Earmark. It needs only httpx, so copy this file into your own project.

    with Earmark("https://earmark.example", key) as earmark:
        earmark.enroll("customer-1042", Path("hello.wav"), consent=True)
        if earmark.verify("customer-1042", clip)["decision"] == "accept": ...

Whatever is not a decision raises `EarmarkProblem`.
"""

import os
import random
import secrets
import time
from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, Literal, Self, TypedDict, Unpack, cast
from urllib.parse import quote

import httpx

Clip = bytes | os.PathLike[str]
Modality = Literal["voice", "nonverbal", "breath", "ear"]
Override = Literal["replace", "add_modality", "add_unmatched"]
Side = Literal["left", "right"]

_PASSING_STATUSES = (408, 429, 502, 503, 504)
_LONGEST_WAIT = 10


class ClipOptions(TypedDict, total=False):
    modality: Modality
    channel: Side | None
    side: Side | None


class EnrollOptions(ClipOptions, total=False):
    local_time: datetime | str | None
    override: Override | None
    passphrase: bool


class VerifyOptions(ClipOptions, total=False):
    local_time: datetime | str | None
    challenge_id: str | None
    passphrase: bool
    target_fmr: float | None


class IdentifyOptions(ClipOptions, total=False):
    top_k: int
    among: list[str] | None
    target_fmr: float | None


class ChallengeOptions(TypedDict, total=False):
    modality: Modality
    fused_with: list[Modality]
    seconds: int


class TokenOptions(ChallengeOptions, total=False):
    context: str | None
    passphrase: bool
    passive: bool
    target_fmr: float | None
    override: Override | None


# Replies hold more members than these. The service's /docs lists them all.
class Hit(TypedDict):
    label: str | None
    subject_id: str | None
    score: float


class Screening(TypedDict):
    status: Literal["clear", "hit", "undecided"]
    reason: str | None
    hits: list[Hit]


class ClipVerdict(TypedDict):
    verdict: Literal["ok", "retry", "repeat"]
    reason: str | None
    advice: str | None


class Enrolment(TypedDict):
    id: str
    subject_id: str
    status: Literal["enrolled", "collecting"]
    seconds: float
    seconds_added: float
    seconds_needed: float
    clips_needed: int
    advice: str
    clips: list[ClipVerdict]
    model: str
    watchlist: Screening | None
    duplicates: Screening | None


class Verification(TypedDict):
    id: str
    subject_id: str
    decision: Literal["accept", "reject", "retry"]
    reason: str | None
    advice: str | None
    score: float | None
    threshold: float
    model: str
    repeated: bool
    watchlist: Screening


class Candidate(TypedDict):
    subject_id: str
    score: float | None


class Identification(TypedDict):
    id: str
    decision: Literal["match", "no_match", "retry"]
    reason: str | None
    advice: str | None
    subject_id: str | None
    threshold: float
    candidates: list[Candidate]


class Challenge(TypedDict):
    challenge_id: str
    digits: str | None
    probe_url: str | None
    expires_at: str


class NewToken(TypedDict):
    id: str
    token: str
    challenge: Challenge | None
    expires_at: str


class TokenState(TypedDict):
    status: Literal["pending", "completed", "exhausted", "expired"]
    subject_id: str
    action: str
    context: str | None
    result: dict[str, Any] | None


class ProfileRecord(TypedDict):
    id: str
    modality: str
    status: str
    seconds: float
    passphrase: bool


class SubjectRecord(TypedDict):
    subject_id: str
    failures: int
    locked_until: str | None
    profiles: list[ProfileRecord]


class EarmarkProblem(Exception):
    """Branch on `code`: one of the service's, or `unreachable` where Earmark didn't answer."""

    def __init__(self, problem: dict[str, Any], retry_after: int | None = None) -> None:
        super().__init__(problem, retry_after)
        self.problem, self.retry_after = problem, retry_after
        self.code: str = problem["code"]
        self.detail: str = problem["detail"]
        # An earlier try went unanswered, so it may have taken effect.
        self.in_doubt = False

    def __str__(self) -> str:
        return f"{self.code}: {self.detail}"


class Earmark:
    """Threads may share one. `options` go to `httpx.Client`: `verify`, `cert`, `timeout`..."""

    def __init__(self, url: str, key: str, *, retries: int = 4, **options: Any) -> None:
        # httpx would quote a bad header, and so the key, in its error.
        if not ((key := key.strip()) and key.isascii() and key.isprintable()):
            raise ValueError("That is not an Earmark key.")
        options = {"timeout": httpx.Timeout(60, connect=5)} | options
        self._http = httpx.Client(base_url=url, **options)
        self._http.headers["Authorization"] = f"Bearer {key}"
        self._retries = retries

    def enroll(
        self,
        subject_id: str,
        *clips: Clip,
        consent: bool,
        idempotency_key: str | None = None,
        **options: Unpack[EnrollOptions],
    ) -> Enrolment:
        """`consent` says that the person has agreed."""
        fields = {"subject_id": subject_id, "consent": consent, **options}
        return cast(Enrolment, self._upload("/enroll", {"audio": clips}, fields, idempotency_key))

    def verify(
        self,
        subject_id: str,
        *clips: Clip,
        fused_with: Mapping[Modality, Sequence[Clip]] | None = None,
        idempotency_key: str | None = None,
        **options: Unpack[VerifyOptions],
    ) -> Verification:
        """Let the person in only where `decision` is `accept`."""
        parts = {f"audio.{name}": own for name, own in (fused_with or {}).items()}
        fields = {"subject_id": subject_id, **options}
        reply = self._upload("/verify", {"audio": clips, **parts}, fields, idempotency_key)
        return cast(Verification, reply)

    def identify(self, *clips: Clip, **options: Unpack[IdentifyOptions]) -> Identification:
        # A form can't carry an empty list, and leaving it out would search everyone.
        if (among := options.get("among")) is not None and not (among and all(among)):
            raise ValueError("`among` must name subjects. Leave it out to search them all.")
        return cast(Identification, self._upload("/identify", {"audio": clips}, options))

    def challenge(self, subject_id: str, **options: Unpack[ChallengeOptions]) -> Challenge:
        body = {"subject_id": subject_id, **options}
        return cast(Challenge, self._send("POST", "/challenges", json=body))

    def mint_token(
        self, subject_id: str, action: Literal["enroll", "verify"], **options: Unpack[TokenOptions]
    ) -> NewToken:
        body = {"subject_id": subject_id, "action": action, **options}
        return cast(NewToken, self._send("POST", "/tokens", json=body))

    def read_token(self, token_id: str) -> TokenState:
        return cast(TokenState, self._send("GET", _path("/tokens", token_id)))

    def subject(self, subject_id: str) -> SubjectRecord | None:
        try:
            return cast(SubjectRecord, self._send("GET", _path("/subjects", subject_id)))
        except EarmarkProblem as problem:
            if problem.code != "unknown_subject":
                raise
        return None

    def erase(self, subject_id: str, *, opt_out: bool = False) -> None:
        try:
            self._send("DELETE", _path("/subjects", subject_id), params={"opt_out": opt_out})
        except EarmarkProblem as problem:
            if not (problem.code == "unknown_subject" and problem.in_doubt):
                raise

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _upload(
        self,
        route: str,
        parts: Mapping[str, Sequence[Clip]],
        fields: Mapping[str, Any],
        idempotency_key: str | None = None,
    ) -> Any:
        files = [
            # A file's name could say who the person is, so it stays here.
            (name, ("clip", clip if isinstance(clip, bytes) else Path(clip).read_bytes()))
            for name, clips in parts.items()
            for clip in clips
        ]
        if not files:
            raise ValueError("Send at least one clip.")
        data = {
            name: value.isoformat() if isinstance(value, datetime) else value
            for name, value in fields.items()
            if value is not None
        }
        # Every try carries one key, so a lost reply never becomes a replay or a second failure.
        headers = {"Idempotency-Key": idempotency_key or secrets.token_hex(16)}
        return self._send("POST", route, data=data, files=files, headers=headers)

    def _send(self, method: str, path: str, **content: Any) -> Any:
        """Every call here can be repeated: at worst, a spare token or challenge expires unused."""
        tries, in_doubt = 0, False
        while True:
            try:
                reply = self._http.request(method, path, **content)
                if reply.status_code == 204 and method == "DELETE":
                    return None
                if reply.is_success and _is(reply, "application/json"):
                    return reply.json()
                problem, passing = _problem_in(reply), reply.status_code in _PASSING_STATUSES
            except httpx.TransportError as error:
                problem = _unreachable(f"{type(error).__name__}: {error}")
                passing = not isinstance(error, httpx.UnsupportedProtocol)
            problem.in_doubt, wait = in_doubt, problem.retry_after or 0.2 * 2**tries
            if not passing or tries == self._retries or (problem.retry_after or 0) > _LONGEST_WAIT:
                raise problem
            time.sleep(min(wait, _LONGEST_WAIT) * random.uniform(1, 1.5))
            tries, in_doubt = (
                tries + 1,
                in_doubt or problem.code in ("unreachable", "store_unavailable"),
            )


def _path(route: str, name: str) -> str:
    # Bare dots would be read as steps in the path.
    return f"{route}/{quote(name, safe='').replace('.', '%2E')}"


def _is(reply: httpx.Response, media_type: str) -> bool:
    return str(reply.headers.get("content-type")).startswith(media_type)


def _problem_in(reply: httpx.Response) -> EarmarkProblem:
    if not (_is(reply, "application/problem+json") and "code" in reply.json()):
        return _unreachable(f"HTTP {reply.status_code} came from something other than Earmark")
    wait = reply.headers.get("retry-after", "")
    return EarmarkProblem(reply.json(), int(wait) if wait.isdecimal() else None)


def _unreachable(why: str) -> EarmarkProblem:
    return EarmarkProblem({"code": "unreachable", "detail": f"Earmark didn't answer ({why})."})
