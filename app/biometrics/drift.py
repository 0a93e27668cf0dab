"""Keeping a profile up with a voice that changes, and with a newer encoder."""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta
from enum import StrEnum
from itertools import pairwise

from app.biometrics.bundle import Bundle
from app.biometrics.profile import (
    Embedding,
    Profile,
    Successor,
    distinct,
    each_part,
    new_to,
    parts_heard,
)

# How far above the threshold an accept must be to teach anything.
CONFIDENCE = 1.0
MAX_LEARNED = 16
_OCCASION = timedelta(hours=1)
_LEARNED_PER_OCCASION = 3
# So that one false accept can't become the whole enrolment.
_OCCASIONS_TO_MOVE = 3


class TimeOfDay(StrEnum):
    DAY = "day"
    EVENING = "evening"
    NIGHT = "night"


def time_of_day(embedding: Embedding) -> TimeOfDay | None:
    if (hour := embedding.local_hour) is None:
        return None
    if 6 <= hour < 17:
        return TimeOfDay.DAY
    return TimeOfDay.EVENING if 17 <= hour < 23 else TimeOfDay.NIGHT


def times_lacking(embeddings: Sequence[Embedding]) -> list[TimeOfDay]:
    covered = {time_of_day(embedding) for embedding in embeddings}
    return [time for time in TimeOfDay if time not in covered]


def occasions(embeddings: Sequence[Embedding]) -> int:
    """How many separate sittings the embeddings come from."""
    times = sorted(one.heard_at for one in embeddings if one.heard_at)
    return bool(times) + sum(later - earlier >= _OCCASION for earlier, later in pairwise(times))


def teaches(
    bundle: Bundle, profile: Profile, probe: Embedding, score: float, threshold: float
) -> bool:
    """Each part of the probe must also pass on the enrolment alone.

    So small steps can't add up to a stranger, and one ear can't bring a stranger's other in.
    """
    if score < threshold + CONFIDENCE:
        return False
    enrolment = bundle.matcher.template(profile.enrolled) if profile.learned else profile.template
    parts = each_part(probe, bundle.modality.parts)
    return bool(bundle.scores([enrolment], parts).min() >= threshold)


def with_learned(bundle: Bundle, profile: Profile, probe: Embedding) -> Profile | None:
    """None where this occasion has taught enough, or the audio is already in the profile."""
    learned = profile.learned
    recent = [one for one in learned if _same_occasion(one, probe)]
    if len(recent) >= _LEARNED_PER_OCCASION or not new_to(profile.embeddings, [probe]):
        return None
    learned.append(probe.model_copy(update={"origin": "learned"}))
    if len(learned) > MAX_LEARNED:
        # The oldest of the best-covered time of day goes, so that a rare night is remembered.
        [(commonest, _)] = Counter(map(time_of_day, learned)).most_common(1)
        del learned[[time_of_day(one) for one in learned].index(commonest)]
    return bundle.matcher.profile(profile.enrolled + learned, profile)


def towards(newer: Bundle, profile: Profile, pieces: Sequence[Embedding]) -> tuple[Profile, bool]:
    """Add pieces that `newer` embedded. True where the profile is now one of `newer`'s."""
    space, started = newer.space, profile.successor
    earlier = started.embeddings if started and started.space == space else []
    if any(_same_occasion(one, pieces[0]) for one in earlier):
        return profile, False
    gathered = distinct([*earlier, *pieces])
    if occasions(gathered) >= _OCCASIONS_TO_MOVE and newer.modality.needed(gathered).nothing:
        moved = newer.matcher.profile(gathered, profile)
        had, has = (parts_heard([one.template], newer.modality.parts) for one in (profile, moved))
        if (has >= had).all():
            return moved, True
    successor = Successor(space=space, embeddings=gathered[-newer.modality.most_embeddings :])
    return profile.model_copy(update={"successor": successor}), False


def _same_occasion(one: Embedding, other: Embedding) -> bool:
    return bool(one.heard_at and other.heard_at and abs(other.heard_at - one.heard_at) < _OCCASION)
