"""A bundle, checked and ready to score."""

import io
import json
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import ValidationError

from app.audio.units import Doubles, Floats
from app.biometrics.calibration import CONDITIONS
from app.biometrics.matcher import Matcher
from app.biometrics.modalities.table import MODALITIES, Files
from app.biometrics.profile import Machine, unit
from app.biometrics.scorer import Scorer
from app.biometrics.spec import COHORT_FILE, SPEC_FILE, Spec, checksum
from app.biometrics.verifiers import verifier_for
from app.errors import EarmarkError, describe

BUILT_IN = Path(__file__).parent.parent / "bundles"
_SELF_TEST_TOLERANCE = 0.05


class Bundle(Scorer):
    def __init__(self, files: Files) -> None:
        """Raises `EarmarkError` unless the files pass their checksums and the self-test."""
        self.files = files
        self.spec = spec = _parse(files[SPEC_FILE])
        self.id = checksum(files[SPEC_FILE])[:32]
        self.label = f"{spec.name}@{self.id[:8]}"
        for name, expected in spec.checksums.items():
            if checksum(files[name]) != expected:
                raise EarmarkError(f"{name} fails its checksum. Copy the bundle again.")
        if spec.modality not in MODALITIES:
            raise EarmarkError(f"This version has no modality called {spec.modality}.")
        try:
            self.modality = MODALITIES[spec.modality](spec, files)
            self.cohort = np.load(io.BytesIO(files[COHORT_FILE]), allow_pickle=False)
            verifier = verifier_for(spec.verifier, self.cohort)
            super().__init__(Matcher(self.modality, verifier), spec.calibration)
            if not spec.calibration.weights.keys() <= CONDITIONS:
                raise ValueError("its calibration has an unknown condition")
            self.space = spec.space
            drift = np.linalg.norm(self_test(self.matcher, self.cohort) - spec.self_test)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise EarmarkError(f"{spec.name} can't run its self-test: {error!r}") from error
        if not drift <= _SELF_TEST_TOLERANCE:
            raise EarmarkError(
                f"{spec.name} fails its self-test: here it does not compute what it computed when "
                "it was calibrated."
            )

    @classmethod
    def read(cls, folder: Path) -> Self:
        try:
            text = (folder / SPEC_FILE).read_bytes()
            files = {name: (folder / name).read_bytes() for name in _parse(text).checksums}
        except OSError as error:
            raise EarmarkError(
                f"{folder} is not a whole bundle: {error.filename}: {error.strerror}."
            ) from error
        return cls(files | {SPEC_FILE: text})

    def write(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in self.files.items():
            (folder / name).write_bytes(content)


def self_test(matcher: Matcher, cohort: Floats) -> Doubles:
    """What the modality makes of a fixed signal, and the verifier of a fixed pair."""
    first, other = cohort[:1].astype(np.float32), cohort[-1:].astype(np.float32)
    # A machine is written out, since fitting one would import scikit-learn at every start.
    machine = Machine(support=first[0], weights=[1], bias=0)
    similarity = matcher.verifier(first, [machine], unit(2 * first + other))
    return np.append(matcher.modality.self_test(), similarity).astype(np.float64)


def bundles_in(folder: Path) -> list[Bundle]:
    return [Bundle.read(spec.parent) for spec in sorted(folder.glob(f"*/{SPEC_FILE}"))]


def _parse(text: bytes) -> Spec:
    try:
        return Spec.model_validate(json.loads(text))
    except ValidationError as error:
        raise EarmarkError(f"{SPEC_FILE} is not valid: {describe(error.errors())}") from error
    except ValueError as error:
        raise EarmarkError(f"{SPEC_FILE} is not JSON: {error}") from error
