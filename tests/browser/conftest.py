"""Real Chromium, with a file for its microphone."""

import shutil

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.needs import need
from tests.support.sounds import RATE, encode

expect.set_options(timeout=30_000)


class Microphone:
    def __init__(self, file):
        self.file = file

    def will_hear(self, sound):
        """Chromium reads the file afresh for each recording. Returns how many ms to wait."""
        padded = np.pad(sound, RATE // 2).astype(np.float32)
        self.file.write_bytes(encode(padded, "wav", "pcm_s16le", 48_000))
        return 1000 * len(padded) / RATE + 300


@pytest.fixture(scope="module")
def new_deployment(new_sqlite_deployment):
    return new_sqlite_deployment


@pytest.fixture(scope="module")
def microphone(tmp_path_factory):
    return Microphone(tmp_path_factory.mktemp("microphone") / "sound.wav")


@pytest.fixture(scope="module")
def browser(microphone):
    chromium = need(shutil.which("chromium") or shutil.which("google-chrome"), "Chromium")
    options = [
        "--use-fake-ui-for-media-stream",
        "--use-fake-device-for-media-stream",
        f"--use-file-for-fake-audio-capture={microphone.file}%noloop",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=options)


@pytest.fixture
def page(browser):
    """The test fails if the page throws, breaks its policy or asks for anything from outside."""
    page, faults = browser.new_page(locale="en-GB"), []
    page.on("pageerror", faults.append)
    page.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line))
    page.route(
        lambda url: not url.startswith("http://127.0.0.1:"),
        lambda route: (faults.append(route.request.url), route.abort()),
    )
    yield page
    page.close()
    assert faults == []
