"""How well a closed-set model names people, and the plots of it."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray
from sklearn.manifold import TSNE
from sklearn.metrics import confusion_matrix, precision_recall_fscore_support

from app.audio.units import Floats

MEASURES = ("Accuracy %", "Precision %", "Recall %", "F1 %")


class Confusion:
    """Figures are percentages. Precision, recall and F1 are means over people."""

    def __init__(self, people: NDArray[np.intp], logits: Floats) -> None:
        named, everyone = logits.argmax(axis=1), np.arange(logits.shape[1])
        self.right = named == people
        self.matrix = confusion_matrix(people, named, labels=everyone)
        self.accuracy = 100 * float(self.right.mean())
        means = precision_recall_fscore_support(people, named, average="macro", zero_division=0)
        self.precision, self.recall, self.f1 = (100 * float(mean) for mean in means[:3])

    @property
    def measures(self) -> list[float]:
        return [self.accuracy, self.precision, self.recall, self.f1]


def plot_confusions(confusions: Mapping[str, Confusion], names: Sequence[str]) -> Figure:
    figure = Figure(figsize=(5 * len(confusions), 5), layout="constrained")
    panels = figure.subplots(1, len(confusions), squeeze=False)[0]
    for axes, (title, confusion) in zip(panels, confusions.items(), strict=True):
        shares = confusion.matrix / confusion.matrix.sum(axis=1, keepdims=True)
        axes.imshow(shares, cmap="Blues", vmin=0, vmax=1)
        for row, column in np.argwhere(confusion.matrix):
            colour = "white" if shares[row, column] > 0.5 else "black"
            count = confusion.matrix[row, column]
            axes.text(column, row, str(count), ha="center", va="center", color=colour, size=8)
        axes.set_xticks(range(len(names)), names, rotation=90, parse_math=False)
        axes.set_yticks(range(len(names)), names, parse_math=False)
        axes.set(title=title, xlabel="named", ylabel="truth")
    return figure


def plot_tsne(embeddings: Mapping[str, Floats], people: NDArray[np.intp], seed: int) -> Figure:
    figure = Figure(figsize=(5 * len(embeddings), 4.6), layout="constrained")
    panels = figure.subplots(1, len(embeddings), squeeze=False)[0]
    for axes, (title, points) in zip(panels, embeddings.items(), strict=True):
        tsne = TSNE(perplexity=min(30, len(points) / 3), max_iter=500, random_state=seed)
        axes.scatter(*tsne.fit_transform(points).T, c=people, cmap="nipy_spectral", s=8)
        axes.set(title=title, xticks=[], yticks=[])
    return figure


def plot_lines(
    xs: Sequence[float], label: str, panels: Mapping[str, Mapping[str, Sequence[float]]]
) -> Figure:
    """One panel for each measure, and in it one line for each model."""
    figure = Figure(figsize=(3 + 4 * len(panels), 4.2), layout="constrained")
    row = figure.subplots(1, len(panels), squeeze=False)[0]
    for axes, (measure, lines) in zip(row, panels.items(), strict=True):
        for model, values in lines.items():
            axes.plot(xs, values, marker="o", label=model)
        axes.set(xlabel=label, ylabel=measure, xticks=xs)
        axes.grid(alpha=0.3)
    row[-1].legend(fontsize="small")
    return figure
