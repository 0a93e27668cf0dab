"""A bundle's networks and files, and the bundle that they make once they are calibrated."""

import io
import tomllib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Self

import numpy as np

from app.audio.front_end import FrontEnd
from app.audio.units import Floats
from app.biometrics.bundle import Bundle, self_test
from app.biometrics.calibration import Calibration
from app.biometrics.checks.digits import DigitSettings
from app.biometrics.matcher import Matcher
from app.biometrics.modalities.protocol import Modality
from app.biometrics.modalities.table import MODALITIES, Files
from app.biometrics.spec import COHORT_FILE, SPEC_FILE, Source, Spec, Use, checksum
from app.biometrics.verifiers import VerifierSettings, verifier_for
from app.manifest import Row
from training.calibration.genuine import Honest, good_probe, one_person_score
from training.data.splits import by_corpus


@dataclass(frozen=True)
class Draft:
    name: str
    modality: str
    files: Files = field(default_factory=dict)
    credits: list[Source] = field(default_factory=list)
    sensor: str = "any"
    front_end: FrontEnd | None = None
    detector_front_end: FrontEnd | None = None
    digits: DigitSettings | None = None

    @classmethod
    def of(cls, bundle: Bundle, name: str) -> Self:
        spec = bundle.spec
        return cls(
            name,
            spec.modality,
            {file: content for file, content in bundle.files.items() if file != SPEC_FILE},
            [source for source in spec.sources if source.use != "calibration"],
            spec.sensor,
            spec.front_end,
            spec.detector_front_end,
            spec.digits,
        )

    def adding(self, files: Files, credits: Sequence[Source] = (), **settings: Any) -> Self:
        both = [*self.credits, *(source for source in credits if source not in self.credits)]
        return replace(self, files={**self.files, **files}, credits=both, **settings)

    def build(self) -> Modality:
        return MODALITIES[self.modality](self, self.files)

    def finished(
        self,
        verifier: VerifierSettings,
        cohort: Floats,
        calibration: Calibration,
        honest: Sequence[Honest],
    ) -> Bundle:
        stored = io.BytesIO()
        np.save(stored, cohort.astype(np.float16))
        files = {**self.files, COHORT_FILE: stored.getvalue()}
        outputs = self_test(Matcher(self.build(), verifier_for(verifier, cohort)), cohort)
        spec = Spec(
            name=self.name,
            created=datetime.now(UTC).replace(microsecond=0),
            modality=self.modality,
            sensor=self.sensor,
            front_end=self.front_end,
            detector_front_end=self.detector_front_end,
            digits=self.digits,
            verifier=verifier,
            calibration=calibration,
            good_probe=good_probe(honest),
            one_person_score=one_person_score(honest),
            sources=self.credits,
            checksums={file: checksum(content) for file, content in files.items()},
            self_test=outputs.round(5).tolist(),
        )
        return _bundle(spec, files)


def revised(bundle: Bundle, **changes: Any) -> Bundle:
    return _bundle(bundle.spec.model_copy(update=changes), bundle.files)


def sources(rows: Sequence[Row], use: Use, own: Mapping[str, str] | None = None) -> list[Source]:
    known = tomllib.loads((Path(__file__).parent / "data" / "credits.toml").read_text("utf-8"))
    known |= own or {}
    return [
        Source(name=corpus, use=use, credit=known.get(corpus, "The maker's own recordings"))
        for corpus in by_corpus(rows)
    ]


def _bundle(spec: Spec, files: Files) -> Bundle:
    return Bundle({**files, SPEC_FILE: f"{spec.model_dump_json(indent=1)}\n".encode()})
