"""Each speaker's clips, dealt into enrolment occasions in three states, and probes."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from app.manifest import Row
from training.data.channels import Rng
from training.data.splits import by_person

# How many occasions enrol in the usual state, a second and a third.
Protocol = tuple[int, int, int]
MOST: Protocol = (3, 1, 1)
NEVER_ENROLLED = len(MOST)


@dataclass(frozen=True)
class Speaker:
    """`states` numbers each probe's: 0 to 2 as in a protocol, or `NEVER_ENROLLED`."""

    occasions: list[list[list[Row]]]
    probes: list[Row]
    states: list[int]

    def enrolling(self, protocol: Protocol) -> list[Row]:
        held = zip(self.occasions, protocol, strict=True)
        return [row for own, count in held for occasion in own[:count] for row in occasion]


def state_of(row: Row) -> str:
    return row.state or row.session


def speakers(rows: Sequence[Row], clips: int, rng: Rng) -> list[Speaker]:
    """Those of one corpus who can give occasions of `clips` clips, most probes first."""
    marked = Counter(state_of(row) for row in rows if row.role == "enroll")
    common = Counter(map(state_of, rows))
    # One order for everyone, or a classifier could tell people apart by their states.
    order = sorted(common, key=lambda state: (-marked[state], -common[state], state))
    dealt = [
        _deal([own[at] for at in rng.permutation(len(own))], order, clips)
        for own in by_person(rows).values()
    ]
    return sorted(filter(None, dealt), key=lambda speaker: -len(speaker.probes))


def _deal(rows: list[Row], order: list[str], clips: int) -> Speaker | None:
    held = Counter(map(state_of, rows))
    states = [state for state in order if held[state] >= clips][: len(MOST)]
    if len(states) < len(MOST) or held[states[0]] < MOST[0] * clips:
        return None
    occasions: list[list[list[Row]]] = []
    enrolling: list[Row] = []
    for state, count in reversed(list(zip(states, MOST, strict=True))):
        # Sentences that already enrol come first, which leaves the most to probe with.
        said = {row.text for row in enrolling}
        own = sorted(
            (row for row in rows if state_of(row) == state), key=lambda row: row.text not in said
        )
        enrolling += own[: count * clips]
        occasions.insert(0, [own[at * clips : (at + 1) * clips] for at in range(count)])
    said = {row.text for row in enrolling} - {""}
    probes = [row for row in rows if row not in enrolling and row.text not in said]
    numbers = {state: number for number, state in enumerate(states)}
    own_states = [numbers.get(state_of(row), NEVER_ENROLLED) for row in probes]
    return Speaker(occasions, probes, own_states) if probes else None
