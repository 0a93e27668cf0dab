"""The networks that a recipe trains, one stage each."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import cast

import torch

from app.audio.units import Floats
from app.biometrics.checks.digits import DigitSettings
from app.biometrics.spec import DETECTOR_FILE, DIGITS_FILE
from app.errors import EarmarkError
from app.manifest import Row
from training import loop
from training.data.augment import Augmenter
from training.data.clips import Recordings
from training.data.splits import hold_out, in_split
from training.data.words import digits_in
from training.draft import Draft, sources
from training.export import export
from training.networks import detector, digits, teacher
from training.networks.encoder import Encoder
from training.networks.four_blocks import FourBlocks
from training.objectives.detection import DetectionTask
from training.objectives.digits import DigitTask, most_doubt
from training.objectives.pretext import PretextTask
from training.objectives.speaker import SpeakerTask
from training.progress import console
from training.recipe import Recipe, Schedule
from training.validation import held_out_eer

_HELD_OUT_READERS = 6


class Run:
    """The stages of one recipe. Each has a checkpoint in `work`, and resumes from it."""

    def __init__(
        self, recipe: Recipe, worker: loop.Worker, work: Path, noise: Sequence[Row]
    ) -> None:
        self.recipe, self.worker, self.work = recipe, worker, work
        self.noise = in_split(noise, "train") if noise else []
        with worker.leader_first():
            noises = Recordings(self.noise, work, one_speaker=False) if noise else None
        self._noise_digest = noises.digest if noises else ""
        self.augmenter = Augmenter(recipe.augmentation, noises, recipe.seed)

    def recordings(self, rows: Sequence[Row], separate: bool = False) -> Recordings:
        recipe = self.recipe
        with self.worker.leader_first():
            return Recordings(
                rows,
                self.work,
                separate=separate or recipe.modality != "voice",
                # The pauses of breath are a part of it.
                trimmed=recipe.modality != "breath",
                shares=recipe.shares,
            )

    def pretrain(self, rows: Sequence[Row]) -> Path:
        assert self.recipe.pretext
        sounds = self.recordings(rows)
        torch.manual_seed(self.recipe.seed)
        task = PretextTask(self.recipe, self.recipe.pretext, sounds, self.augmenter)
        return self._train("pretext", task, self.recipe.pretext, sounds, {"front_end", "network"})

    def train_encoder(
        self,
        speech: Recordings,
        validation: Sequence[Row],
        weights: Path | None,
        start: Path | None,
    ) -> Encoder:
        recipe = self.recipe
        assert recipe.schedule
        torch.manual_seed(recipe.seed)
        task = SpeakerTask(
            recipe, speech, self.augmenter, teacher.Teacher(weights) if weights else None
        )
        if start and not (self.work / "encoder.pt").exists():
            loop.start_from(start, task.start_from)
        if recipe.pretext and recipe.pretext.frozen:
            cast(FourBlocks, task.encoder.trunk).freeze()
        held_out = self.recordings(validation) if validation else None

        @torch.no_grad()
        def embed(pieces: Floats) -> Floats:
            features = torch.from_numpy(recipe.front_end(pieces)).to(self.worker.device)
            embeddings: Floats = task.encoder(features).cpu().numpy()
            return embeddings

        validate = (lambda: held_out_eer(held_out, embed)) if held_out else None
        sections = {"front_end", "network", "objective", "pretext", "schedule", "shares"}
        self._train("encoder", task, recipe.schedule, speech, sections, validate)
        if start and recipe.kept:
            loop.start_from(start, partial(task.encoder.take, share=recipe.kept))
        return task.encoder

    def train_detector(self, draft: Draft, speech: Recordings) -> Draft:
        if not (schedule := self.recipe.detector):
            return draft
        torch.manual_seed(self.recipe.seed)
        task = DetectionTask(schedule, speech, self.augmenter)
        self._train("detector", task, schedule, speech)
        graph = export(task.detector, detector.FRONT_END.size)
        return draft.adding({DETECTOR_FILE: graph}, detector_front_end=detector.FRONT_END)

    def train_digits(self, draft: Draft, rows: Sequence[Row]) -> Draft:
        if not (schedule := self.recipe.digits):
            return draft
        transcribed = [row for row in in_split(rows, "train") if digits_in(row) is not None]
        training, unmet = hold_out(transcribed, _HELD_OUT_READERS, fewest_clips=5)
        if not unmet:
            raise EarmarkError("--words needs nine people who have five clips with a `text`.")
        words = self.recordings(training, separate=True)
        torch.manual_seed(self.recipe.seed)
        task = DigitTask(schedule, words, self.augmenter)
        self._train("digits", task, schedule, words)
        graph = export(task.network, digits.FRONT_END.size)
        limit, passed = most_doubt(graph, self.recordings(unmet, separate=True))
        console.print(
            f"With a doubt of {limit} allowed, {passed:.1%} of unmet people's digits pass"
        )
        settings = DigitSettings(front_end=digits.FRONT_END, most_doubt=limit)
        return draft.adding({DIGITS_FILE: graph}, sources(training, "digits"), digits=settings)

    def _train(
        self,
        stage: str,
        task: loop.Task,
        schedule: Schedule,
        data: Recordings,
        sections: Iterable[str] = (),
        validate: Callable[[], str] | None = None,
    ) -> Path:
        """A checkpoint is resumed only with the same data and the same `sections` of the recipe."""
        include = {"seed", "augmentation", stage, *sections}
        settings = self.recipe.model_dump_json(include=include, exclude_defaults=True)
        checkpoint = self.work / f"{stage}.pt"
        loop.train(
            task,
            schedule,
            self.worker,
            seed=self.recipe.seed,
            checkpoint=checkpoint,
            identity=settings + data.digest + self._noise_digest,
            validate=validate,
        )
        return checkpoint
