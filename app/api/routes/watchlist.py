"""A tenant's known fraudsters."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.api.guard import Admin, GuardedRoute, problems
from app.api.upload import CLIP_PROBLEMS, form_schema
from app.errors import Code
from app.flows import watch
from app.flows.requests import PageRequest, RowId, WatchRequest
from app.flows.results import Page

router = APIRouter(tags=["Watchlist"], route_class=GuardedRoute)


@router.post(
    "/watchlist",
    status_code=201,
    openapi_extra=form_schema(WatchRequest),
    responses=problems(Code.TOO_LITTLE_SOUND, Code.SEVERAL_PEOPLE, *CLIP_PROBLEMS),
)
async def add_to_watchlist(call: Admin) -> watch.WatchlistEntry:
    """Every later enrolment and verification is screened for this person."""
    return await call.with_clips(WatchRequest, watch.watch)


@router.get("/watchlist", responses=problems())
async def list_watchlist(
    call: Admin, page: Annotated[PageRequest, Query()]
) -> Page[watch.WatchlistEntry]:
    """Oldest first."""
    return await call(watch.list_watched, page)


@router.delete("/watchlist/{entry_id}", status_code=204, responses=problems(Code.NOT_FOUND))
async def remove_from_watchlist(call: Admin, entry_id: RowId) -> None:
    """Erase an entry."""
    await call(watch.unwatch, entry_id)
