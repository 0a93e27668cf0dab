"""Which bundle serves what."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.biometrics.bundle import Bundle
from app.biometrics.calibration import threshold_for
from app.errors import Code, Problem
from app.store import bundles
from app.store.bundles import Origin
from app.store.database import Record


class Library:
    """The database's bundles, each loaded once a process."""

    def __init__(self) -> None:
        self._loaded: dict[str, Bundle] = {}
        self._loading = threading.Lock()

    def shelf(self, connection: Connection) -> "Shelf":
        return Shelf(self, connection, bundles.listed(connection))

    def load(self, connection: Connection, bundle_id: str) -> Bundle:
        if bundle := self._loaded.get(bundle_id):
            return bundle
        with self._loading:
            if bundle_id not in self._loaded:
                self._loaded[bundle_id] = Bundle(bundles.files_of(connection, bundle_id))
            return self._loaded[bundle_id]

    def install(
        self, connection: Connection, bundle: Bundle, now: datetime, origin: Origin
    ) -> None:
        """Installing a bundle again makes it current again. Shipping it again does not."""
        dated = now if origin == Origin.OPERATOR else bundle.spec.created
        if bundle.id not in {row.id for row in bundles.listed(connection)}:
            spec = bundle.spec
            bundles.add(
                connection,
                bundle.id,
                bundle.files,
                modality=spec.modality,
                sensor=spec.sensor,
                space=spec.space,
                origin=origin,
                dated=dated,
            )
        elif origin == Origin.OPERATOR:
            bundles.change(connection, bundle.id, origin=origin, dated=dated)
        shelf = self.shelf(connection)
        current = {row.id for row in shelf.current_rows()}
        for row in shelf.rows:
            superseded_at = None if row.id in current else row.superseded_at or now
            if superseded_at != row.superseded_at:
                bundles.change(connection, row.id, superseded_at=superseded_at)
        self._loaded[bundle.id] = bundle

    def unload_unused(self, connection: Connection) -> None:
        for bundle_id in self._loaded.keys() - {row.id for row in bundles.listed(connection)}:
            self._loaded.pop(bundle_id, None)


@dataclass(frozen=True)
class Shelf:
    """The bundles as they stand now, most preferred first."""

    library: Library
    connection: Connection
    rows: Sequence[Record]

    def current_rows(self) -> list[Record]:
        return list({(row.modality, row.sensor): row for row in reversed(self.rows)}.values())

    def current(self, modality: str) -> list[Bundle]:
        """The bundles for new enrolments: one for each sensor, most preferred first."""
        current = {row.id for row in self.current_rows() if row.modality == modality}
        if not current:
            raise Problem(
                Code.MODALITY_UNAVAILABLE,
                f"No {modality} bundle is installed. An admin adds one with `earmark models add`.",
            )
        return [self.load(row) for row in self.rows if row.id in current]

    def latest_like(self, bundle: Bundle) -> Bundle | None:
        """The current bundle of its modality and sensor."""
        kind = bundle.spec.modality, bundle.spec.sensor
        return next(
            (self.load(row) for row in self.rows if (row.modality, row.sensor) == kind), None
        )

    def successor(self, bundle: Bundle, fmr: float) -> Bundle | None:
        """The bundle of another space that supersedes this one, if it can promise `fmr`."""
        latest = self.latest_like(bundle)
        if latest is None or latest.space == bundle.space:
            return None
        return latest if threshold_for(fmr) <= latest.spec.calibration.trusted else None

    def for_space(self, space: str) -> Bundle:
        """The bundle for an existing profile: the latest calibration of its encoder."""
        return self.load(next(row for row in self.rows if row.space == space))

    def load(self, row: Record) -> Bundle:
        return self.library.load(self.connection, row.id)
