"""Phones' tokens."""

from fastapi import APIRouter

from app.api.guard import Backend, GuardedRoute, problems
from app.errors import Code
from app.flows import tokens
from app.flows.requests import RowId, TokenRequest

router = APIRouter(tags=["Tokens"], route_class=GuardedRoute)


@router.post(
    "/tokens",
    status_code=201,
    responses=problems(
        Code.UNKNOWN_SUBJECT,
        Code.NOT_ENROLLED,
        Code.ENROLMENT_UNFINISHED,
        Code.MODALITY_UNAVAILABLE,
        Code.FMR_NOT_ALLOWED,
        Code.LOCKED,
        Code.OPTED_OUT,
        Code.SUBJECT_CHANGED,
    ),
)
async def mint_token(call: Backend, request: TokenRequest) -> tokens.NewToken:
    """Let a phone enrol or verify one subject, once. A verification comes with a challenge."""
    return await call(tokens.mint, request)


@router.get("/tokens/{token_id}", responses=problems(Code.NOT_FOUND))
async def read_token(call: Backend, token_id: RowId) -> tokens.TokenState:
    """What came of a token. Act on this, never on what the phone reports."""
    return await call(tokens.read_token, token_id)
