import json
import socket
import struct
import time
from contextlib import contextmanager

import numpy as np
import pytest

from app.settings import MAX_BODY_BYTES
from tests.support.api import ok, problem
from tests.support.deployment import Deployment
from tests.support.running import paused_in_inference, running
from tests.support.sounds import RATE, encode, enrolment, probe

MULTIPART = "multipart/form-data; boundary=b"


@contextmanager
def started_upload(server, key, length, route="/verify"):
    """A request whose headers are sent, and whose body is up to the test."""
    with socket.create_connection(("127.0.0.1", server.port), timeout=20) as connection:
        head = f"POST {route} HTTP/1.1\r\nHost: test\r\nAuthorization: Bearer {key}\r\n"
        connection.sendall(
            f"{head}Content-Type: {MULTIPART}\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        yield connection


def code_of(connection):
    received = b""
    while not received.endswith(b"}"):
        received += connection.recv(9999) or pytest.fail("closed without a reply")
    return json.loads(received.partition(b"\r\n\r\n")[2])["code"]


@pytest.mark.parametrize("route", ["/verify", "/keys"])
def test_a_stranger_is_refused_before_any_body_is_sent(server, route):
    with started_upload(server, "emk_wrong", 1000, route) as connection:
        assert code_of(connection) == "unauthenticated"


@pytest.mark.parametrize(("route", "length"), [("/verify", MAX_BODY_BYTES + 1), ("/keys", 100_000)])
def test_a_body_past_the_limit_is_refused_unread(server, api, route, length):
    with started_upload(server, api.key, length, route) as connection:
        assert code_of(connection) == "too_large"


def test_a_body_of_no_stated_length_is_counted(api):
    body = (bytes(1 << 20) for _ in range(65))
    reply = api.http.post("/verify", content=body, headers={"Content-Type": MULTIPART})
    assert problem(reply) == "too_large"


def test_the_limits_on_clips_and_minutes_span_the_request(enrolled):
    five_minutes = encode(np.zeros(300 * RATE, np.float32), "flac", "flac", RATE)
    assert ok(enrolled.verify("john", five_minutes, five_minutes))["reason"] == "no_signal"
    assert problem(enrolled.verify("john", *[five_minutes] * 2, probe("john"))) == "audio_too_long"
    assert ok(enrolled.verify("john", *[probe("john")] * 32))["decision"] == "accept"
    assert problem(enrolled.verify("john", *[probe("john")] * 33)) == "too_many_clips"


def test_a_bad_clip_is_named_and_nothing_is_stored(api):
    reply = api.enroll("john", *enrolment("john"), b"%PDF-1.7 not sound")
    assert problem(reply) == "unsupported_audio"
    assert reply.json()["detail"].startswith("Clip 3: ")
    assert problem(api.get("/subjects", "john")) == "unknown_subject"


def test_a_large_upload_never_touches_the_disk(enrolled, monkeypatch):
    monkeypatch.setattr("tempfile.tempdir", "/no/such/folder")
    padded = probe("john") + b"JUNK" + struct.pack("<I", 5 << 20) + bytes(5 << 20)
    assert ok(enrolled.verify("john", padded))["decision"] == "accept"


def test_malformed_requests_name_their_fault(enrolled):
    whole = enrolled.request("/verify", [probe("john")], subject_id="john")
    body, kind = whole.read(), whole.headers["Content-Type"]

    def send(content, content_type=kind):
        return enrolled.http.post(
            "/verify", content=content, headers={"Content-Type": content_type}
        )

    assert problem(send(body[:-200])) == problem(send(b"junk")) == "malformed_request"
    assert problem(send(body, "multipart/form-data")) == "malformed_request"
    assert problem(send(b"{}", "application/json")) == "unsupported_media_type"
    assert problem(send(body.replace(b"john", b"j\xf6hn"))) == "invalid_request"
    assert "audio" in send(body.replace(b'"audio"', b'"file"')[:400] + body[-60:]).json()["detail"]
    assert problem(enrolled.verify(["john", "cori"], probe("john"))) == "invalid_request"
    assert "target_far" in enrolled.verify("john", probe("john"), target_far=1e-4).json()["detail"]
    assert problem(enrolled.identify(probe("john"), top_k=101)) == "invalid_request"
    assert problem(enrolled.get("/nowhere")) == "not_found"
    assert problem(enrolled.get("/verify")) == "method_not_allowed"
    assert enrolled.subject("john")["failures"] == 0


def test_a_stalled_upload_times_out(tmp_path):
    with (
        running(Deployment(tmp_path), upload_timeout=0.3) as server,
        started_upload(server, server.api().key, 1000) as connection,
    ):
        connection.sendall(b"--b\r\n")
        assert code_of(connection) == "upload_timeout"
        assert connection.recv(1) == b""


@pytest.mark.parametrize("whose", ["everyone's", "a tenant's"])
def test_bodies_in_flight_share_a_budget(tmp_path, whose):
    budget = MAX_BODY_BYTES if whose == "everyone's" else 100 << 20
    with running(Deployment(tmp_path), upload_budget=budget) as server:
        api, other, large = server.api(), server.api(), bytes(30 << 20)

        def eventually(code):
            deadline = time.monotonic() + 8
            while problem(api.identify(large)) != code:
                assert time.monotonic() < deadline

        with started_upload(server, api.key, MAX_BODY_BYTES) as hog:
            hog.sendall(bytes(60 << 20))
            # Asking while the hog is still being read could get the hog refused instead.
            held, deadline = server.worker.bodies._held, time.monotonic() + 8
            while held["all"] < 60 << 20 and time.monotonic() < deadline:
                time.sleep(0.01)
            assert problem(api.identify(large)) == "overloaded"
            assert (problem(other.identify(large)) == "overloaded") == (whose == "everyone's")
        eventually("unsupported_audio")


def test_overload_is_refused_while_the_event_loop_keeps_answering(tmp_path):
    with running(Deployment(tmp_path), threads=1, queue=0) as server:
        api = server.api()
        with paused_in_inference(api.identify, probe("john")) as first:
            refused = api.identify(probe("john"))
            assert (problem(refused), refused.headers["Retry-After"]) == ("overloaded", "1")
            ok(api.get("/ready"))
            assert not first.done()
        ok(first.result())
        ok(api.identify(probe("john")))


@pytest.mark.parametrize("name", ["challenge_id", "passphrase", "target_fmr"])
def test_an_empty_field_does_not_turn_its_check_off(enrolled, name):
    assert problem(enrolled.verify("john", probe("john"), **{name: ""})) == "invalid_request"
    assert problem(enrolled.identify(probe("john"), among="")) == "invalid_request"
