"""A tenant's keys, policy, models and audit trail."""

from typing import Annotated

from fastapi import APIRouter, Query

from app.api.guard import Admin, GuardedRoute, problems
from app.errors import Code
from app.flows import access, activity, models, policy, trail
from app.flows.requests import RowId
from app.flows.results import Page

router = APIRouter(tags=["Administration"], route_class=GuardedRoute)


@router.get("/keys", responses=problems())
async def list_keys(call: Admin) -> list[access.Key]:
    """Revoked keys are listed too, since the audit trail names them."""
    return await call(access.list_keys)


@router.post("/keys", status_code=201, responses=problems())
async def create_key(call: Admin, request: access.KeyRequest) -> access.NewKey:
    """Only a hash of the key is kept."""
    return await call(access.create_key, request)


@router.delete("/keys/{key_id}", status_code=204, responses=problems(Code.NOT_FOUND))
async def revoke_key(call: Admin, key_id: RowId) -> None:
    """New requests with the key are refused at once, and its tokens stop working."""
    await call(access.revoke_key, key_id)


@router.get("/policy", responses=problems())
async def read_policy(call: Admin) -> policy.Policy:
    """The tenant's false-match rate, learning and audit retention."""
    return policy.read_policy(call.caller)


@router.patch("/policy", responses=problems(Code.FMR_NOT_ALLOWED))
async def change_policy(call: Admin, changes: policy.Policy) -> policy.Policy:
    """Fields that are left out stay as they are."""
    return await call(policy.change_policy, changes)


@router.get("/models", responses=problems())
async def list_models(call: Admin) -> list[models.ModelRecord]:
    """The installed bundles, and how many profiles each still serves."""
    return await call(models.list_models)


@router.get("/audit", responses=problems())
async def search_audit(
    call: Admin, request: Annotated[trail.TrailRequest, Query()]
) -> Page[trail.Entry]:
    """Newest first."""
    return await call(trail.search_trail, request)


@router.get("/activity", responses=problems())
async def read_activity(call: Admin) -> list[activity.Activity]:
    """How the latest 1,000 verifications, searches and enrolments each ended, and why."""
    return await call(activity.read_activity)
