"""The two studies that train no network, at toy size."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import scipy.signal
from sklearn.metrics import balanced_accuracy_score, precision_score, roc_auc_score

from app.biometrics.modalities import ear
from app.biometrics.sensor import Measure
from app.errors import EarmarkError
from app.manifest import Row, read_corpora
from tests.support import ears
from tests.support.sounds import NAMES, RATE, VOICES, enrolment, probe, samples, wav
from training.classical.ear_machines import NO_MIXING, Arm, Mixing, Plain, curve_of
from training.classical.functionals import functionals
from training.classical.identification import Outcome
from training.classical.occasions import MOST, NEVER_ENROLLED, speakers
from training.classical.people import choosing_people
from training.data.augment import at_speed
from training.evaluation.metrics import Curve, Scores
from training.studies import ear_bc, voice_drift
from training.study import Setting

MUFFLED = scipy.signal.butter(2, 1_200, fs=RATE)


def write(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)


def tables(folder):
    return json.loads((folder / "report" / "report.json").read_text())["tables"]


def toy(folder, *corpora):
    return Setting(read_corpora(corpora), folder / "work", toy=True)


@pytest.fixture(scope="module")
def tubes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("data") / "tubes"
    for person in range(10):
        for fitting in range(4):
            response = ears.as_wav(ears.tube(person, fitting) / 8)
            write(folder / str(person) / f"{fitting}.wav", response)
    return folder


@pytest.fixture(scope="module")
def moods(tmp_path_factory):
    """Nine people, each plain, muffled and at a higher pitch."""
    folder = tmp_path_factory.mktemp("data") / "moods"
    states = {
        "plain": lambda sound: sound,
        "muffled": lambda sound: scipy.signal.lfilter(*MUFFLED, sound),
        "high": lambda sound: at_speed(sound, round(len(sound) / 1.2)),
    }
    for name in NAMES:
        speech = np.concatenate([samples(clip) for clip in [*enrolment(name), probe(name)]])
        for speed in (0.82, 1, 1.2):
            pieces = np.array_split(at_speed(speech, round(len(speech) / speed)), 8)
            for number, state in enumerate(["plain"] * 4 + ["muffled", "high"] * 2):
                path = folder / f"{name}-{speed}" / state / f"{number}.wav"
                write(path, wav(states[state](pieces[number])))
    return folder


def test_the_ear_study_tells_made_up_ears_apart_beside_the_papers_figures(
    without_torch, tubes, tmp_path
):
    printed = without_torch("study", "ear-bc", "--data", tubes, "--toy").stdout
    assert "14.35" in printed
    rows = tables(tmp_path)["With and without between-class features"]
    ours = [row for row in rows if row["Method"] != "Paper"]
    assert len(ours) == 12
    assert all(float(row["AUC"]) > 0.9 for row in ours)
    assert all((row["N_BC"] == 0) == (row["Cell"] == "no BC") for row in ours)
    assert (tmp_path / "report" / "report.html").read_text().count("data:image/svg") == 2


def test_between_class_features_draw_the_boundary_towards_the_subject():
    people = [
        [Measure(ear.feature(ears.tube(one, at)[0])[None], np.zeros(0), 1, 30) for at in range(4)]
        for one in range(12)
    ]
    arms = [Arm(people[:5], Plain(people[5:]))]
    without, mixed = curve_of(arms, NO_MIXING), curve_of(arms, Mixing(0.7, 1))
    # Each of five people's four fittings is left out of the enrolment once.
    assert len(without.genuine.values) == 20
    assert mixed.genuine.values.mean() < without.genuine.values.mean()


def test_the_auc_is_scikit_learns():
    rng = np.random.default_rng(0)
    genuine, impostor = rng.normal(1, 1, 40), rng.normal(0, 1, 300)
    curve = Curve(
        Scores(genuine, np.zeros((1, 40), int)), Scores(impostor, np.zeros((2, 300), int))
    )
    scores = np.append(genuine, impostor)
    expected = roc_auc_score(np.arange(len(scores)) < len(genuine), scores)
    assert expected < 0.99
    assert ear_bc._figures(curve)[0] == pytest.approx(expected)


def test_the_ear_study_says_what_a_corpus_lacks(tubes, tmp_path):
    setting = toy(tmp_path, tubes)
    one_fitting = [replace(row, session="1") for row in setting.rows]
    with pytest.raises(EarmarkError, match="separate sessions"):
        ear_bc.run(replace(setting, rows=one_fitting))
    with pytest.raises(EarmarkError, match="one corpus"):
        ear_bc.run(toy(tmp_path, tubes, VOICES))
    with pytest.raises(EarmarkError, match="ear capture"):
        ear_bc.run(toy(tmp_path, VOICES))


def test_a_voice_is_best_known_in_the_state_that_enrolled(without_torch, moods, tmp_path):
    printed = without_torch("study", "voice-drift", "--data", moods, "--toy").stdout
    assert "98.10" in printed
    protocols, pairs, selections, _ = tables(tmp_path).values()
    rows = {(row["Method"], row["Occasions"]): row for row in protocols}
    # Chance among five people is 20%.
    assert rows["Functionals", "1/1/1"]["Accuracy"] > 40
    plain, muffled = rows["Embedding", "1/0/0"], rows["Embedding", "0/1/0"]
    assert plain["Usual"] > muffled["Usual"]
    assert muffled["Second"] > plain["Second"]
    assert len({(row["Selection"], row["Classifier"]) for row in pairs}) == 3 * 9 + 1
    assert [row["Selection"] for row in selections] == ["GB", "RF", "DT"]
    assert sum(row["Chosen, with"] is not None for row in selections) == 1


def test_the_voice_study_needs_states(tmp_path):
    with pytest.raises(EarmarkError, match="three states or sessions"):
        voice_drift.run(toy(tmp_path, VOICES))


def test_functionals_find_the_pitch_and_its_slope():
    time = np.arange(2 * RATE) / RATE
    rising = scipy.signal.sawtooth(2 * np.pi * (140 * time + 5 * time**2)).astype(np.float32)
    windows, names = functionals(rising / 4)
    column = dict(zip(names, windows.T, strict=True))
    assert np.isfinite(windows).all()
    assert 2 ** column["pitch: percentile 50"] == pytest.approx([146, 150, 154], abs=1.5)
    assert (column["pitch: slope"] > 0).all()


def test_no_probe_is_a_clip_or_a_sentence_that_enrols():
    rows = [
        Row("acted", Path(f"{state}-{text}"), "ann", state=state, text=str(text))
        for state, count in {"calm": 12, "cross": 11, "sad": 10, "glad": 9}.items()
        for text in range(count)
    ]
    [speaker] = speakers(rows, 2, np.random.default_rng(0))
    enrolling = speaker.enrolling(MOST)
    assert [row.state for row in enrolling] == ["calm"] * 6 + ["cross"] * 2 + ["sad"] * 2
    assert not {row.text for row in enrolling} & {row.text for row in speaker.probes}
    assert dict(zip((row.state for row in speaker.probes), speaker.states, strict=True)) == {
        "calm": 0,
        "cross": 1,
        "sad": 2,
        "glad": NEVER_ENROLLED,
    }


def test_train_people_choose_and_failing_that_half_of_everyone():
    rows = [Row("own", Path(name), name, split="test") for name in "abcdef"]
    rng = np.random.default_rng(0)
    assert len(choosing_people(rows, rng)) == 3
    assert choosing_people([replace(rows[0], split="train"), *rows[1:]], rng) == {("own", "a")}


def test_both_readings_of_balanced_accuracy_are_scikit_learns():
    people = np.repeat(range(4), [3, 9, 5, 13])
    scores = np.random.default_rng(0).random((30, 4)) + 0.3 * np.eye(4)[people]
    scores[:, 2] = -1
    outcome, named = Outcome(scores, people, np.zeros(30, int)), scores.argmax(axis=1)
    assert outcome.balanced_accuracy() == pytest.approx(balanced_accuracy_score(people, named))
    assert outcome.mean_precision() == pytest.approx(
        precision_score(people, named, average="macro", zero_division=0)
    )
