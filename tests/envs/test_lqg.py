import gymnasium as gym
import jax
import numpy as np
import pytest

import effcom
from effcom import specs

LQG = "RemoteLQG-v0"
PLANT = {
    "a": [[0.9, 0.4], [-0.2, 0.5]],
    "b": [[0.3], [1]],
    "q": [[2, 0.5], [0.5, 1]],
    "r": 0.7,
    "sigma": [[1, 0], [0.8, 0.3]],
}
IDLE = {"controller": lambda seen: 0 * seen[:1], "agent": lambda heard: 0 * heard[:1]}


def test_the_plant_follows_its_equation_and_the_metric_leaves_out_the_warm_up():
    game = effcom.make(LQG, **PLANT, max_steps=20)
    team = {"controller": lambda seen: 0.1 * seen[:1], "agent": lambda heard: -heard[:1]}
    record = jax.tree.map(np.asarray, effcom.rollout(game, team, 0, 4000, 20))
    a, b, q, r, sigma = map(np.array, PLANT.values())
    x, u = record.observations["controller"], record.actions["agent"]
    cost = np.einsum("tli,ij,tlj->tl", x, q, x) + r * u[..., 0] ** 2
    np.testing.assert_allclose(-record.rewards["agent"], cost, rtol=1e-4)
    np.testing.assert_allclose(record.metrics["cost"].mean(0), cost[2:].mean(0), rtol=1e-4)
    for noise in (x[0], (x[1:] - x[:-1] @ a.T - u[:-1] @ b.T).reshape(-1, 2)):
        white = np.linalg.solve(sigma, noise.T)
        np.testing.assert_allclose(white @ white.T / len(noise), np.eye(2), atol=6 / len(noise) ** 0.5)


def test_the_cost_has_no_start_up_bias_where_the_return_has():
    score = effcom.evaluate(effcom.make(LQG, a=0.98), IDLE)
    cost, settled = score["metrics"]["cost"], 1 / (1 - 0.98**2)
    assert abs(cost["mean"] - settled) < cost["high"] - cost["low"] < settled + score["return"]["mean"] / 1000


def test_a_single_slot_has_a_cost_and_matrices_may_come_from_the_command_line():
    settings = {name: specs.literal(str(value)) for name, value in PLANT.items()}
    assert effcom.make(LQG, **settings) == effcom.make(LQG, **PLANT)
    env = gym.make(f"effcom/{LQG}", partner=IDLE, max_steps=1, **settings)
    seen, _ = env.reset(seed=0)
    *_, truncated, info = env.step([0.0])
    assert truncated
    assert info["cost"] == pytest.approx(seen @ PLANT["q"] @ seen, rel=1e-5)


@pytest.mark.parametrize("channel", ["packet(loss=1)", "awgn(n=1, snr_db=-20)"])
def test_an_unstable_loop_stays_inside_its_bound_and_says_so(channel):
    game = effcom.make(LQG, channel=channel, bound=300, max_steps=200)
    record = effcom.rollout(game, IDLE | {"agent": lambda heard: heard[:1]}, 0, 50, 200, next_observations=True)
    size = np.abs(record.next_observations["controller"][..., 0])
    assert size.max() == 300
    np.testing.assert_array_equal(record.metrics["clipped"], size == 300)
    assert np.isfinite(record.rewards["agent"]).all()


def test_plants_of_different_sizes_do_not_share_a_wiring():
    two, three = (effcom.make(LQG, a=np.eye(n)) for n in (2, 3))
    assert two.wiring != three.wiring
    assert two.wiring == effcom.make(LQG, a=2 * np.eye(2)).wiring
    assert three.action_space("agent").shape == (3,)


def test_vmap_sweeps_the_plant():
    def second_state(a):
        return effcom.rollout(effcom.make(LQG, a=a), IDLE, 0, 1, 2).observations["controller"][:, 0, 0]

    (start, still), (_, doubled) = jax.vmap(second_state)(np.float32([0, 2])).tolist()
    assert doubled - still == pytest.approx(2 * start, rel=1e-4)


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"a": "big"}, "a must be a number from -1000 to 1000, got 'big'"),
        ({"a": [1, 2]}, "a must be a number or a list of equally long rows"),
        ({"a": [[1, 2], [3]]}, "equally long rows"),
        ({"a": [[]]}, "1 to 16 rows and columns"),
        ({"a": np.eye(17)}, "1 to 16 rows and columns"),
        ({"a": [[1, np.nan], [0, 1]]}, "each entry of a must be a number"),
        ({"a": [[1, 2]]}, "a must be 1 x 1 to fit the other matrices, got 1 x 2"),
        ({"a": np.eye(2), "b": [[0, 1]]}, "b must be 2 x 2 to fit the other matrices, got 1 x 2"),
        (PLANT | {"r": np.eye(2)}, "r must be 1 x 1"),
        ({"q": [[1, 1], [0, 1]]}, "symmetric and positive semidefinite"),
        ({"q": [[1, 2], [2, 1]]}, "symmetric and positive semidefinite"),
        ({"r": 0}, "r must be above 0"),
        ({"bound": np.inf}, "bound must be a number from 1 to 100000"),
        ({"max_steps": 0}, "max_steps must be a whole number from 1"),
    ],
)
def test_bad_settings(settings, complaint):
    with pytest.raises(ValueError, match=complaint):
        effcom.make(LQG, **settings)
