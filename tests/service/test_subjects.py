import pytest

from tests.support.api import ok, problem
from tests.support.sounds import SILENCE, enrolment, probe

AWKWARD_IDS = [
    "Zoë Núñez",
    "李雷/مريم",
    "a+b@bank.example",
    "/a//../b/",
    'O\'Brien "x"; --',
    "50%25 ?x=1#y&z\\",
    " 007 ",
    "<script>🙂",
    "x" * 256,
]


@pytest.mark.parametrize("subject_id", AWKWARD_IDS, ids=range(len(AWKWARD_IDS)))
def test_any_text_is_a_subject_id_in_every_route(api, subject_id):
    assert ok(api.enroll(subject_id, *enrolment("john")))["subject_id"] == subject_id
    assert ok(api.identify(probe("john"), among=[subject_id]))["subject_id"] == subject_id
    token = ok(api.post("/tokens", subject_id=subject_id, action="verify", passive=True))
    assert ok(api.using(token["token"]).verify(subject_id, probe("john")))["decision"] == "accept"
    assert api.subject(subject_id)["subject_id"] == subject_id
    assert ok(api.get("/subjects"))["items"][0]["subject_id"] == subject_id
    assert ok(api.get("/exports", subject_id))["subject"]["subject_id"] == subject_id
    assert ok(api.http.get("/audit", params={"subject_id": subject_id}))["items"]
    ok(api.delete("/locks", subject_id))
    ok(api.delete("/subjects", subject_id, opt_out=True))
    ok(api.delete("/opt-outs", subject_id))


@pytest.mark.parametrize("near_miss", ["john\n", "john\0", "John", "john ", "john/"])
def test_an_id_that_is_nearly_anothers_does_not_erase_them(enrolled, near_miss):
    assert problem(enrolled.delete("/subjects", near_miss)) in (
        "unknown_subject",
        "invalid_request",
    )
    assert enrolled.subject("john")


@pytest.mark.parametrize("subject_id", ["", "x" * 257, "a\tb", ".."])
def test_an_id_that_no_route_could_carry_is_refused(api, subject_id):
    assert problem(api.enroll(subject_id, *enrolment("john"))) == "invalid_request"


@pytest.mark.parametrize("route", ["/subjects", "/profiles"])
def test_lists_are_paged(api, route):
    names = [f"s{number}" for number in range(5)]
    for name in names:
        ok(api.enroll(name, probe("john")))
    pages = [ok(api.get(route, limit=2))]
    while pages[-1]["next"]:
        pages.append(ok(api.get(route, limit=2, cursor=pages[-1]["next"])))
    assert [[one["subject_id"] for one in page["items"]] for page in pages] == [
        names[:2],
        names[2:4],
        names[4:],
    ]
    assert ok(api.get(route, limit=5))["next"] is None


def test_a_profile_can_be_read_and_deleted(enrolled):
    [profile] = enrolled.subject("john")["profiles"]
    assert ok(enrolled.identify(probe("john")))["decision"] == "match"
    assert ok(enrolled.get(f"/profiles/{profile['id']}")) == profile
    ok(enrolled.delete(f"/profiles/{profile['id']}"))
    assert problem(enrolled.get(f"/profiles/{profile['id']}")) == "not_found"
    assert problem(enrolled.verify("john", probe("john"))) == "not_enrolled"
    assert ok(enrolled.identify(probe("john")))["searched"] == 0


def test_the_audit_trail_has_every_act_and_can_be_filtered(server, enrolled):
    accepted = ok(enrolled.verify("john", probe("john")))
    ok(enrolled.verify("john", SILENCE))
    server.clock.skip(hours=1)
    later = server.clock().isoformat()
    ok(enrolled.identify(probe("john")))
    ok(enrolled.delete("/locks", "john"))
    ok(enrolled.http.patch("/policy", json={"learning": False}))
    export = ok(enrolled.get("/exports", "john"))

    trail = enrolled.audit()
    assert [(entry["event"], entry["outcome"]) for entry in reversed(trail)] == [
        ("key_created", None),
        ("enroll", "enrolled"),
        ("verify", "accept"),
        ("verify", "retry"),
        ("identify", "match"),
        ("subject_unlocked", None),
        ("policy_changed", None),
        ("subject_exported", None),
    ]
    assert "john" not in str(trail)
    assert export["audit"] == [
        one for one in trail if one["subject_ref"] == export["subject"]["ref"]
    ]
    assert [one["id"] for one in enrolled.audit(event="verify", outcome="accept")] == [
        accepted["id"]
    ]
    assert enrolled.audit(since=later) + enrolled.audit(until=later) == trail
    first = ok(enrolled.get("/audit", limit=3))
    assert first["items"] + enrolled.audit(cursor=first["next"]) == trail


def test_nothing_happens_that_the_audit_trail_could_not_record(enrolled, monkeypatch):
    before = enrolled.subject("john")
    monkeypatch.setattr("app.store.audit.append", None)
    for reply in (
        enrolled.verify("john", probe("john")),
        enrolled.enroll("john", probe("john")),
        enrolled.delete("/subjects", "john"),
    ):
        assert problem(reply) == "internal_error"
    assert enrolled.subject("john") == before


def test_a_search_finds_part_of_an_id_a_few_subjects_at_a_time(api, monkeypatch):
    monkeypatch.setattr("app.flows.records._MOST_OPENED", 3)
    names = ["a", "b", "c", "d", "ZOË 1", "zoe\u0308 2", "100%", "zoë 3"]
    for name in names:
        ok(api.enroll(name, enrolment("john")[0]))

    def pages(**query):
        page = ok(api.get("/subjects", **query))
        rest = pages(**query | {"cursor": page["next"]}) if page["next"] else []
        return [[one["subject_id"] for one in page["items"]], *rest]

    assert pages(contains="Zoë") == [[], names[4:6], ["zoë 3"]]
    assert pages(contains="Zoë", limit=1) == [[], *([name] for name in (*names[4:6], "zoë 3"))]
    assert pages(contains="%") == [[], [], ["100%"]]


def test_a_reference_names_a_subject_only_in_its_tenant_and_until_it_is_erased(enrolled, server):
    ref = enrolled.subject("john")["ref"]
    ok(enrolled.enroll("cori", *enrolment("cori")))
    [found] = ok(enrolled.get("/subjects", ref=[ref, "0" * 32]))["items"]
    assert found["subject_id"] == "john"
    assert ok(server.api().get("/subjects", ref=ref))["items"] == []
    ok(enrolled.delete("/subjects", "john"))
    assert ok(enrolled.get("/subjects", ref=ref))["items"] == []


def test_activity_counts_a_tenants_latest_outcomes(enrolled, server, monkeypatch):
    monkeypatch.setattr("app.flows.activity._LATEST", 4)
    for clip in (SILENCE, probe("john"), probe("john"), probe("cori"), probe("cori")):
        ok(enrolled.verify("john", clip))
    verified, searched, enrolments = ok(enrolled.get("/activity"))
    assert [tuple(one.values()) for one in verified["tallies"]] == [
        ("reject", "below_threshold", 2),
        ("accept", None, 1),
        ("reject", "replay", 1),
    ]
    assert verified["since"] == enrolled.audit(event="verify")[3]["at"]
    assert (searched["since"], enrolments["tallies"][0]["outcome"]) == (None, "enrolled")
    assert not any(one["tallies"] for one in ok(server.api().get("/activity")))
