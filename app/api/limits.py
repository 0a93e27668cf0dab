"""Bounds on what one worker takes on. Past them it refuses, and nothing queues without end."""

import asyncio
import contextvars
import time
from collections import Counter, deque
from collections.abc import AsyncIterator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import TypeVar

from starlette.requests import ClientDisconnect, Request

from app.errors import Code, Problem
from app.flows.service import Caller
from app.settings import MAX_BODY_BYTES, Settings

T = TypeVar("T")
# However steadily it trickles, an upload ends after this many timeouts.
_TIMEOUTS_PER_UPLOAD = 12


def overloaded() -> Problem:
    return Problem(Code.OVERLOADED, "The service is too busy. Try again shortly.", retry_after=1)


class Pool:
    """Threads for blocking work, behind a bounded queue. Used from the event loop only."""

    def __init__(self, threads: int, queue: int) -> None:
        self._executor = ThreadPoolExecutor(threads)
        self._room = threads + queue

    async def run(self, work: Callable[[], T]) -> T:
        if not self._room:
            raise overloaded()
        self._room -= 1
        try:
            context = contextvars.copy_context()
            return await asyncio.wrap_future(self._executor.submit(context.run, work))
        finally:
            self._room += 1

    def close(self) -> None:
        self._executor.shutdown()


class RateLimit:
    """Used from the event loop only. The `limits` package would start a thread for each request."""

    def __init__(self, per_second: int) -> None:
        self._limit, self._until = per_second, 0.0
        self._hits: Counter[str] = Counter()

    def hit(self, who: str) -> None:
        if (now := time.monotonic()) >= self._until:
            self._until, self._hits = now + 1, Counter()
        self._hits[who] += 1
        if self._hits[who] > self._limit:
            detail = f"The limit is {self._limit} requests a second on each worker."
            raise Problem(Code.RATE_LIMITED, detail, retry_after=1)


class Bodies:
    """Reads request bodies into memory, all under one budget of bytes."""

    def __init__(self, settings: Settings) -> None:
        self._budget, self._timeout = settings.upload_budget, settings.upload_timeout
        self._held: Counter[str] = Counter()

    @asynccontextmanager
    async def read(
        self, request: Request, caller: Caller, limit: int
    ) -> AsyncIterator[deque[bytes]]:
        too_large = Problem(Code.TOO_LARGE, f"This route takes a body of at most {limit:,} bytes.")
        if int(request.headers.get("content-length", 0)) > limit:
            raise too_large
        # No one tenant, and no one phone, can take the whole budget.
        shares = {"all": self._budget, caller.tenant.id: max(self._budget * 3 // 4, MAX_BODY_BYTES)}
        shares |= {caller.token.id: MAX_BODY_BYTES} if caller.token else {}
        chunks: deque[bytes] = deque()
        size = 0
        try:
            async with self._deadline() as extend:
                async for chunk in request.stream():
                    size += len(chunk)
                    self._held.update(dict.fromkeys(shares, len(chunk)))
                    if size > limit:
                        raise too_large
                    if chunk and any(self._held[who] > share for who, share in shares.items()):
                        raise overloaded()
                    chunks.append(chunk)
                    extend()
            yield chunks
        finally:
            self._held -= Counter(dict.fromkeys(shares, size))
            chunks.clear()

    @asynccontextmanager
    async def _deadline(self) -> AsyncIterator[Callable[[], None]]:
        clock = asyncio.get_running_loop().time
        latest = clock() + _TIMEOUTS_PER_UPLOAD * self._timeout
        try:
            async with asyncio.timeout(self._timeout) as timeout:
                yield lambda: timeout.reschedule(min(clock() + self._timeout, latest))
        except TimeoutError:
            raise Problem(Code.UPLOAD_TIMEOUT, "The upload stalled or was too slow.") from None
        except ClientDisconnect:
            raise Problem(Code.MALFORMED_REQUEST, "The client left during the upload.") from None
