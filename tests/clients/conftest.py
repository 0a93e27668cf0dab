import os
import subprocess

import pytest

from tests.support.deployment import PROGRAMS
from tests.support.sounds import VOICES


@pytest.fixture(scope="module")
def new_deployment(new_sqlite_deployment):
    return new_sqlite_deployment


@pytest.fixture
def earmark(api):
    """Runs the command line against the test's tenant, from the example voices' folder."""

    def run(*arguments, url=api.url, key=api.key):
        return subprocess.run(
            [PROGRAMS / "earmark", *map(str, arguments)],
            env=os.environ | {"EARMARK_URL": url, "EARMARK_API_KEY": key},
            cwd=VOICES,
            capture_output=True,
            text=True,
            timeout=120,
        )

    return run
