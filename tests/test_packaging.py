"""Installs and the README's commands, as a newcomer meets them."""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from tests.support.api import ok
from tests.support.deployment import PROGRAMS, Deployment
from tests.support.needs import ROOT, need
from tests.support.sounds import enrolment, probe


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The working tree as a repository of its own."""
    folder = tmp_path_factory.mktemp("repository")
    ignored = [line.strip("/") for line in (ROOT / ".gitignore").read_text().split()]
    shutil.copytree(
        ROOT, folder, ignore=shutil.ignore_patterns(".git", *ignored), dirs_exist_ok=True
    )
    run("git", "init", folder)
    run("git", "add", ".", cwd=folder)
    run(
        "git",
        "-c",
        "user.name=test",
        "-c",
        "user.email=test@test",
        "commit",
        "-m",
        "all",
        cwd=folder,
    )
    return folder


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_outside_the_checkout_migrates_and_serves(repository, tmp_path, source):
    target = f"git+{repository.as_uri()}"
    if source == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", tmp_path, repository)
        [target] = tmp_path.glob("*.whl")
        assert "training/evaluation/report.html" in zipfile.ZipFile(target).namelist()
    # The dependencies are borrowed from this environment, but not its link to the checkout.
    run(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    [packages] = (tmp_path / "venv").glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    python = tmp_path / "venv" / "bin" / "python"
    run(
        python,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--ignore-installed",
        target,
    )
    assert run(python, "-c", "import app; print(app.__file__)", cwd=tmp_path).startswith(
        str(packages)
    )

    deployment = Deployment(tmp_path)
    deployment.programs = python.parent
    deployment.run("migrate")
    key = deployment.new_key()
    with deployment.serving() as server:
        ok(server.api(key).enroll("john", *enrolment("john")))
        assert ok(server.api(key).verify("john", probe("john")))["decision"] == "accept"
        assert server.api().get("/console/main.js").is_success


def test_the_readmes_requests_work_three_times_on_one_store(tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    [script] = [block for block in blocks if "/enroll" in block]
    deployment = Deployment(tmp_path)
    with deployment.serving() as server:
        [key] = re.findall(r"emk_\w+", server.output)
        script = script.replace("http://127.0.0.1:8000", server.url)
        for _ in range(3):
            printed = run("bash", "-ec", script, cwd=ROOT, env=os.environ | {"KEY": key})
            outcomes = re.findall(r'"(?:status|decision)":"(?!clear)(\w+)"', printed)
            assert outcomes == ["enrolled", "accept", "reject", "match"]
        assert ok(server.api(key).get("/subjects"))["items"] == []


def test_make_writes_secrets_once_and_compose_accepts_them(repository):
    plugin = (
        shutil.which("docker")
        and not subprocess.run(["docker", "compose", "version"], capture_output=True).returncode
    )
    compose = ["docker", "compose"] if plugin else [need(shutil.which("docker-compose"), "Compose")]
    assert subprocess.run([*compose, "config"], cwd=repository, capture_output=True).returncode
    run("make", ".env", cwd=repository)
    secrets = dict(line.split("=", 1) for line in (repository / ".env").read_text().split())
    run("make", ".env", cwd=repository)
    resolved = run(*compose, "config", cwd=repository)
    assert f"earmark:{secrets['POSTGRES_PASSWORD']}@postgres" in resolved
    assert secrets["EARMARK_MASTER_KEY"] in resolved
    assert (repository / ".env").stat().st_mode & 0o077 == 0


def test_the_clients_page_works_as_it_is_written(tmp_path):
    page = (ROOT / "docs" / "clients.md").read_text()
    [program] = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    [script] = [one for one in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if "verify" in one]
    shutil.copy(ROOT / "app" / "client.py", tmp_path / "earmark_client.py")
    deployment = Deployment(tmp_path)
    key = deployment.new_key("backend")
    with deployment.serving() as server:
        settings = {"KEY": key, "EARMARK_API_KEY": key, "EARMARK_URL": server.url}
        paths = {"PYTHONPATH": str(tmp_path), "PATH": f"{PROGRAMS}:{os.environ['PATH']}"}
        options = {"cwd": ROOT, "env": os.environ | settings | paths}
        program = program.replace("http://127.0.0.1:8000", server.url)
        assert run(sys.executable, "-c", program, **options) == "accept\n"
        assert '"decision": "match"' in run("bash", "-ec", script, **options)


def test_the_manuals_links_lead_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
        return {re.sub(r"[^\w -]", "", one.lower()).replace(" ", "-") for one in headings}

    for page in [ROOT / "README.md", ROOT / "examples" / "README.md", *ROOT.glob("docs/*.md")]:
        for file, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / file if file else page
            assert target.exists(), (page, file)
            assert not anchor or anchor in anchors(target), (page, file, anchor)
