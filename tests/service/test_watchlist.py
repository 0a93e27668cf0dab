import json

from app.flows.ledger import apply_ledger, export_ledger
from app.flows.models import install
from app.flows.purge import purge
from app.store.tables import watched
from tests.support import bundles, ears
from tests.support.api import ok, problem
from tests.support.running import running
from tests.support.sounds import RATE, SILENCE, enrolment, probe, samples, sentence, wav


def hits(screening):
    return screening["status"], [hit["label"] or hit["subject_id"] for hit in screening["hits"]]


def test_a_hit_is_reported_apart_from_the_decision(enrolled):
    assert hits(ok(enrolled.verify("john", probe("cori")))["watchlist"]) == ("clear", [])
    entry = ok(enrolled.watch("case <1>", *enrolment("cori")))
    caught = ok(enrolled.verify("john", probe("cori")))
    assert (caught["decision"], hits(caught["watchlist"])) == ("reject", ("hit", ["case <1>"]))
    assert enrolled.audit(id=caught["id"])[0]["details"]["watchlist_hits"] == [entry["id"]]

    ok(enrolled.watch("case 2", sentence(5), sentence(6), sentence(7)))
    insider = ok(enrolled.verify("john", probe("john")))
    assert (insider["decision"], hits(insider["watchlist"])) == ("accept", ("hit", ["case 2"]))
    assert round(insider["watchlist"]["threshold"], 2) == 3.3
    assert hits(ok(enrolled.verify("john", probe("ljspeech")))["watchlist"]) == ("clear", [])


def test_enrolments_are_screened_even_when_they_are_refused(enrolled):
    ok(enrolled.watch("case", *enrolment("cori")))
    assert hits(ok(enrolled.enroll("new", probe("cori")))["watchlist"]) == ("hit", ["case"])
    refused = enrolled.enroll("john", probe("cori"))
    assert problem(refused) == "clips_do_not_match"
    assert hits(refused.json()["watchlist"]) == ("hit", ["case"])


def test_a_voice_under_another_id_is_reported(enrolled):
    assert hits(ok(enrolled.enroll("cori", *enrolment("cori")))["duplicates"]) == ("clear", [])
    assert hits(ok(enrolled.enroll("john", sentence(1)))["duplicates"]) == ("clear", [])
    twice = ok(enrolled.enroll("alias", sentence(2), sentence(3)))
    assert (twice["status"], hits(twice["duplicates"])) == ("enrolled", ("hit", ["john"]))


def test_a_kept_result_forgets_a_duplicate_who_is_erased(enrolled):
    def named():
        reply = ok(enrolled.enroll("alias", sentence(2), sentence(3), once="a"))
        return hits(reply["duplicates"])

    assert named() == named() == ("hit", ["john"])
    ok(enrolled.delete("/subjects", "john"))
    assert named() == ("hit", [None])


def test_an_enrolment_in_scraps_is_screened_whole(api):
    ok(api.watch("case", *enrolment("cori")))
    ok(api.enroll("new", probe("cori")))
    last = ok(api.enroll("new", wav(samples(enrolment("cori")[0])[RATE : 2 * RATE])))
    whole = ok(api.enroll("other", probe("cori")))
    assert last["watchlist"]["hits"][0]["score"] > whole["watchlist"]["hits"][0]["score"]


def test_a_phone_learns_nothing_of_it(enrolled):
    ok(enrolled.watch("case", *enrolment("cori")))
    ok(enrolled.enroll("cori", *enrolment("cori")))
    for name, action in (("john", "verify"), ("john", "enroll"), ("new", "enroll")):
        token = ok(enrolled.post("/tokens", subject_id=name, action=action))
        seen = getattr(enrolled.using(token["token"]), action)(None, probe("cori")).json()
        assert (seen.get("watchlist"), seen.get("duplicates")) == (None, None)
        assert ok(enrolled.get(f"/tokens/{token['id']}"))["result"]["watchlist"]["status"] == "hit"


def test_a_screening_that_cannot_decide_says_so(deployment):
    def why(reply):
        return ok(reply)["watchlist"]["status"], ok(reply)["watchlist"]["reason"]

    with running(deployment) as server:
        api = server.api()
        ok(api.enroll("john", *enrolment("john")))
        for name in ("cori", "ljspeech"):
            ok(api.watch(name, *enrolment(name)))
        assert why(api.verify("john", SILENCE)) == ("undecided", "not_judged")
        assert why(api.enroll("ear", ears.clip(0), modality="ear")) == (
            "undecided",
            "not_comparable",
        )
        install(server.service, bundles.recalibrated(pairs=100, trusted_beyond=1.1))
        assert why(api.verify("john", probe("john"))) == ("undecided", "gallery_too_large")


def test_entries_reach_every_replica_and_outlive_their_model(deployment):
    with running(deployment) as one, running(deployment) as other:
        admin, api = one.api(tenant="bank"), other.api(tenant="bank")
        entry = ok(admin.watch("case", *enrolment("cori")))
        install(one.service, bundles.successor())
        one.clock.skip(days=2)
        purge(one.service)
        assert ok(api.enroll("john", *enrolment("john")))["model"].startswith("successor")
        assert hits(ok(api.verify("john", probe("cori")))["watchlist"]) == ("hit", ["case"])
        assert hits(ok(other.api().enroll("x", probe("cori")))["watchlist"]) == ("clear", [])

        [backup] = one.dump()["watched"]
        assert b"case" not in backup.sealed
        ok(admin.delete(f"/watchlist/{entry['id']}"))
        assert hits(ok(api.verify("john", probe("cori")))["watchlist"]) == ("clear", [])
        one.execute(watched.insert().values(backup._asdict()))
        apply_ledger(one.service, list(export_ledger(one.service)))
        assert one.dump()["watched"] == []


def test_the_list_is_paged_and_takes_only_whole_enrolments(server, api):
    assert problem(api.watch("short", probe("cori"))) == "too_little_sound"
    assert problem(api.watch("two", *enrolment("cori"), *enrolment("john"))) == "several_people"
    entries = [ok(api.watch(f"case {number}", *enrolment("cori"))) for number in range(3)]
    first = ok(api.get("/watchlist", limit=2))
    rest = ok(api.get("/watchlist", limit=2, cursor=first["next"]))
    assert (first["items"] + rest["items"], rest["next"]) == (entries, None)
    assert problem(server.api().delete(f"/watchlist/{entries[0]['id']}")) == "not_found"
    assert "case" not in json.dumps(api.audit())
