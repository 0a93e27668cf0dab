from concurrent.futures import ThreadPoolExecutor

from tests.support.api import ok, problem
from tests.support.sounds import enrolment, probe


def test_a_repeat_returns_the_first_result_and_counts_nothing(enrolled):
    first = ok(enrolled.verify("john", probe("cori"), once="a"))
    assert not first["repeated"]
    for _ in range(6):
        assert ok(enrolled.verify("john", probe("cori"), once="a")) == first | {"repeated": True}
    assert enrolled.subject("john")["failures"] == len(enrolled.audit(event="verify")) == 1


def test_a_repeated_enrolment_returns_its_first_status(api):
    one, two = enrolment("john")
    first = ok(api.enroll("john", one, once="a"))
    ok(api.enroll("john", two, once="b"))
    assert ok(api.enroll("john", one, once="a")) == first | {"repeated": True}


def test_a_repeated_mismatch_is_one_failure(enrolled):
    first, again = (enrolled.enroll("john", probe("cori"), once="a") for _ in range(2))
    assert problem(again) == "clips_do_not_match"
    assert again.json() == first.json() | {"repeated": True}
    assert enrolled.subject("john")["failures"] == 1


def test_another_request_under_the_same_key_is_refused(enrolled):
    ok(enrolled.verify("john", probe("john"), once="a"))
    others = [
        enrolled.verify("john", probe("cori"), once="a"),
        enrolled.verify("cori", probe("john"), once="a"),
        enrolled.verify("john", probe("john"), target_fmr=0.0001, once="a"),
        enrolled.enroll("john", probe("john"), once="a"),
    ]
    assert {problem(reply) for reply in others} == {"idempotency_conflict"}


def test_parallel_twins_settle_once(enrolled):
    with ThreadPoolExecutor(10) as pool:
        replies = list(
            pool.map(lambda _: enrolled.verify("john", probe("cori"), once="a"), range(10))
        )
    assert len({ok(reply)["id"] for reply in replies}) == 1
    assert sum(not reply.json()["repeated"] for reply in replies) == 1
    assert enrolled.subject("john")["failures"] == 1


def test_a_phone_can_repeat_with_its_spent_token_and_do_nothing_else(enrolled):
    by_back_end = ok(enrolled.verify("john", probe("john"), once="a"))
    phone = enrolled.using(
        ok(enrolled.post("/tokens", subject_id="john", action="verify", passive=True))["token"]
    )
    first = ok(phone.verify("john", probe("john"), once="a"))
    assert first["id"] != by_back_end["id"]
    assert ok(phone.verify("john", probe("john"), once="a")) == first | {"repeated": True}
    assert problem(phone.verify("john", probe("john"), once="b")) == "unauthenticated"
