import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from scipy import stats

import effcom
from effcom_agents import storage, validation
from effcom_agents.learning import ppo
from effcom_agents.learning.methods import joint_ppo, recode, separate_ppo
from effcom_agents.learning.networks import Head, Network, new_layers
from effcom_agents.learning.teams import LearnedTeam
from sketches import SKETCHES, Pull

SMALL = effcom.make("GuidedRobot-v0", size=3, channel="bsc(n=7, p=0.05)")


def mean_steps(game, team):
    return effcom.evaluate(game, team, exact=True)["metrics"]["steps"]["mean"]


@pytest.mark.parametrize("space", [spaces.Discrete(5), spaces.MultiBinary(3), spaces.MultiDiscrete([2, 3])], ids=str)
def test_sampling_follows_the_listed_outcomes(space):
    head = Head.of(space)
    layers = [(10 * w, b) for w, b in new_layers(np.random.default_rng(0), [1, sum(head.sizes)])]
    network, seen = Network(layers, jnp.zeros(0), head), jnp.ones(1)
    uniforms = np.random.default_rng(0).random((50_000, len(head.sizes)), np.float32)
    drawn = jax.vmap(lambda u: network.act(seen, (), effcom.Noise(u, None))[0])(uniforms)
    actions, chances = map(np.asarray, network.outcomes(seen, ()))
    counts = np.array([(np.asarray(drawn) == action).reshape(len(drawn), -1).all(1).sum() for action in actions])
    assert stats.chisquare(counts, chances / chances.sum(dtype=float) * counts.sum(), sum_check=False).pvalue > 1e-3
    assert chances.sum() == pytest.approx(1, abs=1e-5)
    _, entropy = head.assess(seen @ layers[0][0], None, actions[0])
    assert entropy == pytest.approx(stats.entropy(chances), rel=1e-4)
    np.testing.assert_array_equal(network.replace(greedy=True).outcomes(seen, ())[0][0], actions[chances.argmax()])


def test_gaussian_head_against_scipy():
    mean, log_std, action = np.array([0.5, -1.0]), np.array([-0.3, 0.2]), np.array([0.1, 0.7])
    law = stats.multivariate_normal(mean, np.exp(2 * log_std))
    assessed = Head.of(spaces.Box(-1, 1, (2,))).assess(mean, log_std, action)
    assert tuple(map(float, assessed)) == pytest.approx((law.logpdf(action), law.entropy()), rel=1e-5)


def test_joint_learning_finds_a_protocol_that_needs_the_channel():
    team = joint_ppo(SMALL, 1_000_000)
    assert mean_steps(SMALL, team) < 1.5 * mean_steps(SMALL, "separate") < mean_steps(SMALL, "silent")
    assert mean_steps(SMALL.muted(), team) > mean_steps(SMALL, "silent")
    sampled = team.acting(greedy=False)
    score = effcom.evaluate(SMALL, sampled, 100_000)
    assert score["policy"] == "sampled"
    assert score["metrics"]["steps"]["mean"] == pytest.approx(mean_steps(SMALL, sampled), rel=0.02)


def test_separate_learning_reaches_the_best_moves_and_takes_any_code():
    team = separate_ppo(SMALL, 2_000_000)
    assert mean_steps(SMALL.with_channel("bsc(7, 0)"), team) == pytest.approx(mean_steps(SMALL, "perfect"), rel=0.02)
    erasing = SMALL.with_channel("bec(6, 0.2)")
    assert mean_steps(erasing, recode(team, erasing)) == pytest.approx(mean_steps(erasing, "separate"), rel=0.1)


def test_a_seed_repeats_and_seeds_differ():
    first, again, other = (ppo.train(SMALL, 10_000, seed, ppo.PPOSettings()) for seed in (1, 1, 1 + 2**32))
    assert first == again
    assert first != other


@pytest.mark.parametrize(
    ("game", "without_talk"),
    [
        (SKETCHES["tracking"], -6.5),
        (SKETCHES["uplink"], 2.5),
        (effcom.Game(Pull(), {"request": "perfect", "reply": "awgn(1, 10, power=block)"}), -1),
    ],
    ids=["event-driven", "three agents", "several turns and mixed actions"],
)
def test_the_same_learner_serves_other_kinds_of_game(game, without_talk):
    score = effcom.evaluate(game, joint_ppo(game, 2_000_000, hidden=(16,)))["return"]
    assert score["low"] > without_talk + 0.4 * abs(without_talk)


def test_the_price_on_energy_holds_a_sender_to_an_average_power():
    game = SMALL.with_channel("awgn(2, -3, power=average)")
    networks = ppo.train(game, 1_500_000, 0, ppo.PPOSettings())
    assert validation.measured(game, effcom.Team(networks), 16).powers["controller"]["mean"] == pytest.approx(
        1, abs=0.15
    )
    loud = networks | {"controller": jax.tree.map(lambda leaf: 3 * leaf, networks["controller"])}
    score = effcom.evaluate(game, LearnedTeam(game, loud).acting(greedy=True))
    assert 0.8 < score["energy"]["mean"] / score["uses"]["mean"] < 1.01


def test_a_world_outside_jax_is_learned_saved_and_loaded(tmp_path):
    game = effcom.remote("CartPole-v1", "bsc(3, 0.05)", max_steps=100)
    separate_ppo(game, 30_000).save(tmp_path)
    team = storage.load(tmp_path)
    assert team.game.task.horizon == 100
    assert effcom.evaluate(game, team, 50)["return"]["mean"] > 80


def test_a_real_action_is_quantised_and_saved(tmp_path):
    game = effcom.make("RemoteLQG-v0", a=0.9, max_steps=50, channel="bsc(4, 0.01)")
    team = separate_ppo(game, 300_000)
    team.save(tmp_path)
    score = effcom.evaluate(game, tmp_path, 2000)
    assert score == effcom.evaluate(game, team, 2000)
    # The best regulator costs 1.48, and doing nothing 5.26.
    assert score["metrics"]["cost"]["mean"] < 1.8


def test_a_diverged_network_is_not_scored():
    networks = ppo.train(SMALL, 1, 0, ppo.PPOSettings())
    broken = networks | {"agent": jax.tree.map(lambda leaf: leaf * np.nan, networks["agent"]).replace(greedy=True)}
    with pytest.raises(ValueError, match="the policy of 'agent' gave a NaN"):
        effcom.evaluate(SMALL, broken, 16)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"entropi": 0.1}, "Did you mean 'entropy'"),
        ({"gamma": 2}, "from 0 to 1"),
        ({"num_envs": 10}, "must divide"),
    ],
)
def test_bad_settings(settings, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        joint_ppo(SMALL, 1, **settings)
