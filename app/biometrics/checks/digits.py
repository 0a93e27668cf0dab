"""Were these digits said, in English, and where?"""

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from app.audio.front_end import FrontEnd
from app.audio.units import Doubles, Floats, Seconds
from app.biometrics.network import Network

# The network's outputs are the ten digits and this one, for all other sound.
OTHER = 10
# The network marks a digit at one moment. This much on either side is taken for the word.
_REACH: Seconds = 0.26
# The network never quite rules out other sound, so an extra digit would be cheap to pass over.
PASSED_OVER = 2


class DigitSettings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    front_end: FrontEnd
    most_doubt: float = Field(
        gt=0, description="The log of how much likelier the best reading may be than the digits."
    )


class DigitReader:
    def __init__(self, settings: DigitSettings, network: Network) -> None:
        self.settings, self._network = settings, network

    def log_chances(self, speech: Floats) -> Floats:
        """Shaped (steps, 11)."""
        return self._network(self.settings.front_end(speech))

    def holding(self, digits: str, speech: Floats) -> Floats | None:
        """The samples in which the digits are said. None where other digits, or none, are."""
        log_chances = self.log_chances(speech)
        doubt, steps = align(log_chances, digits)
        if not doubt <= self.settings.most_doubt:
            return None
        reach, kept = round(_REACH * self.settings.front_end.rate), np.zeros(len(speech), bool)
        for middle in np.round((steps + 0.5) * len(speech) / len(log_chances)).astype(int):
            kept[max(0, middle - reach) : middle + reach] = True
        return speech[kept]


def align(log_chances: Floats, digits: str) -> tuple[float, Doubles]:
    """How far the best reading of `digits` falls short of the best of all, and their steps.

    Paths are those of connectionist temporal classification: each digit lasts a step or more, and
    other sound may come between.
    """
    states = np.full(2 * len(digits) + 1, OTHER)
    states[1::2] = list(map(int, digits))
    costs = (log_chances.max(axis=1, keepdims=True) - log_chances)[:, states].astype(np.float64)
    costs[:, ::2] *= PASSED_OVER
    # A digit may follow the last directly, unless it is the same one.
    skip = np.where((states != OTHER) & (states != np.roll(states, 2)), 0, np.inf)
    totals = np.full((len(costs) + 1, len(states) + 2), np.inf)
    totals[0, 2] = 0
    for before, after, cost in zip(totals, totals[1:], costs, strict=False):
        after[2:] = cost + np.minimum(np.minimum(before[2:], before[1:-1]), before[:-2] + skip)

    state = len(states) - 1 - int(totals[-1, -2] < totals[-1, -1])
    doubt, steps = float(totals[-1, state + 2]), np.zeros(len(digits))
    for step in reversed(range(len(costs) if doubt < np.inf else 0)):
        if state % 2:
            steps[state // 2] = step
        two_back, one_back, same = totals[step, state : state + 3].tolist()
        options = [same, one_back, two_back + skip[state]]
        state -= options.index(min(options))
    return doubt, steps
