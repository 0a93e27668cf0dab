"""`cosine` against `bc_svm` on the same embeddings, before calibration, over the pieces that
the gate takes. Where a bundle uses `cosine`, the SVM has plain settings that were not searched.

python -m benchmarks.verifiers DATA
"""

import argparse
from functools import cache, partial
from pathlib import Path

from app.biometrics.bundle import BUILT_IN, Bundle
from app.biometrics.matcher import Matcher
from app.biometrics.modalities.protocol import embeddings_in
from app.biometrics.verifiers import BcSvm, BcSvmSettings, Cosine, CosineSettings
from app.manifest import read_corpora
from benchmarks.tables import percent, show
from training.assemble import PLAIN_SVM
from training.calibration.trials import cells, curve_of
from training.data.captures import read_clip
from training.data.splits import by_person, in_split

CORPORA = {
    "librispeech": "voice",
    "crema-d": "voice",
    "emogator": "nonverbal",
    "breath-nose": "breath-nose",
    "breath-stethoscope": "breath-stethoscope",
    "ear-hd580": "ear-hd580",
}


def verifiers(bundle):
    own = bundle.spec.verifier
    shared = {"centre": own.centre, "nearest": own.nearest}
    cosine = own if own.kind == "cosine" else CosineSettings(**shared, typical=0)
    svm = own if own.kind == "bc_svm" else BcSvmSettings(**shared, **PLAIN_SVM)
    return Cosine(cosine, bundle.cohort), BcSvm(svm, bundle.cohort)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    show("EER % / FNMR % at FMR 0.1%", "cosine", "bc_svm", "The bundle uses")
    for corpus, name in CORPORA.items():
        bundle, pieces = Bundle.read(BUILT_IN / name), {}
        read = cache(partial(read_clip, bundle.modality))
        people = by_person(in_split(read_corpora([data / corpus]), "test"))
        for role in ("enroll", "probe"):
            clips = [[read(row) for row in own if row.role == role] for own in people.values()]
            pieces[role] = [
                embeddings_in(bundle.modality.enrolment(own)) if own else [] for own in clips
            ]
        probes = [(person, one) for person, own in enumerate(pieces["probe"]) for one in own]
        results = []
        for matcher in (Matcher(bundle.modality, one) for one in verifiers(bundle)):
            templates = [
                (person, matcher.profile(own).template)
                for person, own in enumerate(pieces["enroll"])
                if own
            ]
            curve = curve_of(list(cells(matcher, corpus, templates, probes)))
            results.append(f"{percent(curve.eer(), 2)} / {percent(curve.fnmr_at(0.001))}")
        show(corpus, *results, bundle.spec.verifier.kind)


if __name__ == "__main__":
    main()
