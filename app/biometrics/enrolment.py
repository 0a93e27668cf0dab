"""Keeping a profile to one person."""

from collections.abc import Iterator, Sequence
from itertools import compress

import numpy as np

from app.audio.units import Mask, Seconds
from app.biometrics.bundle import Bundle
from app.biometrics.profile import Embedding, Profile, each_part, pooled, unit, vectors_of
from app.biometrics.scorer import Scorer

# Less sound than this can't be told from a stranger's, and weighs little in a template.
_SMALLEST_SIDE: Seconds = 1.5
_ODDEST, _CUTS = 5, 5


def is_one_person(bundle: Bundle, embeddings: Sequence[Embedding]) -> bool:
    least = bundle.spec.one_person_score
    return not least or agreement(bundle, embeddings) >= least


def matching(
    bundle: Bundle, profile: Profile, offered: Sequence[Embedding], threshold: float
) -> list[Embedding]:
    """What a finished profile may take: nothing, unless the clips together would verify.

    A piece, or an ear, that doesn't nearly match alone is left out, so that the subject's can't
    carry a stranger's in.
    """
    enrolment, together = bundle.matcher.template(profile.enrolled), pooled(offered)
    if not bundle.score(enrolment, together) >= threshold:
        return []

    def trimmed(piece: Embedding) -> Embedding | None:
        parts = each_part(piece, bundle.modality.parts)
        kept = vectors_of(parts)[bundle.scores([enrolment], parts)[0] >= threshold - 1]
        return piece.model_copy(update={"vector": unit(kept.sum(axis=0))}) if len(kept) else None

    return list(filter(None, map(trimmed, offered))) or list(filter(None, [trimmed(together)]))


def agreement(scorer: Scorer, embeddings: Sequence[Embedding]) -> float:
    """The lowest score between two sides into which the embeddings can be divided."""
    seconds = np.array([embedding.seconds for embedding in embeddings])
    lowest = np.inf
    for side in _divisions(embeddings):
        if min(seconds[side].sum(), seconds[~side].sum()) >= _SMALLEST_SIDE:
            one, others = (
                pooled(list(compress(embeddings, side))),
                list(compress(embeddings, ~side)),
            )
            if scorer.matcher.parts_shared(others, [one]).any():
                lowest = min(lowest, scorer.score_against(others, one))
    return float(lowest)


def _divisions(embeddings: Sequence[Embedding]) -> Iterator[Mask]:
    """The oddest embeddings against the rest, then cuts of the axis on which they differ most."""
    count, vectors = len(embeddings), vectors_of(embeddings)
    centred = vectors - vectors.mean(axis=0)
    yield from np.eye(count, dtype=bool)[np.argsort(-np.linalg.norm(centred, axis=1))[:_ODDEST]]
    places = np.linalg.eigh(centred @ centred.T).eigenvectors[:, -1]
    ranks = places.argsort().argsort()
    widest = np.argsort(-np.diff(np.sort(places))[1:-1])[:_CUTS]
    for cut in widest + 2:
        # The larger side is the template.
        yield (ranks < cut) == (2 * cut <= count)
