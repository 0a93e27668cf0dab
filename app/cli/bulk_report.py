"""Showing a bulk enrolment as it goes."""

import csv
import json
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, astuple, fields
from pathlib import Path

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from app.cli.bulk import Outcome
from app.cli.printing import for_spreadsheet, for_terminal

_ROWS_A_LINE = 1_000


def report(outcomes: Iterable[Outcome], total: int, as_json: bool, file: Path | None) -> bool:
    """True where no row was bad."""
    counts, clean, console = Counter[str](), True, Console(stderr=True)
    progress = Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        disable=not console.is_terminal,
        redirect_stdout=sys.stdout.isatty(),
    )
    with ExitStack() as stack:
        table = None
        if file:
            # Never over an existing file, which might be the manifest. The mark is for Excel.
            table = csv.writer(stack.enter_context(file.open("x", 1, "utf-8-sig", newline="")))
            table.writerow(field.name for field in fields(Outcome))
        stack.callback(lambda: print(_summary(counts, total), file=sys.stderr))
        for outcome in stack.enter_context(progress).track(outcomes, total, description="Rows"):
            counts[outcome.status] += 1
            clean &= not outcome.is_bad
            if table:
                table.writerow(map(for_spreadsheet, astuple(outcome)))
            for line in [json.dumps(asdict(outcome))] if as_json else _lines(outcome):
                print(for_terminal(line), flush=True)
            if not console.is_terminal and counts.total() % _ROWS_A_LINE == 0:
                print(_summary(counts, total), file=sys.stderr)
    return clean


def _lines(outcome: Outcome) -> Iterable[str]:
    if outcome.is_bad:
        yield f"{outcome.where}: {outcome.status} ({outcome.reason}): {outcome.detail}"
    if outcome.warning:
        yield f"{outcome.subject_id}: {outcome.warning}"


def _summary(counts: Counter[str], total: int) -> str:
    each = ", ".join(
        f"{count:,} {status.replace('_', ' ')}" for status, count in counts.most_common()
    )
    return f"{counts.total():,} of {total:,} rows done{each and ': '}{each}."
