"""Real processes: starting, stopping, crashing, and restoring."""

import itertools
import json
import re
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest

from app.store import profiles
from tests.support.api import ok, problem
from tests.support.deployment import Deployment
from tests.support.postgres import Postgres
from tests.support.running import running
from tests.support.sounds import NAMES, SILENCE, enrolment, probe


def test_a_first_start_on_sqlite_prints_one_key_and_binds_loopback(tmp_path):
    deployment = Deployment(tmp_path)
    with deployment.serving() as server:
        [key] = re.findall(r"emk_\w+", server.output)
        assert "earmark models pull campplus" in server.output
        with pytest.raises(httpx.ConnectError):
            httpx.get(f"http://127.0.0.2:{server.port}/health", trust_env=False)
        taken = deployment.run("serve", "--port", server.port, check=False)
        assert taken.stderr.startswith("Error: Can't listen")
    with deployment.serving() as server:
        assert "emk_" not in server.output
        ok(server.api(key).get("/subjects"))
    assert {file.stat().st_mode & 0o077 for file in (tmp_path / "data").iterdir()} == {0}


def test_replicas_that_start_together_share_one_schema_and_key(deployment):
    with (
        deployment.serving(workers=4, wait=False) as one,
        deployment.serving(wait=False) as other,
        ThreadPoolExecutor() as pool,
    ):
        key = pool.submit(deployment.new_key).result()
        one.wait(), other.wait()
        ok(one.api(key).enroll("john", *enrolment("john")))
        assert ok(other.api(key).verify("john", probe("john")))["decision"] == "accept"
        assert len(re.findall(r"emk_\w+", one.output + other.output)) <= 1
        assert "Traceback" not in one.output + other.output

        # Until several workers have answered, each on a new connection.
        sent, deadline = 0, time.monotonic() + 60
        while len(set(re.findall(r'"/verify".*?"process": (\d+)', one.output))) < 2:
            assert time.monotonic() < deadline
            batch = pool.map(lambda _: ok(one.api(key).verify("john", SILENCE)), range(8))
            sent += len(list(batch))
        metrics = one.api(key).get("/metrics").text
        assert f'requests_total{{method="POST",route="/verify",status="200"}} {sent}.0' in metrics
        assert (
            f'action="verify",modality="voice",outcome="retry",reason="no_signal"}} {sent}.0'
            in metrics
        )


def test_logs_are_json_with_a_request_id_and_name_nobody(tmp_path):
    deployment = Deployment(tmp_path)
    key = deployment.new_key()
    with deployment.serving() as server:
        api = server.api(key)
        ok(api.enroll("customer-1042", *enrolment("john")))
        api.verify("customer-1042", b"RIFF not audio")
        api.get("/nowhere/customer-1042")
        reply = api.http.delete("/subjects/customer-1042", headers={"X-Request-Id": "trace-7"})
        assert reply.headers["X-Request-Id"] == "trace-7"
        server.process.terminate()
        server.process.wait(30)
    lines = [json.loads(line) for line in server.output.splitlines() if line.startswith("{")]
    assert all(line["request_id"] for line in lines)
    assert (lines[-1]["request_id"], lines[-1]["route"]) == ("trace-7", "/subjects/{subject_id}")
    for secret in (
        "customer-1042",
        key,
        "RIFF",
        (tmp_path / "data/master.key").read_text().strip(),
    ):
        assert secret not in server.output


def test_a_graceful_stop_finishes_the_request_in_flight(deployment):
    key = deployment.new_key()
    with deployment.serving() as server:
        api = server.api(key)
        whole = api.request("/enroll", enrolment("john"), subject_id="john", consent="true")

        def interrupted(body):
            yield body[:1000]
            time.sleep(0.5)
            server.process.send_signal(signal.SIGTERM)
            time.sleep(0.5)
            yield body[1000:]

        reply = api.http.post("/enroll", content=interrupted(whole.read()), headers=whole.headers)
        assert ok(reply)["status"] == "enrolled"
        assert server.process.wait(30) == 0


def test_kill_9_loses_nothing_acknowledged_and_leaves_no_half_profile(deployment):
    key, acknowledged, numbers = deployment.new_key(), [], itertools.count()

    def enrol_until_killed(api):
        with suppress(httpx.TransportError):
            while (number := next(numbers)) < 500:
                acknowledged.append(ok(api.enroll(f"s{number}", *enrolment("john")))["subject_id"])

    with deployment.serving() as server, ThreadPoolExecutor() as pool:
        senders = [pool.submit(enrol_until_killed, server.api(key)) for _ in range(4)]
        while len(acknowledged) < 12 and not any(sender.done() for sender in senders):
            time.sleep(0.003)
        server.kill()
    assert [sender.result() for sender in senders] == [None] * 4

    with running(deployment) as restarted:
        api = restarted.api().using(key)
        stored = ok(api.get("/subjects", limit=1000))["items"]
        assert {one["subject_id"] for one in stored} >= set(acknowledged)
        assert {one["subject_ref"] for one in api.audit(event="enroll")} == {
            one["ref"] for one in stored
        }
        for one in stored:
            assert ok(api.verify(one["subject_id"], probe("john")))["decision"] == "accept"


@pytest.mark.usefixtures("postgres")
def test_a_postgres_restart_gives_503_and_then_heals(tmp_path):
    with Postgres() as own, running(Deployment(tmp_path, own.new_database())) as server:
        api = server.api()
        ok(api.enroll("john", *enrolment("john")))
        own.stop()
        for reply in (api.verify("john", probe("john")), api.get("/ready"), api.get("/subjects")):
            assert (problem(reply), reply.headers["Retry-After"]) == ("store_unavailable", "1")
        ok(api.get("/health"))
        own.start()
        assert ok(api.verify("john", probe("john")))["decision"] == "accept"


@pytest.mark.parametrize("source", ["export", "log"])
def test_the_documented_restore_brings_nobody_erased_back(deployment, request, source):
    key, backup, ledger = (
        deployment.new_key(),
        deployment.folder / "backup",
        deployment.folder / "ledger",
    )
    url = deployment.settings.get("database_url")
    postgres = request.getfixturevalue("postgres") if url else None
    with deployment.serving() as server:
        api = server.api(key)
        for name in NAMES:
            ok(api.enroll(name, *enrolment(name)))
        for name in ("no profile", "replaced"):
            ok(api.enroll(name, *enrolment("cori")))
        leaked = ok(api.post("/keys", name="leaked", role="admin"))
        ok(api.http.get("/health", headers={"X-Request-Id": "erased"}))
        if postgres:
            subprocess.run([postgres.programs / "pg_dump", "-Fc", "-f", backup, url], check=True)
        else:
            deployment.run("backup", backup)
        ok(api.delete(f"/keys/{leaked['id']}"))
        ok(api.enroll("replaced", *enrolment("john"), override="replace"))
        ok(api.delete("/subjects", "cori", opt_out=True))
        ok(api.delete("/opt-outs", "cori"))
        ok(api.delete("/subjects", "ljspeech", opt_out=True))
        ok(api.delete(f"/profiles/{api.subject('no profile')['profiles'][0]['id']}"))
    exported = server.output if source == "log" else deployment.run("erasures", "export").stdout
    ledger.write_text(exported)

    if postgres:
        deployment.settings["database_url"] = url = postgres.new_database()
        subprocess.run([postgres.programs / "pg_restore", "-d", url, backup], check=True)
    else:
        for file in deployment.folder.glob("data/earmark.db*"):
            file.unlink()
        shutil.copy(backup, deployment.folder / "data" / "earmark.db")
    wrapped = ledger.with_suffix(".wrapped")
    wrapped.write_text("\n".join(json.dumps({"log": line}) for line in exported.splitlines()))
    assert "log collector" in deployment.run("erasures", "apply", wrapped, check=False).stderr
    assert "erased again: 2" in deployment.run("erasures", "apply", ledger).stderr

    with running(deployment) as restored:
        api = restored.api().using(key)
        assert [one["subject_id"] for one in ok(api.get("/subjects"))["items"]] == [
            "john",
            "no profile",
            "replaced",
        ]
        assert [one["subject_id"] for one in ok(api.get("/profiles"))["items"]] == ["john"]
        assert ok(api.verify("john", probe("john")))["decision"] == "accept"
        assert problem(api.enroll("ljspeech", *enrolment("ljspeech"))) == "opted_out"
        ok(api.enroll("cori", *enrolment("cori")))
        assert problem(api.using(leaked["key"]).get("/keys")) == "unauthenticated"


def test_a_backup_never_makes_the_store_that_it_copies(tmp_path):
    done = Deployment(tmp_path).run("backup", "copy.db", check=False)
    assert "There is no store at" in done.stderr
    assert list(tmp_path.iterdir()) == []


def test_a_row_held_by_a_frozen_replica_gives_503(postgres, tmp_path):
    with running(Deployment(tmp_path, postgres.new_database())) as server:
        api = server.api()
        with server.service.database.write() as frozen:
            frozen.exec_driver_sql("SELECT * FROM tenants FOR UPDATE")
            assert problem(api.enroll("john", *enrolment("john"))) == "store_unavailable"
        ok(api.enroll("john", *enrolment("john")))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"max_failures": "many"}, "EARMARK_MAX_FAILURES"),
        ({"database_url": "mysql://me:hunter2@localhost/db"}, "must be postgresql://"),
    ],
)
def test_a_bad_setting_is_named_without_its_value(tmp_path, settings, message):
    done = Deployment(tmp_path).run("migrate", check=False, **settings)
    assert done.returncode == 1
    assert message in done.stderr
    assert "hunter2" not in done.stderr
    assert "Traceback" not in done.stderr


def test_keys_can_be_listed_and_revoked_from_the_command_line(tmp_path):
    deployment = Deployment(tmp_path)
    assert re.fullmatch(r"emk_\w{48}", deployment.new_key("backend", "bank"))
    key_id = deployment.run("keys", "list", "--tenant", "bank").stdout.split()[0]
    assert deployment.run("keys", "revoke", key_id, check=False).returncode == 1
    deployment.run("keys", "revoke", key_id, "--tenant", "bank")
    assert "revoked" in deployment.run("keys", "list", "--tenant", "bank").stdout


def test_a_replica_killed_under_load_loses_nothing_and_loosens_no_rule(postgres, tmp_path):
    deployment = Deployment(tmp_path, postgres.new_database())
    key, replies = deployment.new_key(), []
    with deployment.serving(wait=False) as doomed, deployment.serving() as survivor:
        admin, names = survivor.api(key), [f"s{number}" for number in range(6)]
        for name in names:
            ok(admin.enroll(name, *enrolment("john")))
        token = ok(admin.post("/tokens", subject_id="s5", action="verify", passive=True))
        # Each job goes to both replicas, again and again.
        jobs = [(key, name, probe("john")) for name in names[:3]]
        jobs += [(key, name, probe("cori")) for name in names[3:5]]
        jobs.append((token["token"], "s5", probe("cori")))

        def send(server, secret, name, clip):
            with suppress(httpx.TransportError):
                replies.append((name, server.api(secret).verify(name, clip).json()))
            if len(replies) >= 8:
                doomed.kill()

        doomed.wait()
        with ThreadPoolExecutor(8) as pool:
            sent = [pool.submit(send, one, *job) for job in jobs * 8 for one in (doomed, survivor)]
        assert not any(one.exception() for one in sent)
        assert 48 <= len(replies) < 96

        trail = admin.audit(event="verify", limit=1000)
        assert {reply["id"] for _, reply in replies if "decision" in reply} <= {
            one["id"] for one in trail
        }
        counts = [
            Counter(
                one["outcome"] for one in trail if one["subject_ref"] == admin.subject(name)["ref"]
            )
            for name in names
        ]
    assert [(one["accept"], one["reject"]) for one in counts] == [(1, 5)] * 3 + [(0, 5)] * 2 + [
        (0, 1)
    ]


def test_a_search_does_not_wait_out_anothers_first_load(server, monkeypatch):
    api, loading, done = server.api(), threading.Event(), threading.Event()
    ok(api.enroll("john", *enrolment("john")))
    changed_since = profiles.changed_since

    def slowly(*arguments):
        loading.set()
        done.wait(60)
        return changed_since(*arguments)

    monkeypatch.setattr(profiles, "changed_since", slowly)
    with ThreadPoolExecutor() as pool:
        first = pool.submit(api.identify, probe("john"))
        loading.wait(60)
        assert problem(api.identify(probe("john"))) == "overloaded"
        assert ok(api.verify("john", probe("john")))["decision"] == "accept"
        done.set()
        assert ok(first.result())["decision"] == "match"
