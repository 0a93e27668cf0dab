"""A tenant's policy, and the thresholds that follow from it."""

from collections.abc import Collection, Mapping

from pydantic import Field

from app.biometrics.bundle import Bundle
from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.errors import Code, Problem
from app.flows.requests import Fmr, Request
from app.flows.service import Caller, Service
from app.store import profiles, tenants
from app.store.audit import Event


class Policy(Request):
    target_fmr: Fmr = Field(DEFAULT_FMR, description="The chance that an impostor is accepted.")
    learning: bool = Field(True, description="Whether confident accepts update a profile.")
    audit_days: int = Field(1_826, ge=1, le=36_500, description="How long audit entries are kept.")


def read_policy(caller: Caller) -> Policy:
    return Policy.model_validate(caller.tenant, from_attributes=True)


def change_policy(service: Service, caller: Caller, changes: Policy) -> Policy:
    """Fields that weren't sent stay as they are."""
    sent, now = changes.model_dump(exclude_unset=True), service.clock()
    if "target_fmr" in sent:
        with service.database.read() as connection:
            shelf = service.library.shelf(connection)
            # A modality that the tenant doesn't use must not hold its others back.
            best = max(
                map(shelf.load, shelf.current_rows()), key=lambda one: one.spec.calibration.trusted
            )
            used = map(shelf.for_space, profiles.count_by_space(connection, caller.tenant, now))
            for bundle in (*used, best):
                supported_threshold(bundle, changes.target_fmr)
    if sent:
        with service.database.write() as connection:
            tenants.set_policy(connection, caller.tenant, sent)
            caller.audit(connection, Event.POLICY_CHANGED, now, **sent)
    return read_policy(caller).model_copy(update=sent)


def fmr_for(caller: Caller, asked: float | None) -> float:
    """A request may only tighten the tenant's rate. A token keeps the stricter of the two."""
    tenant_fmr = caller.tenant.target_fmr
    if asked and asked > tenant_fmr and not caller.token:
        raise Problem(
            Code.FMR_NOT_ALLOWED, f"target_fmr may be no looser than the tenant's {tenant_fmr:g}."
        )
    return min(asked or tenant_fmr, tenant_fmr)


def supported_threshold(bundle: Bundle, fmr: float) -> float:
    trusted = bundle.spec.calibration.trusted
    if threshold_for(fmr) > trusted:
        raise Problem(
            Code.FMR_NOT_ALLOWED,
            f"{bundle.label} can't promise a false-match rate of {fmr:g}: its calibration is "
            f"trusted to {10**-trusted:.2g}. Calibrate it on more people.",
        )
    return threshold_for(fmr)


def deciding(
    bundles: Mapping[str, Bundle], prompted: Collection[str], passphrase: bool, fmr: float
) -> list[str]:
    """The modalities that may carry a verification. Each must be able to promise its share.

    Where some prove that they are fresh, a recording in another must not carry them.
    """
    spoken = [name for name, one in bundles.items() if passphrase and one.modality.hears_words]
    if passphrase and (not spoken or set(spoken) & set(prompted)):
        raise Problem(Code.INVALID_REQUEST, "A passphrase needs a voice clip, and no digits.")
    names = [*prompted, *spoken] or list(bundles)
    for name in names:
        supported_threshold(bundles[name], fmr / len(names))
    return names
