"""`earmark-train`. Only `campplus`, and whatever trains a network, need PyTorch."""

import re
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from app.audio.stereo import Channel
from app.biometrics.calibration import DEFAULT_FMR, threshold_for
from app.biometrics.spec import NAME_PATTERN, SENSOR_FILE
from app.errors import EarmarkError
from app.manifest import Row
from training import studies
from training.data.corpora import read_corpora
from training.data.splits import by_corpus, in_split
from training.progress import console

if TYPE_CHECKING:
    from app.biometrics.bundle import Bundle

cli = typer.Typer(
    help="Train, calibrate and evaluate Earmark's models.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)

Data = Annotated[
    list[Path],
    typer.Option(help="A manifest, its folder, or a person/[session/]clip tree. May repeat."),
]
BundleName = Annotated[
    str, typer.Argument(metavar="BUNDLE", help="A bundle's folder, or a built-in one's name.")
]
BundleOut = Annotated[Path, typer.Option(help="The folder to write the bundle to.")]
ReportOut = Annotated[Path, typer.Option(help="For report.json and report.html.")]
Noise = Annotated[
    list[Path] | None, typer.Option(help="Sounds with no speech, laid out like --data.")
]
Work = Annotated[
    Path | None, typer.Option(help="For checkpoints and decoded audio.", show_default="OUT.work")
]


def _name(name: str | None) -> str | None:
    if name is not None and not re.fullmatch(NAME_PATTERN, name):
        raise typer.BadParameter("use up to 64 letters, digits, dots, dashes and underscores")
    return name


SensorName = Annotated[
    str | None,
    typer.Option(
        help="For breath and ear. It supersedes a bundle of this sensor.",
        show_default="the first --data's name",
        callback=_name,
    ),
]


@cli.command()
def fit(
    recipe: Annotated[str, typer.Argument(help="A TOML file, or a packaged recipe's name.")],
    data: Data,
    out: BundleOut,
    noise: Noise = None,
    words: Annotated[
        list[Path] | None,
        typer.Option(help="Manifests with a `text` column, to learn digits from."),
    ] = None,
    teacher: Annotated[
        Path | None, typer.Option(help="Resemblyzer's pretrained.pt.", exists=True, dir_okay=False)
    ] = None,
    work: Work = None,
    start: Annotated[
        Path | None,
        typer.Option("--from-checkpoint", help="An earlier run's encoder.pt to go on from."),
    ] = None,
    sensor: SensorName = None,
) -> None:
    """Train, export, calibrate and write a bundle. Run it again to resume."""
    from training.draft import Draft
    from training.recipe import read_recipe
    from training.sensors.fit import fit_to_sensor

    settings, rows = read_recipe(recipe), read_corpora(data)
    if settings.schedule is None:
        draft = Draft(settings.name, settings.modality, sensor=_sensor(sensor, rows))
        _write(fit_to_sensor(draft, _on_sensor(sensor, rows), settings.search), out)
        return
    _require_torch()
    from training.fit import Inputs, fit

    inputs = Inputs(
        rows,
        _sensor(sensor, rows),
        read_corpora(noise or []),
        read_corpora(words or []),
        teacher,
        start,
    )
    if bundle := fit(settings, inputs, _work(work, out)):
        _write(bundle, out)


@cli.command()
def calibrate(
    bundle: BundleName,
    data: Data,
    out: BundleOut,
    name: Annotated[
        str | None, typer.Option(help="A new name for the bundle.", callback=_name)
    ] = None,
    sensor: SensorName = None,
    bc_svm: Annotated[
        bool, typer.Option("--bc-svm", help="For voice or non-verbal: use that verifier.")
    ] = False,
) -> None:
    """Fit a bundle's thresholds to your recordings. For breath and ear, fit it to your sensor."""
    from training.assemble import recalibrated
    from training.draft import Draft
    from training.recipe import Search
    from training.sensors.fit import fit_to_sensor

    original, rows = _read(bundle), read_corpora(data)
    name = name or original.spec.name
    if SENSOR_FILE in original.files:
        draft = Draft.of(original, name).adding({}, sensor=_sensor(sensor, rows))
        _write(fit_to_sensor(draft, _on_sensor(sensor, rows), Search()), out)
    else:
        _write(recalibrated(original, in_split(rows, "calibration"), name, bc_svm), out)


@cli.command()
def evaluate(
    bundle: BundleName,
    data: Data,
    out: ReportOut = Path("report"),
    split: Annotated[str, typer.Option(help="Whom to measure, where data has splits.")] = "test",
    record: Annotated[bool, typer.Option(help="Write the error rates into the bundle.")] = False,
    probe_seconds: Annotated[
        float | None, typer.Option(help="Cut each probe into pieces this long.", min=0.1)
    ] = None,
    join: Annotated[int, typer.Option(help="Send this many probes as one.", min=1)] = 1,
    least: Annotated[bool, typer.Option(help="Enrol with no more than is needed.")] = False,
    channel: Annotated[Channel | None, typer.Option(help="Use one side, or one ear.")] = None,
) -> None:
    """Measure error rates, with the code that serves."""
    from training.calibration.genuine import good_probe
    from training.draft import revised
    from training.evaluation.report import publish
    from training.evaluation.results import Evaluation, headline_rates, summarise
    from training.evaluation.tables import as_report
    from training.evaluation.trials import Plan, honest_people, run_trials

    if record and (split != "test" or join > 1):
        raise EarmarkError("A bundle records only the rates of test people's single probes.")
    model = _read(bundle)
    corpora = by_corpus(in_split(read_corpora(data), split))
    learned = {source.name for source in model.spec.sources}
    if known := [name for name, rows in corpora.items() if name in learned and not rows[0].split]:
        warning = (
            f"The bundle was fitted to a corpus called {known[0]}, so these rates may flatter it."
        )
        if record:
            raise EarmarkError(f"{warning} Record rates from other people.")
        console.print(warning)
    plan = Plan(probe_seconds, join, least, channel)
    trials = [run_trials(model, rows, plan=plan) for rows in corpora.values()]
    results = [summarise(own) for own in trials]
    if record:
        enough = good_probe([one for own in trials for one in honest_people(model, own)])
        model = revised(model, error_rates=headline_rates(results), good_probe=enough)
        model.write(_folder(bundle))
    evaluation = Evaluation(
        model=model.label, threshold=threshold_for(DEFAULT_FMR), corpora=results
    )
    publish(as_report(evaluation, trials), out, evaluation)


@cli.command()
def study(
    name: Annotated[str, typer.Argument(help=f"One of {', '.join(studies.names())}.")],
    data: Data,
    out: ReportOut = Path("report"),
    noise: Noise = None,
    toy: Annotated[bool, typer.Option("--toy", help="Run in seconds, to try it out.")] = False,
    seed: Annotated[int, typer.Option(help="For splits, weights and noise.", min=0)] = 0,
    work: Work = None,
) -> None:
    """Run a paper's experiment, and print its figures beside ours."""
    from training.study import Setting, publish_findings

    try:
        run = studies.load(name)
    except ModuleNotFoundError as error:
        raise _needs_extra(error.name) from error
    setting = Setting(read_corpora(data), _work(work, out), toy, seed, read_corpora(noise or []))
    publish_findings(run(setting), setting, out)


@cli.command("import")
def import_model(
    model: Annotated[Path, typer.Argument(help="An ONNX file: (1, frames, bands) to (1, size).")],
    front_end: Annotated[str, typer.Option(help="`3d-speaker`, `wespeaker`, or a TOML file.")],
    data: Data,
    out: BundleOut,
    name: Annotated[str, typer.Option(help="The bundle's name.", callback=_name)] = "imported",
    credit: Annotated[str, typer.Option(help="The model's makers and licence.")] = "Not stated",
) -> None:
    """Make a calibrated voice bundle of your own ONNX model."""
    from app.audio.front_end import FrontEnd
    from training.foreign import imported
    from training.front_ends import NAMED
    from training.recipe import read_toml

    parameters = NAMED.get(front_end.lower()) or read_toml(Path(front_end), FrontEnd)
    _write(imported(name, model.read_bytes(), parameters, read_corpora(data), credit), out)


@cli.command()
def campplus(
    checkpoint: Annotated[Path, typer.Argument(help="3D-Speaker's campplus_cn_en_common.pt.")],
    data: Data,
    out: Annotated[Path, typer.Option(help="The folder to write the kit to.")],
) -> None:
    """Remake the weightless, calibrated kit that `earmark models pull campplus` fills."""
    _require_torch()
    from training import foreign
    from training.draft import revised
    from training.evaluation.results import headline_rates, summarise
    from training.evaluation.trials import run_trials

    content, rows = checkpoint.read_bytes(), read_corpora(data)
    bundle = foreign.campplus(content, rows)
    tested = by_corpus([row for row in rows if row.split == "test"]).values()
    rates = headline_rates([summarise(run_trials(bundle, own)) for own in tested])
    foreign.write_campplus_kit(revised(bundle, error_rates=rates), content, out)
    console.print(f"Wrote the kit to {out}.")


def _require_torch() -> None:
    if not find_spec("torch"):
        raise _needs_extra("PyTorch")


def _needs_extra(package: str | None) -> EarmarkError:
    return EarmarkError(f"This command needs {package}. Install Earmark with its `train` extra.")


def _work(work: Path | None, out: Path) -> Path:
    return work or out.resolve().with_name(f"{out.resolve().name}.work")


def _folder(name: str) -> Path:
    from app.biometrics.bundle import BUILT_IN

    # `breath` is enough for `breath-nose`, where any of them would do.
    built_in = sorted(spec.parent for spec in BUILT_IN.glob("*/bundle.json"))
    named = [folder for folder in built_in if name in (folder.name, folder.name.partition("-")[0])]
    return named[0] if named and not (Path(name) / "bundle.json").exists() else Path(name)


def _sensor(name: str | None, rows: list[Row]) -> str:
    return name or re.sub(r"[^A-Za-z0-9._]+", "-", rows[0].corpus).strip("._-")[:64] or "own"


def _on_sensor(name: str | None, rows: list[Row]) -> list[Row]:
    corpora = by_corpus(rows)
    chosen = [
        own
        for corpus, own in corpora.items()
        if len(corpora) == 1 or f"-{corpus}".endswith(f"-{name}")
    ]
    if len(chosen) != 1:
        raise EarmarkError(
            f"A bundle is for one sensor. Pick one with --sensor: {', '.join(corpora)}."
        )
    if not (untested := [row for row in chosen[0] if row.split != "test"]):
        raise EarmarkError("Everyone is marked `test`, and a bundle is never fitted to those.")
    return untested


def _read(name: str) -> "Bundle":
    from app.biometrics.bundle import Bundle

    return Bundle.read(_folder(name))


def _write(bundle: "Bundle", out: Path) -> None:
    bundle.write(out)
    calibration = bundle.spec.calibration
    console.print(
        f"Wrote {bundle.label} to {out}. Calibrated on {calibration.people} people: measured to a "
        f"score of {calibration.measured:.1f}, and trusted to {calibration.trusted:.1f}."
    )
    if SENSOR_FILE in bundle.files:
        console.print(f"It supersedes any bundle for a sensor called {bundle.spec.sensor}.")
    if calibration.trusted < threshold_for(DEFAULT_FMR):
        console.print("That is short of the default threshold of 3. Calibrate on more people.")


def main() -> None:
    try:
        cli()
    except (EarmarkError, OSError) as error:
        sys.exit(f"Error: {error}")
