import json
import os
import re
import subprocess

import pytest

from app.errors import Code
from tests.support.api import ok
from tests.support.needs import ROOT, need
from tests.support.sounds import VOICES

GENERATOR = ROOT / ".venv" / "generator" / "bin"
PROGRAM = """
import sys
from earmark_client import AuthenticatedClient, models
from earmark_client.api.administration import search_audit
from earmark_client.api.recognition import enroll, identify, verify
from earmark_client.api.subjects import erase_subject
from earmark_client.api.tokens import mint_token
from earmark_client.types import File

client = AuthenticatedClient(sys.argv[1], sys.argv[2])
clips = lambda *names: [File(open(name, "rb"), name) for name in names]
both = clips("enroll-1.flac", "enroll-2.flac")
verification = lambda name: models.VerifyBody(subject_id=name, audio=clips("probe.wav"))
enrolment = models.EnrollBody(subject_id="a/b", audio=both, consent=True)
print(enroll.sync(client=client, body=enrolment).status)
search = models.IdentifyBody(audio=clips("probe.wav"), among=["a/b", "c"])
print(identify.sync(client=client, body=search).subject_id)
verdict = verify.sync(client=client, body=verification("a/b"))
print(verdict.decision, verdict.score > verdict.threshold)
print(verify.sync(client=client, body=verification("nobody")).code)
asked = models.TokenRequest(subject_id="a/b", action=models.TokenRequestAction.VERIFY)
print(len(mint_token.sync(client=client, body=asked).challenge.digits))
print(search_audit.sync(client=client, event=models.Event.VERIFY).items[0].outcome)
print(erase_subject.sync_detailed("a/b", client=client).status_code.value)
"""


@pytest.fixture
def document(api):
    return ok(api.get("/openapi.json"))


def operations_in(document):
    return [operation for path in document["paths"].values() for operation in path.values()]


def test_operation_ids_are_short_and_unique(document):
    ids = [operation["operationId"] for operation in operations_in(document)]
    assert len(set(ids)) == len(ids)
    assert all(re.fullmatch(r"[a-z]+(_[a-z]+){0,2}", name) for name in ids)


def test_every_problem_has_an_example_on_a_route_that_gives_it(document):
    shown = {
        (example["value"]["code"], int(status))
        for operation in operations_in(document)
        for status, reply in operation["responses"].items()
        if int(status) >= 400
        for example in reply["content"]["application/problem+json"]["examples"].values()
    }
    # No route gives this one: it is the answer where there is no route.
    assert shown == {(code, code.status) for code in Code if code != Code.METHOD_NOT_ALLOWED}
    assert document["components"]["schemas"]["Code"]["enum"] == list(Code)


def test_a_generated_client_works(document, api, tmp_path):
    need(GENERATOR.is_dir(), "`make test-extras`")
    (tmp_path / "openapi.json").write_text(json.dumps(document))
    overrides = {"content_type_overrides": {"audio/wav": "application/octet-stream"}}
    (tmp_path / "own.json").write_text(json.dumps(overrides))

    def run(*command, folder):
        settings = {"PATH": str(GENERATOR), "PYTHONPATH": str(tmp_path)}
        done = subprocess.run(
            command, cwd=folder, env=os.environ | settings, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    options = [
        "--path",
        "openapi.json",
        "--meta",
        "none",
        "--config",
        "own.json",
        "--fail-on-warning",
    ]
    run("openapi-python-client", "generate", *options, folder=tmp_path)
    printed = run("python", "-c", PROGRAM, api.url, api.key, folder=VOICES / "john")
    assert printed.splitlines() == [
        "enrolled",
        "a/b",
        "accept True",
        "unknown_subject",
        "6",
        "accept",
        "204",
    ]
