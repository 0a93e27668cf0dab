"""The ledger of erasures, which keeps a restored backup from bringing people back."""

import json
from collections.abc import Iterable, Iterator
from typing import Annotated

import structlog
from pydantic import BaseModel, StringConstraints

from app.errors import EarmarkError
from app.flows.requests import RowId
from app.flows.service import Caller, Service
from app.store import erasures, keys, subjects, tenants, watched
from app.store.audit import Event

_PER_LINE = 500


IdHash = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{64}$")]
log = structlog.get_logger()


class Line(BaseModel):
    """Random references and keyed hashes: it names nobody."""

    tenant: RowId
    erased: list[RowId] = []
    opted_out: list[IdHash] = []
    opted_in: list[IdHash] = []
    revoked: list[RowId] = []


def publish(service: Service, line: Line) -> None:
    """After the commit. The log outlives a lost database, and `apply_ledger` can replay it."""
    log.info("ledger", **line.model_dump())
    if line.erased and not service.database.scrub():
        log.warning("a long reader delays the removal of erased data from SQLite's log")


def export_ledger(service: Service) -> Iterator[Line]:
    with service.database.read() as connection:
        for tenant in tenants.every(connection, service.root):
            refs = list(erasures.since(connection, tenant, 0))
            hashes = [id_hash.hex() for id_hash in erasures.opted_out(connection, tenant)]
            revoked = [key.id for key in keys.of_tenant(connection, tenant) if key.revoked_at]
            yield Line(tenant=tenant.id, revoked=revoked)
            for start in range(0, max(len(refs), len(hashes)), _PER_LINE):
                part = slice(start, start + _PER_LINE)
                yield Line(tenant=tenant.id, erased=refs[part], opted_out=hashes[part])


def read_ledger(lines: Iterable[str]) -> list[Line]:
    """An export, or the service's log, in which other lines are passed over."""
    found = []
    for number, text in enumerate(lines, 1):
        if r"\"erased\":" in text:
            raise EarmarkError(
                f"Line {number} is wrapped by a log collector. "
                "Give the lines as the service wrote them, as `docker logs` does."
            )
        if '"erased":' in text:
            try:
                found.append(Line.model_validate(json.loads(text[text.index("{") :])))
            except ValueError as error:
                raise EarmarkError(f"Line {number} is not a whole ledger line.") from error
    return found


def apply_ledger(service: Service, lines: Iterable[Line]) -> int:
    """Returns how many subjects were erased again."""
    now, count = service.clock(), 0
    with service.database.read() as connection:
        by_id = {tenant.id: tenant for tenant in tenants.every(connection, service.root)}
    for line in (line for line in lines if line.tenant in by_id):
        tenant = by_id[line.tenant]
        with service.database.write() as connection:
            for subject in subjects.by_ref(connection, tenant, line.erased).values():
                erasures.delete_subject(connection, tenant, subject, now)
                Caller(tenant).audit(
                    connection, Event.SUBJECT_ERASED, now, subject.ref, restored=True
                )
                count += 1
            erasures.delete_profiles(connection, tenant, line.erased, now)
            watched.remove(connection, tenant, line.erased)
            for id_hash in line.opted_out:
                erasures.opt_out(connection, tenant, bytes.fromhex(id_hash))
            for id_hash in line.opted_in:
                erasures.opt_in(connection, bytes.fromhex(id_hash))
            for key_id in line.revoked:
                keys.revoke(connection, tenant, key_id, now)
    service.database.scrub()
    return count
