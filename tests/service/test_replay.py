from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from tests.support.api import ok
from tests.support.sounds import FORMATS, RATE, encode, enrolment, probe, samples, sentence, wav


def test_an_accepted_clip_never_passes_again(enrolled):
    assert ok(enrolled.verify("john", probe("john")))["decision"] == "accept"
    trimmed = wav(0.3 * samples(probe("john"))[RATE // 3 : -RATE // 3])
    for copies in ([FORMATS["mp3"]()], [FORMATS["amr"]()], [sentence(1), trimmed]):
        reply = ok(enrolled.verify("john", *copies))
        assert (reply["decision"], reply["reason"]) == ("reject", "replay")
        assert "new clip" in reply["advice"]
    assert enrolled.subject("john")["failures"] == 3
    assert ok(enrolled.verify("john", sentence(1)))["decision"] == "accept"


def test_an_enrolment_clip_does_not_verify_and_does_not_enrol_twice(enrolled):
    copy = encode(samples(enrolment("john")[1]), "webm", "libopus", 48_000)
    before = enrolled.subject("john")
    again = ok(enrolled.enroll("john", enrolment("john")[0], copy))
    assert (again["status"], [one["verdict"] for one in again["clips"]]) == (
        "enrolled",
        ["repeat"] * 2,
    )
    assert enrolled.subject("john") == before
    assert ok(enrolled.verify("john", copy))["reason"] == "replay"


def test_one_clip_in_two_formats_is_not_twice_the_speech(api):
    reply = ok(api.enroll("john", probe("john"), FORMATS["m4a"]()))
    assert (reply["status"], reply["clips"][1]["verdict"]) == ("collecting", "repeat")


def test_two_copies_at_once_cannot_both_pass(enrolled):
    with ThreadPoolExecutor(4) as pool:
        replies = pool.map(lambda _: ok(enrolled.verify("john", probe("john"))), range(4))
    assert Counter(reply["reason"] for reply in replies) == {None: 1, "replay": 3}


def test_only_accepts_are_remembered(enrolled):
    ok(enrolled.identify(sentence(1)))
    assert ok(enrolled.verify("john", sentence(1), enrolment("john")[0]))["reason"] == "replay"
    assert ok(enrolled.verify("john", sentence(1)))["decision"] == "accept"


def test_a_new_profile_still_knows_old_recordings_until_the_subject_is_erased(enrolled):
    ok(enrolled.verify("john", probe("john")))
    ok(enrolled.enroll("john", sentence(1), sentence(2), override="replace"))
    for old in (probe("john"), enrolment("john")[0]):
        assert ok(enrolled.verify("john", old))["reason"] == "replay"
    ok(enrolled.delete("/subjects", "john"))
    ok(enrolled.enroll("john", *enrolment("john")))
    assert ok(enrolled.verify("john", probe("john")))["decision"] == "accept"


def test_a_clip_cannot_come_back_as_another_modality(enrolled):
    clips = map(sentence, (1, 2, 3))
    ok(enrolled.enroll("john", *clips, modality="nonverbal", override="add_modality"))
    assert ok(enrolled.verify("john", sentence(1)))["reason"] == "replay"


def test_a_recording_cut_into_scraps_is_known(enrolled):
    scraps = map(wav, np.array_split(samples(enrolment("john")[0]), 20))
    assert ok(enrolled.verify("john", *scraps))["reason"] == "replay"


def test_every_part_of_many_clips_is_remembered(enrolled):
    clips = [np.pad(samples(sentence(take)), (3 * RATE, 0)) for take in range(1, 7)]
    assert ok(enrolled.verify("john", *map(wav, clips)))["decision"] == "accept"
    for clip in clips[::2]:
        assert ok(enrolled.verify("john", wav(clip[-3 * RATE // 2 :])))["reason"] == "replay"


def test_a_sound_after_a_long_silence_passes_once(api):
    ok(api.enroll("john", *map(sentence, range(1, 6)), modality="nonverbal"))
    late = wav(np.pad(samples(sentence(7)), (140 * RATE, 0)))
    assert ok(api.verify("john", late, modality="nonverbal"))["decision"] == "accept"
    assert ok(api.verify("john", sentence(7), modality="nonverbal"))["reason"] == "replay"
