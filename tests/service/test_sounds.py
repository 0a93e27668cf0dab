"""Breath and non-verbal sounds over HTTP, with real people."""

import pytest

from app.manifest import read_corpora
from tests.support.api import ok, problem
from tests.support.sounds import encode, enrolment, samples, sentence
from training.data.splits import by_person, in_split


@pytest.fixture
def people(recordings):
    def clips(corpus, count, role):
        rows = in_split(read_corpora([recordings / corpus]), "test")
        found = list(by_person([row for row in rows if row.role == role]).items())[:count]
        return {name: [row.path.read_bytes() for row in own] for name, own in found}

    return clips


def test_one_gallery_holds_people_who_speak_and_people_who_do_not(api, people):
    fields = {"modality": "nonverbal"}
    for name, clips in people("emogator", 4, "enroll").items():
        assert ok(api.enroll(name, *clips[:5], **fields))["clips_needed"] == 3
        assert ok(api.enroll(name, *clips[5:10], **fields))["status"] == "enrolled"
    assert ok(api.enroll("john", *enrolment("john"), sentence(1), **fields))["status"] == "enrolled"
    probes = {name: own[:8] for name, own in people("emogator", 4, "probe").items()}
    for name, clips in (probes | {"john": [sentence(2), sentence(3)]}).items():
        found = ok(api.identify(*clips, **fields))
        assert (found["candidates"][0]["subject_id"], found["searched"]) == (name, 5)
    assert ok(api.verify("john", sentence(2), sentence(3), **fields))["score"] > 1
    assert ok(api.verify("john", *probes.popitem()[1], **fields))["decision"] == "reject"


def test_each_breath_sensor_gets_its_own_bundle(api, people):
    fields, models = {"modality": "breath"}, {}
    for corpus, taken in (("breath-nose", slice(0, None, 9)), ("breath-stethoscope", slice(1))):
        for name, clips in people(corpus, 3, "enroll").items():
            reply = ok(api.enroll(f"{corpus}{name}", *clips[taken], **fields))
            assert reply["status"] == "enrolled"
            models.setdefault(corpus, set()).add(reply["model"])
    assert [len(own) for own in models.values()] == [1, 1]
    assert models["breath-nose"] != models["breath-stethoscope"]
    for corpus in models:
        for name, clips in people(corpus, 3, "probe").items():
            found = ok(api.identify(*clips[::4], **fields))
            assert (found["candidates"][0]["subject_id"], found["searched"]) == (corpus + name, 3)
    assert problem(api.enroll("john", *enrolment("john"), **fields)) == "unknown_sensor"
    assert problem(api.post("/challenges", subject_id=corpus + name, **fields)) == "invalid_request"


@pytest.mark.parametrize(
    ("corpus", "modality"), [("emogator", "nonverbal"), ("breath-nose", "breath")]
)
def test_an_enrolled_sound_is_a_replay(api, people, corpus, modality):
    [clips] = people(corpus, 1, "enroll").values()
    ok(api.enroll("a", *clips[:12], modality=modality))
    copy = encode(samples(clips[3]), "mp3", "libmp3lame", 44_100)
    assert ok(api.verify("a", copy, modality=modality))["reason"] == "replay"


def test_a_stethoscopes_own_sample_rate_is_taken(api, people):
    [clips] = people("breath-stethoscope", 1, "enroll").values()
    slow = encode(samples(clips[0]), "wav", "pcm_s16le", 4_500)
    assert problem(api.enroll("a", slow)) == "unsupported_audio"
    assert api.enroll("a", slow, modality="breath").status_code != 415


def test_a_weak_bundle_holds_back_only_those_who_use_it(api, people):
    [clips] = people("breath-nose", 1, "enroll").values()
    ok(api.http.patch("/policy", json={"target_fmr": 0.00001}))
    assert problem(api.enroll("a", *clips[:10], modality="breath")) == "fmr_not_allowed"
    ok(api.http.patch("/policy", json={"target_fmr": 0.001}))
    ok(api.enroll("a", *clips[:10], modality="breath"))
    assert problem(api.http.patch("/policy", json={"target_fmr": 0.00001})) == "fmr_not_allowed"
    ok(api.enroll("a", *enrolment("john"), override="add_modality"))
    fused = {"subject_id": "a", "action": "verify", "fused_with": ["breath"]}
    assert ok(api.post("/tokens", **fused))["challenge"]["digits"]
    assert problem(api.post("/tokens", passive=True, **fused)) == "fmr_not_allowed"
