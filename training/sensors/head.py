"""Fits what turns one sensor's measures into embeddings, and a cohort that is nobody."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.audio.units import Doubles, Floats
from app.biometrics.profile import unit, vectors_of
from app.biometrics.sensor import Measure, Sensor
from training.sensors.measures import Measured

_COHORT = 800


@dataclass(frozen=True)
class Whitening:
    """`softness` keeps directions that hold only noise from being raised. `between` is how much
    those in which people differ are turned down too, which matters where few people were heard.
    """

    softness: float
    between: float


def fit_sensor(people: Sequence[Measured], whitening: Whitening) -> Sensor:
    """Turn down whatever changes between one person's fittings, or breaths."""
    recorded = [measure for person in people for measure in person.recorded.both]
    features, present = _stacked(recorded)
    overall = features[present].mean(axis=0)
    centres = np.stack(
        [
            own[heard].mean(axis=0) if heard.any() else overall
            for own, heard in zip(features.swapaxes(0, 1), present.T, strict=True)
        ]
    )
    means, changes = [], []
    for person in people:
        features, present = _stacked(person.recorded.both + person.varied.both)
        for own, heard in zip((features - centres).swapaxes(0, 1), present.T, strict=True):
            if heard.any():
                means.append(own[heard].mean(axis=0))
                changes.append(own[heard] - means[-1])
    within, between = _spread(_tamed(np.concatenate(changes))), _spread(np.stack(means))
    spreads, axes = np.linalg.eigh(within + whitening.between * between)
    scaled = axes / np.sqrt(spreads + whitening.softness * spreads.mean())
    kept = np.linalg.eigh(scaled.T @ (within + between) @ scaled).eigenvectors[:, -len(axes) // 2 :]
    arrays = (centres, scaled @ kept, *_signature_model(recorded))
    return Sensor(*(array.astype(np.float32) for array in arrays))


def sample_cohort(sensor: Sensor, people: Sequence[Measured]) -> Floats:
    """Drawn from the spread of everyone's embeddings, so that no entry is anyone's."""
    measures = [measure for person in people for measure in person.recorded.both]
    blocks = vectors_of(list(map(sensor.embed, measures))).reshape(-1, sensor.projection.shape[1])
    blocks = unit(blocks[blocks.any(axis=1)])
    drawn = np.random.default_rng(0).multivariate_normal(
        blocks.mean(axis=0), np.cov(blocks.T), _COHORT, method="eigh"
    )
    # Rounded to what the bundle stores.
    return unit(drawn.astype(np.float32)).astype(np.float16).astype(np.float32)


def _stacked(measures: Sequence[Measure]) -> tuple[Doubles, np.ndarray]:
    features = np.stack([measure.features for measure in measures]).astype(float)
    return features, np.stack([measure.present for measure in measures])


def _spread(offsets: Doubles) -> Doubles:
    return offsets.T @ offsets / len(offsets)


def _tamed(offsets: Doubles) -> Doubles:
    """So that a few faulty recordings don't decide what is turned down."""
    sizes = np.linalg.norm(offsets, axis=1, keepdims=True) + 1e-12
    tamed: Doubles = offsets * np.minimum(1, 1.5 * np.median(sizes) / sizes)
    return tamed


def _signature_model(measures: Sequence[Measure]) -> tuple[Doubles, Doubles]:
    signatures = np.concatenate([one.signature[one.present] for one in measures]).astype(float)
    usual = np.ones(len(signatures), bool)
    for _ in range(3):
        centre = signatures[usual].mean(axis=0)
        spreads, axes = np.linalg.eigh(np.cov(signatures[usual].T))
        whitening = axes / np.sqrt(spreads + 0.005 * spreads.mean())
        distances = np.linalg.norm((signatures - centre) @ whitening, axis=1)
        usual = distances <= np.quantile(distances, 0.95)
    return centre, whitening
