import csv
import json
import shutil
import unicodedata

import pytest

from tests.support.api import ok
from tests.support.proxy import gateway
from tests.support.sounds import NAMES, SILENCE, VOICES, enrolment, probe, sentence


@pytest.fixture
def folder(tmp_path):
    return shutil.copytree(VOICES, tmp_path / "calls", ignore=shutil.ignore_patterns("probe*"))


def ids_of(api):
    return sorted(one["subject_id"] for one in ok(api.get("/subjects"))["items"])


def outcomes(done):
    rows = [json.loads(line) for line in done.stdout.splitlines()]
    return {int(row["where"].split()[-1]): (row["status"], row["reason"]) for row in rows}


def test_a_tree_from_a_mac(earmark, api, folder):
    (folder / "cori").rename(folder / unicodedata.normalize("NFD", "Zoë"))
    (folder / "john").rename(folder / "007")
    for stray in (".DS_Store", "007/._enroll-1.flac", "007/Thumbs.db"):
        (folder / stray).write_bytes(b"\0\5\26\7")
    done = earmark("enroll", folder, "--consent")
    assert (done.returncode, done.stdout) == (0, "")
    assert done.stderr == "6 of 6 rows done: 6 enrolled.\n"
    assert ids_of(api) == ["007", "Zoë", "ljspeech"]
    assert ok(api.verify("007", probe("john")))["decision"] == "accept"


def test_each_bad_row_is_reported_and_the_rest_go_in(earmark, api, folder):
    (folder / "silence.wav").write_bytes(SILENCE)
    (folder / "page.wav").write_text("<html>")
    for number in range(1, 9):
        (folder / f"{number}.opus").write_bytes(sentence(number))
    ok(api.delete("/subjects", "opted out", opt_out=True))
    rows = {
        r"007;john\enroll-1.flac;TRUE": ("enrolled", ""),
        "007;page.wav;yes": ("failed", "unsupported_audio"),
        "007;missing.wav;yes": ("failed", "bad_row"),
        "007;silence.wav;yes": ("failed", "no_signal"),
        "007;john/enroll-2.flac;yes": ("enrolled", ""),
        "short;1.opus;yes": ("collecting", "too_little_sound"),
        "pair;cori/enroll-1.flac;yes": ("failed", "several_people"),
        "pair;cori/enroll-2.flac;yes": ("failed", "several_people"),
        "pair;ljspeech/enroll-1.flac;yes": ("failed", "several_people"),
        "pair;ljspeech/enroll-2.flac;yes": ("failed", "several_people"),
        "unwilling;2.opus;yes": ("failed", "bad_row"),
        "unwilling;3.opus;No": ("failed", "bad_row"),
        "unasked;4.opus;": ("failed", "bad_row"),
        "opted out;5.opus;yes": ("failed", "opted_out"),
        "1,23457E+15;6.opus;yes": ("failed", "bad_row"),
        "one;7.opus;yes": ("failed", "bad_row"),
        "other;7.opus;yes": ("failed", "bad_row"),
        "..;8.opus;yes": ("failed", "invalid_request"),
    }
    saved = "\r\n".join(["Customers, March", "", "Subject_ID;Path;Consent", *rows, ";;"])
    (folder / "list.csv").write_text(saved, "utf-8-sig", newline="")
    done = earmark("enroll", folder / "list.csv", "--consent", "--json")
    assert done.returncode == 1
    assert outcomes(done) == dict(enumerate(rows.values(), 4))
    assert ids_of(api) == ["007", "short"]


def test_it_resumes_and_sends_nothing_to_a_finished_profile(earmark, api, folder):
    enrolments = []

    def fails_after_one(path):
        enrolments.extend([path] * (path == "/enroll"))
        return 200 if len(enrolments) > 1 else "pass"

    with gateway(api.url, fails_after_one) as url:
        stopped = earmark("enroll", folder, "--consent", "--jobs", 1, url=url)
    assert (stopped.returncode, stopped.stderr.startswith("2 of 6 rows done")) == (5, True)
    (folder / "cori" / "stranger.wav").write_bytes(probe("john"))
    again = earmark("enroll", folder, "--consent")
    assert again.stderr == "7 of 7 rows done: 5 already enrolled, 2 enrolled.\n"
    assert ids_of(api) == sorted(NAMES)
    assert (len(api.audit(event="enroll")), api.subject("cori")["failures"]) == (3, 0)


def test_more_clips_than_a_request_holds(earmark, api, folder):
    for number in range(40):
        (folder / "john" / f"a-{number}.wav").write_bytes(SILENCE)
    assert "40 failed, 6 enrolled" in earmark("enroll", folder, "--consent").stderr
    assert api.subject("john")["profiles"][0]["status"] == "enrolled"


def test_a_report_has_every_row_and_no_formula(earmark, api, folder, tmp_path):
    ok(api.enroll("known", *enrolment("john")))
    for name, formula in zip(NAMES, ("=1+1", "@SUM(A1)", "-2+3"), strict=True):
        (folder / name).rename(folder / formula)
    report = tmp_path / "report.csv"
    done = earmark("enroll", folder, "--consent", "--report", report)
    assert done.stdout == "=1+1: Sounds like the subject known.\n"
    written = report.read_text("utf-8-sig")
    ids = [row["subject_id"] for row in csv.DictReader(written.splitlines())]
    assert sorted(ids) == sorted(["'=1+1", "'@SUM(A1)", "'-2+3"] * 2)
    assert earmark("enroll", folder, "--consent", "--report", report).returncode == 2
    assert report.read_text("utf-8-sig") == written
