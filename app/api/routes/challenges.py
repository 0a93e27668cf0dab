"""What a verification may be asked to answer."""

import io

import numpy as np
from fastapi import APIRouter, Request, Response
from scipy.io import wavfile

from app.api.guard import Backend, GuardedRoute, problems, worker_of
from app.api.problems import documented
from app.audio import impulse
from app.errors import Code
from app.flows import challenges
from app.flows.requests import ChallengeRequest, RowId

router = APIRouter(tags=["Challenges"], route_class=GuardedRoute)
public = APIRouter(tags=["Challenges"])


@router.post(
    "/challenges",
    responses=problems(
        Code.UNKNOWN_SUBJECT, Code.NOT_ENROLLED, Code.ENROLMENT_UNFINISHED, Code.LOCKED
    ),
)
async def create_challenge(call: Backend, request: ChallengeRequest) -> challenges.Challenge:
    """Six digits to say in English, or a sound for the earphones. It serves one verdict."""
    return await call(challenges.challenge, request)


@public.get(
    "/ear/probe.wav",
    response_class=Response,
    responses={200: {"content": {"audio/wav": {"schema": {"type": "string", "format": "binary"}}}}}
    | documented(Code.INVALID_REQUEST, Code.OVERLOADED),
)
async def read_ear_probe(request: Request, challenge_id: RowId | None = None) -> Response:
    """The sound that the earphones play: a challenge's own, or else the standard. Needs no key."""

    def encode() -> bytes:
        file = io.BytesIO()
        samples = np.round(32_767 * impulse.stimulus(challenge_id)).astype(np.int16)
        wavfile.write(file, impulse.RATE, samples)
        return file.getvalue()

    return Response(await worker_of(request).queries.run(encode), media_type="audio/wav")
