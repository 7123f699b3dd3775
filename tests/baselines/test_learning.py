"""From scratch, with default settings. `make test-learning` runs these."""

import statistics

import gymnasium as gym
import jax.numpy as jnp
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


def plain_ppo(game, seed):
    """SB3 as docs/tracking.md has it, with its network read back as a policy."""
    from stable_baselines3 import PPO
    from stable_baselines3.common.env_util import make_vec_env
    from stable_baselines3.common.vec_env import VecNormalize

    envs = make_vec_env(lambda: gym.make(f"effcom/{game.id}", use_cost=game.terms.use_cost), 16)
    envs = VecNormalize(envs, norm_obs=False)
    settings = {"n_steps": 128, "batch_size": 512, "n_epochs": 4, "gae_lambda": 0.7, "ent_coef": 0.02}
    model = PPO("MlpPolicy", envs, lambda left: 3e-3 * left, seed=seed, **settings).learn(500_000)
    *hidden, last = (
        (layer.weight.detach().numpy(), layer.bias.detach().numpy())
        for layer in (*model.policy.mlp_extractor.policy_net[::2], model.policy.action_net)
    )

    def controller(seen):
        for weights, biases in hidden:
            seen = jnp.tanh(weights @ seen + biases)
        return (last[0] @ seen + last[1]).argmax()

    return {"controller": controller, **effcom.team(game, "obey", ["agent"])}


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
    print(id, method, [f"{value / returns[-1] - 1:+.2%}" for value in returns[:-1]])
    assert statistics.median(returns[:-1]) > 1.03 * returns[-1]
