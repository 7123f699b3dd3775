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
