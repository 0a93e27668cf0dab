"""Which people train, validate, calibrate and test."""

import hashlib
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace

from app.errors import EarmarkError
from app.manifest import Row

FEWEST_TRAIN_PEOPLE = 3
FEWEST_CALIBRATION_PEOPLE = 8


def by_corpus(rows: Sequence[Row]) -> dict[str, list[Row]]:
    corpora = defaultdict(list)
    for row in rows:
        corpora[row.corpus].append(row)
    return corpora


def by_person(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """The rows of one corpus."""
    people = defaultdict(list)
    for row in rows:
        people[row.person].append(row)
    return people


def in_split(rows: Sequence[Row], split: str) -> list[Row]:
    """The rows of that split. A corpus that names no splits is taken whole."""
    divided = {row.corpus for row in rows if row.split}
    chosen = [row for row in rows if row.split == split or row.corpus not in divided]
    if not chosen:
        raise EarmarkError(
            f"There are no {split} people in {', '.join(sorted(divided))}. "
            "Mark some in the manifest's `split` column, or leave that column out."
        )
    return chosen


def with_splits(rows: Sequence[Row]) -> list[Row]:
    """Make people with no split train, and set a quarter aside where nobody calibrates."""
    rows = [replace(row, split=row.split or "train") for row in rows]
    if not any(row.split == "calibration" for row in rows):
        people = sorted({row.who for row in rows if row.split == "train"}, key=_shuffled)
        aside = set(people[: max(FEWEST_CALIBRATION_PEOPLE, len(people) // 4)])
        rows = [replace(row, split="calibration") if row.who in aside else row for row in rows]
    counts = Counter({row.who: row.split for row in rows}.values())
    if counts["train"] < FEWEST_TRAIN_PEOPLE or counts["calibration"] < FEWEST_CALIBRATION_PEOPLE:
        raise EarmarkError(
            f"A bundle needs {FEWEST_TRAIN_PEOPLE} train people and {FEWEST_CALIBRATION_PEOPLE} "
            f"others for calibration. The data gives {counts['train']} and {counts['calibration']}."
        )
    return rows


def with_roles(rows: list[Row], fewest: int = 0) -> list[Row]:
    """Without roles, a person's first session enrols, or the first half of their only one.

    Later clips join it until it has the `fewest` that enrol, so long as one is left to probe.
    """
    if any(row.role for row in rows):
        return [replace(row, role=row.role or "probe") for row in rows]
    first = [row for row in rows if row.session == rows[0].session]
    enrolling = set(first if len(first) < len(rows) else first[: (len(first) + 1) // 2])
    for row in rows[:-1]:
        enrolling |= {row} if len(enrolling) < fewest else set()
    return [replace(row, role="enroll" if row in enrolling else "probe") for row in rows]


def hold_out(
    rows: Sequence[Row], count: int, fewest_clips: int = 21
) -> tuple[list[Row], list[Row]]:
    """Divide into training and validation rows.

    Up to `count` people of each corpus validate, and at most a third of those who can. People
    with several sessions are the fair test; failing those, people with several clips.
    """
    held: set[tuple[str, str]] = set()
    for corpus, corpus_rows in by_corpus(rows).items():
        people = by_person(corpus_rows)
        able = [name for name, own in people.items() if len({row.session for row in own}) > 1]
        able = able or [name for name, own in people.items() if len(own) >= fewest_clips]
        chosen = sorted(((corpus, name) for name in able), key=_shuffled)
        if min(count, len(able) // 3) > 2:
            held.update(chosen[: min(count, len(able) // 3)])
    return [row for row in rows if row.who not in held], [row for row in rows if row.who in held]


def _shuffled(who: tuple[str, str]) -> bytes:
    return hashlib.sha256(repr(who).encode()).digest()
