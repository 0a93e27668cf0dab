"""Three ways to select features with trees, and nine classifiers."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.ensemble import BaggingClassifier, GradientBoostingClassifier, RandomForestClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedGroupKFold, StratifiedKFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.class_weight import compute_sample_weight

from app.audio.units import Doubles, Floats, Mask
from training.evaluation.metrics import People

SELECTIONS = ("GB", "RF", "DT")
CLASSIFIERS = ("GB", "RF", "DT", "L-SVM", "P-SVM", "R-SVM", "KNN", "MLP", "LR")
_FOLDS = 3


@dataclass(frozen=True)
class Effort:
    """`stages` of boosting, `trees` in a forest, `epochs` of an MLP, and `bags` of the rest."""

    stages: int
    trees: int
    epochs: int
    bags: int
    depths: tuple[int, ...]
    seed: int = 0

    def estimator(self, name: str) -> Any:
        makers: dict[str, Callable[[], Any]] = {
            "GB": partial(
                GradientBoostingClassifier,
                n_estimators=self.stages,
                learning_rate=0.3,
                max_features="sqrt",
                random_state=self.seed,
            ),
            "RF": partial(RandomForestClassifier, self.trees, random_state=self.seed),
            "DT": partial(DecisionTreeClassifier, random_state=self.seed),
            "L-SVM": partial(SVC, kernel="linear"),
            "P-SVM": partial(SVC, kernel="poly", degree=3, gamma="auto"),
            "R-SVM": partial(SVC, gamma="auto"),
            "KNN": partial(KNeighborsClassifier, 5),
            "MLP": partial(MLPClassifier, (100, 100, 100), max_iter=self.epochs),
            "LR": partial(LogisticRegression, max_iter=200),
        }
        return makers[name]()


@dataclass(frozen=True)
class Windows:
    """A row of functionals for each window, with whose it is and which clip it is from."""

    features: Floats
    people: People
    clips: People

    @property
    def weights(self) -> Doubles:
        return np.asarray(compute_sample_weight("balanced", self.people))


@dataclass(frozen=True)
class Selection:
    """The accuracies are of the selecting trees themselves, on single windows."""

    kept: Mask
    depth: int
    accuracy_by_recording: float
    accuracy_at_random: float


def select(name: str, windows: Windows, effort: Effort) -> Selection:
    """Keep the features of more than mean importance, to trees of the best depth."""

    def trees(depth: int) -> Any:
        return effort.estimator(name).set_params(max_depth=depth)

    def accuracy(depth: int, folds: Any) -> float:
        scores = cross_val_score(
            trees(depth),
            windows.features,
            windows.people,
            cv=folds,
            params={"sample_weight": windows.weights},
        )
        return float(scores.mean())

    by_recording = list(
        StratifiedGroupKFold(_FOLDS).split(windows.features, windows.people, windows.clips)
    )
    accuracies = {depth: accuracy(depth, by_recording) for depth in effort.depths}
    depth = max(accuracies, key=accuracies.__getitem__)
    at_random = accuracy(depth, StratifiedKFold(_FOLDS, shuffle=True, random_state=effort.seed))
    fitted = trees(depth).fit(windows.features, windows.people, sample_weight=windows.weights)
    importances = fitted.feature_importances_
    return Selection(importances > importances.mean(), depth, accuracies[depth], at_random)


def classify(name: str, kept: Mask, enrolled: Windows, probes: Windows, effort: Effort) -> Doubles:
    """Shaped (probe clips, people): the mean over each clip's windows of each person's chance."""
    model = effort.estimator(name)
    # A forest is bagged already.
    if name != "RF":
        # A pipeline takes no weights, so bags are really drawn: libsvm loses a class of weight 0.
        scaled = make_pipeline(StandardScaler(), model)
        model = BaggingClassifier(scaled, effort.bags, max_samples=0.8, random_state=effort.seed)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        model.fit(enrolled.features[:, kept], enrolled.people, sample_weight=enrolled.weights)
    chances = model.predict_proba(probes.features[:, kept])
    return np.stack([chances[probes.clips == one].mean(axis=0) for one in np.unique(probes.clips)])
