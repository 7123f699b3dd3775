"""From scratch, with default settings. `make test-learning` runs these."""

import statistics

import pytest

import effcom
from effcom_baselines import methods
from effcom_baselines.scoring import best_score


@pytest.mark.learning
@pytest.mark.parametrize(("method", "rung"), [("joint-ppo", "aware"), ("joint-sb3", "separate")])
def test_the_median_of_five_seeds_beats_its_rung(method, rung):
    game = effcom.make("GuidedRobot-v0", channel="bsc(n=7, p=0.2)")

    def steps(team):
        return best_score(game, team)["metrics"]["steps"]["mean"]

    assert statistics.median(steps(methods.train(method, game, None, seed)) for seed in range(5)) < steps(rung)


@pytest.mark.learning
@pytest.mark.parametrize("method", ["joint-ppo", "plain SB3"])
@pytest.mark.parametrize(
    ("id", "price"), [("MarkovTracking-v0", 2), ("RandomWalkTracking-v0", 5), ("SensorScheduling-v0", 5)]
)
def test_tracking_is_learned_to_within_three_percent(id, price, method):
    game = effcom.make(id, use_cost=price)
    teams = [
        methods.train(method, game, 4_000_000, seed) if method == "joint-ppo" else plain_ppo(game, seed)
        for seed in range(3)
    ]
    returns = [effcom.evaluate(game, team, 2048)["return"]["mean"] for team in (*teams, "optimal")]
    assert statistics.median(returns[:-1]) > 1.03 * returns[-1]
