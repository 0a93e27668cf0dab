"""The FastAPI application."""

import asyncio
import random
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version
from typing import Any

import structlog
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware

from app.api.guard import Worker
from app.api.memory import release_freed
from app.api.middleware import Observe
from app.api.problems import ProblemReply, reply_for
from app.api.routes import (
    admin,
    challenges,
    console,
    docs,
    operations,
    recognition,
    subjects,
    tokens,
    watchlist,
)
from app.flows.purge import purge
from app.flows.service import Service

log = structlog.get_logger()
_PURGE_SECONDS = 60
_DESCRIPTION = """
Recognises people by voice, non-verbal sounds, breath or the echo of the ear. Press **Authorize**
and paste a key; then enrol a subject, and verify.

A `score` is -log10 of the chance that an impostor scores as high, so the default threshold of 3
means 1 in 1,000. Errors are RFC 9457 problems with a stable `code`.
"""


def create_app(service: Service) -> FastAPI:
    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[dict[str, Worker]]:
        release_freed()
        worker = Worker.of(service)
        tidying = asyncio.create_task(_keep_tidy(worker))
        yield {"worker": worker}
        tidying.cancel()
        worker.close()

    app = FastAPI(
        title="Earmark",
        version=version("earmark"),
        description=_DESCRIPTION,
        lifespan=lifespan,
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers={HTTPException: _reply, RequestValidationError: _reply},
        # Its spans and logs would carry paths and fields, which name subjects.
        telemetry={"tracing": False, "metrics": False, "logs": False, "auto_configure": False},
    )
    for routes in (
        recognition,
        challenges,
        tokens,
        subjects,
        watchlist,
        admin,
        operations,
        console,
    ):
        app.include_router(routes.router)
    app.include_router(challenges.public)
    docs.add_to(app)
    app.add_middleware(Observe)
    if origins := service.settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=origins,
            allow_methods=["GET", "POST"],
            allow_headers=["Authorization", "Idempotency-Key", "X-Request-Id"],
            expose_headers=["Retry-After", "X-Request-Id"],
        )
    _add_problem_schema(app)
    return app


async def _reply(_: Request, error: Exception) -> Response:
    return reply_for(error)


def _add_problem_schema(app: FastAPI) -> None:
    """No route returns it as a model, so FastAPI doesn't know of it."""
    generate = app.openapi

    def openapi() -> dict[str, Any]:
        document = generate()
        schema = ProblemReply.model_json_schema(ref_template="#/components/schemas/{model}")
        document["components"]["schemas"] |= schema.pop("$defs") | {"ProblemReply": schema}
        return document

    app.openapi = openapi  # type: ignore[method-assign]


async def _keep_tidy(worker: Worker) -> None:
    # At a random phase, so that workers which start together take turns.
    await asyncio.sleep(random.uniform(1, 10))
    while True:
        try:
            await worker.queries.run(lambda: purge(worker.service))
            await worker.queries.run(release_freed)
        except Exception:
            log.exception("purge failed")
        await asyncio.sleep(_PURGE_SECONDS)
