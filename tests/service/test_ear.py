import io

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.signal import lfilter, oaconvolve

from app.audio import impulse
from app.audio.decode import decode
from tests.support import ears
from tests.support.api import ok, problem
from tests.support.deployment import Deployment
from tests.support.needs import ROOT
from tests.support.running import running
from tests.support.sounds import probe
from training.data.captures import capture

EAR = {"modality": "ear"}
ONE, OTHER, STRANGER = 0, 2, 11


def fittings(person, **options):
    return [ears.clip(person, fitting, **options) for fitting in range(3)]


def played(api, path, person, fitting):
    """What an app does: fetch the sound, play it, and upload what the microphones heard."""
    rate, sound = wavfile.read(io.BytesIO(api.using(None).http.get(path).content))
    assert rate == 48_000
    return ears.as_wav(oaconvolve(sound[None] / 327_680, ears.tube(person, fitting), axes=1))


def test_three_fittings_enrol_and_a_fourth_verifies(api):
    captures = [played(api, "/ear/probe.wav", ONE, fitting) for fitting in range(4)]
    replies = [ok(api.enroll("a", clip, **EAR)) for clip in (captures[0], *captures[:3])]
    assert [one["clips_needed"] for one in replies] == [2, 2, 1, 0]
    assert replies[-1]["status"] == "enrolled"
    ok(api.enroll("b", *fittings(OTHER), **EAR))
    found = ok(api.identify(captures[3], **EAR))
    assert (found["subject_id"], found["searched"]) == ("a", 2)
    accepted = ok(api.verify("a", captures[3], **EAR))
    assert (accepted["decision"], accepted["score"]) == (
        "accept",
        pytest.approx(found["candidates"][0]["score"]),
    )
    assert ok(api.verify("b", captures[3], **EAR))["decision"] == "reject"


def test_the_examples_work(api):
    def clips(pattern):
        return [file.read_bytes() for file in sorted((ROOT / "examples" / "ears").glob(pattern))]

    assert ok(api.enroll("a", *clips("enroll-*"), **EAR))["status"] == "enrolled"
    assert ok(api.verify("a", *clips("probe*"), **EAR))["decision"] == "accept"
    assert ok(api.verify("a", *clips("stranger*"), **EAR))["decision"] == "reject"


def test_either_ear_verifies_alone_on_its_own_side(api):
    ok(api.enroll("a", *fittings(ONE), **EAR))
    left, right = (ears.as_wav([one]) for one in ears.recording(ONE, 3))
    assert ok(api.verify("a", left, **EAR))["decision"] == "accept"
    assert ok(api.verify("a", right, side="Right", **EAR))["decision"] == "accept"
    assert ok(api.verify("a", right, **EAR))["decision"] == "reject"


def test_an_ear_that_is_not_enrolled_is_no_way_in(api):
    lefts = [ears.as_wav(ears.recording(ONE, fitting)[:1]) for fitting in range(3)]
    rights = [ears.as_wav(ears.recording(OTHER, fitting)[1:]) for fitting in range(2)]
    ok(api.enroll("a", rights[0], side="right", **EAR))
    assert ok(api.enroll("a", *lefts, **EAR))["status"] == "enrolled"
    assert problem(api.verify("a", rights[1], side="right", **EAR)) == "not_enrolled"
    assert problem(api.enroll("a", rights[1], side="right", **EAR)) == "clips_do_not_match"
    assert ok(api.identify(rights[1], side="right", **EAR))["candidates"][0]["score"] == 0
    other = ok(api.enroll("b", rights[1], side="right", **EAR))["duplicates"]
    assert (other["status"], other["reason"]) == ("undecided", "not_comparable")


@pytest.mark.parametrize("enrolled_ears", [1, 2])
def test_one_of_the_subjects_ears_cannot_bring_a_strangers_in(api, enrolled_ears):
    def mixed(fitting):
        rng = np.random.default_rng(fitting)
        return ears.as_wav(
            capture(np.stack([ears.tube(ONE, fitting)[0], ears.tube(6, fitting)[1]]), rng, 30)
        )

    def stranger():
        alone = ears.as_wav(ears.recording(6, 9)[1:])
        return ok(api.identify(alone, side="right", **EAR))["candidates"][0]["score"]

    own = [ears.as_wav(ears.recording(ONE, fitting)[:enrolled_ears]) for fitting in range(3)]
    ok(api.enroll("a", *own, **EAR))
    before = stranger()
    api.enroll("a", *map(mixed, (3, 4, 5)), **EAR)
    api.verify("a", mixed(6), **EAR)
    assert stranger() == pytest.approx(before, abs=0.3)


def test_two_peoples_ears_are_refused(api):
    assert (
        problem(api.enroll("a", *fittings(ONE)[:2], ears.clip(STRANGER), **EAR)) == "several_people"
    )


def test_a_low_sample_rate_is_named(api):
    assert "send 44100" in api.enroll("a", probe("john"), **EAR).json()["detail"]


def test_an_old_capture_does_not_answer_a_challenge(api):
    ok(api.enroll("a", *fittings(ONE), **EAR))
    first, second = (ok(api.post("/challenges", subject_id="a", **EAR)) for _ in range(2))
    assert first["digits"] is None
    answer = played(api, first["probe_url"], ONE, 3)
    for old in (ears.clip(ONE, 3), answer):
        reply = ok(api.verify("a", old, challenge_id=second["challenge_id"], **EAR))
        assert (reply["decision"], reply["score"]) == ("retry", None)
    fields = {"challenge_id": first["challenge_id"], **EAR}
    assert ok(api.verify("a", answer, **fields))["decision"] == "accept"
    assert problem(api.verify("a", answer, **fields)) == "challenge_unusable"


def test_another_real_earphone_is_refused(api, recordings):
    rng = np.random.default_rng(0)
    for file in recordings.glob("ear-qc20/*/*.flac"):
        responses = decode(file.read_bytes(), impulse.RATE)
        clips = [ears.as_wav(capture(responses, rng, 25)) for _ in range(3)]
        reply = api.enroll("a", *clips, **EAR)
        assert problem(reply) == "unknown_sensor"
        assert "earmark-train calibrate ear" in reply.json()["detail"]


def test_a_teams_own_earphone_serves_beside_the_built_in_one(tmp_path, without_torch):
    def in_ear(person, fitting):
        # A resonance at 2.5 kHz, and much more bass.
        coloured = lfilter(
            [1, -0.5], np.convolve([1, -1.84, 0.94], [1, -0.9]), ears.recording(person, fitting)
        )
        return ears.as_wav(0.05 * coloured / coloured.std())

    for person in range(100, 116):
        (folder := tmp_path / "bud one" / str(person)).mkdir(parents=True)
        for fitting in range(4):
            (folder / f"{fitting}.wav").write_bytes(in_ear(person, fitting))
    deployment = Deployment(tmp_path)
    with running(deployment) as server:
        api, own = server.api(), [in_ear(ONE, fitting) for fitting in range(4)]
        assert problem(api.enroll("bud", *own[:3], **EAR)) == "unknown_sensor"
        without_torch("calibrate", "ear", "--data", "bud one", "--out", "bud", "--name", "own")
        deployment.run("models", "add", tmp_path / "bud")

        assert ok(api.enroll("bud", *own[:3], **EAR))["model"].startswith("own@")
        assert ok(api.enroll("over", *fittings(ONE), **EAR))["model"].startswith("ear-bc-svm@")
        current = {
            one["sensor"]
            for one in ok(api.get("/models"))
            if one["modality"] == "ear" and one["current"]
        }
        assert current == {"bud-one", "hd580"}
        found = ok(api.identify(own[3], **EAR))
        assert (found["subject_id"], found["searched"]) == ("bud", 1)
        assert api.verify("over", own[3], **EAR).json().get("decision") != "accept"
