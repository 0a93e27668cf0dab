"""Gives a model for any microphone its cohort and its calibration."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from app.audio.units import Floats
from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.matcher import Matcher
from app.biometrics.scorer import Scorer
from app.biometrics.spec import DETECTOR_FILE, DIGITS_FILE
from app.biometrics.verifiers import BcSvmSettings, VerifierSettings, verifier_for
from app.errors import EarmarkError
from app.manifest import Row
from training.calibration.fit import calibrate
from training.calibration.genuine import Honest
from training.calibration.listening import disguised, in_each_scene, people_in
from training.calibration.trials import Cell, Listened, compare, impostors
from training.cohort import build_cohort
from training.data.clips import RATE
from training.data.splits import by_corpus
from training.draft import Draft, sources

PLAIN_SVM: dict[str, Any] = {"ratio": 0.2, "mixed": 100, "gamma": 1}


def with_built_in_listeners(draft: Draft) -> Draft:
    """Give a model the speech detector, and a voice model the digit reader, if it lacks them."""
    wanted = {DETECTOR_FILE, DIGITS_FILE} if draft.modality == "voice" else {DETECTOR_FILE}
    if not (lacking := wanted - draft.files.keys()):
        return draft
    bundle = Bundle.read(BUILT_IN / "voice")
    spec = bundle.spec
    if DETECTOR_FILE in lacking:
        learned = [one for one in spec.sources if one.use in ("training", "noise")]
        credits = [source.model_copy(update={"use": "detector"}) for source in learned]
        files = {DETECTOR_FILE: bundle.files[DETECTOR_FILE]}
        draft = draft.adding(files, credits, detector_front_end=spec.detector_front_end)
    if DIGITS_FILE in lacking:
        credits = [source for source in spec.sources if source.use == "digits"]
        draft = draft.adding({DIGITS_FILE: bundle.files[DIGITS_FILE]}, credits, digits=spec.digits)
    return draft


def assemble(draft: Draft, cohort_rows: Sequence[Row], calibration_rows: Sequence[Row]) -> Bundle:
    assert draft.front_end
    if draft.front_end.rate != RATE:
        raise EarmarkError(f"The model's front end must take {RATE} Hz.")
    cohort = build_cohort(draft.build(), cohort_rows)
    return _calibrated(draft, cohort.settings, cohort.entries, cohort.without, calibration_rows)


def recalibrated(bundle: Bundle, rows: Sequence[Row], name: str, svm: bool) -> Bundle:
    """The same networks. Unless the verifier changes too, existing profiles keep working."""
    settings = bundle.spec.verifier
    if svm:
        settings = BcSvmSettings(centre=settings.centre, nearest=30, **PLAIN_SVM)
    return _calibrated(
        Draft.of(bundle, name), settings, bundle.cohort, lambda _: bundle.cohort, rows
    )


def _calibrated(
    draft: Draft,
    settings: VerifierSettings,
    cohort: Floats,
    cohort_for: Callable[[str], Floats],
    rows: Sequence[Row],
) -> Bundle:
    """`cohort_for` takes a corpus's name, and gives the cohort that its impostors meet."""
    modality = draft.build()
    whole = Matcher(modality, verifier_for(settings, cohort))
    trials: list[Cell] = []
    heard: list[tuple[str, Listened]] = []
    for corpus, own in by_corpus(rows).items():
        people = people_in(own, len(heard))
        matcher = Matcher(modality, verifier_for(settings, cohort_for(corpus)))
        for scene, group in in_each_scene(modality, people):
            # The other scenes must not hide a corpus that is hard just as it was recorded.
            alone = scene if scene == "clean" else ""
            trials += (replace(cell, scene=alone) for cell in compare(matcher, corpus, group))
        as_recorded = [person.by_role(modality) for person in people]
        # A short sound says little of its maker, so there the microphone is most of a match.
        if not modality.hears_words:
            trials += disguised(whole, people, as_recorded)
        heard += [(corpus, listened) for listened in as_recorded]
    calibration = calibrate(impostors(trials))
    honest = [Honest(corpus, Scorer(whole, calibration), listened) for corpus, listened in heard]
    draft = draft.adding({}, sources(rows, "calibration"))
    return draft.finished(settings, cohort, calibration, honest)
