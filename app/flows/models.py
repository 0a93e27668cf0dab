"""Installing bundles, and seeing which are in use."""

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.biometrics.bundle import Bundle
from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.biometrics.modalities.protocol import Needed
from app.biometrics.spec import ErrorRates, GoodProbe, Source
from app.errors import EarmarkError, Problem
from app.flows import policy
from app.flows.service import Caller, Service
from app.store import profiles, tenants
from app.store.audit import Event
from app.store.bundles import Origin


class ModelRecord(BaseModel):
    model: str
    modality: str
    sensor: str
    current: bool = Field(description="New enrolments use it.")
    profiles: int = Field(description="This tenant's profiles that it scores.")
    measured_to: float = Field(description="The highest threshold that calibration measured.")
    trusted_to: float = Field(description="The highest threshold that it will decide at.")
    enrolment: Needed = Field(description="The least that enrols.")
    hears_words: bool = Field(description="It can ask for digits or a passphrase.")
    good_probe: GoodProbe | None
    error_rates: list[ErrorRates]
    sources: list[Source]


def install(service: Service, bundle: Bundle) -> None:
    now = service.clock()
    with service.database.set_up() as connection:
        if why := why_unfit(service, connection, bundle):
            raise EarmarkError(why)
        for tenant in tenants.every(connection, service.root):
            Caller(tenant).audit(connection, Event.MODEL_INSTALLED, now, model=bundle.label)
        service.library.install(connection, bundle, now, Origin.OPERATOR)


def why_unfit(service: Service, connection: Connection, bundle: Bundle) -> str | None:
    """A bundle must promise the default rate, and any tenant's that the one before it did."""
    for tenant in tenants.every(connection, service.root):
        try:
            policy.supported_threshold(bundle, tenant.target_fmr)
        except Problem as problem:
            before = service.library.shelf(connection).latest_like(bundle)
            promised = before.spec.calibration.trusted if before else 0
            if threshold_for(tenant.target_fmr) <= max(promised, threshold_for(DEFAULT_FMR)):
                return f"Tenant {tenant.name} would be cut off. {problem}"
    return None


def current_bundles(service: Service) -> list[Bundle]:
    """Those that new enrolments use, loaded."""
    with service.database.read() as connection:
        shelf = service.library.shelf(connection)
        return [shelf.load(row) for row in shelf.current_rows()]


def list_models(service: Service, caller: Caller) -> list[ModelRecord]:
    with service.database.read() as connection:
        shelf = service.library.shelf(connection)
        counts = profiles.count_by_space(connection, caller.tenant, service.clock())
        current = {row.id for row in shelf.current_rows()}
        loaded = [shelf.load(row) for row in shelf.rows]
    return [
        ModelRecord(
            model=bundle.label,
            modality=bundle.spec.modality,
            sensor=bundle.spec.sensor,
            current=bundle.id in current,
            # The most preferred bundle of a space scores all of its profiles.
            profiles=counts.pop(bundle.space, 0),
            measured_to=bundle.spec.calibration.measured,
            trusted_to=bundle.spec.calibration.trusted,
            enrolment=bundle.modality.needed([]),
            hears_words=bundle.modality.hears_words,
            good_probe=bundle.spec.good_probe,
            error_rates=bundle.spec.error_rates,
            sources=bundle.spec.sources,
        )
        for bundle in loaded
    ]
