"""`earmark serve`."""

import gc
import os
import signal
import socket
import sys
import tempfile
from typing import TYPE_CHECKING

import uvicorn

from app.errors import EarmarkError
from app.flows.models import current_bundles
from app.flows.service import Service
from app.flows.start import first_admin_key, open_service
from app.logs import configure_logs
from app.settings import read_settings

if TYPE_CHECKING:
    from fastapi import FastAPI

_GRACE_SECONDS = 25


def serve(host: str, port: int, workers: int) -> None:
    # Before a new store spends its one showing of the admin key.
    _require_free(host, port)
    service = open_service(read_settings())
    models = current_bundles(service)
    address = f"[{host}]" if ":" in host else host
    print(f"Earmark is starting on http://{address}:{port} (try /console and /docs)")
    print(f"Store: {service.database}")
    print(f"Models: {', '.join(model.label for model in models)}")
    if any(model.spec.name == "voice-cnn-dsc" for model in models):
        print("For far fewer voice errors, run: earmark models pull campplus")
    if key := first_admin_key(service):
        print(f"Admin key, shown only now: {key}")
    sys.stdout.flush()
    service.database.close()

    # uvicorn ends by raising the signal that stopped it, which must still unwind this block.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(0))
    with tempfile.TemporaryDirectory(prefix="earmark-metrics-") as folder:
        if workers > 1:
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = folder
        uvicorn.run(
            f"{__name__}:{worker_app.__name__}" if workers > 1 else lambda: worker_app(service),
            factory=True,
            host=host,
            port=port,
            workers=workers,
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=False,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=_GRACE_SECONDS,
            timeout_worker_healthcheck=30,
        )


def worker_app(service: Service | None = None) -> "FastAPI":
    from app.api.application import create_app

    configure_logs()
    app = create_app(service or open_service(read_settings()))
    # A full collection would otherwise walk every imported module, in the middle of a request.
    gc.collect()
    gc.freeze()
    return app


def _require_free(host: str, port: int) -> None:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        socket.create_server((host, port), family=family).close()
    except OSError as error:
        raise EarmarkError(f"Can't listen on {host}, port {port}: {error.strerror}.") from error
