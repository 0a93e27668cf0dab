"""CRNNs with a contrastive loss, on people who speak and who don't. After Gayatri et al."""

from collections import Counter
from collections.abc import Sequence
from itertools import product

import numpy as np

from app.audio.units import Floats
from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.network import Network
from app.biometrics.profile import unit
from app.biometrics.spec import ENCODER_FILE
from app.errors import EarmarkError
from training.classifier import HOW_NETWORKS_LEARN, UNAUGMENTED, sized, train_classifier
from training.data.clips import Recordings
from training.data.labelled import (
    Clip,
    Model,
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
from training.data.splits import by_corpus, in_split
from training.discriminant import FINE_BANDS, band_statistics, discriminant, summed
from training.evaluation.confusion import MEASURES, Confusion, plot_confusions
from training.evaluation.report import Cell, Plot, Table
from training.recipe import read_recipe
from training.study import Findings, Setting

# For non-verbal sounds and then for speech: how many people, and the seconds of a piece.
_PEOPLE, _SECONDS = (8, 5), (4, 1)
_SCHEDULE = {"steps": 1200, "batch": 40, "seconds": 0.5, "shortest": None}
_AUGMENTATION = UNAUGMENTED | {"noise": 0.2, "snr": (15, 40)}
_VGG, _LSTM, _BOTH = "VGG-16", "CRNN, Bi-LSTM", "CRNN, Bi-LSTM + Bi-GRU"
_NETWORKS = {
    _VGG: read_recipe("paper-crnn-lstm").but(
        network={"kind": "vgg16", "stem": 16, "recurrent": ()}
    ),
    _LSTM: read_recipe("paper-crnn-lstm"),
    _BOTH: read_recipe("paper-crnn-lstm-gru"),
}
_FRONT_ENDS: dict[str, dict[str, None]] = {"MFCC": {}, "spectrogram": {"cepstra": None}}
# A network, its features, and whether it has the contrastive loss.
_Variant = tuple[str, str, bool]
_BEST = (_BOTH, "MFCC", True)
_PAPER: dict[_Variant, list[Cell]] = {
    (_VGG, "MFCC", False): [65.1, 57.9, 56.4, 55.5],
    (_LSTM, "MFCC", True): [94.0, 89.4, 90.9, 89.5],
    _BEST: [96.6, 94.0, 93.8, 93.8],
}


def run(setting: Setting) -> Findings:
    corpora = by_corpus(setting.rows)
    if len(corpora) > len(_PEOPLE):
        raise EarmarkError("nonverbal-supcon takes a corpus of sounds, and then one of speech.")
    pieces: list[Clip] = []
    for own, people, seconds in zip(corpora.values(), _PEOPLE, _SECONDS, strict=False):
        # The built-in encoder has met the others.
        chosen = choose_people(in_split(own, "test"), 2 if setting.toy else people)
        pieces += cut(clips_of(Recordings(chosen, setting.work, separate=True)), seconds)
    tested = held_back(list(dict.fromkeys(piece.row for piece in pieces)))
    apart = by_recording(pieces, tested)
    drawn = at_random(pieces, np.random.default_rng(setting.seed))

    variants = list(product(_NETWORKS, _FRONT_ENDS, (False, True)))
    grid = {variant: _train(variant, apart, setting) for variant in variants}
    shuffled = {variant: _train(variant, drawn, setting) for variant in _PAPER}
    results = {"at random": _test(shuffled, drawn), "by recording": _test(grid, apart)}

    rows: list[list[Cell]] = [[key[0], "the paper", *figures] for key, figures in _PAPER.items()]
    for split, confusions in results.items():
        rows += [[model, split, *confusion.measures] for model, confusion in confusions.items()]
    names = [person for _, person in grouped(pieces)]
    heard = " and ".join(
        f"{sum(who[0] == corpus for who in grouped(pieces))} people of {corpus}"
        for corpus in corpora
    )
    return Findings(
        "nonverbal-supcon: CRNNs with a supervised contrastive loss",
        "After Gayatri et al. Each model names who made a sound, or said a second of speech.",
        [Table("The paper's models", ["Model", "Split", *MEASURES], rows), _grid(grid, apart)],
        [
            Plot(
                f"{_BOTH}, on MFCCs, with the contrastive loss",
                plot_confusions({split: own[_BOTH] for split, own in results.items()}, names),
            )
        ],
        [
            "The paper has 7,077 sounds of 8 people who don't speak, and 1 s pieces of one speech "
            f"by each of 5 others, shuffled. Our {len(pieces)} pieces are from {heard}: "
            "those with the largest files, and so the longer sounds.",
            f"The splits differ in size. At random: {_counts(drawn)}. By recording: "
            f"{_counts(apart)}; {apart.shared_sessions}. "
            "People who recorded themselves can be told apart by their microphones.",
            "The paper gives no layers or settings. Ours are the breath paper's four blocks, a "
            "log-mel spectrogram, and a VGG-16 of a quarter of the width. "
            f"{HOW_NETWORKS_LEARN} They hear crops of {_SCHEDULE['seconds']} s.",
            "The built-in encoder is a CRNN with a Bi-LSTM and a Bi-GRU that learned from other "
            "people, with the contrastive loss. Only a linear discriminant learns these ones. "
            "The sum adds it to the study's last CRNN and to a discriminant of band statistics.",
        ],
    )


def _counts(split: Split) -> str:
    trained, tested = (
        Counter(clip.row.corpus for clip in side) for side in (split.training, split.test)
    )
    return ", ".join(
        f"{trained[corpus]} pieces of {corpus} train and {tested[corpus]} test" for corpus in tested
    )


def _train(variant: _Variant, split: Split, setting: Setting) -> Model:
    network, features, contrastive = variant
    recipe = _NETWORKS[network].but(
        front_end=_FRONT_ENDS[features],
        objective={"contrastive": float(contrastive)},
        augmentation=_AUGMENTATION,
        schedule=_SCHEDULE,
    )
    return train_classifier(f"{network} on {features}", sized(recipe, setting), split.training)


def _test(models: dict[_Variant, Model], split: Split) -> dict[str, Confusion]:
    """The paper's three models, and two that draw on more than these people's clips."""
    built_in = _built_in(split.training)
    statistics = discriminant(band_statistics(FINE_BANDS), split.training, 1, shrinkage=0.2)
    compared = {variant[0]: models[variant] for variant in _PAPER} | {
        "Built-in encoder": built_in,
        "Sum of three": summed((1, models[_BEST]), (0.15, built_in), (0.1, statistics)),
    }
    people = people_of(split.test)
    return {name: Confusion(people, model(split.test)) for name, model in compared.items()}


def _built_in(clips: Sequence[Clip]) -> Model:
    bundle = Bundle.read(BUILT_IN / "nonverbal")
    front_end, encoder = bundle.spec.front_end, Network(bundle.files[ENCODER_FILE])

    def embed(samples: Floats) -> Floats:
        assert front_end
        return unit(encoder(front_end(samples)))

    return discriminant(embed, clips, 1, shrinkage=0.2)


def _grid(models: dict[_Variant, Model], split: Split) -> Table:
    corpus_of = np.array([clip.row.corpus for clip in split.test])
    corpora = list(dict.fromkeys(corpus_of))
    rows: list[list[Cell]] = []
    for (network, features, contrastive), model in models.items():
        confusion = Confusion(people_of(split.test), model(split.test))
        each = [100 * float(confusion.right[corpus_of == corpus].mean()) for corpus in corpora]
        rows.append([network, features, "yes" if contrastive else "no", *confusion.measures, *each])
    columns = ["Model", "Features", "Contrastive", *MEASURES, *(f"{one} %" for one in corpora)]
    return Table("Features and losses, split by recording", columns, rows)
