"""Timing whole requests from outside the service."""

import http.client
import re
import time
from collections import defaultdict
from pathlib import Path

import httpx
import numpy as np

from benchmarks.tables import show

WAV = ("wav", "pcm_s16le", 16_000)


class Wire:
    """A kept-alive connection. httpx would add half a millisecond of its own to each request."""

    def __init__(self, port):
        self._connection = http.client.HTTPConnection("127.0.0.1", port)

    def send(self, request):
        target = request.url.raw_path.decode()
        self._connection.request(request.method, target, request.content, dict(request.headers))
        reply = self._connection.getresponse()
        return reply.status, reply.read()


class Stopwatch:
    def __init__(self):
        self.times, self._wires = defaultdict(list), {}

    def send(self, label, request, counts=lambda reply: reply.is_success):
        """The body is ready before the clock starts. Only replies that `counts` are kept."""
        if request.url.port not in self._wires:
            self._wires[request.url.port] = Wire(request.url.port)
        request.read()
        started = time.perf_counter()
        status, content = self._wires[request.url.port].send(request)
        took = 1000 * (time.perf_counter() - started)
        reply = httpx.Response(status, content=content)
        self.times[label] += [took] * counts(reply)
        return reply

    def median(self, label):
        return np.median(self.times[label])

    def report(self):
        show("Request", "Count", "Median ms", "p99 ms")
        for label, times in self.times.items():
            assert times, f"no request counted for {label}"
            show(label, len(times), f"{np.median(times):.1f}", f"{np.percentile(times, 99):.1f}")
        self.times.clear()


def accepted(reply):
    return reply.json().get("decision") == "accept"


def megabytes(server):
    """Resident, on Linux."""
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmRSS:\s*(\d+)", status)[1]) * 1024 / 1e6
