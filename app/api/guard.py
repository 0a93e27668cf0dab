"""Every guarded route authenticates, checks the role and the rate, and only then reads its body."""

from collections.abc import Awaitable, Callable, Coroutine
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Any, TypeVar

import structlog
from fastapi import Depends, Request, Response
from fastapi.routing import APIRoute
from fastapi.security import HTTPBearer
from starlette.types import Message

from app.api.limits import Bodies, Pool, RateLimit
from app.api.problems import documented
from app.api.upload import Upload
from app.errors import Code, Problem
from app.flows import access, tokens
from app.flows.requests import ClipRequest
from app.flows.service import Caller, Role, Service
from app.settings import MAX_BODY_BYTES

T = TypeVar("T")
_MAX_JSON_BYTES = 64 << 10
_ALWAYS = (
    Code.MALFORMED_REQUEST,
    Code.UNAUTHENTICATED,
    Code.FORBIDDEN,
    Code.UPLOAD_TIMEOUT,
    Code.TOO_LARGE,
    Code.INVALID_REQUEST,
    Code.RATE_LIMITED,
    Code.INTERNAL_ERROR,
    Code.OVERLOADED,
    Code.STORE_UNAVAILABLE,
)


@dataclass(frozen=True)
class Worker:
    """One process's share of the service."""

    service: Service
    inference: Pool
    queries: Pool
    bodies: Bodies
    rate_limit: RateLimit

    @classmethod
    def of(cls, service: Service) -> "Worker":
        settings = service.settings
        inference, queries = Pool(settings.threads, settings.queue), Pool(6, 250)
        return cls(service, inference, queries, Bodies(settings), RateLimit(settings.rate_limit))

    def close(self) -> None:
        self.inference.close()
        self.queries.close()
        self.service.database.close()


def worker_of(request: Request) -> Worker:
    worker: Worker = request.state.worker
    return worker


def bearer(request: Request) -> str:
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Problem(Code.UNAUTHENTICATED, "Send the header `Authorization: Bearer KEY`.")
    return secret.strip()


@dataclass(frozen=True)
class Call:
    """An authenticated request."""

    request: Request
    worker: Worker
    caller: Caller

    def __call__(self, flow: Callable[..., T], *arguments: object) -> Awaitable[T]:
        """Run a flow off the event loop."""
        return self.worker.queries.run(partial(flow, self.worker.service, self.caller, *arguments))

    def with_clips(
        self, form: type[ClipRequest], flow: Callable[..., T], *arguments: object
    ) -> Awaitable[T]:
        """Read the multipart form and run a flow on it, in one hop to the inference threads."""
        upload = Upload(self.request.headers.get("content-type", ""), self.request.state.chunks)
        fixed = self.caller.token.grant.model_dump() if self.caller.token else None
        return self.worker.inference.run(
            lambda: flow(self.worker.service, self.caller, upload.parse(form, fixed), *arguments)
        )


class Permit(HTTPBearer):
    """Who may call a route. `action` also admits the phone tokens minted for that action."""

    def __init__(self, *roles: Role, action: str | None = None) -> None:
        super().__init__(scheme_name="bearer", description="An API key, or a phone's token.")
        self.roles, self.action = roles, action

    async def __call__(self, request: Request) -> Call:  # type: ignore[override]
        return Call(request, worker_of(request), request.state.caller)

    def check(self, caller: Caller, request: Request) -> None:
        if (token := caller.token) is None:
            if caller.role not in self.roles:
                raise Problem(Code.FORBIDDEN, "This needs an admin key.")
        elif token.grant.action != self.action:
            raise Problem(Code.FORBIDDEN, f"This token is only for /{token.grant.action}.")
        elif token.spent and "idempotency-key" not in request.headers:
            raise Problem(Code.UNAUTHENTICATED, tokens.SPENT)


Admin = Annotated[Call, Depends(Permit(Role.ADMIN))]
Backend = Annotated[Call, Depends(Permit(Role.ADMIN, Role.BACKEND))]
Enrolling = Annotated[Call, Depends(Permit(Role.ADMIN, Role.BACKEND, action="enroll"))]
Verifying = Annotated[Call, Depends(Permit(Role.ADMIN, Role.BACKEND, action="verify"))]


class GuardedRoute(APIRoute):
    """FastAPI reads a body before it runs dependencies, so the checks wrap its handler."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handler = super().get_route_handler()
        # A route that names no permit fails here, when the app is built.
        [permit] = [one.call for one in self.dependant.dependencies if isinstance(one.call, Permit)]
        uploads = "requestBody" in (self.openapi_extra or {})

        async def guarded(request: Request) -> Response:
            worker = worker_of(request)
            caller = await worker.queries.run(
                partial(access.authenticate, worker.service, bearer(request))
            )
            structlog.contextvars.bind_contextvars(tenant=caller.tenant.id, key_id=caller.key_id)
            # A phone has its own allowance, so that it can't use up its back end's.
            worker.rate_limit.hit(caller.token.id if caller.token else str(caller.key_id))
            permit.check(caller, request)
            limit = MAX_BODY_BYTES if uploads else _MAX_JSON_BYTES
            async with worker.bodies.read(request, caller, limit) as chunks:
                request.state.caller, request.state.chunks = caller, chunks

                async def replay() -> Message:
                    return {"type": "http.request", "body": b"".join(chunks)}

                return await handler(Request(request.scope, replay))

        return guarded


def problems(*codes: Code) -> dict[int | str, dict[str, Any]]:
    """A guarded route's problems: its own, and those that any can have."""
    return documented(*codes, *_ALWAYS)
