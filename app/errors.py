"""Everything that can go wrong, each with a stable code."""

from collections.abc import Iterable, Mapping
from enum import StrEnum
from typing import Any, Self


class Code(StrEnum):
    """A problem's `code`, with its HTTP status and title."""

    status: int
    summary: str

    def __new__(cls, value: str, status: int, summary: str) -> Self:
        code = str.__new__(cls, value)
        code._value_, code.status, code.summary = value, status, summary
        return code

    MALFORMED_REQUEST = "malformed_request", 400, "The body can't be read"
    UNAUTHENTICATED = "unauthenticated", 401, "The key or token is missing or not valid"
    FORBIDDEN = "forbidden", 403, "This key or token may not do that"
    NOT_FOUND = "not_found", 404, "There is no such thing"
    UNKNOWN_SUBJECT = "unknown_subject", 404, "There is no such subject"
    NOT_ENROLLED = "not_enrolled", 404, "The subject has no profile of this modality"
    METHOD_NOT_ALLOWED = "method_not_allowed", 405, "The route doesn't take this method"
    UPLOAD_TIMEOUT = "upload_timeout", 408, "The upload stalled"
    ENROLMENT_UNFINISHED = "enrolment_unfinished", 409, "The profile is still collecting clips"
    CLIPS_DO_NOT_MATCH = "clips_do_not_match", 409, "The clips don't match the profile"
    OVERRIDE_REQUIRED = "override_required", 409, "This enrolment needs a back end's override"
    OPTED_OUT = "opted_out", 409, "The subject has opted out"
    SUBJECT_CHANGED = "subject_changed", 409, "The subject was erased or changed meanwhile"
    IDEMPOTENCY_CONFLICT = "idempotency_conflict", 409, "The key was used for another request"
    CHALLENGE_UNUSABLE = "challenge_unusable", 409, "The challenge can't be answered"
    TOO_LARGE = "too_large", 413, "The body is too large"
    TOO_MANY_CLIPS = "too_many_clips", 413, "There are too many clips"
    AUDIO_TOO_LONG = "audio_too_long", 413, "The audio is too long"
    UNSUPPORTED_MEDIA_TYPE = "unsupported_media_type", 415, "The body is of the wrong type"
    UNSUPPORTED_AUDIO = "unsupported_audio", 415, "A clip can't be decoded"
    INVALID_REQUEST = "invalid_request", 422, "A field is missing or not valid"
    CONSENT_REQUIRED = "consent_required", 422, "Enrolment needs the person's consent"
    CHANNEL_REQUIRED = "channel_required", 422, "Each side of the recording has its own speaker"
    SEVERAL_PEOPLE = "several_people", 422, "The clips are of more than one person"
    PASSPHRASE_UNUSABLE = "passphrase_unusable", 422, "The clips don't make a passphrase"
    TOO_LITTLE_SOUND = "too_little_sound", 422, "The clips hold too little of the person"
    UNKNOWN_SENSOR = "unknown_sensor", 422, "No bundle knows the sensor that made the clip"
    MODALITY_UNAVAILABLE = "modality_unavailable", 422, "No bundle serves this modality"
    FMR_NOT_ALLOWED = "fmr_not_allowed", 422, "That false-match rate can't be used"
    LOCKED = "locked", 423, "The subject is locked after repeated failures"
    RATE_LIMITED = "rate_limited", 429, "The key is over its rate limit"
    INTERNAL_ERROR = "internal_error", 500, "The service failed, and decided nothing"
    OVERLOADED = "overloaded", 503, "The service is too busy"
    STORE_UNAVAILABLE = "store_unavailable", 503, "The database can't be reached"


class EarmarkError(Exception):
    """A fault whose message tells the user how to put it right."""


class Problem(EarmarkError):
    """A refusal that reaches an HTTP caller as an RFC 9457 problem."""

    def __init__(
        self,
        code: Code,
        detail: str = "",
        *,
        retry_after: int | None = None,
        clip: int | None = None,
    ) -> None:
        self.code = code
        self.detail = detail or f"{code.summary}."
        self.retry_after, self.clip = retry_after, clip
        super().__init__(self.detail)


def describe(errors: Iterable[Mapping[str, Any]]) -> str:
    """Pydantic's findings as one line, without the values, which may be secret."""
    return "; ".join(
        f"{'.'.join(map(str, error['loc']))}: {error['msg']}".removeprefix(": ") for error in errors
    )
