import csv
import itertools
import json
import shutil
import signal
import subprocess
import unicodedata

import pytest

from tests.support import ears
from tests.support.api import ok
from tests.support.deployment import PROGRAMS
from tests.support.proxy import gateway
from tests.support.sounds import NAMES, SILENCE, VOICES, enrolment, john_says, probe, sentence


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
    for number in range(1, 10):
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
        "#N/A;9.opus;yes": ("failed", "bad_row"),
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
    assert earmark("enroll", folder, "--consent", "--report", report).returncode == 0
    added = report.read_text("utf-8-sig").removeprefix(written)
    assert [row[2] for row in csv.reader(added.splitlines())] == ["already_enrolled"] * 6
    report.write_text("path,person")
    assert earmark("enroll", folder, "--consent", "--report", report).returncode == 2
    assert report.read_text() == "path,person"


def test_ctrl_c_loses_no_warning(api, folder):
    ok(api.enroll("known", *enrolment("john")))
    for number in range(9):
        shutil.copytree(folder / "john", folder / str(number))

    def interrupting(path):
        if path == "/enroll" and next(enrolments) == 0:
            process.send_signal(signal.SIGINT)
        return "pass"

    enrolments = itertools.count()
    with gateway(api.url, interrupting) as url:
        command = [PROGRAMS / "earmark", "enroll", folder, "--consent", "--key", api.key]
        process = subprocess.Popen([*command, "--url", url], stdout=subprocess.PIPE, text=True)
        warned = [line.split(":")[0] for line in process.communicate(timeout=120)[0].splitlines()]
    assert process.returncode == 130
    assert [*sorted(warned), "known"] == ids_of(api)
    assert 1 <= len(warned) <= 4


@pytest.mark.parametrize(
    ("name", "heading", "answers"),
    [
        ("manifest.csv", "consent", ["", ""]),
        ("manifest.csv", "consent", [",yes", ",withdrawn"]),
        ("manifest.csv", "Consent given", [",no", ",no"]),
        ("People.CSV", "consent", [",no", ",no"]),
    ],
)
def test_nobody_is_enrolled_past_a_doubt_of_consent(earmark, api, folder, name, heading, answers):
    rows = [f"john/enroll-{take}.flac,john{said}" for take, said in enumerate(answers, 1)]
    (folder / name).write_text("\n".join([f"path,person,{heading}", *rows]))
    assert earmark("enroll", folder, "--consent").returncode in (1, 2)
    assert ids_of(api) == []


def test_nobody_in_a_tree_goes_unmentioned(earmark, api, folder, tmp_path):
    (folder / "john").symlink_to((folder / "john").rename(tmp_path / "elsewhere"))
    for clip in (folder / "cori").iterdir():
        clip.rename(clip.with_suffix(".bin"))
    done = earmark("enroll", folder, "--consent")
    assert (done.returncode, ids_of(api)) == (1, ["john", "ljspeech"])
    assert "cori: failed (bad_row): no file in it is named as audio" in done.stdout


def test_both_ears_are_enrolled_from_mono_captures(earmark, api, tmp_path):
    rows = ["path,person,side"]
    for (ear, side), fitting in itertools.product(enumerate(("left", "right")), range(3)):
        capture = ears.as_wav([ears.recording(1, fitting)[ear]])
        (tmp_path / f"{side}{fitting}.wav").write_bytes(capture)
        rows.append(f"{side}{fitting}.wav,a,{side}")
    (tmp_path / "manifest.csv").write_text("\n".join(rows))
    assert "6 enrolled" in earmark("enroll", tmp_path, "--consent", "--modality", "ear").stderr
    right = ears.as_wav([ears.recording(1, 3)[1]])
    assert ok(api.verify("a", right, side="right", modality="ear"))["decision"] == "accept"


def test_a_passphrase_is_added_to_a_profile_or_the_run_fails(earmark, enrolled, tmp_path):
    ok(enrolled.enroll("john", *map(john_says, ("phrase-4", "phrase-5")), override="add_unmatched"))
    (tmp_path / "john").mkdir()
    takes = [tmp_path / "john" / f"{take}.opus" for take in (1, 2, 3)]
    for take in takes:
        take.write_bytes(SILENCE if take.stem == "3" else john_says(f"phrase-{take.stem}"))
    assert earmark("enroll", "john", *takes, "--consent", "--passphrase").returncode == 3
    assert "3 failed" in earmark("enroll", tmp_path, "--consent", "--passphrase").stderr
    takes[2].write_bytes(john_says("phrase-3"))
    assert earmark("enroll", tmp_path, "--consent", "--passphrase").returncode == 0
    assert enrolled.subject("john")["profiles"][0]["passphrase"]


def test_a_likely_duplicate_is_named_in_a_gallery_too_large_to_decide(earmark, api, folder):
    for name in ("a", "b", "c"):
        ok(api.enroll(name, *enrolment("john")))
    ok(api.http.patch("/policy", json={"target_fmr": 2e-6}))
    assert "john: May be the subject " in earmark("enroll", folder, "--consent").stdout
