import os
import subprocess

import pytest
from hypothesis import settings

from tests.support import sounds
from tests.support.api import ok
from tests.support.deployment import PROGRAMS, Deployment
from tests.support.needs import RECORDINGS, ROOT, need
from tests.support.postgres import Postgres, find_postgres
from tests.support.running import running
from training.data.augment import at_speed

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
for name in [name for name in os.environ if name.startswith("EARMARK_") and "_TEST_" not in name]:
    del os.environ[name]


@pytest.fixture(scope="session")
def postgres():
    need(find_postgres(), "Postgres's initdb")
    with Postgres(durable=False) as server:
        yield server


@pytest.fixture(scope="session")
def recordings():
    need(RECORDINGS.is_dir(), "the public recordings, named by EARMARK_TEST_RECORDINGS")
    return RECORDINGS


@pytest.fixture(scope="module", params=["sqlite", "postgres"])
def new_deployment(request, tmp_path_factory):
    """Makes empty stores of one kind."""
    server = request.getfixturevalue("postgres") if request.param == "postgres" else None
    return lambda: Deployment(tmp_path_factory.mktemp("store"), server and server.new_database())


@pytest.fixture(scope="session")
def new_sqlite_deployment(tmp_path_factory):
    """Stands in for `new_deployment` where the kind of store makes no difference."""
    return lambda: Deployment(tmp_path_factory.mktemp("store"))


@pytest.fixture
def deployment(new_deployment):
    return new_deployment()


@pytest.fixture(scope="module")
def server(new_deployment):
    """Shared by a module's tests, which keep apart by each having a tenant."""
    with running(new_deployment()) as shared:
        yield shared


@pytest.fixture
def api(server):
    return server.api()


@pytest.fixture
def enrolled(api):
    """An admin whose tenant has john."""
    assert ok(api.enroll("john", *sounds.enrolment("john")))["status"] == "enrolled"
    return api


@pytest.fixture
def known_digits(enrolled, monkeypatch):
    """Every challenge asks for these, since what john's voice scores depends on the digits."""
    monkeypatch.setattr("secrets.randbelow", lambda _: 81_542)
    # The built-in model needs to have heard digits to know a voice by so little.
    sound = sounds.spoken("0123456789")
    slower = sounds.wav(at_speed(sound, round(1.03 * len(sound))))
    ok(enrolled.enroll("john", slower, override="add_unmatched"))
    return "081542"


@pytest.fixture(scope="session")
def downloaded():
    """Finds other makers' weights, which `make test-extras` fetches."""

    def find(name):
        file = ROOT / ".venv" / "test-weights" / name
        need(file.exists(), "`make test-extras`")
        return file

    return find


@pytest.fixture
def without_torch(tmp_path):
    (tmp_path / "blocked").mkdir()
    (tmp_path / "blocked" / "torch.py").write_text("raise ImportError('torch is not installed')")

    def run(*arguments, check=True):
        done = subprocess.run(
            [PROGRAMS / "earmark-train", *map(str, arguments)],
            env=os.environ | {"PYTHONPATH": str(tmp_path / "blocked")},
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    return run
