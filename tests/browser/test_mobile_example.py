import os
import subprocess
import sys
import time
from contextlib import suppress

import httpx
import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.needs import ROOT
from tests.support.postgres import free_port
from tests.support.running import running
from tests.support.sounds import RATE, spoken, wav


@pytest.fixture(scope="module")
def port():
    return free_port()


@pytest.fixture(scope="module")
def server(new_deployment, port):
    with running(new_deployment(), cors_origins=f"http://127.0.0.1:{port}") as server:
        yield server


@pytest.fixture
def bank(enrolled, port):
    command = [sys.executable, "examples/mobile/backend.py", "john", "--port", str(port)]
    settings = {"EARMARK_URL": enrolled.url, "EARMARK_API_KEY": enrolled.key}
    with (
        subprocess.Popen(command, cwd=ROOT, env=os.environ | settings) as process,
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as http,
    ):
        try:
            while process.poll() is None:
                with suppress(httpx.TransportError):
                    http.get("/")
                    break
                time.sleep(0.1)
            yield http
        finally:
            process.kill()


def test_a_payment_is_made_once_and_only_for_the_right_digits(page, microphone, bank, known_digits):
    def say(sound, then):
        page.get_by_role("button", name="I have said them").wait_for()
        page.wait_for_timeout(500 + 1000 * len(sound) / RATE + 800)
        microphone.will_hear(then)
        page.get_by_role("button", name="I have said them").click()

    silence, right, wrong = np.zeros(RATE), spoken(known_digits), spoken("937")
    page.goto(str(bank.base_url))
    microphone.will_hear(silence)
    with page.expect_response("**/payments") as begun:
        page.get_by_role("button", name="Pay").click()
    finish = f"/payments/{begun.value.json()['id']}"
    expect(page.get_by_text(known_digits)).to_be_visible()
    assert bank.post(finish).json() == {"status": "pending"}
    say(silence, then=right)
    expect(page.get_by_role("status")).to_contain_text("Nothing was heard")
    say(right, then=wrong)
    expect(page.get_by_role("status")).to_have_text("Paid.")
    assert bank.post(finish).status_code == 404

    page.get_by_role("button", name="Pay").click()
    say(wrong, then=silence)
    expect(page.get_by_role("status")).to_contain_text("Declined")


def test_someone_on_the_watchlist_is_not_paid(bank, enrolled, known_digits):
    listed = enrolled.request("/watchlist", [wav(spoken("9876543210" * 2))], label="case-1")
    assert enrolled.http.send(listed).is_success
    begun = bank.post("/payments", json={"amount": "10", "payee": "shop"}).json()
    answer = enrolled.using(begun["token"]).verify(None, wav(spoken(known_digits)))
    assert answer.json()["decision"] == "accept"
    assert bank.post(f"/payments/{begun['id']}").json() == {"status": "declined"}
