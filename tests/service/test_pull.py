import functools
import http.server
import threading

import pytest

from app.biometrics.kit import KITS
from tests.support.api import ok
from tests.support.deployment import Deployment
from tests.support.running import running
from tests.support.sounds import enrolment, probe

CHECKPOINT = "campplus_cn_en_common.pt"


@pytest.fixture
def hub(tmp_path):
    """Serves the test's folder, behind a redirect as the real hub does."""

    class Hub(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if not self.path.startswith("/repo"):
                return super().do_GET()
            self.send_response(302)
            self.send_header("Location", self.path.removeprefix("/repo"))
            return self.end_headers()

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Hub, directory=tmp_path)
    ) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://127.0.0.1:{server.server_port}/repo"
        server.shutdown()


def test_the_kit_holds_no_weights():
    assert sum(file.stat().st_size for file in (KITS / "campplus").iterdir()) < 2_500_000


def test_a_pulled_model_serves_at_once_beside_the_old_one(deployment, hub, tmp_path, downloaded):
    (tmp_path / CHECKPOINT).symlink_to(downloaded(CHECKPOINT))
    with running(deployment) as server:
        api = server.api()
        ok(api.enroll("john", *enrolment("john")))
        deployment.run("models", "pull", "campplus", "--url", f"{hub}/{CHECKPOINT}")
        assert ok(api.enroll("cori", *enrolment("cori")))["model"].startswith("campplus@")
        assert ok(api.verify("cori", probe("cori")))["decision"] == "accept"
        assert ok(api.verify("cori", probe("ljspeech")))["decision"] == "reject"
        for name in ("john", "cori"):
            assert ok(api.identify(probe(name)))["subject_id"] == name


def test_a_local_checkpoint_can_become_a_folder_to_preload(tmp_path, downloaded):
    deployment = Deployment(tmp_path)
    deployment.run(
        "models",
        "pull",
        "campplus",
        "--checkpoint",
        downloaded(CHECKPOINT),
        "--out",
        "image/campplus",
    )
    assert not (tmp_path / "data").exists()
    deployment.run("migrate")
    assert deployment.run("models", "list", preload_dir="image").stdout.startswith("campplus@")


def test_anything_but_the_checkpoint_installs_nothing(hub, tmp_path):
    (tmp_path / "other.pt").write_bytes(b"PK\x03\x04 other weights")
    for name, cause in (("other.pt", "SHA-256"), ("missing.pt", "--checkpoint FILE")):
        done = Deployment(tmp_path).run(
            "models", "pull", "campplus", "--url", f"{hub}/{name}", check=False
        )
        assert done.returncode == 1
        assert cause in done.stderr
    assert not (tmp_path / "data").exists()
