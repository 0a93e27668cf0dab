"""Outcomes that are kept for a token or an Idempotency-Key.

They name other subjects only by reference, so that erasing one leaves no trace of them here.
"""

from pydantic import TypeAdapter
from sqlalchemy import Connection

from app.flows.results import Enrolment, Outcome
from app.store import subjects
from app.store.tenants import Tenant

_OUTCOME: TypeAdapter[Outcome] = TypeAdapter(Outcome)


def to_bytes(outcome: Outcome) -> bytes:
    return _OUTCOME.dump_json(
        outcome, exclude={"duplicates": {"hits": {"__all__": {"subject_id"}}}}
    )


def from_bytes(connection: Connection, tenant: Tenant, content: bytes) -> Outcome:
    outcome = _OUTCOME.validate_json(content)
    if isinstance(outcome, Enrolment) and (found := outcome.duplicates) and found.hits:
        owners = subjects.by_ref(connection, tenant, [hit.id for hit in found.hits])
        for hit in found.hits:
            hit.subject_id = owners[hit.id].subject_id if hit.id in owners else None
    return outcome
