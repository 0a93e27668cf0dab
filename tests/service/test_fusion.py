import math

import pytest

from tests.support import ears
from tests.support.api import ok, problem
from tests.support.sounds import SILENCE, probe, sentence

OWN, STRANGER = ears.clip(0, 3), ears.clip(6)


@pytest.fixture
def both(enrolled):
    captures = [ears.clip(0, fitting) for fitting in range(3)]
    ok(enrolled.enroll("john", *captures, modality="ear", override="add_modality"))
    return enrolled


def test_one_score_comes_with_each_parts(both):
    alone = ok(both.identify(OWN, modality="ear"))["candidates"][0]["score"]
    reply = ok(both.verify("john", parts={"ear": [OWN], "voice": [probe("john")]}))
    scores = {part["modality"]: part["score"] for part in reply["parts"]}
    assert (reply["decision"], reply["modality"]) == ("accept", "voice+ear")
    assert scores["ear"] == pytest.approx(alone)
    assert reply["score"] == pytest.approx(max(scores.values()) - math.log10(2))


def test_a_failed_part_cannot_be_outvoted_and_is_one_failure(both):
    assert ok(both.verify("john", probe("cori"), parts={"ear": [OWN]}))["decision"] == "reject"
    assert ok(both.verify("john", probe("john"), parts={"ear": [STRANGER]}))["decision"] == "reject"
    assert both.subject("john")["failures"] == 2
    assert ok(both.verify("john", probe("john"), parts={"ear": [OWN]}))["decision"] == "accept"
    assert ok(both.verify("john", probe("john"), parts={"ear": [OWN]}))["reason"] == "replay"


def test_a_part_that_cannot_be_judged_is_not_skipped(both):
    reply = ok(both.verify("john", parts={"ear": [OWN], "voice": [SILENCE]}))
    assert (reply["decision"], reply["score"]) == ("retry", None)
    assert [(one["reason"], one["score"]) for one in reply["parts"]] == [
        ("no_signal", None),
        (None, None),
    ]
    assert (
        problem(both.verify("john", probe("john"), parts={"breath": [SILENCE]})) == "not_enrolled"
    )
    assert (
        problem(both.verify("john", probe("john"), parts={"iris": [SILENCE]})) == "invalid_request"
    )
    assert problem(both.verify("john", *[SILENCE] * 32, parts={"ear": [OWN]})) == "too_many_clips"


def test_no_part_gets_round_a_challenge_or_a_token(both):
    issued = ok(both.post("/challenges", subject_id="john"))
    dodged = both.verify("john", parts={"ear": [OWN]}, challenge_id=issued["challenge_id"])
    assert problem(dodged) == "challenge_unusable"

    token = ok(both.post("/tokens", subject_id="john", action="verify", fused_with=["ear"]))
    phone = both.using(token["token"])
    assert token["challenge"]["digits"]
    assert problem(phone.verify(None, parts={"ear": [OWN]})) == "forbidden"
    assert ok(phone.verify(None, sentence(2), parts={"ear": [OWN]}))["decision"] == "retry"
    answer = ears.clip(0, 3, seed=token["challenge"]["challenge_id"])
    assert ok(phone.verify(None, sentence(2), parts={"ear": [answer]}))["reason"] == "wrong_phrase"


def test_a_part_with_no_challenge_cannot_carry_one_that_has(both):
    issued = ok(both.post("/challenges", subject_id="john", modality="ear"))["challenge_id"]
    parts = {"ear": [ears.clip(0, 3, seed=issued)], "voice": [sentence(1)]}
    reply = ok(both.verify("john", parts=parts, challenge_id=issued))
    voice, ear = (part["score"] for part in reply["parts"])
    assert voice != ear == reply["score"]
