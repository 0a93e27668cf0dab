"""Enrolling many subjects from a manifest or a tree.

The service is the only record of progress, so running it again goes on where it stopped.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from threading import Event
from typing import Literal, cast, get_args

from app.cli.phrases import warnings_in
from app.client import Earmark, EarmarkProblem, EnrollOptions, Enrolment, Modality, Side
from app.errors import Code, EarmarkError
from app.manifest import ROLES, Entry
from app.settings import MAX_BODY_BYTES, MAX_CLIPS

Status = Literal["enrolled", "already_enrolled", "skipped", "collecting", "failed"]
_YES = ("true", "yes", "y", "1")
# The next subject would fare no better.
_FATAL = {"unreachable", Code.UNAUTHENTICATED, Code.FORBIDDEN, Code.STORE_UNAVAILABLE}
# The form needs a little room too.
_MOST_BYTES = MAX_BODY_BYTES - (64 << 10)


@dataclass(frozen=True)
class Outcome:
    """What came of one row. `warning` is about its subject: a watchlist hit, or a duplicate."""

    where: str
    subject_id: str
    status: Status
    reason: str = ""
    detail: str = ""
    warning: str = ""

    @property
    def is_bad(self) -> bool:
        return self.status in ("failed", "collecting")


def enroll_all(
    earmark: Earmark,
    entries: Sequence[Entry],
    options: EnrollOptions,
    jobs: int,
    interrupted: Event,
) -> Iterator[Outcome]:
    """One outcome for each entry, as they come. One subject's requests go in order."""
    _require_plain_consent(entries[0].cells)
    by_subject: dict[str, list[Entry]] = defaultdict(list)
    for entry, barred in zip(entries, _barred(entries), strict=True):
        try:
            if entry.fault or barred:
                raise EarmarkError(entry.fault or barred)
            if why := _why_skipped(entry, options["modality"]):
                yield _outcome(entry, "skipped", detail=why)
            else:
                by_subject[entry.person].append(entry)
        except EarmarkError as error:
            yield _outcome(entry, "failed", "bad_row", str(error))

    subjects = (_Subject(earmark, own, options) for own in by_subject.values())
    yield from _in_parallel(subjects, jobs, interrupted)


def _in_parallel(
    subjects: Iterator["_Subject"], jobs: int, interrupted: Event
) -> Iterator[Outcome]:
    """However it stops, subjects under way are reported, since a rerun won't screen them again."""
    running: set[Future[list[Outcome]]] = set()
    stop: BaseException | None = None
    with ThreadPoolExecutor(jobs) as pool:
        while True:
            if not (stop := KeyboardInterrupt() if interrupted.is_set() else stop):
                running |= {
                    pool.submit(one.enroll) for one in islice(subjects, jobs - len(running))
                }
            if not running:
                break
            done, running = wait(running, return_when=FIRST_COMPLETED)
            for future in done:
                stop = stop or future.exception()
                yield from [] if future.exception() else future.result()
    if stop:
        raise stop


def _require_plain_consent(columns: Collection[str]) -> None:
    if "consent" not in columns and (unread := [name for name in columns if "consent" in name]):
        raise EarmarkError(
            f"The column {unread[0]!r} would be ignored. Name one consent, with yes or no."
        )


def _barred(entries: Sequence[Entry]) -> Iterator[str]:
    """For each entry, any fault that only shows beside the others."""
    owners: dict[tuple[Path, str], set[str]] = defaultdict(set)
    consents = {(one.person, one.cells.get("consent", "").lower()) for one in entries}
    withheld = {person: said for person, said in consents if said not in ("", *_YES)}
    # A call recording holds a person on each side.
    sounds = [(entry.path, entry.cells.get("channel", "").lower()) for entry in entries]
    for entry, sound in zip(entries, sounds, strict=True):
        owners[sound] |= {entry.person} - {""}
    for entry, sound in zip(entries, sounds, strict=True):
        if entry.person in withheld:
            yield f"a row gives this person's consent as {withheld[entry.person]!r}, not yes."
        else:
            yield "the file is listed for several people." if len(owners[sound]) > 1 else ""


def _why_skipped(entry: Entry, modality: str) -> str | None:
    """Raises where a cell is wrong."""
    _sides_of(entry)
    if entry.cells.get("consent") == "":
        raise EarmarkError("consent is empty.")
    if (own := entry.choice("modality", get_args(Modality))) not in ("", modality):
        return f"It is for --modality {own}."
    return "Its role is probe." if entry.choice("role", ROLES) == "probe" else None


def _sides_of(entry: Entry) -> EnrollOptions:
    cells = {column: entry.choice(column, get_args(Side)) for column in ("channel", "side")}
    return cast(EnrollOptions, {column: side for column, side in cells.items() if side})


def _outcome(entry: Entry, status: Status, reason: str = "", detail: str = "") -> Outcome:
    return Outcome(entry.where, entry.person, status, reason, detail)


class _Subject:
    """Nothing more is sent once it is enrolled, since a mismatch would count towards its lock."""

    def __init__(self, earmark: Earmark, entries: list[Entry], options: EnrollOptions) -> None:
        self._earmark, self._options, self._id = earmark, options, entries[0].person
        self._left, self._taken = entries, list[Entry]()
        self._outcomes: list[Outcome] = []
        self._warnings: list[str] = []

    def enroll(self) -> list[Outcome]:
        reply: Enrolment | None = None
        try:
            if self._is_enrolled():
                return [_outcome(entry, "already_enrolled") for entry in self._left]
            while self._left and not (reply and reply["status"] == "enrolled"):
                reply = self._send(self._left, self._options) or reply
            # One ear can't vouch for the other, but the manifest can.
            while other_ear := self._of_an_ear_not_taken():
                self._send(other_ear, self._options | {"override": "add_unmatched"})
        except EarmarkProblem as problem:
            if problem.code in _FATAL:
                raise
            self._warnings += warnings_in(problem.problem)
            self._settle(self._taken + self._left, "failed", problem.code, problem.detail)
        else:
            if reply and reply["status"] == "collecting":
                self._settle(self._taken, "collecting", Code.TOO_LITTLE_SOUND, reply["advice"])
            else:
                self._settle(self._taken, "enrolled")
            self._settle(self._left, "skipped", detail="The subject was enrolled without it.")
        warning = " ".join(dict.fromkeys(self._warnings))
        return [replace(self._outcomes[0], warning=warning), *self._outcomes[1:]]

    def _is_enrolled(self) -> bool:
        if self._options.get("override") in ("replace", "add_unmatched"):
            return False
        subject, wanted = self._earmark.subject(self._id), (self._options["modality"], "enrolled")
        return any(
            (one["modality"], one["status"]) == wanted
            and (one["passphrase"] or not self._options.get("passphrase"))
            for one in (subject["profiles"] if subject else [])
        )

    def _of_an_ear_not_taken(self) -> list[Entry]:
        ears = self._options["modality"] == "ear"
        taken = [_sides_of(entry) for entry in self._taken]
        return [entry for entry in self._left if ears and _sides_of(entry) not in taken]

    def _send(self, waiting: list[Entry], options: EnrollOptions) -> Enrolment | None:
        """None where a clip had to be dropped, and so nothing was stored."""
        sides = _sides_of(waiting[0])
        if not (batch := self._batch(sides)):
            return None
        entries, clips = zip(*batch, strict=True)
        try:
            reply = self._earmark.enroll(self._id, *clips, consent=True, **options | sides)
        except EarmarkProblem as problem:
            if "clip" not in problem.problem:
                raise
            self._drop(
                entries[problem.problem["clip"] - 1],
                problem.code,
                problem.detail.partition(": ")[2],
            )
            return None
        self._warnings += warnings_in(reply)
        spoilt = options.get("passphrase") and any(clip["reason"] for clip in reply["clips"])
        for entry, clip in zip(entries, reply["clips"], strict=True):
            if clip["verdict"] == "retry":
                self._drop(entry, clip["reason"] or "", clip["advice"] or "")
            elif spoilt:
                self._drop(entry, Code.PASSPHRASE_UNUSABLE, "Another saying can't be judged.")
            else:
                self._left.remove(entry)
                self._taken.append(entry)
        return reply

    def _batch(self, sides: EnrollOptions) -> list[tuple[Entry, bytes]]:
        """As many clips of these sides as one request holds."""
        batch, room = [], _MOST_BYTES
        for entry in [one for one in self._left if _sides_of(one) == sides][:MAX_CLIPS]:
            try:
                if (size := entry.path.stat().st_size) > _MOST_BYTES:
                    self._drop(entry, Code.TOO_LARGE, f"It is over {MAX_BODY_BYTES >> 20} MiB.")
                elif size <= room:
                    batch.append((entry, entry.path.read_bytes()))
                    room -= size
            except OSError as error:
                self._drop(entry, "bad_row", f"{error.strerror}.")
        return batch

    def _drop(self, entry: Entry, reason: str, detail: str) -> None:
        self._left.remove(entry)
        self._settle([entry], "failed", reason, detail)

    def _settle(
        self, entries: list[Entry], status: Status, reason: str = "", detail: str = ""
    ) -> None:
        self._outcomes += [_outcome(entry, status, reason, detail) for entry in entries]
