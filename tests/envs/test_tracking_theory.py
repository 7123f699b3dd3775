"""The closed forms against the reference values, and against chains built here by other means."""

import math

import numpy as np
import pytest
from scipy import optimize, stats

from effcom.tasks.tracking import ages, hitting
from effcom.theory import tracking


@pytest.mark.parametrize(
    ("p", "loss", "errors"), [(0.1, 0.078, (0.01650, 0.07507, 0.32123)), (0.3, 0.555, (0.35257, 0.43444, 0.60074))]
)
def test_markov_errors(p, loss, errors):
    found = [tracking.markov_error(3, p, loss, team, 5) for team in ("semantics-aware", "source-aware", "uniform")]
    assert found == pytest.approx(errors, abs=1e-5)


@pytest.mark.parametrize(
    ("stay", "always", "never", "low", "best"),
    [(0.8, 0.36624, 30.625, 7, 2.80332), (0.4, 1.89903, 10.20833, 12, 5.45342)],
)
def test_age_of_incorrect_information(stay, always, never, low, best):
    assert [tracking.aoii(8, stay, 0.2, k).cost for k in (1, math.inf)] == pytest.approx([always, never], abs=1e-5)
    costs, rates = zip(*(tracking.aoii(8, stay, 0.2, k) for k in (low + 1, low)), strict=True)
    assert np.interp(0.1, rates, costs) == pytest.approx(best, abs=1e-5)


@pytest.mark.parametrize(
    ("loss", "rates", "distortions"),
    [(0, (0.6, 0.15, 0.066667), (0, 0.5, 0.88889)), (0.3, (0.62455, 0.18621, 0.087165), (0.20896, 0.60276, 0.96534))],
)
def test_random_walk(loss, rates, distortions):
    found = [tracking.random_walk(0.3, loss, k) for k in (1, 2, 3)]
    np.testing.assert_allclose(found, np.transpose([distortions, rates]), atol=1e-5)


def test_continuous_time():
    queues = [tracking.queue_age(kind, 0.5) for kind in ("M/M/1", "M/D/1", "D/M/1", "preemptive")]
    assert queues == pytest.approx([3.5, 3.14872, 2.25500, 3], abs=1e-5)
    assert tracking.queue_age("M/M/1", 1) == math.inf
    assert [tracking.waiting_age(level, [0, 0, 2, 2]).cost for level in (0, 0.5)] == pytest.approx([2, 1.85])
    assert tracking.waiting_age(0).cost == 2
    for form, least in ((tracking.waiting_age, 1.901201), (tracking.wiener_error, 1.63271)):
        assert optimize.minimize_scalar(lambda x, f=form: f(x).cost, bounds=(0, 5)).fun == pytest.approx(
            least, abs=1e-5
        )
    assert tracking.wiener_error(0.5, 0) == pytest.approx((1 / 24, 4))
    assert tracking.battery_thresholds(1, 2)[1] == pytest.approx(0.901201 / 2)


def test_a_fixed_delay_against_integration():
    moments = [stats.norm(0, 2**0.5).expect(lambda w, k=k: max(abs(w), 1.5) ** k) for k in (2, 4)]
    assert tracking.wiener_error(1.5, [2]) == pytest.approx((moments[1] / moments[0] / 6 + 2, 1 / moments[0]), rel=1e-5)


def test_exit_times_have_the_known_moments():
    normals, weights = np.polynomial.hermite_e.hermegauss(60)
    times = np.asarray(hitting.exit_time(normals.astype(np.float32)), float)
    assert [np.average(times**k, weights=weights) for k in (1, 2, 3)] == pytest.approx([1, 5 / 3, 61 / 15], rel=1e-4)


@pytest.mark.parametrize("kind", ages.PENALTIES)
@pytest.mark.parametrize(("age", "duration"), [(0.0, 3.0), (2.0, 0.01), (50.0, 10.0)])
def test_integrals_of_penalties(kind, age, duration):
    middles = age + duration * (np.arange(4000) + 0.5) / 4000
    expected = duration * np.mean(np.asarray(ages.penalty(kind, 0.5, middles), float))
    assert float(ages.integral(kind, 0.5, np.float32(age), np.float32(duration))) == pytest.approx(expected, rel=1e-4)
