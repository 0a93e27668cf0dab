"""What callers ask for."""

from datetime import datetime, time
from enum import StrEnum
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    StringConstraints,
    model_validator,
)

from app.audio.stereo import Channel
from app.biometrics.checks.passphrase import SAYINGS


class ModalityName(StrEnum):
    VOICE = "voice"
    NONVERBAL = "nonverbal"
    BREATH = "breath"
    EAR = "ear"


class Override(StrEnum):
    """Changes to an enrolled subject that its clips alone can't justify."""

    REPLACE = "replace"
    ADD_MODALITY = "add_modality"
    ADD_UNMATCHED = "add_unmatched"


def _not_dots(text: str) -> str:
    if text in (".", ".."):
        raise ValueError("`.` and `..` can't be written in a URL")
    return text


def _printable(text: str) -> str:
    if any(character < " " or character in "\x7f\ufffd" for character in text):
        raise ValueError("must be UTF-8 text with no control characters")
    return text


def _time_of_day(value: object) -> object:
    """Take the clock time of a whole timestamp too."""
    if isinstance(value, str) and len(value) > 10 and value[4] == "-":
        return datetime.fromisoformat(value).time()
    return value


AnyCase = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
Printable = AfterValidator(_printable)
SubjectId = Annotated[
    str, StringConstraints(min_length=1, max_length=256), Printable, AfterValidator(_not_dots)
]
RowId = Annotated[str, StringConstraints(pattern=r"^[0-9a-f]{32}$")]
Fmr = Annotated[float, Field(gt=0, le=0.01)]

_SUBJECT = "Your own id for the person: any text, compared exactly."
_OVERRIDE = (
    "`replace` starts a new profile, which takes over once it is complete. `add_modality` enrols a "
    "second modality. `add_unmatched` adds clips that don't match (a new handset, a cold)."
)
_STRICTER = "A false-match rate stricter than the tenant's."


class Request(BaseModel):
    # A misspelt field must not pass for a weaker default.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class PageRequest(Request):
    cursor: RowId | None = Field(None, description="`next` from the page before.")
    limit: int = Field(100, ge=1, le=1_000)


class ClipRequest(Request):
    audio: list[bytes] = Field(
        min_length=1, description="One or more clips.", exclude=True, repr=False
    )
    modality: Annotated[ModalityName, AnyCase] = ModalityName.VOICE
    channel: Annotated[Channel | None, AnyCase] = Field(
        None, description="The subject's side of a call recording."
    )
    side: Annotated[Channel, AnyCase] = Field(
        Channel.LEFT, description="Which ear a mono capture is of."
    )

    @property
    def clips(self) -> dict[str, list[bytes]]:
        """By modality."""
        return {self.modality: self.audio}


class SubjectRequest(ClipRequest):
    subject_id: SubjectId = Field(description=_SUBJECT, examples=["customer-1042"])
    local_time: Annotated[time | None, BeforeValidator(_time_of_day)] = Field(
        None, description="The time where the person is, as `21:30` or an ISO 8601 timestamp."
    )


class EnrollRequest(SubjectRequest):
    consent: Annotated[bool, AnyCase] = Field(
        False, description="Must be true: the person has agreed to be enrolled.", examples=[True]
    )
    override: Annotated[Override | None, AnyCase] = Field(None, description=_OVERRIDE)
    passphrase: Annotated[bool, AnyCase] = Field(
        False, description="The clips are three sayings of a phrase, which becomes the passphrase."
    )

    @model_validator(mode="after")
    def _has_three_sayings(self) -> Self:
        if self.passphrase and len(self.audio) != SAYINGS:
            raise ValueError(f"a passphrase is {SAYINGS} clips, sent in one request")
        return self


def _part(modality: ModalityName) -> Any:
    described = f"Clips of {modality}, to be fused with those of other modalities."
    return Field([], alias=f"audio.{modality}", description=described, exclude=True, repr=False)


class VerifyRequest(SubjectRequest):
    # Shown as required, so that /docs offers it. A request with only named parts is taken too.
    model_config = ConfigDict(json_schema_extra={"required": ["subject_id", "audio"]})

    audio: list[bytes] = Field(
        default_factory=list, description="Clips of `modality`.", exclude=True, repr=False
    )
    voice: list[bytes] = _part(ModalityName.VOICE)
    nonverbal: list[bytes] = _part(ModalityName.NONVERBAL)
    breath: list[bytes] = _part(ModalityName.BREATH)
    ear: list[bytes] = _part(ModalityName.EAR)
    challenge_id: RowId | None = Field(None, description="The challenge that the clips answer.")
    passphrase: Annotated[bool, AnyCase] = Field(
        False, description="The clip must be the subject's passphrase."
    )
    target_fmr: Fmr | None = Field(None, description=_STRICTER)

    @property
    def clips(self) -> dict[str, list[bytes]]:
        named = {str(name): getattr(self, name) for name in ModalityName}
        named[self.modality] = self.audio + named[self.modality]
        return {name: own for name, own in named.items() if own}

    @model_validator(mode="after")
    def _has_clips(self) -> Self:
        if not self.clips:
            raise ValueError("audio: send at least one clip")
        return self


class WatchRequest(ClipRequest):
    label: Annotated[str, StringConstraints(min_length=1, max_length=256), Printable] = Field(
        description="Comes back with each hit: say, a case number.", examples=["case-2291"]
    )


class IdentifyRequest(ClipRequest):
    top_k: int = Field(5, ge=1, le=100, description="How many candidates to list.")
    among: list[SubjectId] = Field([], max_length=1_000, description="Search only these subjects.")
    target_fmr: Fmr | None = Field(None, description=_STRICTER)


class ChallengeRequest(Request):
    subject_id: SubjectId = Field(description=_SUBJECT, examples=["customer-1042"])
    modality: Annotated[ModalityName, AnyCase] = ModalityName.VOICE
    fused_with: list[Annotated[ModalityName, AnyCase]] = Field(
        [], max_length=len(ModalityName), description="The verification's other modalities."
    )
    seconds: int = Field(300, ge=1, le=900, description="How long it lasts.")

    @property
    def modalities(self) -> list[str]:
        return list(dict.fromkeys([self.modality, *self.fused_with]))


class TokenRequest(ChallengeRequest):
    """What a phone's token allows. None of it can change once the token is minted."""

    action: Annotated[Literal["enroll", "verify"], AnyCase] = Field(examples=["verify"])
    context: Annotated[str, StringConstraints(max_length=1_024)] | None = Field(
        None, description="Comes back with the result: say, a hash of amount and payee."
    )
    passphrase: bool = Field(False, description="Enrol the passphrase, or ask for it, not digits.")
    passive: bool = Field(False, description="Verify whatever is said, with no challenge.")
    target_fmr: Fmr | None = Field(None, description=_STRICTER)
    override: Annotated[Override | None, AnyCase] = Field(None, description=_OVERRIDE)

    @model_validator(mode="after")
    def _fits_action(self) -> Self:
        others = (
            ["override"] if self.action == "verify" else ["target_fmr", "passive", "fused_with"]
        )
        if misplaced := [name for name in others if getattr(self, name)]:
            raise ValueError(f"{misplaced[0]} is not for the action {self.action}")
        if self.passive and self.passphrase:
            raise ValueError("choose passive or passphrase")
        return self


class Grant(TokenRequest):
    """A minted token's terms."""

    challenge_id: RowId | None = None
