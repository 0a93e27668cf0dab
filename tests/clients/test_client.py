import ast
import sys
from datetime import datetime
from pathlib import Path
from typing import is_typeddict

import pytest

from app import client
from app.client import Earmark, EarmarkProblem
from app.flows.requests import ModalityName, Override
from tests.support.api import ok
from tests.support.proxy import gateway
from tests.support.running import running
from tests.support.sounds import VOICES, enrolment, probe, sentence


@pytest.fixture
def bank(api):
    with Earmark(api.url, f"{api.key}\n") as earmark:
        yield earmark


def in_turn(*fates):
    left = list(fates)
    return lambda _: left.pop(0) if left else "pass"


def test_it_imports_only_httpx():
    nodes = list(ast.walk(ast.parse(Path(client.__file__).read_text())))
    names = [one.name for node in nodes if isinstance(node, ast.Import) for one in node.names]
    names += [node.module for node in nodes if isinstance(node, ast.ImportFrom)]
    assert {name.partition(".")[0] for name in names} - sys.stdlib_module_names == {"httpx"}


def test_its_types_are_the_services(api):
    schemas = ok(api.get("/openapi.json"))["components"]["schemas"]
    replies = {
        name: kind
        for name, kind in vars(client).items()
        if is_typeddict(kind) and not name.endswith("Options")
    }
    assert len(replies) > 10
    for name, kind in replies.items():
        assert kind.__annotations__.keys() <= schemas[name]["properties"].keys()
    assert set(client.Modality.__args__) == set(ModalityName)
    assert set(client.Override.__args__) == set(Override)


@pytest.mark.parametrize("name", ["007", "a/../b?c#d %2F é."])
def test_a_subjects_whole_life(bank, name):
    assert bank.subject(name) is None
    files, evening = (
        sorted((VOICES / "john").glob("enroll*")),
        datetime.fromisoformat("2027-01-02 21:30Z"),
    )
    enrolled = bank.enroll(name, *files, consent=True, local_time=evening)
    assert (enrolled["status"], enrolled["times_lacking"]) == ("enrolled", ["day", "night"])
    assert bank.identify(probe("john"), among=[name, "nobody"])["subject_id"] == name
    assert bank.verify(name, fused_with={"voice": [probe("john")]})["decision"] == "accept"
    issued = bank.challenge(name)["challenge_id"]
    assert bank.verify(name, sentence(1), challenge_id=issued)["reason"] == "wrong_phrase"
    token = bank.mint_token(name, "verify", context="250.00")
    assert bank.read_token(token["id"])["context"] == "250.00"
    assert bank.subject(name)["failures"] == 1
    bank.erase(name)
    with pytest.raises(EarmarkProblem, match="unknown_subject"):
        bank.erase(name)


@pytest.mark.parametrize(
    ("who", "decision", "failures"), [("john", "accept", 0), ("cori", "reject", 1)]
)
def test_a_lost_reply_is_neither_a_replay_nor_a_second_failure(enrolled, who, decision, failures):
    with gateway(enrolled.url, in_turn("drop", 502)) as url, Earmark(url, enrolled.key) as bank:
        reply = bank.verify("john", probe(who))
    assert (reply["decision"], reply["repeated"]) == (decision, True)
    assert enrolled.subject("john")["failures"] == failures
    assert len(enrolled.audit(event="verify")) == 1


def test_an_erasure_whose_reply_was_lost_succeeds(enrolled):
    with gateway(enrolled.url, in_turn("drop")) as url, Earmark(url, enrolled.key) as bank:
        bank.erase("john")
        assert bank.subject("john") is None


@pytest.mark.parametrize(("fate", "tries"), [("drop", 2), (503, 2), (200, 1), (404, 1), (302, 1)])
def test_whatever_is_not_earmarks_answer_is_raised(enrolled, fate, tries):
    seen = []
    with (
        gateway(enrolled.url, lambda path: seen.append(path) or fate) as url,
        Earmark(url, enrolled.key, retries=1) as bank,
        pytest.raises(EarmarkProblem, match="unreachable"),
    ):
        bank.verify("john", probe("john"))
    assert len(seen) == tries


def test_it_waits_out_the_rate_limit_but_not_a_lock(deployment):
    with running(deployment, rate_limit=1, max_failures=1) as server:
        bank = Earmark(server.url, server.api().key)
        bank.enroll("john", *enrolment("john"), consent=True)
        assert bank.verify("john", probe("cori"))["decision"] == "reject"
        with pytest.raises(EarmarkProblem) as locked:
            bank.verify("john", probe("john"))
    assert (locked.value.code, locked.value.retry_after > 30) == ("locked", True)


def test_an_empty_value_never_loosens_a_check(bank):
    with pytest.raises(ValueError, match="among"):
        bank.identify(probe("john"), among=[])
    with pytest.raises(EarmarkProblem, match="challenge_id is empty"):
        bank.verify("john", probe("john"), challenge_id="")


def test_a_mangled_key_is_not_quoted(api):
    with pytest.raises(ValueError, match=r"^That is not an Earmark key\.$"):
        Earmark(api.url, "emk_secret\nmore")
