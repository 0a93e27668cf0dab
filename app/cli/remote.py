"""`enroll`, `verify` and `identify`, which call a running service."""

import json
import signal
import sys
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, NoReturn

import httpx
import typer

from app.cli import phrases
from app.cli.printing import for_terminal
from app.client import Earmark, EarmarkProblem, EnrollOptions, Modality, Override, Side
from app.errors import EarmarkError

EXIT_CODES = (
    "Exit codes: 0 accept, match or enrolled; 1 reject, no match, or some rows failed; "
    "2 wrong usage or input; 3 record again, or more; 4 refused by the service; 5 no answer."
)
_BY_OUTCOME = {"accept": 0, "match": 0, "enrolled": 0, "retry": 3, "collecting": 3}
_NO, _BAD_INPUT, _REFUSED, _NO_ANSWER = 1, 2, 4, 5
_LOCAL = "http://127.0.0.1:8000"

Url = Annotated[str, typer.Option(envvar="EARMARK_URL", help="The service's address.")]
Key = Annotated[
    str, typer.Option(envvar="EARMARK_API_KEY", help="Prefer the variable: others can see options.")
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the whole reply, as JSON.")]
Clips = Annotated[list[Path], typer.Argument(help="Audio files, which make one probe.")]
ModalityOption = Annotated[Modality, typer.Option(case_sensitive=False)]
Channel = Annotated[
    Side | None, typer.Option(case_sensitive=False, help="The subject's side of a call recording.")
]
Ear = Annotated[
    Side | None, typer.Option(case_sensitive=False, help="Which ear a mono capture is of.")
]
Fmr = Annotated[float | None, typer.Option(help="A false-match rate stricter than the tenant's.")]
LocalTime = Annotated[str | None, typer.Option(help="The time where the person is, as 21:30.")]


def enroll(
    who: Annotated[str, typer.Argument(help="A subject's id or, with no clips, a folder or CSV.")],
    clips: Annotated[list[Path] | None, typer.Argument(help="The subject's audio files.")] = None,
    *,
    consent: Annotated[bool, typer.Option("--consent", help="Each person has agreed.")] = False,
    modality: ModalityOption = "voice",
    override: Annotated[Override | None, typer.Option(case_sensitive=False)] = None,
    passphrase: Annotated[
        bool, typer.Option("--passphrase", help="The clips are three sayings of a phrase.")
    ] = False,
    channel: Channel = None,
    side: Ear = None,
    local_time: LocalTime = None,
    report: Annotated[
        Path | None, typer.Option(help="For a folder or CSV: a CSV to add each row's outcome to.")
    ] = None,
    jobs: Annotated[int, typer.Option(min=1, max=64, help="Subjects to send at once.")] = 4,
    as_json: AsJson = False,
    url: Url = _LOCAL,
    key: Key,
) -> None:
    """Enrol one subject, or everyone in a person/clip tree or a CSV. Run it again to resume."""
    options = EnrollOptions(
        modality=modality,
        override=override,
        passphrase=passphrase,
        channel=channel,
        side=side,
        local_time=local_time,
    )
    with _calling(url, key, as_json) as earmark:
        if not consent:
            raise EarmarkError("Ask each person first, then add --consent.")
        if clips and report:
            raise EarmarkError("--report is for a folder or a CSV.")
        if clips:
            reply = earmark.enroll(who, *clips, consent=True, **options)
            spoilt = not reply["seconds_added"] and any(one["reason"] for one in reply["clips"])
            _finish(
                reply,
                "retry" if spoilt else reply["status"],
                phrases.enrolment(reply, clips),
                as_json,
            )

        from app.cli import bulk, bulk_report
        from app.manifest import read_entries

        entries = read_entries(Path(who))
        outcomes = bulk.enroll_all(earmark, entries, options, jobs, _first_interrupt())
        if not bulk_report.report(outcomes, len(entries), as_json, report):
            raise typer.Exit(_NO)


def verify(
    subject_id: str,
    clips: Clips,
    *,
    modality: ModalityOption = "voice",
    challenge_id: Annotated[str | None, typer.Option(help="What the clips answer.")] = None,
    passphrase: Annotated[
        bool, typer.Option("--passphrase", help="The clip must be the subject's passphrase.")
    ] = False,
    target_fmr: Fmr = None,
    channel: Channel = None,
    side: Ear = None,
    local_time: LocalTime = None,
    as_json: AsJson = False,
    url: Url = _LOCAL,
    key: Key,
) -> None:
    """Is this the subject?"""
    with _calling(url, key, as_json) as earmark:
        reply = earmark.verify(
            subject_id,
            *clips,
            modality=modality,
            challenge_id=challenge_id,
            passphrase=passphrase,
            target_fmr=target_fmr,
            channel=channel,
            side=side,
            local_time=local_time,
        )
    _finish(reply, reply["decision"], phrases.verification(reply), as_json)


def identify(
    clips: Clips,
    *,
    modality: ModalityOption = "voice",
    top_k: Annotated[int, typer.Option(help="How many candidates to list.")] = 5,
    among: Annotated[list[str] | None, typer.Option(help="Search only these. May repeat.")] = None,
    target_fmr: Fmr = None,
    channel: Channel = None,
    side: Ear = None,
    as_json: AsJson = False,
    url: Url = _LOCAL,
    key: Key,
) -> None:
    """Who is this?"""
    with _calling(url, key, as_json) as earmark:
        reply = earmark.identify(
            *clips,
            modality=modality,
            top_k=top_k,
            among=among,
            target_fmr=target_fmr,
            channel=channel,
            side=side,
        )
    _finish(reply, reply["decision"], phrases.identification(reply), as_json)


def _first_interrupt() -> threading.Event:
    """Set by Ctrl-C, so that work under way can end and be reported. A second one stops at once."""
    interrupted = threading.Event()

    def note(*_: object) -> None:
        interrupted.set()
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    signal.signal(signal.SIGINT, note)
    return interrupted


@contextmanager
def _calling(url: str, key: str, as_json: bool) -> Iterator[Earmark]:
    try:
        with Earmark(url, key) as earmark:
            yield earmark
    except EarmarkProblem as error:
        silent = error.code == "unreachable"
        hint = " Is it running at that --url?" if silent else ""
        _fail(error.problem, f"{error}{hint}", _NO_ANSWER if silent else _REFUSED, as_json)
    except (EarmarkError, OSError, ValueError, httpx.InvalidURL) as error:
        _fail({"code": "bad_input", "detail": str(error)}, str(error), _BAD_INPUT, as_json)


def _fail(problem: Mapping[str, object], message: str, code: int, as_json: bool) -> NoReturn:
    if as_json:
        print(json.dumps(problem))
    print(f"Error: {for_terminal(message)}", file=sys.stderr)
    raise typer.Exit(code)


def _finish(reply: object, outcome: str, lines: Iterable[str], as_json: bool) -> NoReturn:
    print(json.dumps(reply) if as_json else "\n".join(map(for_terminal, lines)))
    raise typer.Exit(_BY_OUTCOME.get(outcome, _NO))
