"""Showing a bulk enrolment as it goes."""

import csv
import json
import os
import sys
from collections import Counter
from collections.abc import Iterable
from contextlib import ExitStack
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import TextIO

from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from app.cli.bulk import Outcome
from app.cli.printing import for_spreadsheet, for_terminal
from app.errors import EarmarkError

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
        table = csv.writer(stack.enter_context(_opened(file))) if file else None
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


def _opened(file: Path) -> TextIO:
    """A resumed run adds to its report. Any other file, which might be the manifest, is left."""
    header = ",".join(field.name for field in fields(Outcome)) + "\r\n"
    # The byte-order mark is for Excel.
    opened = file.open("a+", 1, "utf-8-sig", "replace", newline="")
    opened.seek(0)
    if not (first := opened.readline()):
        opened.write(header)
    elif first != header:
        opened.close()
        raise EarmarkError(f"{file} exists, and is not a report. Name another.")
    opened.seek(0, os.SEEK_END)
    return opened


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
