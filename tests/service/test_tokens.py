import hashlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import ok, problem
from tests.support.running import paused_in_inference, running
from tests.support.sounds import SILENCE, enrolment, probe


def mint(api, action="verify", subject_id="john", **fields):
    fields |= {"passive": True} if action == "verify" else {}
    token = ok(api.post("/tokens", subject_id=subject_id, action=action, **fields))
    return api.using(token["token"]), lambda: ok(api.get(f"/tokens/{token['id']}"))


@pytest.mark.parametrize(("speaker", "decision"), [("john", "accept"), ("cori", "reject")])
def test_the_phone_sees_the_decision_and_the_back_end_the_rest(enrolled, speaker, decision):
    phone, state = mint(enrolled, context="£20 to Zoë")
    assert (state()["status"], state()["result"]) == ("pending", None)
    seen = ok(phone.verify(None, probe(speaker)))
    assert set(seen) == {"id", "at", "repeated", "decision", "reason", "advice"}
    assert seen["decision"] == decision

    read = state()
    assert (read["status"], read["context"]) == ("completed", "£20 to Zoë")
    assert read["result"] | seen == read["result"]
    assert read["result"]["score"] is not None
    [entry] = enrolled.audit(id=seen["id"])
    assert entry["details"]["context_sha256"] == hashlib.sha256("£20 to Zoë".encode()).hexdigest()
    assert problem(phone.verify(None, probe("john"))) == "unauthenticated"


def test_three_retries_are_free_and_the_fourth_spends_the_token(enrolled):
    phone, state = mint(enrolled)
    for _ in range(4):
        assert state()["status"] == "pending"
        assert ok(phone.verify("john", SILENCE))["advice"]
    assert (state()["status"], state()["result"]["decision"]) == ("exhausted", "retry")
    assert problem(phone.verify("john", probe("john"))) == "unauthenticated"


def test_collecting_does_not_spend_a_token(api):
    phone, state = mint(api, "enroll")
    first, second = enrolment("john")
    for _ in range(4):
        assert ok(phone.enroll(None, first))["status"] == "collecting"
    assert ok(phone.enroll(None, second))["status"] == state()["result"]["status"] == "enrolled"
    assert problem(phone.enroll(None, probe("john"))) == "unauthenticated"


def test_what_a_token_grants_is_fixed(enrolled):
    phone, state = mint(enrolled, target_fmr=0.0001)
    for fields in ({"modality": "breath"}, {"target_fmr": 0.001}, {"target_fmr": 0.00001}):
        assert problem(phone.verify("john", probe("john"), **fields)) == "forbidden"
    assert problem(phone.verify("cori", probe("john"))) == "forbidden"
    assert problem(phone.enroll("john", probe("john"))) == "forbidden"
    ok(enrolled.http.patch("/policy", json={"target_fmr": 0.01}))
    ok(phone.verify("john", probe("john"), modality="Voice"))
    assert state()["result"]["threshold"] == 4


def test_only_the_back_end_can_override(enrolled):
    phone, state = mint(enrolled, "enroll")
    assert problem(phone.enroll(None, *enrolment("cori"), override="replace")) == "forbidden"
    assert problem(phone.enroll(None, *enrolment("cori"))) == "clips_do_not_match"
    assert (state()["status"], state()["result"]["status"]) == ("completed", "refused")

    phone, _ = mint(enrolled, "enroll", override="replace")
    assert ok(phone.enroll(None, *enrolment("cori")))["status"] == "enrolled"
    assert ok(enrolled.verify("john", probe("cori")))["decision"] == "accept"


def test_a_token_ends_with_its_time_or_its_key(server, enrolled):
    phone, state = mint(enrolled, seconds=30)
    server.clock.skip(seconds=30)
    assert problem(phone.verify(None, probe("john"))) == "unauthenticated"
    assert state()["status"] == "expired"

    key = ok(enrolled.post("/keys", name="short-lived", role="backend"))
    phone, _ = mint(enrolled.using(key["key"]))
    ok(enrolled.delete(f"/keys/{key['id']}"))
    assert problem(phone.verify(None, probe("john"))) == "unauthenticated"


def test_a_token_used_in_parallel_gives_one_verdict(enrolled):
    phone, _ = mint(enrolled)
    with ThreadPoolExecutor(8) as pool:
        replies = pool.map(lambda _: phone.verify(None, probe("cori")), range(8))
    assert Counter(reply.status_code for reply in replies) == {200: 1, 401: 7}
    assert enrolled.subject("john")["failures"] == 1


def test_no_token_for_a_subject_who_cannot_verify(api):
    assert problem(api.post("/tokens", subject_id="john", action="verify")) == "unknown_subject"


def test_browsers_are_let_in_only_from_named_origins(server, deployment):
    def allowed(api, origin):
        asking = {"Origin": origin, "Access-Control-Request-Method": "POST"}
        asking["Access-Control-Request-Headers"] = "authorization, idempotency-key"
        reply = api.http.options("/verify", headers=asking)
        return reply.is_success and reply.headers["access-control-allow-origin"] == origin

    assert not allowed(server.api(), "https://bank.example")
    with running(deployment, cors_origins="https://a.example, https://bank.example/") as opened:
        assert allowed(opened.api(), "https://bank.example")
        assert not allowed(opened.api(), "https://other.example")


@pytest.mark.parametrize("ending", ["expiry", "revocation"])
def test_a_token_that_ends_in_flight_decides_nothing(server, enrolled, ending):
    key = ok(enrolled.post("/keys", name="short-lived", role="backend"))
    phone, _ = mint(enrolled.using(key["key"]))
    with paused_in_inference(phone.verify, None, probe("john")) as flying:
        if ending == "expiry":
            server.clock.skip(seconds=300)
        else:
            ok(enrolled.delete(f"/keys/{key['id']}"))
    assert problem(flying.result()) == "unauthenticated"
    assert enrolled.audit(event="verify") == []
