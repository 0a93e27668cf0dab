"""Variations on the built-in bundle."""

from datetime import timedelta
from functools import cache

from app.biometrics.bundle import BUILT_IN, Bundle
from training.draft import revised


@cache
def built_in(name="voice"):
    return Bundle.read(BUILT_IN / name)


@cache
def successor():
    """A later bundle whose embeddings are another space, as after an upgrade."""
    spec = built_in().spec
    front_end = spec.front_end.model_copy(update={"level": spec.front_end.level - 0.05})
    later = spec.created + timedelta(days=1)
    return revised(built_in(), name="successor", created=later, front_end=front_end)


def recalibrated(**changes):
    calibration = built_in().spec.calibration.model_copy(update=changes)
    return revised(built_in(), name="recalibrated", calibration=calibration)


def stricter():
    [tail] = built_in().spec.calibration.tails
    return recalibrated(tails=[tail.model_copy(update={"centre": tail.centre + 1})])
