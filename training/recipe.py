"""A recipe: the TOML file that says what to train, and how."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from app.audio.front_end import FrontEnd
from app.audio.units import Decibels, Seconds
from app.biometrics.spec import Name
from app.errors import EarmarkError, describe

Model = TypeVar("Model", bound=BaseModel)
RECIPES = Path(__file__).parent / "recipes"


class _Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


class Schedule(_Section):
    steps: PositiveInt
    batch: int = Field(128, ge=2, description="Clips a step, over all processes.")
    seconds: Seconds = Field(2.0, ge=0.5)
    shortest: Seconds | None = Field(None, ge=0.2, description="Steps then vary in length.")
    learning_rate: PositiveFloat = 0.004
    weight_decay: float = Field(0.1, ge=0)
    checkpoint_every: PositiveInt = 250

    def draw_seconds(self, rng: np.random.Generator) -> Seconds:
        if self.shortest is None:
            return self.seconds
        # A few lengths only, since PyTorch prepares its kernels afresh for each.
        return float(rng.choice(np.linspace(self.shortest, self.seconds, 4)))


class Pretext(Schedule):
    task: Literal["method", "noise", "shift", "cycle", "speed", "mask"] = "method"
    frozen: bool = Field(False, description="Whether the convolutions then stay as they are.")


class Network(_Section):
    kind: Literal["cnn-dsc", "eight-separable", "eight-residual", "four-blocks", "vgg16"] = (
        "cnn-dsc"
    )
    stem: PositiveInt = 32
    width: int = Field(256, ge=8)
    blocks: PositiveInt = 6
    recurrent: tuple[Literal["lstm", "gru"], ...] = ()
    cells: PositiveInt = 128
    embedding: PositiveInt = 192
    statistics: float = Field(
        0, ge=0, description="The weight of each band's mean and deviation, beside the heads."
    )


class Augmentation(_Section):
    """The fields that run from 0 to 1 are each the share of clips affected."""

    speeds: tuple[PositiveFloat, ...] = Field((0.84, 0.92, 1.0, 1.08, 1.17), min_length=1)
    disguise: float = Field(0, ge=0, le=1, description="Moved into another person's surroundings.")
    room: float = Field(0.35, ge=0, le=1)
    room_directness: tuple[Decibels, Decibels] = (-3, 15)
    microphone: float = Field(0.8, ge=0, le=1)
    microphone_spread: Decibels = Field(4, ge=0)
    resonance: float = Field(0, ge=0, le=1)
    noise: float = Field(0.5, ge=0, le=1)
    snr: tuple[Decibels, Decibels] = (5, 30)
    line: float = Field(0.08, ge=0, le=1)
    codec: float = Field(0.04, ge=0, le=1)


class Objective(_Section):
    margin: float = Field(0.2, ge=0)
    margin_ramp: PositiveFloat = Field(0.3, description="The share of the run over which it rises.")
    scale: PositiveFloat = 30
    contrastive: float = Field(0, ge=0, description="The supervised contrastive loss's weight.")
    strangers: float = Field(
        0, ge=0, description="The weight of the loss on strangers who share their surroundings."
    )
    distillation: float = Field(0, ge=0, description="The weight of the teacher's loss.")
    teacher_share: float = Field(
        0.5, gt=0, lt=1, description="How much of a cosine comes from the distilled head."
    )


class Search(_Section):
    """What a sensor's bundle chooses among. `sensors/head.py` and `verifiers.py` explain each."""

    softness: tuple[PositiveFloat, ...] = Field((0.03, 0.15, 0.6), min_length=1)
    between: tuple[PositiveFloat, ...] = Field((0.05, 0.3), min_length=1)
    ratio: tuple[Annotated[float, Field(gt=0, lt=1)], ...] = (0.2, 0.4)
    mixed: tuple[NonNegativeInt, ...] = (100,)
    gamma: tuple[PositiveFloat, ...] = (1, 2)


class Recipe(_Section):
    name: Name
    modality: Literal["voice", "nonverbal", "breath", "ear"] = "voice"
    seed: int = Field(0, ge=0)
    kept: float = Field(
        0, ge=0, lt=1, description="The share of the starting weights blended back in."
    )
    held_out: int = Field(0, ge=0, description="Training people a corpus kept for validation.")
    front_end: FrontEnd = FrontEnd()
    network: Network = Network()
    augmentation: Augmentation = Augmentation()
    objective: Objective = Objective()
    shares: dict[str, PositiveFloat] = Field(
        {}, description="How many times more often than by its size to draw a corpus, by name."
    )
    credits: dict[str, str] = Field({}, description="For --noise folders, by name.")
    pretext: Pretext | None = None
    unlabelled: tuple[str, ...] = Field(
        (),
        description="Corpora that the encoder hears only in `pretext`, so that they can calibrate.",
    )
    schedule: Schedule | None = None
    detector: Schedule | None = Field(None, description="None reuses the built-in detector.")
    digits: Schedule | None = Field(None, description="None reuses the built-in digit reader.")
    search: Search = Search()
    budget_ms: PositiveFloat = Field(5, description="For the front end and encoder, on 3 s.")

    @property
    def for_one_sensor(self) -> bool:
        return self.modality in ("breath", "ear")

    def but(self, **changes: Any) -> Self:
        """A checked copy. A dictionary changes only those fields of its section."""
        fields = self.model_dump()
        for name, change in changes.items():
            fields[name] = (fields[name] or {}) | change if isinstance(change, dict) else change
        return self.model_validate(fields)

    def toy_sized(self) -> Self:
        """The same layers and losses, small enough to train in a second."""
        brief = {"steps": 20, "batch": 8, "seconds": 0.5, "shortest": None, "learning_rate": 0.01}
        return self.but(
            network={"stem": 4, "width": 16, "blocks": 1, "cells": 8, "embedding": 16},
            schedule=brief,
            pretext=self.pretext and brief,
        )

    @model_validator(mode="after")
    def _suits_modality(self) -> Self:
        if (self.schedule is None) != (self.modality == "ear"):
            raise ValueError("every modality but ear has a network, and so needs a schedule")
        if (self.detector or self.digits) and self.modality != "voice":
            raise ValueError("only voice has a detector and digits")
        if self.network.recurrent and self.network.kind not in ("cnn-dsc", "four-blocks"):
            raise ValueError("only `cnn-dsc` and `four-blocks` have recurrent layers")
        return self


def read_recipe(name: str) -> Recipe:
    """Read a TOML file, or the packaged recipe of that name."""
    path = Path(name) if Path(name).is_file() else RECIPES / f"{name}.toml"
    if not path.is_file():
        names = ", ".join(sorted(file.stem for file in RECIPES.glob("*.toml")))
        raise EarmarkError(f"{name} is neither a file nor a packaged recipe ({names}).")
    return read_toml(path, Recipe)


def read_toml(path: Path, model: type[Model]) -> Model:
    try:
        return model.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise EarmarkError(f"{path} is not TOML in UTF-8: {error}") from error
    except ValidationError as error:
        raise EarmarkError(f"{path}: {describe(error.errors())}") from error
