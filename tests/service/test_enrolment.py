"""`/enroll` is no back door."""

import numpy as np
import pytest

from tests.support import ears
from tests.support.api import ok, problem
from tests.support.sounds import SILENCE, enrolment, probe, samples, sentence, wav


@pytest.mark.parametrize(
    ("consent", "code"),
    [(None, "consent_required"), ("false", "consent_required"), ("", "invalid_request")],
)
def test_no_enrolment_without_consent(api, consent, code):
    assert problem(api.enroll("john", *enrolment("john"), consent=consent)) == code
    assert ok(api.get("/subjects"))["items"] == []


def test_consent_is_recorded_however_it_is_typed(api):
    reply = ok(api.enroll("john", *enrolment("john"), consent=" TRUE", modality="Voice"))
    assert api.subject("john")["profiles"][0]["consented_at"] == reply["at"]
    assert api.audit(event="enroll")[0]["details"]["consent"] is True


def test_two_people_in_one_request_are_refused(api):
    john, cori = enrolment("john"), enrolment("cori")
    joined = wav(np.concatenate([samples(clip) for clip in john + cori]))
    for clips in ([john[0], cori[0]], [*john, *cori], [*john, probe("cori")], [joined]):
        assert problem(api.enroll("both", *clips)) == "several_people"
    assert problem(api.get("/subjects", "both")) == "unknown_subject"


def test_a_second_person_cannot_finish_an_enrolment(api):
    started = ok(api.enroll("john", enrolment("john")[0]))
    assert problem(api.enroll("john", *enrolment("cori"))) == "several_people"
    assert api.subject("john")["profiles"][0]["seconds"] == started["seconds"]


def test_an_unfinished_profile_is_unusable_and_expires_in_a_day(server, api):
    first, second = enrolment("john")
    ok(api.enroll("john", first))
    assert problem(api.verify("john", probe("john"))) == "enrolment_unfinished"
    assert ok(api.identify(probe("john")))["candidates"] == []
    assert ok(api.identify(probe("john"), among=["john"]))["candidates"] == []
    server.clock.skip(days=1)
    assert ok(api.enroll("john", second))["status"] == "collecting"


def test_added_clips_must_match(enrolled):
    before = enrolled.subject("john")["profiles"][0]["seconds"]
    assert problem(enrolled.enroll("john", *enrolment("cori"))) == "clips_do_not_match"
    assert ok(enrolled.enroll("john", SILENCE))["seconds_added"] == 0
    assert ok(enrolled.enroll("john", probe("john")))["seconds"] > before
    assert enrolled.subject("john")["failures"] == 1


def test_the_subjects_clips_cannot_carry_a_strangers_in(enrolled):
    reply = enrolled.enroll("john", probe("john"), *enrolment("john"), probe("cori"))
    assert problem(reply) == "several_people"


def test_a_back_end_can_add_unmatched_clips(enrolled):
    before = enrolled.subject("john")["profiles"][0]["seconds"]
    reply = ok(enrolled.enroll("john", probe("cori"), override="add_unmatched"))
    assert reply["seconds"] > before
    assert enrolled.audit(event="enroll")[0]["details"]["override"] == "add_unmatched"


def test_a_replacement_takes_over_only_once_it_is_complete(enrolled):
    first, second = enrolment("cori")
    assert ok(enrolled.enroll("john", SILENCE, override="replace"))["status"] == "collecting"
    assert ok(enrolled.enroll("john", first, override="replace"))["status"] == "collecting"
    assert ok(enrolled.identify(probe("john")))["decision"] == "match"
    assert problem(enrolled.enroll("john", second)) == "clips_do_not_match"

    assert ok(enrolled.enroll("john", second, override="replace"))["status"] == "enrolled"
    assert len(enrolled.subject("john")["profiles"]) == 1
    assert ok(enrolled.verify("john", probe("john")))["decision"] == "reject"
    found = ok(enrolled.identify(probe("cori")))
    assert (found["subject_id"], found["searched"]) == ("john", 1)


def test_a_second_modality_needs_the_override(enrolled):
    captures = [ears.clip(0, fitting) for fitting in range(3)]
    assert problem(enrolled.verify("john", captures[0], modality="ear")) == "not_enrolled"
    for override in (None, "replace", "add_unmatched"):
        reply = enrolled.enroll("john", *captures, modality="ear", override=override)
        assert problem(reply) == "override_required"
    added = ok(enrolled.enroll("john", *captures, modality="ear", override="add_modality"))
    assert added["status"] == "enrolled"


def test_scraps_of_a_stranger_do_not_build_up_behind_the_subjects_clips(enrolled):
    def stranger():
        return ok(enrolled.identify(probe("cori")))["candidates"][0]["score"]

    before, cori = stranger(), samples(enrolment("cori")[0])
    for take in range(1, 4):
        scrap = wav(cori[take * 16_000 :][:20_000])
        reply = ok(enrolled.enroll("john", sentence(take), scrap))
        assert reply["seconds_added"] == pytest.approx(reply["clips"][0]["seconds"], abs=0.02)
    assert stranger() < before + 0.1
    scrap = wav(samples(enrolment("cori")[1])[:20_000])
    assert problem(enrolled.enroll("john", enrolment("john")[0], scrap)) == "clips_do_not_match"
