"""The commands. Each imports what it needs when it runs, so that `--help` is quick."""

import os
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli import remote
from app.errors import EarmarkError, describe
from app.logs import configure_logs

if TYPE_CHECKING:
    from app.biometrics.bundle import Bundle
    from app.flows.service import Caller, Service


def _group(summary: str) -> typer.Typer:
    return typer.Typer(
        help=summary, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False
    )


cli = _group("Earmark recognises people by sound. Settings are EARMARK_* environment variables.")
keys, models = _group("API keys."), _group("Model bundles.")
master_key, erasures = _group("The master key."), _group("The ledger of erasures, for restores.")
cli.add_typer(keys, name="keys")
cli.add_typer(models, name="models")
cli.add_typer(master_key, name="master-key")
cli.add_typer(erasures, name="erasures")

TenantName = Annotated[str, typer.Option("--tenant", help="The tenant's name.")]


class KeyRole(StrEnum):
    ADMIN = "admin"
    BACKEND = "backend"


@cli.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to bind.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65_535)] = 8000,
    workers: Annotated[int, typer.Option(min=1, help="Processes; one a core is best.")] = 1,
) -> None:
    """Migrate the store and serve. A new SQLite store prints an admin key, once."""
    from app.cli.serve import serve

    serve(host, port, workers)


for command in (remote.enroll, remote.verify, remote.identify):
    cli.command(epilog=remote.EXIT_CODES)(command)


@cli.command()
def migrate() -> None:
    """Bring the database to the current schema."""
    from app.flows.start import open_database
    from app.settings import read_settings

    _note(f"{open_database(read_settings())} is at the current schema.")


@cli.command()
def backup(file: Path) -> None:
    """Copy a SQLite store to a new file, even while it serves. The master key is not in it."""
    from app.flows.start import connect
    from app.settings import read_settings

    database = connect(read_settings(), create=False)
    database.copy_to(file)
    _note(f"Copied {database} to {file}.")


@keys.command("create")
def create_key(
    name: Annotated[str, typer.Option(help="What the key is for.")],
    role: Annotated[KeyRole, typer.Option(case_sensitive=False)],
    tenant: TenantName = "default",
) -> None:
    """Print a new key. A tenant that is new is created."""
    from pydantic import ValidationError

    from app.flows import access

    try:
        request = access.KeyRequest.model_validate({"name": name, "role": role})
    except ValidationError as error:
        raise EarmarkError(describe(error.errors())) from None
    service = _service(create=True)
    print(access.create_key(service, _operator(service, tenant, create=True), request).key)
    _note(f"That key is for tenant {tenant}, in {service.database}.")


@keys.command("list")
def list_keys(tenant: TenantName = "default") -> None:
    """List a tenant's keys: id, role, state and name."""
    from app.cli.printing import for_terminal
    from app.flows import access

    service = _service()
    for key in access.list_keys(service, _operator(service, tenant)):
        print(
            key.id,
            key.role,
            "revoked" if key.revoked_at else "active",
            for_terminal(key.name),
            sep="\t",
        )


@keys.command("revoke")
def revoke_key(key_id: str, tenant: TenantName = "default") -> None:
    """Revoke a key, and the tokens that it minted."""
    from app.flows import access

    service = _service()
    access.revoke_key(service, _operator(service, tenant), key_id)


@models.command("add")
def add_model(folder: Path) -> None:
    """Install a bundle. New enrolments of its modality and sensor use it, on every replica."""
    from app.biometrics.bundle import Bundle

    _install(Bundle.read(folder))


@models.command("pull")
def pull_model(
    name: Annotated[str, typer.Argument(help="campplus")],
    checkpoint: Annotated[
        Path | None, typer.Option(help="Use this file; download nothing.")
    ] = None,
    url: Annotated[str | None, typer.Option(help="Download from this mirror.")] = None,
    out: Annotated[
        Path | None, typer.Option(help="Write the bundle here; install nothing.")
    ] = None,
) -> None:
    """Install the strongest voice model, with weights from its makers' hub."""
    from app.cli.pull import pull

    bundle = pull(name, checkpoint, url)
    if out:
        bundle.write(out)
        _note(f"Wrote {bundle.label} to {out}.")
    else:
        _install(bundle)


@models.command("list")
def list_models(tenant: TenantName = "default") -> None:
    """List the installed bundles, and how many of a tenant's profiles each serves."""
    from app.flows.models import list_models

    service = _service()
    for one in list_models(service, _operator(service, tenant)):
        state = "current" if one.current else "superseded"
        print(one.model, one.modality, one.sensor, state, f"{one.profiles} profiles", sep="\t")


@master_key.command()
def rotate() -> None:
    """Replace the key file, or let the key in EARMARK_NEW_MASTER_KEY open the store too."""
    from app.flows.master_key import rotate

    if rotate(_service()):
        _note(
            "master.key holds a new key: back it up. The old key, which earlier backups still "
            "need, is beside it as master.key.retired-*: move it to where you keep keys."
        )
    else:
        _note(
            "Both keys now open the store. Give every replica the new one as EARMARK_MASTER_KEY, "
            "then run `earmark master-key retire` with it. Earlier backups still need the old one."
        )


@master_key.command()
def retire() -> None:
    """Stop every master key but the present one from opening the store."""
    from app.flows.master_key import retire_others

    _note(f"Keys retired: {retire_others(_service())}.")


@erasures.command("export")
def export_erasures() -> None:
    """Print the ledger as JSON lines. It names nobody."""
    from app.flows.ledger import export_ledger

    for line in export_ledger(_service()):
        print(line.model_dump_json())


@erasures.command("apply")
def apply_erasures(
    file: Annotated[
        typer.FileText,
        typer.Argument(help="An exported ledger, or the service's log.", encoding="utf-8-sig"),
    ],
) -> None:
    """Erase again, in a restored database, whoever was erased after the backup."""
    from app.flows.ledger import apply_ledger, read_ledger

    lines = read_ledger(file)
    _note(f"Ledger lines: {len(lines)}. Subjects erased again: {apply_ledger(_service(), lines)}.")


def _service(create: bool = False) -> "Service":
    from app.flows.start import open_service
    from app.settings import read_settings

    return open_service(read_settings(), create)


def _install(bundle: "Bundle") -> None:
    from app.flows.models import install

    service = _service(create=True)
    install(service, bundle)
    _note(f"New {bundle.spec.modality} enrolments in {service.database} use {bundle.label}.")


def _operator(service: "Service", tenant: str, create: bool = False) -> "Caller":
    from app.flows.start import find_operator, operator

    with service.database.write() as connection:
        return (operator if create else find_operator)(service, connection, tenant)


def _note(text: str) -> None:
    print(text, file=sys.stderr)


def main() -> None:
    # Requests run side by side, so a pool of BLAS threads in each would only contend.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    configure_logs()
    try:
        cli()
    except (EarmarkError, OSError, UnicodeDecodeError) as error:
        sys.exit(f"Error: {error}")
