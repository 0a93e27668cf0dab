"""A quick equal error rate on people held out of training, to compare recipes by."""

from collections import defaultdict
from collections.abc import Callable, Iterator

import numpy as np

from app.audio.units import Floats
from app.biometrics.profile import unit
from training.data.clips import RATE, Recordings
from training.evaluation.metrics import Curve, Scores

_PIECE = 11 * RATE // 4
_PIECES_PER_SESSION = 16
_PIECES_PER_TEMPLATE = 4


def held_out_eer(held_out: Recordings, embed: Callable[[Floats], Floats]) -> str:
    """`embed` takes a batch of pieces. Probes come from other sessions where there are any."""
    corpora = defaultdict(list)
    for person, (who, sessions) in enumerate(zip(held_out.people, held_out.stretches, strict=True)):
        for samples in (samples for samples in sessions if len(samples) >= 2 * _PIECE):
            count = min(_PIECES_PER_SESSION, len(samples) // _PIECE)
            starts = np.linspace(0, len(samples) - _PIECE, count).astype(int)
            pieces = np.stack([samples[start : start + _PIECE] for start in starts])
            corpora[who[0]].append((person, unit(embed(pieces.astype(np.float32)))))
    parts = []
    for corpus, embedded in corpora.items():
        scores, same = np.array(list(_trials(embedded))).T
        genuine, impostor = (
            Scores(scores[same == kind], np.zeros((1, len(scores)), np.intp)) for kind in (1, 0)
        )
        parts.append(f"EER on {corpus} {Curve(genuine, impostor).eer():.1%}")
    return "  ".join(parts)


def _trials(sessions: list[tuple[int, Floats]]) -> Iterator[tuple[float, bool]]:
    people = [person for person, _ in sessions]
    for person, enrolled in sessions:
        used = min(_PIECES_PER_TEMPLATE, len(enrolled) // 2)
        template = unit(enrolled[:used].mean(axis=0))
        for speaker, probes in sessions:
            if probes is not enrolled:
                yield from ((score, speaker == person) for score in probes @ template)
            elif people.count(person) == 1:
                yield from ((score, True) for score in probes[used:] @ template)
