"""How alike a template and a probe are, before calibration."""

from collections.abc import Sequence
from typing import Annotated, Literal, Protocol

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from app.audio.units import Doubles, Floats, Mask
from app.biometrics.profile import Machine

_STRETCH = 16


class _Settings(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    centre: list[float] = Field(description="The mean embedding, taken from every vector.")
    nearest: int = Field(ge=1, description="How many cohort entries count as the nearest.")

    def centred(self, vectors: Floats) -> Doubles:
        centred: Doubles = vectors - np.array(self.centre)
        centred /= np.linalg.norm(centred, axis=1, keepdims=True)
        return centred


class CosineSettings(_Settings):
    kind: Literal["cosine"] = "cosine"
    typical: float = Field(description="The commonness of the median person.")


class BcSvmSettings(_Settings):
    kind: Literal["bc_svm"] = "bc_svm"
    ratio: float = Field(gt=0, lt=1, description="r: the subject's share of a mixed feature.")
    mixed: int = Field(ge=0, description="N_BC: how many between-class features are made.")
    gamma: float = Field(gt=0, description="The sharpness of the Gaussian kernel.")


VerifierSettings = Annotated[CosineSettings | BcSvmSettings, Field(discriminator="kind")]


class Verifier(Protocol):
    """Vectors are one part of an embedding each."""

    def fit(self, vectors: Floats) -> Machine | None:
        """What it learns of one subject, beyond their mean."""

    def __call__(
        self, templates: Floats, machines: Sequence[Machine | None], probes: Floats
    ) -> Doubles:
        """Shaped (templates, probes)."""


def verifier_for(settings: CosineSettings | BcSvmSettings, cohort: Floats) -> Verifier:
    if isinstance(settings, CosineSettings):
        return Cosine(settings, cohort)
    return BcSvm(settings, cohort)


class Cosine:
    """The cosine, less a penalty for each side that is unusually near a cohort of other people.

    A common voice, or a telephone line, is near to everyone. Being far from the cohort earns
    nothing: that is how an unfamiliar microphone looks, and its strangers all sound alike.
    """

    def __init__(self, settings: CosineSettings, cohort: Floats) -> None:
        self._settings, self._cohort = settings, cohort.T.astype(np.float32, order="C")

    def fit(self, vectors: Floats) -> None:
        return None

    def __call__(
        self, templates: Floats, machines: Sequence[Machine | None], probes: Floats
    ) -> Doubles:
        penalties = np.maximum(
            self.commonness(np.vstack([templates, probes])) - self._settings.typical, 0
        )
        by_template, by_probe = penalties[: len(templates)], penalties[len(templates) :]
        cosines = self._settings.centred(templates) @ self._settings.centred(probes).T
        # Fisher's transform: a cosine is bounded, and the calibration's normal tail is not.
        similarities: Doubles = np.arctanh(0.999 * cosines) - (by_template[:, None] + by_probe) / 2
        return similarities

    def commonness(self, vectors: Floats) -> Doubles:
        cosines = self._settings.centred(vectors).astype(np.float32) @ self._cohort
        nearest = min(self._settings.nearest, cosines.shape[1])
        means: Doubles = np.partition(cosines, -nearest)[:, -nearest:].mean(axis=1, dtype=float)
        return means


class BcSvm:
    """An SVM for each subject, which learns mixtures of them and their nearest others as impostors.

    Half of the cohort is its background. The other half, which it never saw, sets its zero, and the
    subject's own vectors set its one, so that one calibration fits every subject's machine.
    """

    def __init__(self, settings: BcSvmSettings, cohort: Floats) -> None:
        self._settings = settings
        self._background, self._unseen = cohort[::2].astype(float), cohort[1::2].astype(float)

    def training_set(self, vectors: Floats) -> tuple[Doubles, Mask]:
        """The features, and those that are the subject's."""
        settings, own = self._settings, self._settings.centred(vectors)
        most_alike = np.argsort(-(own @ self._background.T), axis=None)[: settings.mixed]
        mine, other = np.divmod(most_alike, len(self._background))
        between = settings.ratio * own[mine] + (1 - settings.ratio) * self._background[other]
        # Rounded to what a profile stores.
        features = np.vstack([own, self._background, between]).astype(np.float32).astype(float)
        return features, np.arange(len(features)) < len(own)

    def fit(self, vectors: Floats) -> Machine:
        from sklearn.svm import SVC  # a second to import, and only enrolment needs it

        svm = SVC(C=10, gamma=self._settings.gamma).fit(*self.training_set(vectors))
        machine = Machine(
            support=svm.support_vectors_.ravel(),
            weights=svm.dual_coef_[0].tolist(),
            bias=svm.intercept_[0],
        )
        others = np.sort(self.decisions(machine, self._unseen))[-self._settings.nearest :].mean()
        own = self.decisions(machine, self._settings.centred(vectors)).mean()
        return machine.model_copy(update={"zero": others, "unit": max(own - others, 0.1)})

    def __call__(
        self, templates: Floats, machines: Sequence[Machine | None], probes: Floats
    ) -> Doubles:
        centred = self._settings.centred(probes)
        scaled = [
            (self.decisions(machine, centred) - machine.zero) / machine.unit
            for machine in machines
            if machine
        ]
        # The kernel is exponential in the cosine; this gives impostors a tail that is near normal.
        similarities: Doubles = np.arcsinh(_STRETCH * np.stack(scaled)) / 4
        return similarities

    def decisions(self, machine: Machine, vectors: Doubles) -> Doubles:
        """What scikit-learn's `decision_function` gives."""
        support = machine.support.reshape(len(machine.weights), -1).astype(float)
        squares = np.square(vectors).sum(axis=1)[:, None] + np.square(support).sum(axis=1)
        kernel = np.exp(-self._settings.gamma * (squares - 2 * vectors @ support.T))
        decisions: Doubles = kernel @ machine.weights + machine.bias
        return decisions
