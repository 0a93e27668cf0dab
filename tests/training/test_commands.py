"""What users do with their own recordings, with no PyTorch."""

import json
import shutil
from pathlib import Path

import pytest

from app.biometrics.bundle import BUILT_IN, Bundle
from app.manifest import read_corpora
from tests.support.api import ok
from tests.support.bundles import built_in
from tests.support.deployment import Deployment
from tests.support.running import running
from tests.support.sounds import SILENCE, VOICES, probe
from training.data.channels import through_room
from training.data.clips import read_mono
from training.data.splits import in_split
from training.evaluation.results import Comparisons
from training.evaluation.trials import run_trials


def report(folder):
    [corpus] = json.loads((folder / "report" / "report.json").read_text())["corpora"]
    return corpus


def test_two_people_with_too_little_still_get_verdicts_and_raw_similarities(
    without_torch, tmp_path
):
    for person, clips in {
        "<b>[red]": [probe("john")] * 2,
        "cori": [probe("cori"), SILENCE],
    }.items():
        (tmp_path / "pair" / person).mkdir(parents=True)
        for number, clip in enumerate(clips):
            (tmp_path / "pair" / person / f"{number}.wav").write_bytes(clip)
    printed = without_torch("evaluate", "voice", "--data", "pair").stdout
    page = (tmp_path / "report" / "report.html").read_text()
    for text in (printed, page):
        assert "uncalibrated" in text
        assert "no_signal" in text
    assert "<b>[red]" in printed
    assert "<b>" not in page
    result = report(tmp_path)
    assert result["clips"][0]["uncalibrated_cosines"] == {
        "<b>[red]": 1,
        "cori": pytest.approx(0, abs=0.4),
    }
    assert (result["rates"]["failure_to_enrol"]["errors"], result["rates"]["eer"]) == (2, None)


@pytest.mark.parametrize("clip", [SILENCE, b""], ids=["silent", "unreadable"])
def test_a_refused_probe_counts_as_a_non_match(without_torch, tmp_path, clip):
    shutil.copytree(VOICES, tmp_path / "voices")
    (tmp_path / "voices" / "john" / "refused.wav").write_bytes(clip)
    without_torch("evaluate", BUILT_IN / "voice", "--data", "voices")
    counts = {
        name: (rate["errors"], rate["trials"]) for name, rate in report(tmp_path)["rates"].items()
    }
    for name in ("eer", "fnmr", "failure_to_acquire", "top1_error", "fnir"):
        assert counts[name] == (1, 4), name
    assert (counts["fmr"], counts["fpir"], counts["failure_to_enrol"]) == ((0, 6), (0, 3), (0, 3))
    assert "data:image/svg+xml" in (tmp_path / "report" / "report.html").read_text()


def test_calibrate_keeps_profiles_and_needs_enough_people(without_torch, crowd, tmp_path):
    few = without_torch("calibrate", "voice", "--data", VOICES, "--out", "own", check=False)
    assert "found 3" in few.stderr
    without_torch("calibrate", "voice", "--data", crowd, "--out", "own", "--name", "branch-phones")
    spec = Bundle.read(tmp_path / "own").spec
    assert (spec.name, spec.space) == ("branch-phones", built_in().spec.space)
    assert (spec.calibration.people, spec.calibration.pairs, spec.error_rates) == (15, 105, [])


def test_the_svm_verifier_works_on_voices_too(without_torch, crowd, tmp_path):
    without_torch("calibrate", "voice", "--data", crowd, "--out", "own", "--bc-svm")
    bundle = Bundle.read(tmp_path / "own")
    assert bundle.spec.verifier.kind == "bc_svm"
    assert bundle.spec.space != built_in().spec.space
    scores = run_trials(bundle, read_corpora([VOICES])).scores
    assert list(scores.argmax(axis=0)) == [0, 1, 2]


def test_import_makes_a_bundle_of_any_onnx_encoder(without_torch, crowd, tmp_path):
    arguments = ["import", BUILT_IN / "voice" / "encoder.onnx", "--data", crowd, "--out", "own"]
    wrong = without_torch(*arguments, "--front-end", "wespeaker", check=False)
    assert "(1, frames, 80)" in wrong.stderr
    (tmp_path / "front-end.toml").write_text("bands = 64\nlevel = -25")
    without_torch(*arguments, "--front-end", "front-end.toml")
    bundle = Bundle.read(tmp_path / "own")
    assert bundle.spec.front_end.level == -25
    assert bundle.spec.calibration.people == 8


def test_strangers_who_share_an_echoing_room_are_not_let_in(recordings):
    response = read_mono(recordings / "rooms" / "DomesticLivingRoom" / "001.flac")
    rows = in_split(read_corpora([recordings / "an4"]), "test")
    trials = run_trials(
        built_in(), rows, lambda row: through_room(read_mono(row.path), response)[None]
    )
    impostors = Comparisons(trials).impostor.values
    assert len(impostors) > 1000
    assert (impostors >= 3).mean() <= 0.003


def test_evaluate_gives_the_scores_of_the_service(without_torch, recordings, tmp_path):
    without_torch("evaluate", "voice", "--data", recordings / "librispeech")
    result = report(tmp_path)
    assert result["people"] == 40
    [recorded] = [one for one in built_in().spec.error_rates if one.corpus == "librispeech"]
    assert result["rates"]["eer"]["value"] == pytest.approx(recorded.eer, abs=0.005)
    assert result["rates"]["fmr"]["value"] <= 0.003
    assert result["rates"]["failure_to_acquire"]["value"] <= 0.02

    with running(Deployment(tmp_path)) as server:
        api = server.api()
        for person in {clip["person"] for clip in result["clips"]}:
            own = [c for c in result["clips"] if (c["person"], c["role"]) == (person, "enroll")]
            api.enroll(person, *[Path(clip["path"]).read_bytes() for clip in own])
        for clip in [clip for clip in result["clips"] if clip["role"] == "probe"][::10]:
            found = ok(api.identify(Path(clip["path"]).read_bytes(), top_k=100))
            served = {one["subject_id"]: one["score"] for one in found["candidates"]}
            assert served == pytest.approx(clip["scores"], abs=1e-4)
