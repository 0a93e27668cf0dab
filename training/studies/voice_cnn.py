"""CNN-DSC against CNN-Residual, with and without wavelet denoising. After Isyanto et al., 2024."""

import time
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.errors import EarmarkError
from training.classifier import HOW_NETWORKS_LEARN, UNAUGMENTED, Classifier, sized, train_classifier
from training.data.clips import Recordings
from training.data.labelled import (
    Clip,
    Split,
    at_random,
    by_recording,
    choose_people,
    clips_of,
    cut,
    grouped,
    held_back,
    people_of,
)
from training.data.splits import by_corpus
from training.evaluation.confusion import Confusion, plot_lines
from training.evaluation.report import Cell, Plot, Table
from training.recipe import Recipe, read_recipe
from training.study import Findings, Setting

_PEOPLE = 10
_FEWEST_PIECES, _MOST_PIECES = 10, 1_500
_SCHEDULE = {"batch": 48, "seconds": 0.6, "learning_rate": 0.008}
_STEPS = 700
_RECIPES = {"CNN-DSC": "paper-cnn-dsc", "CNN-Residual": "paper-cnn-residual"}
_FRONT_ENDS: dict[str, dict[str, None]] = {"DWT-MFCC": {}, "MFCC": {"denoise": None}}
_MEASURES = ("Accuracy %", "Precision %", "Parameters", "MB", "Training s", "Response ms")
_PAPER: dict[str, list[Cell]] = {
    "CNN-DSC": [98.35, 97.14, 364_506, 1.39, 5.12, 1540.0],
    "CNN-Residual": [98.63, 99.91, 718_586, 2.74, 7.37, 2020.0],
}


@dataclass(frozen=True)
class _Result:
    confusion: Confusion
    costs: list[Cell]


def run(setting: Setting) -> Findings:
    if len(by_corpus(setting.rows)) > 1:
        raise EarmarkError("voice-cnn takes one corpus of speech.")
    rows = choose_people(setting.rows, 3 if setting.toy else _PEOPLE)
    pieces = cut(clips_of(Recordings(rows, setting.work, separate=True)), 1)
    sizes = _sizes(pieces, 2 if setting.toy else 5)
    drawn = [at_random(pieces, np.random.default_rng(setting.seed), size) for size in sizes]
    apart = by_recording(pieces, held_back(rows))

    by_size, by_recordings = {}, {}
    for network, name in _RECIPES.items():
        for features, changes in _FRONT_ENDS.items():
            recipe, model = read_recipe(name).but(front_end=changes), f"{network} on {features}"
            # Every size gets the same number of passes over its data.
            by_size[model] = [
                _try(model, recipe, split, size / sizes[-1], setting)
                for size, split in zip(sizes, drawn, strict=True)
            ]
            by_recordings[model] = _try(model, recipe, apart, 1, setting)

    curves = {
        measure: {
            model: [result.confusion.measures[index] for result in results]
            for model, results in by_size.items()
        }
        for index, measure in enumerate(_MEASURES[:2])
    }
    return Findings(
        "voice-cnn: CNN-DSC and CNN-Residual",
        "After Isyanto et al., 2024. Each network names the speaker of a 1 s piece.",
        [
            _comparison({model: results[-1] for model, results in by_size.items()}, by_recordings),
            *(
                Table(
                    f"{measure} by pieces a speaker, split at random",
                    ["Model", *map(str, sizes)],
                    [[model, *values] for model, values in lines.items()],
                )
                for measure, lines in curves.items()
            ),
        ],
        [Plot("More data, split at random", plot_lines(sizes, "pieces a speaker", curves))],
        [
            f"The paper has 10 speakers of Indonesian on one headset, and up to 1,500 pieces each. "
            f"{rows[0].corpus} gives {len(grouped(pieces))} speakers and {sizes[-1]} pieces each. "
            "They are those with the largest files.",
            f"At random, {len(drawn[-1].test)} pieces are tested, cut from the recordings that "
            f"train. By recording, {len(apart.test)} are, from recordings that don't; "
            f"{apart.shared_sessions}.",
            f"{HOW_NETWORKS_LEARN} They hear crops of {_SCHEDULE['seconds']} s. Clean recordings "
            "leave denoising little to remove, so a small gap between front ends may be chance.",
            "The paper's accuracy is that of validation; its own test gives 99.25% and 99.47%. "
            "Its layer widths, wavelet and MFCC settings are not in its text, so they are ours.",
            "Our times are processor time. A response is the front end and the network on one "
            "piece. The paper's are from its own machine, and it doesn't say what they cover.",
        ],
    )


def _sizes(pieces: Sequence[Clip], count: int) -> list[int]:
    """Even steps up to what the speaker with the fewest pieces has."""
    (corpus, person), own = min(grouped(pieces).items(), key=lambda item: len(item[1]))
    if len(own) < _FEWEST_PIECES:
        raise EarmarkError(
            f"voice-cnn needs {_FEWEST_PIECES} s of speech from each speaker, without pauses. "
            f"{person} of {corpus} has {len(own)}."
        )
    return [min(len(own), _MOST_PIECES) * step // count for step in range(1, count + 1)]


def _try(name: str, recipe: Recipe, split: Split, share: float, setting: Setting) -> _Result:
    schedule = _SCHEDULE | {"steps": round(share * _STEPS)}
    recipe = sized(recipe.but(schedule=schedule, augmentation=UNAUGMENTED), setting)
    classifier = train_classifier(name, recipe, split.training)
    megabytes = 4 * classifier.parameters / 2**20
    response = _response_milliseconds(classifier, split.test[0])
    return _Result(
        Confusion(people_of(split.test), classifier(split.test)),
        [classifier.parameters, megabytes, classifier.training_time, response],
    )


def _response_milliseconds(classifier: Classifier, piece: Clip, repeats: int = 20) -> float:
    classifier([piece])
    started = time.process_time()
    for _ in range(repeats):
        classifier([piece])
    return 1000 * (time.process_time() - started) / repeats


def _comparison(drawn: dict[str, _Result], apart: dict[str, _Result]) -> Table:
    rows: list[list[Cell]] = [
        [f"{network} on DWT-MFCC", "the paper", *figures] for network, figures in _PAPER.items()
    ]
    for split, results in (("at random", drawn), ("by recording", apart)):
        rows += [
            [model, split, result.confusion.accuracy, result.confusion.precision, *result.costs]
            for model, result in results.items()
        ]
    return Table("With all the data", ["Model", "Split", *_MEASURES], rows)
