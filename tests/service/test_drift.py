"""Learning from accepts, and moving to a newer bundle."""

import shutil

import pytest

from app.errors import EarmarkError
from app.flows.models import install
from app.flows.purge import purge
from tests.support import bundles
from tests.support.api import ok, problem
from tests.support.running import running
from tests.support.sounds import enrolment, probe, sentence


def profile_of(api, subject_id="john"):
    return api.subject(subject_id)["profiles"][0]


def voice_models(api):
    return [one for one in ok(api.get("/models")) if one["modality"] == "voice"]


def accept(api, name, take, **fields):
    reply = ok(api.verify(name, sentence(take), **fields))
    assert reply["decision"] == "accept"
    return reply


def test_a_profile_shows_the_times_of_day_that_it_lacks(server, api):
    first, second = enrolment("john")
    assert ok(api.enroll("john", first, local_time="09:15"))["times_lacking"] == [
        "evening",
        "night",
    ]
    server.clock.skip(hours=9)
    evening = ok(api.enroll("john", second, local_time="2027-01-02T21:30:00+09:00"))
    assert evening["times_lacking"] == ["night"]
    server.clock.skip(hours=5)
    accept(api, "john", 1, local_time="02:00")
    assert (profile_of(api)["times_lacking"], profile_of(api)["occasions"]) == ([], 3)
    assert problem(api.verify("john", probe("john"), local_time="late")) == "invalid_request"


def test_confident_accepts_teach_until_an_admin_returns_to_the_enrolment(enrolled):
    def score():
        return ok(enrolled.identify(sentence(1)))["candidates"][0]["score"]

    original = score()
    ok(enrolled.verify("john", probe("cori")))
    assert profile_of(enrolled)["learned"] == 0
    accept(enrolled, "john", 1)
    assert profile_of(enrolled)["learned"] == 1
    assert score() > original
    ok(enrolled.delete(f"/profiles/{profile_of(enrolled)['id']}/learned"))
    assert (profile_of(enrolled)["learned"], score()) == (0, original)


def test_a_tenant_can_turn_learning_off(enrolled):
    ok(enrolled.http.patch("/policy", json={"learning": False}))
    accept(enrolled, "john", 1)
    assert profile_of(enrolled)["learned"] == 0


def test_after_an_upgrade_old_profiles_work_and_then_move(deployment, tmp_path, monkeypatch):
    old, new = bundles.built_in(), bundles.successor()
    with running(deployment) as before:
        ok(before.api(tenant="bank").enroll("john", *enrolment("john")))
    new.write(tmp_path / "voice")
    monkeypatch.setattr("app.flows.start.BUILT_IN", tmp_path)

    with running(deployment) as server:
        api = server.api(tenant="bank")

        def counts():
            server.clock.skip(days=2)
            purge(server.service)
            return [(one["model"], one["profiles"]) for one in voice_models(api)]

        assert ok(api.enroll("cori", *enrolment("cori")))["model"] == new.label
        assert counts() == [(new.label, 1), (old.label, 1)]
        assert profile_of(api)["outdated"]
        for name in ("john", "cori"):
            found = ok(api.identify(probe(name)))
            assert (found["subject_id"], found["searched"]) == (name, 2)

        # However much one sitting holds, it is not enough.
        for clip, hours in (
            (sentence(1), 0),
            (sentence(2), 0),
            (sentence(3), 2),
            (probe("john"), 2),
        ):
            server.clock.skip(hours=hours)
            assert ok(api.verify("john", clip))["model"] == old.label
        assert ok(api.verify("john", sentence(10)))["model"] == new.label
        assert counts() == [(new.label, 2)]
        found = ok(api.identify(probe("john")))
        assert (found["subject_id"], found["searched"]) == ("john", 2)


def test_a_recalibration_reaches_every_replica_and_keeps_profiles(deployment):
    stricter = bundles.stricter()
    with running(deployment) as one, running(deployment) as other:
        api = one.api()
        ok(api.enroll("john", *enrolment("john")))
        before = ok(api.identify(probe("john")))["candidates"][0]["score"]
        install(other.service, stricter)
        after = ok(api.verify("john", probe("john")))
        assert (after["model"], profile_of(api)["outdated"]) == (stricter.label, False)
        assert after["score"] < before


def test_an_upgrade_displaces_neither_a_preloaded_nor_an_installed_bundle(
    deployment, tmp_path, monkeypatch
):
    def current(**settings):
        with running(deployment, **settings) as server:
            return voice_models(server.api())[0]["model"]

    preloaded, installed = bundles.recalibrated(people=50), bundles.recalibrated(people=60)
    preloaded.write(tmp_path / "image" / "voice")
    bundles.successor().write(tmp_path / "package" / "voice")
    assert current(preload_dir=tmp_path / "image") == preloaded.label
    monkeypatch.setattr("app.flows.start.BUILT_IN", tmp_path / "package")
    assert current() == preloaded.label

    installed.write(tmp_path / "own")
    deployment.run("models", "add", tmp_path / "own")
    shutil.rmtree(tmp_path / "own")
    assert current(preload_dir=tmp_path / "package") == installed.label


def test_past_the_trusted_tail_a_search_ranks_but_does_not_decide(deployment):
    with running(deployment) as server:
        api = server.api()
        with pytest.raises(EarmarkError, match="can't promise"):
            install(server.service, bundles.recalibrated(pairs=100, trusted_beyond=0.5))
        install(server.service, bundles.recalibrated(pairs=100, trusted_beyond=1.1))
        for name in ("john", "cori"):
            ok(api.enroll(name, *enrolment(name)))
        found = ok(api.identify(probe("john")))
        assert (found["decision"], found["reason"]) == ("no_match", "gallery_too_large")
        assert found["candidates"][0]["subject_id"] == "john"
        narrowed = ok(api.identify(probe("john"), among=["john"]))
        assert (narrowed["subject_id"], narrowed["extrapolated"]) == ("john", True)


def test_an_upgrade_that_would_cut_a_tenant_off_keeps_the_old_bundle(deployment, tmp_path):
    with running(deployment) as before:
        ok(before.api().http.patch("/policy", json={"target_fmr": 0.0001}))
    bundles.recalibrated(pairs=100, trusted_beyond=1.1).write(tmp_path / "weaker")
    with running(deployment, preload_dir=tmp_path) as server:
        assert [one["model"] for one in voice_models(server.api())] == [bundles.built_in().label]
