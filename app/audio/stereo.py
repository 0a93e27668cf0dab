"""Which side of a stereo clip to listen to."""

from enum import StrEnum

import numpy as np

from app.audio.units import Floats


class Channel(StrEnum):
    LEFT = "left"
    RIGHT = "right"


def is_mono(channels: Floats) -> bool:
    """Recorders often write one microphone to both channels."""
    return len(channels) == 1 or bool((channels[0] - channels[1]).std() <= channels[0].std() / 1000)


def sources(channels: Floats, rate: int, channel: Channel | None) -> list[Floats]:
    """One side where both carry the same sound, and both where they carry different ones.

    Sides are never added: a microphone wired in opposite phase would cancel the other.
    """
    if len(channels) == 1:
        return [channels[0]]
    if channel is not None:
        return [channels[list(Channel).index(channel)]]
    step = rate // 50
    if channels.shape[1] < 2 * step:
        return [channels[0]]
    envelopes = channels[:, : channels.shape[1] // step * step].reshape(2, -1, step).std(axis=2)
    envelopes = envelopes - envelopes.mean(axis=1, keepdims=True, dtype=np.float64)
    swings = np.linalg.norm(envelopes, axis=1)
    if envelopes[0] @ envelopes[1] >= 0.75 * swings.prod():
        return [channels[swings.argmax()]]
    return list(channels)
