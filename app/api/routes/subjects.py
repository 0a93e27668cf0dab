"""Subjects and their profiles."""

from typing import Annotated

from fastapi import APIRouter, Query
from starlette.convertors import PathConvertor, register_url_convertor

from app.api.guard import Admin, Backend, GuardedRoute, problems
from app.errors import Code
from app.flows import erase, lockout, records, trail
from app.flows.requests import PageRequest, RowId, SubjectId
from app.flows.results import Page


class _AnyText(PathConvertor):
    """An id may hold slashes, so it always ends a path. `path` would drop a final line break."""

    regex = r"[\s\S]*"


register_url_convertor("text", _AnyText())
router = APIRouter(tags=["Subjects"], route_class=GuardedRoute)
_SUBJECT = problems(Code.UNKNOWN_SUBJECT)
_PROFILE = problems(Code.NOT_FOUND)
Paging = Annotated[PageRequest, Query()]


@router.get("/subjects", responses=problems())
async def list_subjects(
    call: Admin, page: Annotated[records.SubjectSearch, Query()]
) -> Page[records.SubjectRecord]:
    """Oldest first."""
    return await call(records.list_subjects, page)


@router.get("/subjects/{subject_id:text}", responses=_SUBJECT)
async def read_subject(call: Backend, subject_id: SubjectId) -> records.SubjectRecord:
    """A subject, with its profiles."""
    return await call(records.read_subject, subject_id)


@router.delete("/subjects/{subject_id:text}", status_code=204, responses=_SUBJECT)
async def erase_subject(
    call: Backend,
    subject_id: SubjectId,
    options: Annotated[erase.EraseRequest, Query()],
) -> None:
    """Erase all that is held about a subject."""
    await call(erase.erase_subject, subject_id, options.opt_out)


@router.get("/exports/{subject_id:text}", responses=_SUBJECT)
async def export_subject(call: Admin, subject_id: SubjectId) -> trail.Export:
    """A subject's record and audit entries, to answer a request for access."""
    return await call(trail.export_subject, subject_id)


@router.delete("/locks/{subject_id:text}", status_code=204, responses=_SUBJECT)
async def unlock_subject(call: Admin, subject_id: SubjectId) -> None:
    """Lift a lock, and clear the count of failures."""
    await call(lockout.unlock, subject_id)


@router.delete("/opt-outs/{subject_id:text}", status_code=204, responses=_PROFILE)
async def lift_opt_out(call: Admin, subject_id: SubjectId) -> None:
    """Let someone who opted out enrol again."""
    await call(erase.lift_opt_out, subject_id)


@router.get("/profiles", responses=problems())
async def list_profiles(call: Admin, page: Paging) -> Page[records.ProfileRecord]:
    """Oldest first."""
    return await call(records.list_profiles, page)


@router.get("/profiles/{profile_id}", responses=_PROFILE)
async def read_profile(call: Backend, profile_id: RowId) -> records.ProfileRecord:
    """One profile, without its template."""
    return await call(records.read_profile, profile_id)


@router.delete("/profiles/{profile_id}", status_code=204, responses=_PROFILE)
async def delete_profile(call: Backend, profile_id: RowId) -> None:
    """Delete one profile. The subject stays, with any lock."""
    await call(erase.delete_profile, profile_id)


@router.delete("/profiles/{profile_id}/learned", status_code=204, responses=_PROFILE)
async def forget_learned(call: Admin, profile_id: RowId) -> None:
    """Return a profile to its enrolment."""
    await call(erase.forget_learned, profile_id)
