"""`bundle.json`: all that a bundle says about itself."""

import hashlib
from typing import Annotated, Literal

from pydantic import AwareDatetime, BaseModel, ConfigDict, Field

from app.audio.front_end import FrontEnd
from app.biometrics.calibration import Calibration
from app.biometrics.checks.digits import DigitSettings
from app.biometrics.verifiers import BcSvmSettings, VerifierSettings

SPEC_FILE = "bundle.json"
ENCODER_FILE = "encoder.onnx"
DETECTOR_FILE = "detector.onnx"
DIGITS_FILE = "digits.onnx"
SENSOR_FILE = "sensor.npz"
COHORT_FILE = "cohort.npy"

NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9._-]{0,63}$"
Name = Annotated[str, Field(pattern=NAME_PATTERN)]
Use = Literal[
    "training", "noise", "teacher", "encoder", "detector", "digits", "cohort", "calibration"
]


class _Part(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Source(_Part):
    """Recordings or a model that the bundle learned from."""

    name: str
    use: Use
    credit: str


class DetPoint(_Part):
    fmr: float
    fnmr: float


class ErrorRates(_Part):
    """Measured on one corpus's test people. `fmr` and `fnmr` are at the default threshold."""

    corpus: str
    people: int
    eer: float
    fmr: float
    fnmr: float
    det: list[DetPoint] = Field([], description="The DET curve, as far as the trials show it.")


class GoodProbe(_Part):
    """The smallest probe with which under a fifth of genuine attempts failed, on every corpus."""

    clips: int = Field(description="How many sounds, breaths, sentences or captures.")
    seconds: float = Field(description="How much usable sound those held.")
    fnmr: float


class Spec(_Part):
    format: Literal[1] = 1
    name: Name
    created: AwareDatetime
    modality: Name
    sensor: Name = "any"
    front_end: FrontEnd | None = None
    detector_front_end: FrontEnd | None = None
    digits: DigitSettings | None = None
    verifier: VerifierSettings
    calibration: Calibration
    good_probe: GoodProbe | None = Field(None, description="None where no size is good enough.")
    one_person_score: float = Field(
        1, description="An enrolment whose parts score under this against each other is refused."
    )
    error_rates: list[ErrorRates] = []
    sources: list[Source]
    checksums: dict[Name, str] = Field(description="The SHA-256 of each other file.")
    self_test: list[float] = Field(description="The outputs for fixed inputs.")

    @property
    def space(self) -> str:
        """Bundles that make the same embeddings and templates can score each other's profiles."""
        facts = [self.modality, self.checksums.get(ENCODER_FILE), self.checksums.get(SENSOR_FILE)]
        facts.append(
            self.front_end.model_dump_json(exclude_defaults=True) if self.front_end else ""
        )
        if isinstance(self.verifier, BcSvmSettings):
            facts += [self.verifier.model_dump_json(), self.checksums[COHORT_FILE]]
        return checksum(" ".join(filter(None, facts)).encode())[:32]


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
