"""What enrolling, verifying and identifying come to."""

from datetime import datetime
from typing import Generic, Literal, TypeVar

from pydantic import BaseModel, Field

from app.audio.quality import Retry
from app.biometrics.drift import TimeOfDay
from app.biometrics.spec import GoodProbe
from app.errors import Code

T = TypeVar("T")
_SCORE = "-log10 of the chance that an impostor scores this high: 3 is 1 in 1,000."
_EXTRAPOLATED = "The threshold is past what the model's calibration measured."

Veto = Literal["replay", "wrong_phrase"]
VETO_ADVICE = {
    "replay": "That recording was used before. Record a new clip.",
    "wrong_phrase": "Those were not the words that were asked for. Say only them, clearly.",
}


class Hit(BaseModel):
    id: str = Field(description="The watchlist entry's id, or the other subject's `ref`.")
    label: str | None = None
    subject_id: str | None = None
    score: float


class Screening(BaseModel):
    """It never changes a decision, and a phone never sees it."""

    status: Literal["clear", "hit", "undecided"] = Field(description="`undecided` is not `clear`.")
    reason: Literal["gallery_too_large", "not_judged", "not_comparable"] | None = None
    searched: int = 0
    threshold: float | None = None
    hits: list[Hit] = []

    def for_audit(self) -> dict[str, object]:
        if self.status == "clear":
            return {}
        return {"watchlist": self.status, "watchlist_hits": [hit.id for hit in self.hits] or None}


class Result(BaseModel):
    id: str = Field(description="Also the id of its audit entry.")
    at: datetime
    repeated: bool = Field(False, description="This is the first result for an Idempotency-Key.")


class ClipVerdict(BaseModel):
    verdict: Literal["ok", "retry", "repeat"] = Field(description="A `repeat` was heard before.")
    reason: Retry | None = None
    advice: str | None = None
    seconds: float = Field(0, description="The usable sound taken from the clip.")


class Enrolment(Result):
    subject_id: str
    modality: str
    status: Literal["enrolled", "collecting"]
    seconds: float = Field(description="The usable sound that the profile holds.", examples=[9.4])
    seconds_added: float = Field(description="How much of that this request brought.")
    seconds_needed: float
    clips_needed: int = Field(description="Sounds, breaths or captures still needed.")
    advice: str
    times_lacking: list[TimeOfDay] = Field(description="Times of day with no recording yet.")
    passphrase: bool = Field(description="The profile has one.")
    clips: list[ClipVerdict]
    model: str = Field(examples=["voice-cnn-dsc@1f0c9a2e"])
    good_probe: GoodProbe | None = Field(
        description="How much to ask for. Null: nothing is enough."
    )
    watchlist: Screening | None
    duplicates: Screening | None = Field(description="The person, enrolled under other ids.")


class Refusal(Result):
    """An enrolment that was judged and turned down. Its caller gets it as a problem."""

    status: Literal["refused"] = "refused"
    code: Code
    detail: str
    watchlist: Screening | None


class Decision(Result):
    """All that a phone sees of a verification."""

    decision: Literal["accept", "reject", "retry"]
    reason: Retry | Veto | Literal["below_threshold"] | None
    advice: str | None = Field(None, description="What to tell the person.")


class PartResult(BaseModel):
    modality: str
    score: float | None = None
    reason: Retry | Veto | None
    model: str


class Verification(Decision):
    subject_id: str
    modality: str = Field(description="Several are joined by `+`, as are their models.")
    score: float | None = Field(description=_SCORE, examples=[5.8])
    threshold: float = Field(examples=[3])
    extrapolated: bool = Field(description=_EXTRAPOLATED)
    model: str = Field(examples=["voice-cnn-dsc@1f0c9a2e"])
    parts: list[PartResult] = Field(description="One for each modality.")
    watchlist: Screening


class Candidate(BaseModel):
    subject_id: str
    score: float | None = Field(description="What `/verify` would give; null while locked.")
    locked: bool = False


NoMatch = Literal["below_threshold", "ambiguous", "locked", "empty_gallery", "gallery_too_large"]


class Identification(BaseModel):
    id: str
    at: datetime
    modality: str
    decision: Literal["match", "no_match", "retry"]
    reason: Retry | NoMatch | None
    advice: str | None = None
    subject_id: str | None
    threshold: float = Field(description="Raised by log10 of the people searched.")
    extrapolated: bool = Field(description=_EXTRAPOLATED)
    searched: int
    candidates: list[Candidate]


class Page(BaseModel, Generic[T]):
    items: list[T]
    next: str | None = Field(description="The `cursor` for the next page; null on the last.")


Outcome = Enrolment | Refusal | Verification
