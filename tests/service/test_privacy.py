"""Encryption, erasure and retention."""

import sqlite3
from contextlib import closing

import pytest
from sqlalchemy import delete, update

from app.flows.access import authenticate
from app.flows.purge import purge
from app.store import profiles as profile_store
from app.store.tables import profiles, tenants
from tests.support.api import ok, problem
from tests.support.deployment import Deployment
from tests.support.running import paused_in_inference, running
from tests.support.sounds import enrolment, probe

ABOUT_SUBJECTS = ("challenges", "subjects", "profiles", "tokens", "repeats")


@pytest.fixture
def alone(deployment):
    with running(deployment) as server:
        yield server


def use_every_table(api, subject_id):
    ok(api.enroll(subject_id, *enrolment("john"), once="enrol"))
    token = ok(
        api.post(
            "/tokens", subject_id=subject_id, action="verify", passive=True, context="secret-payee"
        )
    )
    ok(api.using(token["token"]).verify(None, probe("john"), once="verify"))
    ok(api.post("/challenges", subject_id=subject_id))


def test_the_store_holds_no_id_context_or_template_in_the_clear(alone):
    api = alone.api()
    use_every_table(api, "customer-1042")
    tenant = authenticate(alone.service, api.key).tenant
    with alone.service.database.read() as connection:
        [stored] = profile_store.page(connection, tenant, "", 9, alone.clock())
    cells = [cell for rows in alone.dump().values() for row in rows for cell in row]
    held = b"".join(cell if isinstance(cell, bytes) else str(cell).encode() for cell in cells)
    for secret in (
        b"customer-1042",
        b"secret-payee",
        stored.content[60:90],
        stored.template[30:60],
    ):
        assert secret not in held


def test_a_template_moved_to_another_row_does_not_open(alone):
    api = alone.api()
    for name in ("john", "cori"):
        ok(api.enroll(name, *enrolment(name)))
    john, cori = sorted(alone.dump()["profiles"])
    alone.execute(
        update(profiles)
        .where(profiles.c.id == john.id)
        .values(sealed_template=cori.sealed_template)
    )
    assert problem(api.verify("john", probe("cori"))) == "internal_error"


def test_erasure_empties_every_table_and_sqlites_files(alone, deployment):
    api = alone.api()
    use_every_table(api, "john")
    before = alone.dump()
    assert all(before[table] for table in ABOUT_SUBJECTS)
    cells = [cell for table in ABOUT_SUBJECTS for row in before[table] for cell in row]
    traces = [cell[-24:] for cell in cells if isinstance(cell, bytes)]

    def left_on_disk():
        files = b"".join(file.read_bytes() for file in deployment.folder.glob("data/earmark.db*"))
        return [trace for trace in traces if trace in files]

    assert left_on_disk() or not alone.service.database.is_sqlite
    ok(api.delete("/subjects", "john"))
    assert not left_on_disk()
    assert not any(alone.dump()[table] for table in (*ABOUT_SUBJECTS, "opt_outs"))
    assert ok(api.http.get("/audit", params={"subject_id": "john"}))["items"] == []
    assert api.audit(subject_ref=before["subjects"][0].ref)[0]["event"] == "subject_erased"
    assert problem(api.delete("/subjects", "john")) == "unknown_subject"
    assert ok(api.enroll("john", *enrolment("cori")))["status"] == "enrolled"


def test_another_replica_follows_enrolments_and_erasures_at_once(alone, deployment):
    with running(deployment) as replica:
        writer, reader = alone.api(tenant="bank"), replica.api(tenant="bank")
        for name in ("cori", "john"):
            ok(writer.enroll(name, *enrolment(name)))
            assert ok(reader.identify(probe(name)))["subject_id"] == name
        ok(writer.delete("/subjects", "john"))
        found = ok(reader.identify(probe("john")))
        assert ([one["subject_id"] for one in found["candidates"]], found["searched"]) == (
            ["cori"],
            1,
        )


@pytest.mark.parametrize("action", ["enroll", "verify", "identify"])
def test_a_request_in_flight_neither_names_nor_restores_the_erased(enrolled, action):
    subject = [] if action == "identify" else ["john"]
    with paused_in_inference(getattr(enrolled, action), *subject, *enrolment("john")) as flying:
        ok(enrolled.delete("/subjects", "john"))
    reply = flying.result()
    assert "john" not in reply.text
    assert reply.status_code == {"enroll": 409, "verify": 404, "identify": 200}[action]
    assert ok(enrolled.get("/subjects"))["items"] == []


def test_erasure_voids_the_token_of_someone_not_yet_enrolled(api):
    phone = api.using(ok(api.post("/tokens", subject_id="john", action="enroll"))["token"])
    ok(api.delete("/subjects", "john"))
    assert problem(phone.enroll(None, *enrolment("john"))) == "unauthenticated"


@pytest.mark.parametrize("subject_id", ["john", "never enrolled"])
def test_an_opt_out_blocks_enrolment_until_an_admin_lifts_it(enrolled, subject_id):
    ok(enrolled.delete("/subjects", subject_id, opt_out="TRUE"))
    assert problem(enrolled.get("/subjects", subject_id)) == "unknown_subject"
    for override in (None, "replace"):
        assert problem(enrolled.enroll(subject_id, probe("john"), override=override)) == "opted_out"
    assert problem(enrolled.post("/tokens", subject_id=subject_id, action="enroll")) == "opted_out"
    ok(enrolled.delete("/opt-outs", subject_id))
    ok(enrolled.enroll(subject_id, probe("john")))


def test_a_misspelt_opt_out_erases_nothing(enrolled):
    assert problem(enrolled.delete("/subjects", "john", optout=True)) == "invalid_request"
    assert enrolled.subject("john")


def test_a_subject_goes_when_its_deleted_profile_would_have(alone):
    def left(days):
        alone.clock.skip(days=days)
        purge(alone.service)
        return sorted(one["subject_id"] for one in ok(api.get("/subjects"))["items"])

    api = alone.api()
    for name in ("cori", "john"):
        ok(api.enroll(name, *enrolment(name)))
        ok(api.delete(f"/profiles/{api.subject(name)['profiles'][0]['id']}"))
    assert left(days=1_000) == ["cori", "john"]
    ok(api.enroll("john", *enrolment("john")))
    assert left(days=100) == ["john"]


def test_what_is_unused_for_three_years_expires_and_is_purged(alone):
    api = alone.api()
    ok(api.http.patch("/policy", json={"audit_days": 400}))
    use_every_table(api, "unused")
    ok(api.enroll("used", *enrolment("cori")))
    ok(api.enroll("unfinished", probe("john")))
    alone.clock.skip(days=2 * 365)
    kept = ok(api.verify("used", probe("cori")))
    ok(api.identify(probe("john")))
    alone.clock.skip(days=365, minutes=1)

    assert api.verify("unused", probe("john")).status_code == 404
    assert [one["subject_id"] for one in ok(api.identify(probe("john")))["candidates"]] == ["used"]
    purge(alone.service)
    assert [one["subject_id"] for one in ok(api.get("/subjects"))["items"]] == ["used"]
    dump = alone.dump()
    assert [len(dump[table]) for table in ABOUT_SUBJECTS] == [0, 1, 1, 0, 0]
    assert api.audit()[-1]["id"] == kept["id"]
    assert len(api.audit(event="profile_expired")) == 2


def test_erasure_stops_a_first_enrolment_in_flight(api):
    with paused_in_inference(api.enroll, "john", *enrolment("john")) as flying:
        assert problem(api.delete("/subjects", "john")) == "unknown_subject"
    assert problem(flying.result()) == "subject_changed"
    assert ok(api.get("/subjects"))["items"] == []


def test_a_long_reader_only_delays_the_scrubbing_of_sqlites_files(tmp_path):
    with running(Deployment(tmp_path)) as server:
        api, log = server.api(), tmp_path / "data" / "earmark.db-wal"
        ok(api.enroll("john", *enrolment("john")))
        with closing(sqlite3.connect(tmp_path / "data" / "earmark.db")) as reader:
            reader.execute("BEGIN")
            reader.execute("SELECT * FROM profiles").fetchall()
            ok(api.delete("/subjects", "john"))
            assert not server.service.database.scrub()
        purge(server.service)
        assert log.stat().st_size == 0


def test_a_gallery_follows_a_database_that_went_back_in_time(alone):
    api = alone.api()
    for name in ("john", "ljspeech"):
        ok(api.enroll(name, *enrolment(name)))
    assert ok(api.identify(probe("john")))["searched"] == 2
    alone.execute(delete(profiles))
    alone.execute(update(tenants).values(revision=0))
    ok(api.enroll("cori", *enrolment("cori")))
    found = ok(api.identify(probe("cori")))
    assert (found["subject_id"], found["searched"]) == ("cori", 1)
