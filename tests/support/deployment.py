"""A store, and real `earmark` processes that use it."""

import base64
import os
import secrets
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support.api import Api
from tests.support.postgres import free_port

PROGRAMS = Path(sys.executable).parent


def new_master_key():
    return base64.b64encode(secrets.token_bytes(32)).decode()


class Deployment:
    def __init__(self, folder, database_url=None):
        self.folder, self.programs = folder, PROGRAMS
        self.settings = {"data_dir": folder / "data"}
        if database_url:
            self.settings |= {"database_url": database_url, "master_key": new_master_key()}

    def environment(self, **settings):
        outside = {name: value for name, value in os.environ.items() if "EARMARK_" not in name}
        own = self.settings | settings
        return outside | {f"EARMARK_{name.upper()}": str(value) for name, value in own.items()}

    def run(self, *arguments, check=True, **settings):
        done = subprocess.run(
            [self.programs / "earmark", *map(str, arguments)],
            env=self.environment(**settings),
            cwd=self.folder,
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def new_key(self, role="admin", tenant="default"):
        done = self.run("keys", "create", "--name", "test", "--role", role, "--tenant", tenant)
        return done.stdout.removesuffix("\n")

    @contextmanager
    def serving(self, workers=1, wait=True, **settings):
        server = Server(self, workers, settings)
        try:
            yield server.wait() if wait else server
        finally:
            server.kill()


class Server:
    def __init__(self, deployment, workers, settings):
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self._output = deployment.folder / f"server-{self.port}.log"
        options = ["--port", str(self.port), "--workers", str(workers)]
        with self._output.open("w") as output:
            self.process = subprocess.Popen(
                [deployment.programs / "earmark", "serve", *options],
                env=deployment.environment(**settings) | {"TMPDIR": str(deployment.folder)},
                cwd=deployment.folder,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )

    @property
    def output(self):
        return self._output.read_text()

    def wait(self):
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError), self.api().http as http:
                if http.get("/ready").is_success:
                    return self
            time.sleep(0.03)
        raise AssertionError(f"The server didn't start:\n{self.output}")

    def api(self, key=None):
        return Api(self.url, key)

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
