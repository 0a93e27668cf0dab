from datetime import UTC, datetime, timedelta

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import norm

from app.biometrics import drift
from app.biometrics.calibration import Calibration, Tail, threshold_for
from app.biometrics.fusion import fuse
from app.biometrics.gallery import Gallery, why_no_match
from app.biometrics.profile import Embedding, Profile, unit
from tests.support.bundles import built_in
from tests.support.sounds import probe, samples

CALIBRATION = Calibration(
    weights={}, tails=[Tail(centre=1, spread=2)], people=99, pairs=10_000, trusted_beyond=2
)
START = datetime(2027, 1, 1, tzinfo=UTC)


def embedding(vector, seconds=4, **fields):
    return Embedding(vector=unit(np.asarray(vector)), seconds=seconds, snr=40, treble=-20, **fields)


def random_vectors(count):
    return np.random.default_rng(0).standard_normal((count, len(built_in().spec.verifier.centre)))


def test_a_score_is_the_impostors_chance_and_cautious_past_what_was_measured():
    levels = np.array([0.5, 1, 3, 4, 6, 9])
    scores = CALIBRATION.scores(norm.isf(10**-levels, 1, 2), {}, np.array(1))
    np.testing.assert_allclose(scores[:4], levels[:4])
    assert (scores[4:] < levels[4:]).all()
    assert (CALIBRATION.measured, CALIBRATION.trusted) == (4, 6)


def test_scores_keep_rising():
    assert (np.diff(CALIBRATION.scores(np.linspace(-40, 400, 5000), {}, np.array(1))) > 0).all()


def test_a_search_raises_the_threshold():
    assert [threshold_for(0.001, people) for people in (0, 1, 1000)] == [3, 3, 6]


@pytest.mark.parametrize(
    ("ranked", "why"),
    [([3], None), ([2.9], "below_threshold"), ([5, 4.4], None), ([5, 4.6], "ambiguous")],
)
def test_a_match_is_high_and_clear(ranked, why):
    assert why_no_match(ranked, 3, trusted=3) == why
    assert why_no_match(ranked, 3, trusted=2.9) == "gallery_too_large"


@given(st.lists(st.tuples(st.booleans(), st.integers(0, 99)), max_size=200))
def test_a_gallery_finds_what_a_plain_scan_would(changes):
    vectors, gallery, held = unit(random_vectors(201)), Gallery(), {}
    for (put, key), vector in zip([(True, n) for n in range(70)] + changes, vectors, strict=False):
        # Many of these end alike.
        name = f"{key:028x}{key % 7:04x}"
        gallery.discard({name})
        held.pop(name, None)
        if put:
            gallery.add([name], vector[None])
            held[name] = vector
    best = sorted(held, key=lambda name: -held[name] @ vectors[-1])[:5]
    assert set(gallery.nearest(vectors[-1], 999)) == set(held)
    assert set(best) <= set(gallery.nearest(vectors[-1], 7))


def test_a_profile_is_bounded_and_survives_storage():
    embeddings = [embedding(vector, heard_at=START) for vector in random_vectors(50)]
    profile = built_in().matcher.profile(embeddings)
    assert len(profile.embeddings) == 32
    assert profile.embeddings[0] is embeddings[0]
    assert profile.embeddings[-1] is embeddings[-1]
    assert Profile.from_bytes(*profile.to_bytes()).to_bytes() == profile.to_bytes()


def test_learning_is_bounded_by_occasion_and_in_all_and_keeps_a_rare_night():
    first, *rest = random_vectors(60)
    profile = built_in().matcher.profile([embedding(first)])
    for vector in rest[:5]:
        night = embedding(vector, heard_at=START, local_hour=3)
        profile = drift.with_learned(built_in(), profile, night) or profile
    assert len(profile.learned) == 3
    for day, vector in enumerate(rest[5:], 1):
        noon = embedding(vector, heard_at=START + timedelta(days=day), local_hour=12)
        profile = drift.with_learned(built_in(), profile, noon)
    assert len(profile.learned) == drift.MAX_LEARNED
    assert drift.times_lacking(profile.embeddings) == ["evening"]
    assert (
        drift.with_learned(
            built_in(), profile, embedding(first, heard_at=START - timedelta(days=9))
        )
        is None
    )


def test_a_run_of_borderline_accepts_cannot_walk_a_profile_to_a_stranger():
    """The attacker always offers the voice nearest their own that the profile would learn."""
    bundle = built_in()
    owner, stranger = (
        bundle.modality.probe([samples(probe(name))[None]]).embedding.vector
        for name in ("cori", "ljspeech")
    )
    profile = built_in().matcher.profile([embedding(owner, seconds=6)])
    for day in range(60):
        blur = unit(random_vectors(day + 3)[-1]) * 0.05
        for share in np.linspace(1, 0, 41):
            offer = embedding(
                share * stranger + (1 - share) * owner + blur, heard_at=START + timedelta(day)
            )
            if drift.teaches(bundle, profile, offer, bundle.score(profile.template, offer), 3):
                profile = drift.with_learned(built_in(), profile, offer)
                break
    assert len(profile.learned) == drift.MAX_LEARNED
    assert bundle.score(profile.template, embedding(stranger)) < 3
    assert bundle.score(profile.template, embedding(owner)) > 3


@pytest.mark.parametrize("dependence", ["independent", "identical", "exclusive"])
def test_fusion_keeps_the_promise_however_the_parts_depend(dependence):
    chances, others = np.random.default_rng(0).random((2, 200_000))
    # The worst case: when one part is lucky, the other is just short of a clear failure.
    mirrored = np.where(chances < 0.03, 0.03 - chances, chances)
    others = {"independent": others, "identical": chances, "exclusive": mirrored}[dependence]
    fused = np.array([fuse(pair) for pair in (-np.log10([chances, others])).T.tolist()])
    assert (fused >= 3).mean() <= 0.0012


def test_a_strong_part_carries_a_weak_one_but_not_a_failed_one():
    assert [round(fuse(scores), 1) for scores in ([4], [9, 2], [9, 1.2], [2.9, 2.9])] == [
        4,
        8.7,
        1.2,
        2.6,
    ]
