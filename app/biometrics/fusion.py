"""One score for several modalities."""

import math
from collections.abc import Sequence

# One stranger in 30 does this well.
CLEAR_FAILURE = 1.5


def fuse(scores: Sequence[float], vetoes: Sequence[float] = ()) -> float:
    """The best score, less what an impostor gains by having several tries (Bonferroni's bound).

    That holds however the parts depend on each other, which adding them would not. A part that
    clearly fails caps the whole, which is all that those in `vetoes` can do.
    """
    best, worst = max(0, max(scores) - math.log10(len(scores))), min([*scores, *vetoes])
    return min(best, worst) if worst < CLEAR_FAILURE else best
