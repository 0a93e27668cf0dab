"""Digits and passphrases."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.api import ok, problem
from tests.support.sounds import (
    SILENCE,
    enrolment,
    john_says,
    probe,
    samples,
    sentence,
    spoken,
    wav,
)

PHRASE = [john_says(f"phrase-{take}") for take in range(1, 6)]


@pytest.fixture
def challenge(enrolled, known_digits):
    return lambda name="john", **fields: ok(enrolled.post("/challenges", subject_id=name, **fields))


def answer(api, issued, sound, name="john"):
    return api.verify(name, wav(sound), challenge_id=issued["challenge_id"])


def test_digits_are_random(enrolled):
    issued = [ok(enrolled.post("/challenges", subject_id="john")) for _ in range(5)]
    assert len({one["digits"] for one in issued}) > 3
    assert {(len(one["digits"]), one["language"]) for one in issued} == {(6, "en")}


def test_the_right_digits_pass_once(enrolled, challenge):
    issued = challenge()
    assert issued["digits"] == "081542"
    assert (
        ok(enrolled.verify("john", SILENCE, challenge_id=issued["challenge_id"]))["decision"]
        == "retry"
    )
    assert ok(answer(enrolled, issued, spoken("081542")))["decision"] == "accept"
    assert problem(answer(enrolled, issued, spoken("081542"))) == "challenge_unusable"


@pytest.mark.parametrize("said", ["081543", "245180", "08154", "0815427", "01234567890123456789"])
def test_other_digits_are_a_failure_and_spend_the_challenge(enrolled, challenge, said):
    reply = ok(answer(enrolled, issued := challenge(), spoken(said)))
    assert (reply["decision"], reply["reason"]) == ("reject", "wrong_phrase")
    assert enrolled.subject("john")["failures"] == 1
    assert problem(answer(enrolled, issued, spoken("081542"))) == "challenge_unusable"


def test_a_recording_of_the_subject_has_no_digits(enrolled, challenge):
    assert ok(answer(enrolled, challenge(), samples(sentence(2))))["reason"] == "wrong_phrase"


def test_a_victims_recording_lends_nothing_to_an_impostors_digits(enrolled, challenge):
    victim = samples(probe("cori"))
    ok(enrolled.enroll("cori", *enrolment("cori")))
    joined = np.concatenate([victim, victim, spoken("081542")])
    passive = ok(enrolled.identify(wav(joined), among=["cori"]))["candidates"][0]["score"]
    reply = ok(answer(enrolled, challenge("cori"), joined, "cori"))
    assert passive > 3
    assert (reply["reason"], reply["score"] < 1) == ("below_threshold", True)


def test_a_challenge_expires_and_belongs_to_one_subject(server, enrolled, challenge):
    ok(enrolled.enroll("twin", *enrolment("john")))
    issued = challenge(seconds=60)
    assert problem(answer(enrolled, issued, spoken("081542"), "twin")) == "challenge_unusable"
    server.clock.skip(seconds=60)
    assert problem(answer(enrolled, issued, spoken("081542"))) == "challenge_unusable"
    assert enrolled.subject("john")["failures"] == 0


def test_parallel_answers_get_one_verdict(enrolled, challenge):
    issued = challenge()
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: answer(enrolled, issued, spoken("777")), range(4))
    assert Counter(reply.status_code for reply in replies) == {200: 1, 409: 3}


@pytest.mark.usefixtures("challenge")
def test_a_phone_must_answer_its_tokens_challenge(enrolled):
    def phone():
        token = ok(enrolled.post("/tokens", subject_id="john", action="verify"))
        return enrolled.using(token["token"]), token["challenge"]

    first, issued = phone()
    assert ok(first.verify(None, sentence(2)))["reason"] == "wrong_phrase"
    second, _ = phone()
    assert (
        problem(second.verify(None, sentence(2), challenge_id=issued["challenge_id"]))
        == "forbidden"
    )
    assert ok(second.verify(None, wav(spoken(issued["digits"]))))["decision"] == "accept"


def test_a_passphrase_needs_the_words_and_the_voice(enrolled):
    assert problem(enrolled.verify("john", PHRASE[3], passphrase="true")) == "not_enrolled"
    assert ok(enrolled.enroll("john", *PHRASE[:3], passphrase="true", override="add_unmatched"))[
        "passphrase"
    ]
    assert ok(enrolled.verify("john", sentence(1), passphrase="true"))["reason"] == "wrong_phrase"
    assert ok(enrolled.verify("john", PHRASE[0], passphrase="true"))["reason"] == "replay"
    assert ok(enrolled.verify("john", PHRASE[3], passphrase="true"))["decision"] == "accept"

    # It outlives learning, a return to the enrolment, and more clips.
    ok(enrolled.delete(f"/profiles/{enrolled.subject('john')['profiles'][0]['id']}/learned"))
    ok(enrolled.enroll("john", sentence(2)))
    token = ok(enrolled.post("/tokens", subject_id="john", action="verify", passphrase=True))
    phone = enrolled.using(token["token"])
    assert token["challenge"] is None
    assert problem(phone.verify(None, sentence(3), passphrase="false")) == "forbidden"
    assert ok(phone.verify(None, PHRASE[4]))["decision"] == "accept"


def test_a_passphrase_is_three_new_sayings_by_the_subject(enrolled):
    def enrol(*clips, name="john"):
        return enrolled.enroll(name, *clips, passphrase="true")

    assert problem(enrol(*PHRASE[:2])) == "invalid_request"
    for third in (PHRASE[0], sentence(1)):
        assert problem(enrol(*PHRASE[:2], third)) == "passphrase_unusable"
    spoilt = ok(enrol(*PHRASE[:2], SILENCE))
    assert (spoilt["passphrase"], spoilt["seconds_added"]) == (False, 0)
    ok(enrolled.enroll("cori", *enrolment("cori")))
    assert problem(enrol(*PHRASE[:3], name="cori")) == "clips_do_not_match"
    assert not enrolled.subject("cori")["profiles"][0]["passphrase"]
