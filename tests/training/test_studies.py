"""The studies that train networks, at toy size, and the parts that they share."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
import torch
from typer.testing import CliRunner

from app.errors import EarmarkError
from app.manifest import Row, read_corpora
from tests.support.sounds import RATE, VOICES, noise, wav
from training.classifier import UNAUGMENTED, pretrain, train_classifier
from training.cli import cli
from training.data.augment import Augmenter
from training.data.clips import Recordings
from training.data.labelled import (
    Clip,
    at_random,
    by_recording,
    clips_of,
    cut,
    held_back,
    people_of,
)
from training.discriminant import FINE_BANDS, band_statistics, discriminant
from training.evaluation.confusion import Confusion
from training.objectives.closed_set import ClosedSetTask
from training.recipe import read_recipe


@pytest.fixture(autouse=True)
def _one_thread():
    torch.set_num_threads(1)


@pytest.fixture
def study(tmp_path):
    def run(name, *corpora, options=()):
        arguments = ["study", name, "--toy", "--out", tmp_path / "out", *options]
        arguments += [part for corpus in corpora for part in ("--data", corpus)]
        done = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
        tables = json.loads((tmp_path / "out" / "report.json").read_text())["tables"]
        page = (tmp_path / "out" / "report.html").read_text()
        assert "toy-sized" in done.stdout
        assert "data:image/svg+xml" in page
        assert not list(tmp_path.rglob("*.pt"))
        return tables

    return run


@pytest.fixture(scope="module")
def hisses(tmp_path_factory):
    """Three people, each with five bursts of hiss that has a resonance of their own."""
    folder = tmp_path_factory.mktemp("data") / "hisses"
    for person, hertz in enumerate((400, 1_500, 5_000)):
        (folder / str(person)).mkdir(parents=True)
        for take in range(5):
            hiss = noise(1.5, seed=10 * person + take)
            hiss = scipy.signal.lfilter(*scipy.signal.iirpeak(hertz, 4, RATE), hiss)
            (folder / str(person) / f"{take}.wav").write_bytes(wav(hiss))
    return folder


@pytest.fixture(scope="module")
def sounds(hisses, tmp_path_factory):
    return Recordings(read_corpora([hisses]), tmp_path_factory.mktemp("work"), separate=True)


def accuracies(table, *keys):
    return {tuple(row[key] for key in keys): row["Accuracy %"] for row in table}


def test_voice_cnn_compares_networks_front_ends_sizes_and_splits(study):
    tables = study("voice-cnn", VOICES)
    found = accuracies(tables["With all the data"], "Model", "Split")
    assert found.pop(("CNN-DSC on DWT-MFCC", "the paper")) == 98.35
    assert found.pop(("CNN-Residual on DWT-MFCC", "the paper")) == 98.63
    assert set(found) == {
        (f"{network} on {features}", split)
        for network in ("CNN-DSC", "CNN-Residual")
        for features in ("DWT-MFCC", "MFCC")
        for split in ("at random", "by recording")
    }
    assert all(row["Training s"] > 0 < row["Response ms"] for row in tables["With all the data"])
    [_, *sizes] = tables["Precision % by pieces a speaker, split at random"][0]
    assert int(sizes[0]) < int(sizes[1])


def test_nonverbal_supcon_compares_networks_features_and_losses(study, hisses):
    tables = study("nonverbal-supcon", hisses, VOICES)
    grid = tables["Features and losses, split by recording"]
    assert len(accuracies(grid, "Model", "Features", "Contrastive")) == 12
    assert {"hisses %", "voices %"} < grid[0].keys()
    found = accuracies(tables["The paper's models"], "Model", "Split")
    assert found["CRNN, Bi-LSTM + Bi-GRU", "the paper"] == 96.6
    assert min(found["Sum of three", split] for split in ("at random", "by recording")) > 75


def test_breath_ssl_compares_pretext_tasks_noise_and_lengths(study, hisses, tmp_path):
    stethoscope = shutil.copytree(hisses, tmp_path / "own-stethoscope")
    tables = study("breath-ssl", hisses, stethoscope, options=["--noise", VOICES])
    assert [len(tables[f"{name}: pretext tasks"]) for name in ("hisses", stethoscope.name)] == [
        6,
        1,
    ]
    models = {row["Model"]: row for row in tables["hisses: identification from 3 s"]}
    assert {"VGG-16", "CRNN, no pre-training", "CRNN, noise", "CRNN, mask"} < models.keys()
    assert models["CRNN, method"]["Paper's accuracy %"] == 98.38
    assert models["Sum of the last two"]["Accuracy %"] == 100
    noisy = {
        (row["Model"], row["Seconds"], row["Whose"]): row
        for row in tables["own-stethoscope: accuracy % by noise and length"]
    }
    assert noisy["CRNN, method", 3, "the paper"]["No noise"] == 97.19
    assert {seconds for _, seconds, whose in noisy if whose == "ours"} == {1, 2, 3}


def test_a_corpus_that_cannot_support_a_study_is_refused(study, hisses, tmp_path):
    alone = tmp_path / "alone"
    shutil.copytree(hisses / "0", alone / "0")
    for name, corpora, why in [
        ("breath-ssl", [alone], "two people or more.* alone has 1"),
        ("voice-cnn", [hisses], "10 s of speech .* 0 of hisses has 5"),
        ("voice-cnn", [hisses, VOICES], "one corpus"),
        ("nonverbal-supcon", [hisses, VOICES, alone], "a corpus of sounds, and then one of speech"),
        ("voice", [VOICES], "Choose from .*voice-cnn"),
    ]:
        with pytest.raises(EarmarkError, match=why):
            study(name, *corpora)


def test_a_study_says_when_it_needs_pytorch(without_torch, tmp_path):
    (tmp_path / "blocked" / "torch.py").write_text("raise ModuleNotFoundError(name='torch')")
    done = without_torch("study", "voice-cnn", "--data", VOICES, check=False)
    assert "needs torch. Install Earmark with its `train` extra" in done.stderr


@pytest.mark.parametrize(
    ("name", "network"),
    [
        ("paper-cnn-dsc", {}),
        ("paper-cnn-residual", {}),
        ("paper-crnn-lstm-gru", {}),
        ("paper-crnn-lstm", {"kind": "vgg16", "recurrent": ()}),
    ],
)
def test_a_classifier_names_the_people_of_recordings_it_has_not_heard(sounds, name, network):
    clips = clips_of(sounds)
    split = by_recording(clips, held_back([clip.row for clip in clips]))
    # The higher cepstra of hiss are only noise.
    recipe = read_recipe(name).toy_sized().but(front_end={"cepstra": 8}, network=network)
    recipe = recipe.but(augmentation=UNAUGMENTED, schedule={"steps": 80, "batch": 18})
    classifier = train_classifier(name, recipe, split.training)
    pieces = cut(split.test, 0.5)
    assert Confusion(people_of(pieces), classifier(pieces)).accuracy > 85


@pytest.mark.parametrize("frozen", [True, False])
def test_pre_trained_convolutions_change_only_if_not_frozen(sounds, frozen):
    recipe = read_recipe("paper-crnn-breath").toy_sized()
    recipe = recipe.but(pretext={"frozen": frozen, "steps": 2}, schedule={"steps": 2})
    start = pretrain("pretext", recipe, sounds, None)
    after = train_classifier("people", recipe, clips_of(sounds), None, start).task
    first, last = (task.encoder.trunk.layers.state_dict() for task in (start, after))
    assert {torch.equal(first[name], last[name]) for name in first} == {frozen}


@pytest.mark.parametrize(
    ("name", "published"), [("paper-cnn-dsc", 364_506), ("paper-cnn-residual", 718_586)]
)
def test_the_voice_networks_are_the_size_of_the_papers(name, published):
    recipe = read_recipe(name)
    ten = [Clip(Row("corpus", Path(), str(person)), noise(1)) for person in range(10)]
    task = ClosedSetTask(recipe, ten, Augmenter(recipe.augmentation, None, 0))
    assert sum(map(torch.numel, task.parameters())) == pytest.approx(published, rel=0.01)


def test_the_recordings_tested_are_probes_or_else_last_sessions_or_files():
    rows = [Row("corpus", Path(str(number)), "ann") for number in range(5)]
    in_sessions = [replace(row, session=name) for row, name in zip(rows, "aabbb", strict=True)]
    with_roles = [replace(row, role="probe" if row is rows[1] else "enroll") for row in rows]
    assert held_back(rows) == {rows[4]}
    assert held_back(in_sessions) == set(in_sessions[2:])
    assert held_back(with_roles) == {with_roles[1]}


def test_a_random_split_shares_recordings_but_no_sound(sounds):
    pieces = cut(clips_of(sounds), 0.5)
    assert {len(piece.samples) for piece in pieces} == {RATE // 2}
    split = at_random(pieces, np.random.default_rng(0), most=10)
    assert (len(split.training), len(split.test)) == (24, 6)
    assert {clip.row for clip in split.training} & {clip.row for clip in split.test}
    assert not any(
        np.shares_memory(one.samples, other.samples)
        for one in split.training
        for other in split.test
    )


def test_a_discriminant_tells_two_people_apart_from_the_briefest_clips(sounds):
    clips = [clip for clip in clips_of(sounds) if clip.row.person != "2"]
    model = discriminant(band_statistics(FINE_BANDS), clips, 1, shrinkage=0.2)
    brief = cut(clips, 0.1)
    assert Confusion(people_of(brief), model(brief)).accuracy > 90


def test_precision_recall_and_f1_are_means_over_people():
    confusion = Confusion(np.array([0, 0, 0, 1]), np.eye(2)[[0, 0, 1, 1]])
    assert confusion.matrix.tolist() == [[2, 1], [0, 1]]
    assert confusion.measures == pytest.approx([75, 75, 250 / 3, 220 / 3])
