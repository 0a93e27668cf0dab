"""Calibrated scores."""

from collections.abc import Sequence

import numpy as np

from app.audio.units import Doubles
from app.biometrics.calibration import Calibration, conditions
from app.biometrics.matcher import Matcher
from app.biometrics.profile import Embedding, Template


class Scorer:
    def __init__(self, matcher: Matcher, calibration: Calibration) -> None:
        self.matcher, self._calibration = matcher, calibration

    def scores(self, templates: Sequence[Template], probes: Sequence[Embedding]) -> Doubles:
        """Shaped (templates, probes)."""
        scores = self._calibration.scores(
            self.matcher.similarities(templates, probes),
            conditions(templates, probes),
            self.matcher.parts_shared(templates, probes),
        )
        if not np.isfinite(scores).all():
            raise ArithmeticError("A score is not finite.")
        return scores

    def score(self, template: Template, probe: Embedding) -> float:
        return float(self.scores([template], [probe])[0, 0])

    def score_against(self, enrolled: Sequence[Embedding], probe: Embedding) -> float:
        return self.score(self.matcher.template(enrolled), probe)
