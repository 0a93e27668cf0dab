"""A gateway in front of a test's server, which can lose replies as real ones do."""

import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx


@contextmanager
def gateway(url, fate):
    """`fate(path)` is asked after the service has answered: `pass`, `drop`, or a page's status."""

    class Handler(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            reply = upstream.request(
                self.command, url + self.path, content=body, headers=dict(self.headers)
            )
            if (chosen := fate(self.path)) == "drop":
                return
            if chosen != "pass":
                reply = httpx.Response(chosen, html="<p>The gateway's own page</p>")
            self.send_response(reply.status_code)
            for header in reply.headers.items():
                self.send_header(*header)
            self.end_headers()
            self.wfile.write(reply.content)

        do_GET = do_POST = do_DELETE = relay

        def log_message(self, *_):
            pass

    with (
        httpx.Client(trust_env=False, timeout=60) as upstream,
        ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server,
    ):
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()
