import math

import numpy as np
import pytest

from app.biometrics.network import Network
from tests.support.api import ok, problem
from tests.support.sounds import NAMES, RATE, SILENCE, enrolment, noise, probe, samples, wav


def test_enrolment_collects_over_calls_and_says_what_is_missing(api):
    first, second = enrolment("john")
    collecting = ok(api.enroll("john", first, SILENCE))
    assert collecting["status"] == "collecting"
    assert collecting["seconds"] + collecting["seconds_needed"] == pytest.approx(6, abs=0.11)
    assert [(c["verdict"], c["reason"]) for c in collecting["clips"]] == [
        ("ok", None),
        ("retry", "no_signal"),
    ]
    assert "More is better" in collecting["advice"]

    done = ok(api.enroll("john", second))
    assert (done["status"], done["seconds_needed"]) == ("enrolled", 0)


def test_the_same_clip_twice_is_not_twice_the_speech(api):
    clip = enrolment("john")[0]
    once = ok(api.enroll("john", clip))
    again = ok(api.enroll("john", clip, clip))
    assert (again["status"], again["seconds"]) == ("collecting", once["seconds"])


def test_verify_accepts_the_subject_alone(enrolled):
    accepted = ok(enrolled.verify("john", probe("john")))
    rejected = ok(enrolled.verify("john", probe("cori")))
    assert (accepted["decision"], accepted["reason"]) == ("accept", None)
    assert (rejected["decision"], rejected["reason"]) == ("reject", "below_threshold")
    assert rejected["score"] < accepted["threshold"] == 3 <= accepted["score"]
    assert not accepted["extrapolated"]


def test_several_parts_are_one_probe(enrolled):
    speech = samples(probe("john"))
    parts = [wav(speech[start : start + RATE * 4 // 10]) for start in range(0, 3 * RATE, 6400)]
    assert ok(enrolled.verify("john", parts[1]))["decision"] == "retry"
    assert ok(enrolled.verify("john", *parts))["score"] > 1


def test_identify_ranks_everyone_with_the_scores_of_verify(api):
    ok(api.http.patch("/policy", json={"learning": False}))
    for name in NAMES:
        ok(api.enroll(name, *enrolment(name)))
    found = ok(api.identify(probe("cori")))
    assert (found["decision"], found["subject_id"]) == ("match", "cori")
    assert found["threshold"] == pytest.approx(3 + math.log10(3))
    scores = {one["subject_id"]: one["score"] for one in found["candidates"]}
    assert list(scores.values()) == sorted(scores.values(), reverse=True)
    verified = {name: ok(api.verify(name, probe("cori")))["score"] for name in NAMES}
    assert scores == pytest.approx(verified, rel=1e-9)
    assert len(ok(api.identify(probe("cori"), top_k=1))["candidates"]) == 1


def test_identify_lists_candidates_for_a_stranger_and_changes_nothing(enrolled):
    before = enrolled.subject("john")
    found = ok(enrolled.identify(probe("cori")))
    assert (found["decision"], found["reason"]) == ("no_match", "below_threshold")
    assert found["subject_id"] is None
    assert [one["subject_id"] for one in found["candidates"]] == ["john"]
    ok(enrolled.identify(probe("john")))
    assert enrolled.subject("john") == before


def test_identify_names_neither_of_two_equal_fits_unless_narrowed(enrolled):
    ok(enrolled.enroll("twin", *enrolment("john")))
    assert ok(enrolled.identify(probe("john"), top_k=1))["reason"] == "ambiguous"
    narrowed = ok(enrolled.identify(probe("john"), among=["twin", "nobody"]))
    assert (narrowed["subject_id"], narrowed["searched"], narrowed["threshold"]) == ("twin", 1, 3)


def test_identify_in_an_empty_gallery(api):
    found = ok(api.identify(probe("john")))
    assert (found["decision"], found["reason"]) == ("no_match", "empty_gallery")


@pytest.mark.parametrize(
    "clip",
    [SILENCE, wav(noise(8)), wav(np.full(8 * RATE, np.nan))],
    ids=["silence", "noise", "nan"],
)
def test_what_is_not_speech_never_enrols_or_matches(enrolled, clip):
    reply = ok(enrolled.enroll("nobody", clip, clip))
    assert (reply["status"], reply["seconds"]) == ("collecting", 0)
    assert problem(enrolled.get("/subjects", "nobody")) == "unknown_subject"
    verified, found = ok(enrolled.verify("john", clip)), ok(enrolled.identify(clip))
    assert verified["decision"] == found["decision"] == "retry"
    assert verified["advice"] == found["advice"] == reply["clips"][0]["advice"] is not None
    assert (verified["score"], found["candidates"]) == (None, [])


def test_a_fault_in_the_encoder_decides_nothing(enrolled, monkeypatch):
    run = Network.__call__

    def broken(self, features):
        output = run(self, features)
        return output if len(output) == len(features) else output * np.nan

    monkeypatch.setattr(Network, "__call__", broken)
    assert problem(enrolled.verify("john", probe("john"))) == "internal_error"
    assert problem(enrolled.identify(probe("john"))) == "internal_error"
    assert problem(enrolled.enroll("cori", *enrolment("cori"))) == "internal_error"
    assert problem(enrolled.get("/subjects", "cori")) == "unknown_subject"


def test_a_call_recording_needs_its_channel(enrolled):
    john, cori = samples(probe("john"))[: 3 * RATE], samples(probe("cori"))[: 3 * RATE]
    call = wav(cori, john)
    refused = enrolled.verify("john", call)
    assert problem(refused) == "channel_required"
    assert "`channel`" in refused.json()["detail"]
    assert problem(enrolled.enroll("caller", call)) == "channel_required"
    assert ok(enrolled.verify("john", call, channel="Right"))["decision"] == "accept"
    assert ok(enrolled.verify("john", call, channel="left"))["decision"] == "reject"


def test_unknown_subjects_and_modalities_are_named(enrolled):
    assert problem(enrolled.verify("nobody", probe("john"))) == "unknown_subject"
    assert problem(enrolled.verify("john", probe("john"), modality="ear")) == "not_enrolled"
    assert problem(enrolled.verify("john", probe("john"), modality="iris")) == "invalid_request"


def test_a_request_may_only_tighten_the_tenants_rate(enrolled):
    def verify(fmr=None):
        return enrolled.verify("john", probe("cori"), target_fmr=fmr)

    stricter = ok(verify(0.00001))
    assert (stricter["threshold"], stricter["extrapolated"]) == (5, True)
    assert problem(verify(0.01)) == problem(verify(1e-12)) == "fmr_not_allowed"
    assert problem(enrolled.identify(probe("john"), target_fmr=0.01)) == "fmr_not_allowed"

    assert problem(enrolled.http.patch("/policy", json={"target_fmr": 1e-12})) == "fmr_not_allowed"
    ok(enrolled.http.patch("/policy", json={"learning": False}))
    policy = ok(enrolled.http.patch("/policy", json={"target_fmr": 0.0001}))
    assert policy == ok(enrolled.get("/policy"))
    assert (policy["target_fmr"], policy["learning"]) == (0.0001, False)
    assert ok(verify())["threshold"] == 4
    assert problem(verify(0.001)) == "fmr_not_allowed"
