"""Finds the speech in a clip, or says why there is none to judge."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from app.audio import quality
from app.audio.front_end import FrontEnd
from app.audio.quality import Retry
from app.audio.stereo import Channel, sources
from app.audio.units import Decibels, Floats, Mask, Seconds
from app.biometrics.checks.replay import TRACED_AFTER, TRACED_PAUSE
from app.biometrics.network import Network
from app.errors import Code, Problem

_BLOCK: Seconds = 15
_SHORTEST: Seconds = 0.2
_MIN_SNR: Decibels = 3
_FAINT = 10 ** (-60 / 20)
_LIKELY, _SURE = 0.3, 0.7


@dataclass(frozen=True)
class Speech:
    """A clip without its pauses."""

    samples: Floats
    seconds: Seconds
    snr: Decibels
    treble: Decibels
    # With its pauses, unless they are long, and with some of what came after.
    recorded: Floats


class SpeechDetector:
    def __init__(self, front_end: FrontEnd, network: Network) -> None:
        self.front_end, self._network = front_end, network

    def __call__(self, clip: Floats, channel: Channel | None, enough: Seconds) -> Speech | Retry:
        """Listen to (channels, samples) until `enough` speech is found."""
        if fault := quality.basic_fault(clip):
            return fault
        heard = [self._find(side, enough) for side in sources(clip, self.front_end.rate, channel)]
        voices = [side for side in heard if isinstance(side, Speech)]
        if len(voices) > 1:
            raise Problem(
                Code.CHANNEL_REQUIRED,
                "The two sides of the recording carry different speech, as in a call. "
                "Set `channel` to `left` or `right` to say which is the subject.",
            )
        return (voices or heard)[0]

    def chances(self, samples: Floats) -> tuple[Floats, Floats]:
        """The log-mel frames, and each one's chance of being speech."""
        log_mel = self.front_end(samples)
        return log_mel, self._network(log_mel)

    def _find(self, samples: Floats, enough: Seconds) -> Speech | Retry:
        rate, hop = self.front_end.rate, self.front_end.hop
        if len(samples) < _SHORTEST * rate:
            return Retry.TOO_SHORT
        parts, frames, masks, recorded = [], [], [], []
        found = read = 0
        for block in np.array_split(samples, max(1, round(len(samples) / rate / _BLOCK))):
            read += len(block)
            log_mel, chances = self.chances(block)
            active = _sure_runs(chances)
            if active.any():
                start = (self.front_end.frame - hop) // 2
                steps = block[start : start + len(active) * hop].reshape(-1, hop)
                parts.append(steps[active].ravel())
                near = maximum_filter1d(active, round(TRACED_PAUSE * rate / hop)).repeat(hop)
                recorded.append(block[np.append(near, near[-1].repeat(len(block) - len(near)))])
                frames.append(log_mel)
                masks.append(active)
                found += len(parts[-1])
            if found >= enough * rate:
                break
        if not parts:
            return Retry.NO_SIGNAL if samples.std() < _FAINT else Retry.WRONG_SOUND
        if found < _SHORTEST * rate:
            return Retry.TOO_SHORT
        speech = np.concatenate(parts)[: round(enough * rate)]
        measures = np.concatenate(frames), self.front_end.centres(), np.concatenate(masks)
        snr = quality.signal_to_noise(*measures)
        if quality.is_clipped(speech):
            return Retry.CLIPPED
        if snr < _MIN_SNR:
            return Retry.TOO_NOISY
        recorded.append(samples[read:][: round(TRACED_AFTER * rate)])
        treble = quality.treble(*measures)
        return Speech(speech, len(speech) / rate, snr, treble, np.concatenate(recorded))


def _sure_runs(chances: Floats) -> Mask:
    """Runs of possible speech that are convincing for a few frames, with their quiet edges."""
    likely = chances > _LIKELY
    runs = np.cumsum(~likely)
    sure = np.bincount(runs, weights=chances > _SURE) >= 5
    active: Mask = likely & sure[runs]
    return active
