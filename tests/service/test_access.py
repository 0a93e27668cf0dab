import re

from tests.support.api import ok, problem
from tests.support.running import running
from tests.support.sounds import enrolment, probe

PUBLIC = {("GET", "/health"), ("GET", "/ready"), ("GET", "/ear/probe.wav")}
FOR_BACK_ENDS = {
    ("POST", "/enroll"),
    ("POST", "/verify"),
    ("POST", "/identify"),
    ("POST", "/tokens"),
    ("POST", "/challenges"),
    ("GET", "/tokens/{token_id}"),
    ("GET", "/subjects/{subject_id}"),
    ("DELETE", "/subjects/{subject_id}"),
    ("GET", "/profiles/{profile_id}"),
    ("DELETE", "/profiles/{profile_id}"),
}


def routes(api):
    paths = ok(api.get("/openapi.json"))["paths"]
    found = {(method.upper(), path) for path, methods in paths.items() for method in methods}
    assert found > PUBLIC | FOR_BACK_ENDS
    return sorted(found - PUBLIC)


def call(api, method, path):
    return api.http.request(method, re.sub(r"{\w+}", "0" * 32, path))


def test_every_route_needs_a_valid_key(api):
    for stranger in (api.using(None), api.using("emk_" + "0" * 48), api.using(api.key[:-1])):
        for route in routes(api):
            reply = call(stranger, *route)
            assert problem(reply) == "unauthenticated", route
            assert reply.headers["WWW-Authenticate"] == "Bearer"
        assert all(call(stranger, *route).is_success for route in PUBLIC)


def test_every_route_checks_the_role(server, enrolled):
    backend = server.api("backend", tenant="default")
    admin = server.api("admin", tenant="default")
    phone = enrolled.using(
        ok(enrolled.post("/tokens", subject_id="john", action="verify"))["token"]
    )
    for route in routes(admin):
        assert call(admin, *route).status_code not in (401, 403), route
        assert (call(backend, *route).status_code == 403) == (route not in FOR_BACK_ENDS), route
        assert (call(phone, *route).status_code == 403) == (route != ("POST", "/verify")), route


def test_no_route_reaches_another_tenant(server, enrolled):
    ok(enrolled.http.patch("/policy", json={"audit_days": 77}))
    ok(enrolled.verify("john", probe("cori"), once="shared"))
    ok(enrolled.delete("/subjects", "gone", opt_out=True))
    before = enrolled.subject("john")
    ids = {
        "subject_id": "john",
        "profile_id": before["profiles"][0]["id"],
        "token_id": ok(enrolled.post("/tokens", subject_id="john", action="verify"))["id"],
        "entry_id": ok(enrolled.watch("case", *enrolment("cori")))["id"],
        "key_id": ok(enrolled.get("/keys"))[0]["id"],
    }
    other = server.api()
    for method, path in routes(other):
        if "{" in path:
            assert other.http.request(method, path.format(**ids)).status_code == 404, path
        elif method == "GET" and path != "/metrics":
            text = str(ok(other.get(path)))
            assert not any(secret in text for secret in [*ids.values(), before["ref"]]), path

    assert problem(other.get("/metrics")) == "forbidden"
    assert problem(other.verify("john", probe("john"), once="shared")) == "unknown_subject"
    assert problem(other.post("/tokens", subject_id="john", action="verify")) == "unknown_subject"
    assert problem(other.delete("/opt-outs", "gone")) == "not_found"
    assert ok(other.identify(probe("john")))["candidates"] == []
    assert ok(other.identify(probe("john"), among=["john"]))["candidates"] == []
    assert other.audit(subject_ref=before["ref"]) == []
    assert ok(other.get("/policy"))["audit_days"] != 77
    assert ok(other.get("/models"))[0]["profiles"] == 0
    for subject_id in ("john", "gone"):
        assert ok(other.enroll(subject_id, *enrolment("cori")))["status"] == "enrolled"
    assert enrolled.subject("john") == before


def test_keys_are_prefixed_hashed_and_revocable(server, api):
    made = ok(api.post("/keys", name="payments", role="backend"))
    assert made["key"].startswith("emk_")
    assert made["key"][4:] not in str(server.dump()) + api.get("/keys").text
    backend = api.using(made["key"])
    assert problem(backend.get("/subjects", "x")) == "unknown_subject"
    ok(api.delete(f"/keys/{made['id']}"))
    assert problem(backend.get("/subjects", "x")) == "unauthenticated"
    assert ok(api.get("/keys"))[-1]["revoked_at"]


def test_each_key_has_its_own_rate_limit(deployment):
    with running(deployment, rate_limit=2) as server:
        greedy, other = server.api(tenant="bank"), server.api(tenant="bank")
        limited = [reply for _ in range(20) if not (reply := greedy.get("/policy")).is_success]
        assert {problem(reply) for reply in limited} == {"rate_limited"}
        assert limited[0].headers["Retry-After"] == "1"
        ok(other.get("/policy"))


def test_monitoring_can_have_a_token_that_opens_nothing_else(deployment):
    with running(deployment, metrics_token="m" * 20) as server:
        monitor = server.api().using("m" * 20)
        assert "earmark_requests_total" in monitor.get("/metrics").text
        assert problem(monitor.get("/subjects")) == "unauthenticated"
