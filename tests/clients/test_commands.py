"""`earmark enroll`, `verify` and `identify`."""

import json

import pytest

from tests.support.api import ok
from tests.support.proxy import gateway
from tests.support.sounds import SILENCE, enrolment


def test_the_exit_code_tells_the_outcome(earmark, tmp_path):
    (silence := tmp_path / "silence.wav").write_bytes(SILENCE)
    for arguments, code, words in [
        ("enroll 007 john/enroll-1.flac", 2, "add --consent"),
        (f"enroll 007 john/enroll-1.flac {silence} --consent", 3, "silence.wav was not used"),
        ("enroll 007 john/enroll-2.flac --consent", 0, "enrolled: 007 has 11."),
        ("verify 007 john/probe.wav --modality Voice", 0, "accept: score"),
        ("verify 007 john/probe.wav", 1, "reject (replay)"),
        (f"verify 007 {silence}", 3, "retry (no_signal): Nothing was heard"),
        ("verify 7 john/probe.wav", 4, "unknown_subject"),
        ("verify 007 missing.wav", 2, "missing.wav"),
        ("identify john/probe.wav", 0, "match: 007"),
        ("identify cori/probe.wav", 1, "no_match (below_threshold)"),
        ("enroll john/probe.wav --consent", 2, "whose it is"),
    ]:
        done = earmark(*arguments.split())
        assert (done.returncode, words in done.stdout + done.stderr) == (code, True), done


def test_json_is_alone_on_standard_output(earmark, enrolled):
    assert json.loads(earmark("verify", "john", "cori/probe.wav", "--json").stdout)["score"] < 3
    refused = earmark("identify", "john/probe.wav", "--json", key="emk_wrong")
    assert (refused.returncode, json.loads(refused.stdout)["code"]) == (4, "unauthenticated")


@pytest.mark.parametrize("scheme", ["http://", ""])
def test_no_answer_is_not_a_rejection(earmark, enrolled, scheme):
    with gateway(enrolled.url, lambda _: 200) as url:
        done = earmark("verify", "john", "john/probe.wav", url=url.replace("http://", scheme))
    assert (done.returncode, done.stdout) == (5, "")


def test_warnings_are_shown_and_their_text_is_not_obeyed(earmark, api):
    ok(api.watch("case \x9b2J", *enrolment("john")))
    printed = earmark("enroll", "x", "john/enroll-1.flac", "john/enroll-2.flac", "--consent").stdout
    assert r"Sounds like the watchlist's case \x9b2J." in printed
