"""Timing whole requests from outside the service."""

import re
import time
from collections import defaultdict
from pathlib import Path

import numpy as np

from benchmarks.tables import show

WAV = ("wav", "pcm_s16le", 16_000)


class Stopwatch:
    def __init__(self):
        self.times = defaultdict(list)

    def send(self, label, api, request, counts=lambda reply: reply.is_success):
        """The body is ready before the clock starts. Only replies that `counts` are kept."""
        request.read()
        started = time.perf_counter()
        reply = api.http.send(request)
        took = 1000 * (time.perf_counter() - started)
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
