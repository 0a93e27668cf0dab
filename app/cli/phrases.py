"""The service's replies, in plain words."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from app.client import Enrolment, Identification, Screening, Verification


def enrolment(reply: Enrolment, clips: Sequence[Path]) -> Iterator[str]:
    holds = f"{reply['subject_id']} has {reply['seconds']:.1f} s of sound."
    yield f"{reply['status']}: {holds} {reply['advice']}"
    for path, clip in zip(clips, reply["clips"], strict=True):
        if clip["verdict"] != "ok":
            yield f"{path} was not used ({clip['reason'] or clip['verdict']}). {clip['advice']}"
    yield from warnings_in(reply)
    if (others := reply["duplicates"]) and others["reason"] not in (None, "not_judged"):
        yield f"An enrolment under another id could not be ruled out ({others['reason']})."


def verification(reply: Verification) -> Iterator[str]:
    score = reply["score"]
    against = "" if score is None else f"score {score:.2f}, threshold {reply['threshold']:.2f}."
    yield f"{_decision(reply)}: {against} {reply['advice'] or ''}".replace("  ", " ").strip()
    yield from warnings_in(reply)


def identification(reply: Identification) -> Iterator[str]:
    among = f"{reply['subject_id'] or 'nobody'}, at a threshold of {reply['threshold']:.2f}."
    yield f"{_decision(reply)}: {reply['advice'] or among}"
    for one in reply["candidates"]:
        score = "locked" if one["score"] is None else f"{one['score']:.2f}"
        yield f"{score:>8}  {one['subject_id']}"


def warnings_in(reply: Mapping[str, Any]) -> Iterator[str]:
    for member, found, name in (
        ("watchlist", "the watchlist's", "label"),
        ("duplicates", "the subject", "subject_id"),
    ):
        screening: Screening | None = reply.get(member)
        if screening and screening["hits"]:
            likeness = "Sounds like" if screening["status"] == "hit" else "May be"
            names = ", ".join(str(hit.get(name)) for hit in screening["hits"])
            yield f"{likeness} {found} {names}."
        elif screening and screening["status"] == "undecided" and member == "watchlist":
            yield f"The watchlist could not be checked ({screening['reason']})."


def _decision(reply: Verification | Identification) -> str:
    return f"{reply['decision']} ({reply['reason']})" if reply["reason"] else reply["decision"]
