"""Experts and the team `optimal`, against closed forms and SciPy's solvers."""

import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import linalg, optimize

import effcom
from effcom import registry

LQG, PREDICT = "RemoteLQG-v0", "optimal(on_loss=predict)"
ECHO, LATE = {"feedback": "output"}, {"timing": "simultaneous"}
PERFECT = (1.44 + math.sqrt(1.44**2 + 4)) / 2  # the root of the scalar Riccati equation
PLANT = {
    "a": np.array([[1.1, 0.5], [-0.1, 0.9]]),
    "b": np.array([[0.2], [1]]),
    "q": np.array([[2, 0.5], [0.5, 1]]),
    "r": np.array([[0.7]]),
    "sigma": np.array([[1, 0], [0.8, 0.3]]),
}


def expert(game):
    team = registry.load(game.task.expert)(game.task)
    return team["controller"], team.note


def assert_costs(game, team, expected, episodes=2000):
    """Within twice the 95% interval, which must itself be narrow."""
    score = effcom.evaluate(game, team, episodes)
    cost = score["metrics"]["cost"]
    assert abs(cost["mean"] - expected) < cost["high"] - cost["low"] < 0.012 * expected
    assert score["metrics"]["clipped"]["mean"] == 0
    return score["policy"]


def blurred(kept, late=False):
    """The default plant's least cost, if each message leaves this share of the variance of the agent's error."""
    error = (1 if late else kept) / (1 - 1.44 * kept)
    return PERFECT + error * (0.44 * PERFECT + 1)


def awgn(snr):
    return f"awgn(n=1, snr_db={10 * math.log10(snr)})"


@pytest.mark.parametrize(
    ("channel", "settings", "team", "cost"),
    [
        ("perfect", {}, "optimal", 1.952234),
        ("packet(loss=0.1)", {"feedback": "ack"}, "optimal", 2.210687),
        ("packet(loss=0.3)", {"sends": "state"}, "optimal", 3.102650),
        (awgn(1), ECHO, "optimal", 5.271846),
        (awgn(3), ECHO, "optimal", 2.678399),
        (awgn(10), ECHO, "optimal", 2.146688),
        ("packet(loss=0.1)", {}, PREDICT, blurred(0.1)),
        ("packet(loss=0.2)", LATE, PREDICT, blurred(0.2, late=True)),
        ("perfect", LATE, "optimal", blurred(0, late=True)),
        (awgn(3), ECHO | LATE, "optimal", blurred(1 / 4, late=True)),
        ("bsc(n=1, p=0.5)", {"agent_sees": [0]}, "optimal", PERFECT),
    ],
)
def test_optimal_costs_of_the_default_plant(channel, settings, team, cost):
    note = assert_costs(effcom.make(LQG, channel=channel, **settings), team, cost)
    obeys = "packet" in channel and team == "optimal"
    assert note == "proved" + " for an agent that applies zero on loss" * obeys


def test_matrices_against_scipy_and_a_direct_search_for_the_gain():
    a, b, q, r, sigma = PLANT.values()
    w, value, loss = sigma @ sigma.T, linalg.solve_discrete_are(a, b, q, r), 0.2
    gain = np.linalg.solve(r + b.T @ value @ b, b.T @ value @ a)
    game = effcom.make(LQG, channel="perfect", **PLANT)
    policy, note = expert(game)
    np.testing.assert_allclose(policy.matrix, -gain, rtol=1e-6)
    assert note == "proved"

    def zero_on_loss(k):
        closed, state = a - b @ k[None], w
        for _ in range(200):
            state = loss * a @ state @ a.T + (1 - loss) * closed @ state @ closed.T + w
        return np.trace(q @ state) + (1 - loss) * r.item() * k @ state @ k

    best = optimize.minimize(zero_on_loss, gain[0], method="Nelder-Mead")
    lossy = game.with_channel(f"packet(loss={loss})")
    np.testing.assert_allclose(effcom.team(lossy, "optimal")["controller"].matrix[0], -best.x, atol=1e-3)
    assert_costs(lossy, "optimal", best.fun)
    error = linalg.solve_discrete_lyapunov(loss**0.5 * a, loss * w)
    predicted = np.trace(value @ w) + np.trace(gain.T @ (r + b.T @ value @ b) @ gain @ error)
    assert_costs(effcom.make(LQG, channel=f"packet(loss={loss})", sends="state", **PLANT), PREDICT, predicted)


@pytest.mark.parametrize("settings", [{}, LATE])
def test_the_innovation_has_power_1_in_every_slot_from_the_first(settings):
    game = effcom.make(LQG, channel=awgn(2), a=-1.3, b=0.5, r=2, sigma=3, max_steps=8, **ECHO | settings)
    power = np.mean(effcom.rollout(game, "optimal", 0, 40_000, 12).energy, axis=1)
    np.testing.assert_allclose(power, 1, atol=4 * math.sqrt(2 / 40_000))


@pytest.mark.parametrize(
    ("channel", "settings", "team", "complaint"),
    [
        (awgn(10), {}, "optimal", 'set feedback="output"'),
        (awgn(0.43), ECHO, "optimal", r"raise snr_db above -3\.565"),
        ("awgn(n=2)", ECHO, "optimal", "needs n=1"),
        ("awgn(power=peak)", ECHO, "optimal", 'power="average"'),
        ("awgn(input=bpsk)", ECHO, "optimal", 'input="real"'),
        (awgn(10), ECHO | PLANT, "optimal", "only for a scalar state"),
        ("bsc", {}, "optimal", "none is known on bsc"),
        ("dead(perfect())", {}, "optimal", "none is known on dead"),
        ("packet(0.1, awgn())", ECHO, "optimal", "none is known on packet"),
        ("packet(loss=0.7)", {}, PREDICT, r"critical loss of 0\.69444"),
        # One input for two unstable modes fails from 1 / (1.2 * 1.5)^2 = 0.309, before the faster alone would.
        ("packet(loss=0.33)", {"a": np.diag([1.2, 1.5]), "b": [[1], [1]]}, "optimal", "past the critical loss"),
        ("packet", LATE, "optimal", 'on_loss="predict"'),
        ("packet", PLANT, PREDICT, 'set sends="state"'),
        ("packet", PLANT | {"agent_sees": [1]}, "optimal", "partial view"),
        ("perfect", {"b": 0}, "optimal", "b must reach every mode"),
        ("perfect", {"q": 0}, "optimal", "make q definite"),
        ("perfect", {"bound": 5}, "optimal", "raise bound above"),
        ("perfect", {"q": 1e-6, "r": 10}, "optimal", "raise bound above"),  # running away would be cheaper
        ("perfect", {}, "optimal(on_loss=hold)", "unknown on_loss 'hold'"),
    ],
)
def test_optimal_is_refused_where_it_would_not_be(channel, settings, team, complaint):
    with pytest.raises(ValueError, match=complaint):
        effcom.team(effcom.make(LQG, channel=channel, **settings), team)


def test_notes_admit_heavy_tails_and_clipping():
    notes = [effcom.team(effcom.make(LQG, channel=f"packet({loss})"), "optimal").note for loss in (0.48, 0.49, 0.69)]
    assert ["too heavy" in note for note in notes] == [False, True, True]
    assert expert(effcom.make(LQG, bound=2))[1] == "best found"
    with pytest.raises(effcom.Unsupported, match="only for RemoteLQG-v0"):
        effcom.team(effcom.make("RemotePendulum-v0"), "optimal")


def test_the_cart_pole_expert_never_falls_and_lasts_as_long_as_a_regulator_when_moves_are_flipped():
    game = effcom.make("RemoteCartPole-v0", **ECHO)  # so that more entries follow the state
    policy, _ = expert(game)

    def steps(controller, p):
        team = {"controller": lambda seen: controller(seen)[None], "agent": lambda heard: heard[0]}
        return effcom.evaluate(game.with_channel(f"bsc(n=1, p={p})"), team, 2000)["metrics"]["steps"]

    def balance(seen):
        return policy.act(seen, (), None)[0]

    # The plant linearised about upright, under unit weights.
    a = np.eye(4) + 0.02 * np.array([[0, 1, 0, 0], [0, 0, -0.717, 0], [0, 0, 0, 1], [0, 0, 15.776, 0]])
    b = 0.02 * np.array([[0], [0.976], [0], [-1.463]])
    gain = -(b.T @ linalg.solve_discrete_are(a, b, np.eye(4), 1) @ a)[0]
    assert steps(balance, 0)["low"] == 500
    assert steps(balance, 0.2)["high"] > steps(lambda seen: seen[:4] @ gain > 0, 0.2)["mean"] > 300


def test_the_pendulum_expert_beats_energy_shaping_and_ends_upright():
    game = effcom.make("RemotePendulum-v0", channel="perfect", **ECHO)

    def shaping(seen):
        cos, sin, speed = seen[:3]
        pump = jnp.where(speed < 0, -1, 1) * (15 * (1 - cos) - speed**2 / 2)
        return jnp.where(cos > 0.9, -12 * sin - 2.5 * speed, pump)[None]

    planned, shaped = (
        effcom.rollout(game, {"controller": controller, "agent": lambda heard: heard}, 0, 1000, 200)
        for controller in (expert(game)[0], shaping)
    )
    returns, rival = (np.sum(record.rewards["agent"], axis=0) for record in (planned, shaped))
    assert returns.mean() > rival.mean() > -170
    assert np.quantile(returns - rival, 0.01) > -0.5  # from nearly every start, not just on average
    assert np.abs(planned.actions["controller"]).max() <= 2
    assert np.min(planned.rewards["agent"][-1]) > -1e-3
