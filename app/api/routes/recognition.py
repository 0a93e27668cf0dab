"""`/enroll`, `/verify` and `/identify`."""

from collections.abc import Callable
from typing import Annotated, TypeVar

from fastapi import APIRouter, Header, Response

from app.api import metrics
from app.api.guard import Backend, Call, Enrolling, GuardedRoute, Verifying, problems
from app.api.problems import problem_reply
from app.api.upload import CLIP_PROBLEMS, form_schema
from app.errors import Code, Problem
from app.flows.enroll import enroll
from app.flows.identify import identify
from app.flows.requests import ClipRequest, EnrollRequest, IdentifyRequest, VerifyRequest
from app.flows.results import Decision, Enrolment, Identification, Outcome, Refusal, Verification
from app.flows.service import Caller, Service
from app.flows.verify import verify

router = APIRouter(tags=["Recognition"], route_class=GuardedRoute)
T = TypeVar("T", Outcome, Identification)
IdempotencyKey = Annotated[
    str | None,
    Header(
        min_length=1,
        max_length=255,
        description="For a day, a repeat of the request gets the first result and counts nothing.",
    ),
]
_CLIPS = (*CLIP_PROBLEMS, Code.FMR_NOT_ALLOWED)
_ATTEMPT = (*_CLIPS, Code.LOCKED, Code.IDEMPOTENCY_CONFLICT, Code.SUBJECT_CHANGED)


@router.post(
    "/enroll",
    name="enroll",
    response_model=Enrolment,
    openapi_extra=form_schema(EnrollRequest),
    responses=problems(
        Code.CONSENT_REQUIRED,
        Code.SEVERAL_PEOPLE,
        Code.PASSPHRASE_UNUSABLE,
        Code.CLIPS_DO_NOT_MATCH,
        Code.OVERRIDE_REQUIRED,
        Code.OPTED_OUT,
        *_ATTEMPT,
    ),
)
async def post_enroll(
    call: Enrolling, idempotency_key: IdempotencyKey = None
) -> Outcome | Response:
    """Add clips to a subject's profile. The reply says what it still needs."""
    outcome = await _infer(call, EnrollRequest, enroll, idempotency_key)
    if call.caller.token:
        outcome = outcome.model_copy(update={"watchlist": None, "duplicates": None})
    if isinstance(outcome, Refusal):
        members = outcome.model_dump(include={"id", "at", "repeated", "watchlist"})
        return problem_reply(Problem(outcome.code, outcome.detail), **members)
    return outcome


@router.post(
    "/verify",
    name="verify",
    response_model=Verification | Decision,
    openapi_extra=form_schema(VerifyRequest),
    responses=problems(
        Code.UNKNOWN_SUBJECT,
        Code.NOT_ENROLLED,
        Code.ENROLMENT_UNFINISHED,
        Code.CHALLENGE_UNUSABLE,
        *_ATTEMPT,
    ),
)
async def post_verify(
    call: Verifying, idempotency_key: IdempotencyKey = None
) -> Outcome | Decision:
    """Is this the subject? A phone gets the decision alone.

    Each modality's clips are one probe. To fuse several, add parts named `audio.<modality>`.
    """
    outcome = await _infer(call, VerifyRequest, verify, idempotency_key)
    return Decision.model_validate(outcome.model_dump()) if call.caller.token else outcome


@router.post(
    "/identify",
    name="identify",
    openapi_extra=form_schema(IdentifyRequest),
    responses=problems(*_CLIPS),
)
async def post_identify(call: Backend) -> Identification:
    """Who is this? Candidates are listed whatever the decision."""
    return await _infer(call, IdentifyRequest, identify)


async def _infer(
    call: Call, form: type[ClipRequest], flow: Callable[..., T], *arguments: object
) -> T:
    def counted(service: Service, caller: Caller, request: ClipRequest) -> T:
        result = flow(service, caller, request, *arguments)
        facts = result.model_dump(include={"status", "decision", "reason", "code", "repeated"})
        if not facts.get("repeated"):
            outcome = facts.get("decision") or facts["status"]
            reason = facts.get("reason") or facts.get("code") or ""
            metrics.DECISIONS.labels(flow.__name__, "+".join(request.clips), outcome, reason).inc()
        return result

    return await call.with_clips(form, counted)
