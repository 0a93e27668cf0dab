"""Keeping a tenant's watchlist of known fraudsters."""

from datetime import datetime

from pydantic import BaseModel

from app.biometrics.enrolment import is_one_person
from app.biometrics.modalities.protocol import embeddings_in
from app.biometrics.profile import distinct
from app.errors import Code, Problem
from app.flows.hearing import Hearing
from app.flows.ledger import Line, publish
from app.flows.library import Shelf
from app.flows.records import paged
from app.flows.requests import PageRequest, WatchRequest
from app.flows.results import Page
from app.flows.service import Caller, Service
from app.flows.watchlists import Watched
from app.store import erasures, watched
from app.store.audit import Event
from app.store.tables import new_id
from app.store.watched import StoredEntry


class WatchlistEntry(BaseModel):
    id: str
    label: str
    modality: str
    model: str
    seconds: float
    created_at: datetime


def watch(service: Service, caller: Caller, request: WatchRequest) -> WatchlistEntry:
    with service.database.read() as connection:
        current = service.library.shelf(connection).current(request.modality)
    hearing = Hearing(request, request.modality, enrolling=True)
    bundle = hearing.best_of(current)
    embeddings = embeddings_in(hearing.clips(bundle))
    embeddings = embeddings and distinct(embeddings)
    if not (needed := bundle.modality.needed(embeddings)).nothing:
        raise Problem(Code.TOO_LITTLE_SOUND, f"An entry takes one whole enrolment. {needed.advice}")
    if not is_one_person(bundle, embeddings):
        raise Problem(
            Code.SEVERAL_PEOPLE, "Cut the clips down to the one person to be watched for."
        )
    entry = Watched(label=request.label, template=bundle.matcher.profile(embeddings).template)
    now, content = service.clock(), entry.model_dump_json().encode()
    stored = StoredEntry(new_id(), request.modality, bundle.space, now, content)
    with service.database.write() as connection:
        watched.add(connection, caller.tenant, stored)
        caller.audit(connection, Event.WATCHLIST_ADDED, now, entry_id=stored.id)
        return _described(service.library.shelf(connection), stored)


def list_watched(service: Service, caller: Caller, page: PageRequest) -> Page[WatchlistEntry]:
    with service.database.read() as connection:
        shelf = service.library.shelf(connection)
        found = watched.page(connection, caller.tenant, page.cursor or "", page.limit + 2)
        entries = [_described(shelf, stored) for stored in found if stored.id != page.cursor]
    return paged(entries, page.limit, lambda entry: entry.id)


def unwatch(service: Service, caller: Caller, entry_id: str) -> None:
    now = service.clock()
    with service.database.write() as connection:
        if not watched.remove(connection, caller.tenant, [entry_id]):
            raise Problem(Code.NOT_FOUND, "The watchlist has no such entry.")
        erasures.record(connection, caller.tenant, [entry_id], now)
        caller.audit(connection, Event.WATCHLIST_REMOVED, now, entry_id=entry_id)
    publish(service, Line(tenant=caller.tenant.id, erased=[entry_id]))


def _described(shelf: Shelf, stored: StoredEntry) -> WatchlistEntry:
    entry = Watched.model_validate_json(stored.content)
    return WatchlistEntry(
        id=stored.id,
        label=entry.label,
        modality=stored.modality,
        model=shelf.for_space(stored.space).label,
        seconds=round(entry.template.seconds, 2),
        created_at=stored.created_at,
    )
