"""How recent requests have ended."""

from datetime import datetime

from pydantic import BaseModel, Field

from app.flows.service import Caller, Service
from app.store import audit
from app.store.audit import Event

_LATEST = 1_000


class Tally(BaseModel):
    outcome: str = Field(examples=["reject"])
    reason: str | None = Field(examples=["below_threshold"])
    entries: int


class Activity(BaseModel):
    event: Event
    since: datetime | None = Field(description="The time of the oldest entry that was counted.")
    tallies: list[Tally]


def read_activity(service: Service, caller: Caller) -> list[Activity]:
    events = (Event.VERIFY, Event.IDENTIFY, Event.ENROLL)
    with service.database.read() as connection:
        found = {event: audit.tally(connection, caller.tenant, event, _LATEST) for event in events}
    return [
        Activity(
            event=event,
            since=min((row.first for row in rows), default=None),
            tallies=[Tally(**row._asdict()) for row in rows],
        )
        for event, rows in found.items()
    ]
