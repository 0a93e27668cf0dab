"""How each modality is made from a bundle's files."""

from collections.abc import Callable, Mapping
from typing import Protocol, TypeVar

from app.audio.front_end import FrontEnd
from app.biometrics.checks.digits import DigitReader, DigitSettings
from app.biometrics.modalities.breath import Breath
from app.biometrics.modalities.ear import Ear
from app.biometrics.modalities.nonverbal import Nonverbal
from app.biometrics.modalities.protocol import Modality
from app.biometrics.modalities.voice import Voice
from app.biometrics.network import Network
from app.biometrics.sensor import Sensor
from app.biometrics.spec import DETECTOR_FILE, DIGITS_FILE, ENCODER_FILE, SENSOR_FILE
from app.biometrics.speech import SpeechDetector

Files = Mapping[str, bytes]
T = TypeVar("T")


class FrontEnds(Protocol):
    """The part of a bundle's spec that is known before it is calibrated."""

    @property
    def front_end(self) -> FrontEnd | None: ...
    @property
    def detector_front_end(self) -> FrontEnd | None: ...
    @property
    def digits(self) -> DigitSettings | None: ...


def _voice(spec: FrontEnds, files: Files) -> Modality:
    digits = DigitReader(_given(spec.digits), Network(files[DIGITS_FILE]))
    return Voice(
        _given(spec.front_end), Network(files[ENCODER_FILE]), _detector(spec, files), digits
    )


def _nonverbal(spec: FrontEnds, files: Files) -> Modality:
    return Nonverbal(_given(spec.front_end), Network(files[ENCODER_FILE]), _detector(spec, files))


def _breath(spec: FrontEnds, files: Files) -> Modality:
    sensor = Sensor.from_bytes(files[SENSOR_FILE])
    return Breath(_given(spec.front_end), Network(files[ENCODER_FILE]), sensor)


def _ear(spec: FrontEnds, files: Files) -> Modality:
    return Ear(Sensor.from_bytes(files[SENSOR_FILE]))


def _detector(spec: FrontEnds, files: Files) -> SpeechDetector:
    return SpeechDetector(_given(spec.detector_front_end), Network(files[DETECTOR_FILE]))


def _given(setting: T | None) -> T:
    if setting is None:
        raise ValueError("bundle.json lacks a front end that its modality needs")
    return setting


MODALITIES: dict[str, Callable[[FrontEnds, Files], Modality]] = {
    "voice": _voice,
    "nonverbal": _nonverbal,
    "breath": _breath,
    "ear": _ear,
}
