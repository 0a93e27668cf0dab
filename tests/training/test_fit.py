import os
import re
import socket
import subprocess

import numpy as np
import pytest
import torch

from app.biometrics.bundle import Bundle
from app.errors import EarmarkError
from app.manifest import Row, read_corpora
from tests.support.bundles import built_in
from tests.support.deployment import PROGRAMS
from tests.support.needs import ROOT
from tests.support.postgres import free_port
from training import loop
from training.classifier import pretext_accuracy, pretrain
from training.data.augment import Augmenter
from training.data.clips import Recordings
from training.data.splits import hold_out, with_splits
from training.evaluation.trials import run_trials
from training.networks.teacher import Teacher
from training.objectives.detection import DetectionTask
from training.objectives.digits import DigitTask
from training.objectives.speaker import SpeakerTask, supervised_contrastive
from training.recipe import RECIPES, Recipe, Schedule, read_recipe

TOY = """
name = "toy"
[network]
stem = 8
width = 32
blocks = 1
embedding = 16
[augmentation]
speeds = [1.0]
[objective]
margin = 0
[schedule]
steps = 100
batch = 16
seconds = 0.8
learning_rate = 0.01
"""
CPU = loop.Worker(0, 1, torch.device("cpu"))


@pytest.fixture(scope="module")
def speech(crowd, tmp_path_factory):
    torch.set_num_threads(1)
    return Recordings(read_corpora([crowd]), tmp_path_factory.mktemp("work"))


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "toy.toml").write_text(TOY)
    return read_recipe(str(tmp_path / "toy.toml"))


def first_and_last_loss(task, name, schedule, folder):
    arrays = task.batch(32, np.random.default_rng(99))
    batch = {key: torch.from_numpy(array) for key, array in arrays.items()}
    first = task(batch, 0.0)[name].item()
    loop.train(task, schedule, CPU, seed=0, checkpoint=folder / "run.pt", identity="")
    return first, task.train()(batch, 1.0)[name].item()


@pytest.mark.usefixtures("recipe")
def test_two_processes_train_a_bundle_that_works(crowd, tmp_path):
    rows = [
        f"{row.path},{row.person},{'train' if row.person[-3:] in ('0.8', '1.0') else 'calibration'}"
        for row in read_corpora([crowd])
    ]
    (tmp_path / "manifest.csv").write_text("\n".join(["path,person,split", *rows]))
    command = [PROGRAMS / "torchrun", "--nproc-per-node", "2", "--master-addr", "127.0.0.1"]
    command += ["--master-port", str(free_port()), "-m", "training"]
    command += ["fit", "toy.toml", "--data", "manifest.csv", "--out", "toy"]
    environment = os.environ | {
        "CUDA_VISIBLE_DEVICES": "",
        "GLOO_SOCKET_IFNAME": socket.if_indextoname(1),
    }
    done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "ms for 3 s" in done.stderr
    first, last = map(float, re.findall(r"/100  margin ([\d.]+)", done.stderr))
    assert last < first

    bundle = Bundle.read(tmp_path / "toy")
    assert bundle.spec.calibration.people == 9
    trained = [row for row in read_corpora([crowd]) if row.person[-3:] in ("0.8", "1.0")]
    trials = run_trials(bundle, trained)
    assert np.count_nonzero(trials.scores.argmax(axis=0) == np.arange(6)) >= 5
    assert bundle.files["detector.onnx"] == built_in().files["detector.onnx"]


def test_a_resumed_run_ends_exactly_like_an_unbroken_one(recipe, speech, tmp_path):
    schedule = Schedule(steps=6, batch=4, checkpoint_every=2)
    augmenter = Augmenter(recipe.augmentation, None, 0)

    def run(name, identity="same", validate=None):
        torch.manual_seed(0)
        task = SpeakerTask(recipe, speech, augmenter, None)
        options = {"checkpoint": tmp_path / name, "identity": identity, "validate": validate}
        loop.train(task, schedule, CPU, seed=0, **options)
        return task.state_dict()

    def interrupt():
        raise InterruptedError

    with pytest.raises(InterruptedError):
        run("broken.pt", validate=interrupt)
    assert torch.load(tmp_path / "broken.pt")["step"] == 2
    torch.testing.assert_close(run("broken.pt"), run("whole.pt"), rtol=0, atol=0)
    with pytest.raises(EarmarkError, match="another recipe or other data"):
        run("whole.pt", identity="other")

    later = SpeakerTask(recipe, speech, augmenter, None)
    loop.start_from(tmp_path / "whole.pt", later.start_from)
    taken = {f"encoder.{name}": value for name, value in later.encoder.state_dict().items()}
    torch.testing.assert_close(run("whole.pt") | taken, run("whole.pt"), rtol=0, atol=0)


def test_the_detector_learns(recipe, speech, tmp_path):
    torch.manual_seed(0)
    schedule = Schedule(steps=40, batch=12, seconds=2)
    task = DetectionTask(schedule, speech, Augmenter(recipe.augmentation, None, 0))
    first, last = first_and_last_loss(task, "detection", schedule, tmp_path)
    assert last < 0.8 * first


def test_the_contrastive_loss_prefers_clips_that_find_their_own():
    same = torch.tensor([0, 0, 1, 1])[:, None] == torch.tensor([0, 0, 1, 1])
    assert supervised_contrastive(1.0 * same, same) < 0.001
    assert supervised_contrastive(torch.ones(4, 4), same) == pytest.approx(np.log(3))


@pytest.mark.parametrize("name", ["method", "noise", "shift", "speed", "mask"])
def test_each_pretext_task_is_learned(speech, name):
    settings = {"steps": 200, "batch": 16, "seconds": 0.5, "learning_rate": 0.005, "task": name}
    recipe = read_recipe("paper-crnn-breath").toy_sized()
    recipe = recipe.but(front_end={"bands": 32}, pretext=settings)
    task = pretrain(name, recipe, speech, None)
    chance = 100 / len(task.labels)
    assert pretext_accuracy(task, speech, 400) > chance + 10


def test_the_digit_reader_learns(recipe, tmp_path):
    torch.manual_seed(0)
    files = sorted((ROOT / "tests" / "fixtures" / "john").glob("digit-*"))
    rows = [Row("digits", file, "john", text=file.stem[-1]) for file in files]
    schedule = Schedule(steps=25, batch=4, seconds=2)
    words = Recordings(rows, tmp_path, separate=True)
    task = DigitTask(schedule, words, Augmenter(recipe.augmentation, None, 0))
    first, last = first_and_last_loss(task, "digits", schedule, tmp_path)
    assert last < 0.5 * first


def test_a_student_learns_from_the_teacher(recipe, speech, tmp_path, downloaded):
    torch.manual_seed(0)
    recipe = Recipe.model_validate(
        recipe.model_dump() | {"objective": {"distillation": 10, "scale": 1}}
    )
    teacher = Teacher(downloaded("pretrained.pt"))
    task = SpeakerTask(recipe, speech, Augmenter(recipe.augmentation, None, 0), teacher)
    first, last = first_and_last_loss(
        task, "distillation", Schedule(steps=80, batch=12, learning_rate=0.02), tmp_path
    )
    assert last < 0.8 * first


def test_nobody_is_on_two_sides_and_test_people_stay_out(recordings):
    rows = with_splits(read_corpora([recordings / "librispeech", recordings / "crema-d"]))
    training, validation = hold_out([row for row in rows if row.split == "train"], 12)
    assert len({row.who for row in validation}) == 24
    assert not {row.who for row in training} & {row.who for row in validation}


def test_a_tree_gets_calibration_people_who_do_not_train(crowd):
    splits = {row.person: row.split for row in with_splits(read_corpora([crowd]))}
    assert sorted(splits.values()) == ["calibration"] * 8 + ["train"] * 7


def test_recipes_are_checked(tmp_path):
    assert all(read_recipe(file.stem).name for file in RECIPES.glob("*.toml"))
    (tmp_path / "typo.toml").write_text("\ufeff" + TOY.replace("learning_rate", "learning_rat"))
    with pytest.raises(EarmarkError, match=r"schedule\.learning_rat"):
        read_recipe(str(tmp_path / "typo.toml"))
