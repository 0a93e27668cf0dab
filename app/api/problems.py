"""Errors as RFC 9457 problems, in replies and in the OpenAPI document."""

from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime
from typing import Any

import structlog
from fastapi import Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from app.errors import Code, Problem, describe
from app.flows.results import Screening
from app.flows.start import STORE_FAULTS

MEDIA_TYPE = "application/problem+json"
log = structlog.get_logger()
_BY_STATUS = {404: Code.NOT_FOUND, 405: Code.METHOD_NOT_ALLOWED}


class ProblemReply(BaseModel):
    type: str
    title: str
    status: int
    code: Code = Field(description="Stable: branch on this.")
    detail: str = Field(description="What to do about it.")
    clip: int | None = Field(None, description="Which clip is at fault, counting from 1.")
    id: str | None = Field(None, description="Of a refused enrolment's audit entry.")
    at: datetime | None = None
    repeated: bool | None = None
    watchlist: Screening | None = None


def problem_reply(
    problem: Problem, headers: Mapping[str, str] | None = None, **members: Any
) -> Response:
    headers = dict(headers or {})
    if problem.retry_after:
        headers["Retry-After"] = str(problem.retry_after)
    if problem.code == Code.UNAUTHENTICATED:
        headers["WWW-Authenticate"] = "Bearer"
    body = _body(problem, **members).model_dump_json(exclude_none=True)
    return Response(body, problem.code.status, headers, MEDIA_TYPE)


def reply_for(error: Exception) -> Response:
    """Whatever is not understood is a 500 that decides nothing."""
    if isinstance(error, Problem):
        return problem_reply(error)
    if isinstance(error, RequestValidationError):
        return problem_reply(Problem(Code.INVALID_REQUEST, describe(error.errors())))
    if isinstance(error, HTTPException):
        code = _BY_STATUS.get(error.status_code, Code.MALFORMED_REQUEST)
        return problem_reply(Problem(code), error.headers)
    log.error("request failed", exc_info=(type(error), error, None))
    if isinstance(error, STORE_FAULTS):
        return problem_reply(Problem(Code.STORE_UNAVAILABLE, retry_after=1))
    return problem_reply(Problem(Code.INTERNAL_ERROR))


def documented(*codes: Code) -> dict[int | str, dict[str, Any]]:
    """OpenAPI responses for these problems."""
    by_status = defaultdict(list)
    for code in dict.fromkeys(codes):
        by_status[code.status].append(code)
    return {
        str(status): {
            "description": " ".join(f"`{code}`: {code.summary}." for code in group),
            "content": {
                MEDIA_TYPE: {
                    "schema": {"$ref": "#/components/schemas/ProblemReply"},
                    "examples": {
                        code: {"value": _body(Problem(code)).model_dump(exclude_none=True)}
                        for code in group
                    },
                }
            },
        }
        for status, group in sorted(by_status.items())
    }


def _body(problem: Problem, **members: Any) -> ProblemReply:
    code = problem.code
    return ProblemReply(
        type=f"urn:earmark:problem:{code}",
        title=code.summary,
        status=code.status,
        code=code,
        detail=problem.detail,
        clip=problem.clip,
        **members,
    )
