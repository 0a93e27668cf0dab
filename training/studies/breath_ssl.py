"""Does a pretext task help a CRNN to tell whose breath it hears? After Tran et al., 2023."""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.audio.front_end import FrontEnd
from app.manifest import Row
from training.classifier import (
    HOW_NETWORKS_LEARN,
    UNAUGMENTED,
    Classifier,
    pretext_accuracy,
    pretrain,
    sized,
    train_classifier,
)
from training.data.augment import Augmenter
from training.data.channels import with_noise
from training.data.clips import RATE, Recordings
from training.data.labelled import (
    Clip,
    Model,
    Split,
    choose_people,
    clips_of,
    cut,
    held_back,
    people_of,
)
from training.data.splits import by_corpus, in_split
from training.discriminant import FINE_BANDS, band_statistics, discriminant, summed
from training.evaluation.confusion import MEASURES, Confusion, plot_lines, plot_tsne
from training.evaluation.report import Cell, Plot, Table
from training.recipe import Augmentation, read_recipe
from training.study import Findings, Setting

_RECIPE = "paper-crnn-breath"
_SNRS = (-15, -10, -5, 0, 5, 10, 15)
_SECONDS = 3
_PAPER_PRETEXT = {
    "cycle": 53.99,
    "shift": 89.75,
    "speed": 91.06,
    "mask": 95.58,
    "noise": 91.79,
    "method": 90.42,
}
_PLAIN, _PRETRAINED = "CRNN, no pre-training", "CRNN, method"
_MFCC = FrontEnd(cepstra=20, log_floor=1e-9)
# 40 dB, as a natural logarithm of power. A band this far under the loudest is taken for empty.
_EMPTY = 9.2
# By model and seconds, the accuracy at each SNR and then with no noise.
_Accuracies = dict[tuple[str, int], list[float]]
_Published = Mapping[tuple[str, int], Sequence[float | None]]


@dataclass(frozen=True)
class _Sensor:
    """One corpus, split by recording."""

    name: str
    training: Recordings
    test: Recordings


def run(setting: Setting) -> Findings:
    sensors = [_read(rows, setting) for rows in by_corpus(setting.rows).values()]
    heard, unheard = _noises(setting, "train"), _noises(setting, "test")
    tables: list[Table] = []
    plots: list[Plot] = []
    for sensor in sensors:
        # The paper, too, tries every task on its first sensor alone.
        networks, pretext = _networks(sensor, heard, setting, every_task=sensor is sensors[0])
        by_phone = "stethoscope" not in sensor.name.lower()
        paper = _paper("phone" if by_phone else "stethoscope")
        noisy = _in_noise(networks, sensor, unheard, setting.seed)
        tables += [
            Table(
                f"{sensor.name}: pretext tasks",
                ["Task", "Paper's accuracy %", "Accuracy %"],
                [
                    [task, _PAPER_PRETEXT[task] if by_phone else None, accuracy]
                    for task, accuracy in pretext.items()
                ],
            ),
            _identification(sensor, {**networks, **_other_models(sensor, setting)}, paper),
            _robustness(sensor, noisy, paper),
        ]
        plots += _plots(sensor, networks, noisy, setting.seed)
    return Findings(
        "breath-ssl: self-supervised pre-training on breath",
        "After Tran et al., 2023. Each model names whose breath it hears. `method` is the pretext "
        "task of telling which change was made to a clip; the others ask for one change's level.",
        tables,
        plots,
        [
            "The paper has 21 people, each with 40 recordings of 15 s from the neck, by phone and "
            "by stethoscope. It splits by recording, as we do. A corpus is set "
            "beside its stethoscope if its name has that word, and otherwise beside its phone.",
            *map(_described, sensors),
            "Networks learn from 1 s crops, and the same one is tested on every length. A shorter "
            "recording is tested whole. VGG-16 has a quarter of its width. " + HOW_NETWORKS_LEARN,
            "`shift` and `speed` pad with silence, as the paper's do, and a slowed clip loses its "
            "top bands. Those give the answers away, with nothing learned about breath.",
            f"The noise is {'from --noise, and in part ' if setting.noise else ''}synthetic. Each "
            "of the paper's networks hears noise and masking as it learns to name people, where "
            "its own hear all four changes. Noises with no `split` both train and test.",
            "For `CRNN, shift` with no noise, its Table 3 gives 95.96 and its Table 4 97.75.",
            "The last four models are not the paper's. They use 64 ms frames, and only the "
            "frequencies that the sensor hears.",
        ],
    )


def _read(rows: Sequence[Row], setting: Setting) -> _Sensor:
    rows = choose_people(rows, 3 if setting.toy else None)
    tested = held_back(rows)
    sides = [row for row in rows if row not in tested], [row for row in rows if row in tested]
    training, test = (Recordings(own, setting.work, separate=True, trimmed=False) for own in sides)
    return _Sensor(rows[0].corpus, training, test)


def _pieces(sensor: _Sensor, seconds: int = _SECONDS) -> list[Clip]:
    return cut(clips_of(sensor.test), seconds)


def _described(sensor: _Sensor) -> str:
    split = Split(clips_of(sensor.training), _pieces(sensor))
    seconds = np.mean([len(piece.samples) for piece in split.test]) / RATE
    return (
        f"{sensor.name} has {len(split.test)} tested pieces, of {seconds:.1f} s on average; "
        f"{split.shared_sessions}."
    )


def _noises(setting: Setting, split: str) -> Recordings | None:
    if not setting.noise:
        return None
    return Recordings(in_split(setting.noise, split), setting.work, one_speaker=False)


def _networks(
    sensor: _Sensor, noises: Recordings | None, setting: Setting, every_task: bool
) -> tuple[dict[str, Classifier], dict[str, float]]:
    """The paper's networks, and the accuracy at each pretext task."""
    crnn = read_recipe(_RECIPE)
    vgg = crnn.but(network={"kind": "vgg16", "stem": 16, "recurrent": ()})
    clips = clips_of(sensor.training)
    plain = {_PLAIN: crnn, "VGG-16": vgg} if every_task else {_PLAIN: crnn}
    networks = {
        name: train_classifier(name, sized(recipe, setting), clips, noises)
        for name, recipe in plain.items()
    }
    accuracies = {}
    for task in _PAPER_PRETEXT if every_task else ["method"]:
        recipe = sized(crnn.but(pretext={"task": task}), setting)
        start = pretrain(f"pretext {task}", recipe, sensor.training, noises)
        accuracies[task] = pretext_accuracy(start, sensor.test, 32 if setting.toy else 640)
        # The paper builds nothing on `cycle`, which its network could hardly do.
        following = {} if task == "cycle" else {f"CRNN, {task}": recipe}
        if task == "method":
            following[f"{_PRETRAINED}, not frozen"] = recipe.but(pretext={"frozen": False})
        for name, own in following.items():
            networks[name] = train_classifier(name, own, clips, noises, start)
    return networks, accuracies


def _other_models(sensor: _Sensor, setting: Setting) -> dict[str, Model]:
    """The usual baseline, and what did best on recordings held out of training."""
    clips = clips_of(sensor.training)
    spectrum = np.mean([FINE_BANDS(clip.samples).mean(axis=0) for clip in clips], axis=0)
    highest = FINE_BANDS.centres()[spectrum > spectrum.max() - _EMPTY][-1]
    front_end = FINE_BANDS.model_copy(update={"high": max(1_000.0, float(highest))})
    recipe = read_recipe(_RECIPE).but(
        front_end=front_end.model_dump() | {"log_floor": 1e-7},
        network={"kind": "cnn-dsc", "stem": 16, "width": 128, "blocks": 2, "recurrent": ()},
        augmentation=UNAUGMENTED,
        schedule={"steps": 3000, "learning_rate": 0.005},
    )
    network = train_classifier("separable CNN", sized(recipe, setting), clips)
    statistics = discriminant(band_statistics(front_end), clips, _SECONDS, shrinkage=0.03)
    return {
        "MFCC statistics, LDA": discriminant(band_statistics(_MFCC, 1), clips, _SECONDS, 0.03),
        "Band statistics, LDA": statistics,
        "Earmark's separable CNN": network,
        "Sum of the last two": summed((1, network), (0.2, statistics)),
    }


def _in_noise(
    networks: dict[str, Classifier], sensor: _Sensor, recorded: Recordings | None, seed: int
) -> _Accuracies:
    source = Augmenter(Augmentation(), recorded, seed)
    accuracies: _Accuracies = {}
    for seconds in range(_SECONDS, 0, -1):
        pieces, rng = _pieces(sensor, seconds), np.random.default_rng(seed)
        noises = [source.noise(len(piece.samples), rng) for piece in pieces]
        for snr in (*_SNRS, None):
            heard = [
                piece if snr is None else Clip(piece.row, with_noise(piece.samples, noise, snr))
                for piece, noise in zip(pieces, noises, strict=True)
            ]
            for name in networks if seconds == _SECONDS else (_PLAIN, _PRETRAINED):
                confusion = Confusion(people_of(heard), networks[name](heard))
                accuracies.setdefault((name, seconds), []).append(confusion.accuracy)
    return accuracies


def _paper(sensor: str) -> _Published:
    with Path(__file__).with_name("breath_ssl_paper.csv").open(encoding="utf-8") as file:
        return {
            (model, int(seconds)): [float(cell) if cell else None for cell in cells]
            for heard_by, model, seconds, *cells in csv.reader(file)
            if heard_by == sensor
        }


def _identification(sensor: _Sensor, models: dict[str, Model], paper: _Published) -> Table:
    pieces = _pieces(sensor)
    rows: list[list[Cell]] = [
        [
            name,
            model.parameters if isinstance(model, Classifier) else None,
            paper.get((name, _SECONDS), [None])[-1],
            *Confusion(people_of(pieces), model(pieces)).measures,
        ]
        for name, model in models.items()
    ]
    columns = ["Model", "Parameters", "Paper's accuracy %", *MEASURES]
    return Table(f"{sensor.name}: identification from {_SECONDS} s", columns, rows)


def _robustness(sensor: _Sensor, ours: _Accuracies, paper: _Published) -> Table:
    rows: list[list[Cell]] = [
        [*key, whose, *accuracies[key]]
        for key in ours
        for whose, accuracies in (("the paper", paper), ("ours", ours))
        if key in accuracies
    ]
    columns = ["Model", "Seconds", "Whose", *(f"{snr:+} dB" for snr in _SNRS), "No noise"]
    return Table(f"{sensor.name}: accuracy % by noise and length", columns, rows)


def _plots(
    sensor: _Sensor, networks: dict[str, Classifier], noisy: _Accuracies, seed: int
) -> list[Plot]:
    pieces = _pieces(sensor)
    embeddings = {name: networks[name].embed(pieces) for name in (_PLAIN, _PRETRAINED)}
    lines = {name: noisy[name, _SECONDS][:-1] for name in networks}
    return [
        Plot(f"{sensor.name}: in noise", plot_lines(_SNRS, "SNR (dB)", {"Accuracy %": lines})),
        Plot(
            f"{sensor.name}: t-SNE of the tested pieces, a colour a person",
            plot_tsne(embeddings, people_of(pieces), seed),
        ),
    ]
