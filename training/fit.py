"""From a recipe and recordings to a calibrated bundle."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from app.biometrics.bundle import Bundle
from app.biometrics.spec import ENCODER_FILE, Source
from app.errors import EarmarkError
from app.manifest import Row
from training import loop
from training.assemble import assemble, with_built_in_listeners
from training.data.clips import RATE, read_mono
from training.data.splits import (
    FEWEST_CALIBRATION_PEOPLE,
    by_corpus,
    hold_out,
    in_split,
    with_splits,
)
from training.draft import Draft, sources
from training.export import export, milliseconds_for_three_seconds
from training.networks import teacher
from training.networks.encoder import Encoder
from training.progress import console, track
from training.projection import projected
from training.recipe import Recipe
from training.sensors.fit import fit_to_sensor
from training.stages import Run


@dataclass(frozen=True)
class Inputs:
    rows: Sequence[Row]
    sensor: str
    noise: Sequence[Row] = ()
    words: Sequence[Row] = ()
    teacher: Path | None = None
    start: Path | None = None


def fit(recipe: Recipe, inputs: Inputs, work: Path) -> Bundle | None:
    """Under `torchrun`, only the leading process returns the bundle."""
    if bool(recipe.objective.distillation) != bool(inputs.teacher):
        raise EarmarkError("Give --teacher when, and only when, the recipe has `distillation`.")
    if bool(recipe.digits) != bool(inputs.words):
        raise EarmarkError("Give --words when, and only when, the recipe has `digits`.")
    if recipe.front_end.rate != RATE:
        raise EarmarkError(f"Networks are trained at {RATE} Hz.")
    if recipe.pretext and inputs.start:
        raise EarmarkError("A recipe with `pretext` starts from that, not from a checkpoint.")
    # A sensor is calibrated on people whom the encoder has not learned to tell apart.
    corpora, sensor = set(by_corpus(inputs.rows)), inputs.rows[0].corpus
    aside = {*recipe.unlabelled, sensor} if recipe.for_one_sensor else set(recipe.unlabelled)
    aside = aside if corpora - aside else aside - {sensor}
    untested = [row for row in inputs.rows if row.split != "test"]
    rows = with_splits(
        [replace(row, split="calibration") if row.corpus in aside else row for row in untested]
    )
    training, validation = hold_out(in_split(rows, "train"), recipe.held_out)
    calibration = in_split(rows, "calibration")
    on_sensor = [row for row in calibration if row.corpus == sensor]
    if recipe.for_one_sensor and len({row.who for row in on_sensor}) < FEWEST_CALIBRATION_PEOPLE:
        raise EarmarkError(f"{sensor} needs {FEWEST_CALIBRATION_PEOPLE} people to calibrate on.")
    with loop.join_run() as worker:
        if worker.leads:
            _time_untrained(recipe)
            # A bad file should stop the run now, not after the training.
            for row in track(calibration, "Checking the calibration files"):
                read_mono(row.path)
        run = Run(recipe, worker, work, inputs.noise)
        speech = run.recordings(training)
        unlabelled = [row for row in calibration if row.corpus in aside]
        start = run.pretrain([*training, *unlabelled]) if recipe.pretext else inputs.start
        encoder = run.train_encoder(speech, validation, inputs.teacher, start)
        draft = Draft(recipe.name, recipe.modality, front_end=recipe.front_end)
        draft = run.train_digits(run.train_detector(draft, speech), inputs.words)
    if not worker.leads:
        return None

    credits = sources([*training, *unlabelled], "training")
    credits += sources(run.noise, "noise", recipe.credits)
    if inputs.teacher:
        credits.append(Source(name="resemblyzer", use="teacher", credit=teacher.CREDIT))
    if recipe.for_one_sensor:
        graph = export(encoder, recipe.front_end.size)
        draft = draft.adding({ENCODER_FILE: graph}, credits, sensor=inputs.sensor)
        return fit_to_sensor(draft, on_sensor, recipe.search)
    graph = export(projected(encoder, recipe, speech, run.augmenter), recipe.front_end.size)
    draft = draft.adding({ENCODER_FILE: graph}, credits)
    return assemble(
        with_built_in_listeners(draft),
        training,
        calibration,
    )


def _time_untrained(recipe: Recipe) -> None:
    graph = export(Encoder(recipe), recipe.front_end.size)
    took = milliseconds_for_three_seconds(graph, recipe.front_end)
    verdict = "within" if took <= recipe.budget_ms else "OVER"
    budget = f"{verdict} the {recipe.budget_ms:g} ms budget"
    console.print(f"Front end and encoder take {took:.1f} ms for 3 s, {budget}")
