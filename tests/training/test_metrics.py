import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from training.calibration.fit import fit_tail, trusted_beyond
from training.calibration.trials import Cell
from training.evaluation.metrics import Curve, Scores, proportion

SCORES = st.lists(st.integers(0, 12).map(float), min_size=1, max_size=30)


def curve(genuine, impostor):
    return Curve(*(Scores(np.array(s), np.zeros((1, len(s)), int)) for s in (genuine, impostor)))


@given(SCORES, SCORES, st.integers(0, 3), st.sampled_from([0, 0.1, 0.5]))
def test_rates_match_trying_every_threshold(genuine, impostor, refused, target):
    genuine = genuine + [-np.inf] * refused
    points = [(np.mean(np.array(impostor) >= t), np.mean(np.array(genuine) < t)) for t in range(14)]
    assert curve(genuine, impostor).eer() == pytest.approx(min(map(max, points)))
    best = min(fnmr for fmr, fnmr in points if fmr <= target)
    assert curve(genuine, impostor).fnmr_at(target) == pytest.approx(best)


def test_errors_that_all_come_from_one_person_widen_the_interval():
    people = np.repeat(np.arange(20), 20)[None]
    spread = proportion(np.arange(400) % 20 == 0, people, 20)
    lumped = proportion(np.arange(400) < 20, people, 20)
    assert (spread.errors, spread.trials) == (lumped.errors, lumped.trials) == (20, 400)
    assert (spread.low, spread.high) == pytest.approx((0.05, 0.05))
    assert lumped.low == 0
    assert lumped.high >= 0.15


def test_no_errors_give_a_bound_by_people_and_not_by_trials():
    rate = proportion(np.zeros(3000, bool), np.repeat(np.arange(30), 100)[None], 30)
    assert (rate.value, rate.high) == (0, pytest.approx(3 / 30, rel=0.06))


def cells(draw, corpus="a", first=0):
    rng = np.random.default_rng(first)
    people = first + np.array([(a, b) for a in range(45) for b in range(45) if a != b] * 100).T
    for narrow in (0.0, 1.0):
        terms = {
            "both_narrow": np.full(people.shape[1], narrow),
            "both_speech": np.zeros(people.shape[1]),
        }
        yield Cell(corpus, draw(rng, people.shape[1]) + 0.7 * narrow, terms, people, parts=1)


def test_calibration_keeps_its_promise_on_the_hardest_corpus_in_each_condition():
    easy = list(cells(lambda rng, n: rng.normal(-1, 1, n)))
    hard = list(cells(lambda rng, n: rng.normal(0.5, 1, n), "b", 45))
    tail = fit_tail(easy + hard)
    assert (tail.people, tail.pairs) == (90, 2 * 45 * 44 // 2)
    for cell in hard:
        assert np.mean(
            tail.scores(cell.similarities, cell.terms, np.array(1)) >= 3
        ) == pytest.approx(1e-3, rel=0.3)


def test_a_heavy_tail_is_not_trusted_as_far_as_a_normal_one():
    normal = trusted_beyond(list(cells(lambda rng, n: rng.normal(size=n))))
    heavy = trusted_beyond(list(cells(lambda rng, n: rng.standard_t(3, n))))
    assert heavy < 2 <= normal
