"""The slot, on the sketches: tasks of the kinds that the one slot definition has to serve."""

import copy
from typing import ClassVar, NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from hypothesis import given, settings
from hypothesis import strategies as st

import effcom
from effcom import Game, Gate, Link, Outcome, Phase, Task, symbols
from effcom.actions import ActionLayout
from effcom.sums import Sum
from sketches import SKETCHES, Parity, Pull, Tracking, Uplink


def field(game, record, agent, name):
    return np.asarray(record.observations[agent])[..., game.layout(agent)[name]]


def within(estimate, value):
    return abs(estimate["mean"] - value) <= estimate["high"] - estimate["low"]


def test_event_driven_averages_and_horizon_go_by_elapsed_time():
    team = {"controller": lambda seen: jnp.array([seen[0], 1]), "agent": lambda seen: seen[0]}
    score = effcom.evaluate(Game(Tracking(max_steps=2000), "bec(n=1, p=0.25)"), team, episodes=300)
    # An erased 1 is heard as 0. Deliveries are a Poisson process of rate 0.75, so the mean age is 1 / 0.75.
    assert within(score["metrics"]["error"], 0.125)
    assert within(score["metrics"]["age"], 1 / 0.75)
    assert within(score["metrics"]["events"], 2001)
    assert score["truncated"]["mean"] == 1


def test_silence_is_free_and_looks_like_loss_and_acks_come_next_slot():
    game = SKETCHES["tracking"]
    record = effcom.rollout(game, "random", 0, 64, 8)
    talked, arrived = (
        np.asarray(record.actions["controller"])[..., 1],
        field(game, record, "agent", "arrived")[..., 0],
    )
    np.testing.assert_array_equal(record.uses, talked)
    assert not np.asarray(record.observations["agent"])[arrived == 0].any()
    assert 0 < arrived[talked == 1].mean() < 1
    assert not arrived[talked == 0].any()
    going_on = ~np.asarray(record.truncated)[:-1]
    np.testing.assert_array_equal(field(game, record, "controller", "ack")[1:, :, 0], arrived[:-1] * going_on)


def test_broadcast_is_heard_next_slot_with_independent_noise_for_each_receiver():
    game = SKETCHES["parity"]

    def guess(seen):
        return jnp.array([seen[:3].sum() % 2, seen[0]])

    record = effcom.rollout(game, dict.fromkeys("abc", guess), 0, 20_000, 2)
    assert not field(game, record, "a", "arrived")[0].any()
    assert field(game, record, "a", "arrived")[1].all()
    wrong = [field(game, record, agent, "heard")[1, :, 0] != field(game, record, "a", "bit")[1, :, 0] for agent in "bc"]
    assert np.mean(wrong[0] & wrong[1]) == pytest.approx(0.01, abs=0.003)
    assert [float(record.rewards["a"][slot].mean()) for slot in (0, 1)] == pytest.approx([0.5, 0.82], abs=0.012)
    assert (record.rewards["a"] != record.rewards["b"]).any()


def test_two_senders_collide():
    game = SKETCHES["uplink"]
    record = effcom.rollout(game, "random", 0, 256, 4)
    left, right = (np.asarray(record.actions[agent]) for agent in ("left", "right"))
    alone = left[..., 1] != right[..., 1]
    np.testing.assert_array_equal(record.rewards["base"], alone)
    np.testing.assert_array_equal(
        field(game, record, "base", "heard")[..., 0], (left.prod(-1) + right.prod(-1)) * alone
    )
    np.testing.assert_array_equal(record.uses, left[..., 1] + right[..., 1])


def pull_team(asks=True, amplitude=1.0):
    game = SKETCHES["pull"]
    return {
        "controller": lambda seen: amplitude * seen[:1],
        "agent": lambda seen: game.action_layout("agent").join({"send": jnp.int32(asks), "move": seen[:1] / 1.1}),
    }


def test_pull_answers_only_when_asked_and_linear_scaling_reaches_the_optimum():
    asked, unasked = (effcom.evaluate(SKETCHES["pull"], pull_team(asks), 50_000) for asks in (True, False))
    assert within(asked["return"], -1 / 11)
    assert within(unasked["return"], -1 - 0.1 / 1.1**2)
    assert (asked["uses"]["mean"], unasked["uses"]["mean"], asked["truncated"]["mean"]) == (2, 0, 0)


def test_a_team_over_the_average_power_is_not_scored():
    with pytest.raises(effcom.OverBudget, match="'controller' exceeds the average power"):
        effcom.evaluate(SKETCHES["pull"], pull_team(amplitude=1.05), 50_000)


def test_gates_set_power_and_path_gain_and_only_power_costs_energy():
    class Far(Pull):
        def gate(self, world, link, moves, reports, noise):
            return Gate(power=4.0, gain=0.01)

    game = Game(Far(), {"request": "perfect", "reply": "awgn(n=1, snr_db=120)"})
    record = effcom.rollout(game, pull_team(asks=False), 0, 8, 1)
    value = field(game, record, "controller", "value")
    np.testing.assert_allclose(field(game, record, "agent", "heard")[:, :, 1], 0.2 * value, atol=1e-5)
    np.testing.assert_allclose(record.energy, 4 * value[..., 0] ** 2, rtol=1e-5)


def test_who_acts_may_depend_on_the_state():
    class OnlyOnes(Uplink):
        links = (Link("uplink", ("left", "right"), ("base",), gated=True),)

        def active(self, world, agent):
            return True if agent == "base" else world.bits[int(agent == "right")] == 1

    env = Game(OnlyOnes(), "collision(bsc(n=1, p=0))").parallel()
    for seed in range(12):
        seen, infos = env.reset(seed=seed)
        bits = [bool(seen[agent][0]) for agent in ("left", "right")]
        assert [infos[agent]["turn"] for agent in env.agents] == [*bits, False]
        env.step({"left": [1], "right": [1]})
        assert env.step({"base": 0})[1]["base"] == (sum(bits) == 1)


class Seen(NamedTuple):
    observation: np.ndarray


class HostCartPole(Task):
    """The world moves outside JAX, so the task only declares it."""

    max_steps: int = 500
    moves: ClassVar = {"agent": spaces.Discrete(2)}

    def fields(self, agent):
        return {"observation": spaces.Box(-np.inf, np.inf, (4,))} if agent == "controller" else {}

    def see(self, world, agent):
        return world._asdict()


def test_a_gymnasium_mdp_runs_on_the_same_slot_functions():
    game, inner, bare = Game(HostCartPole(), "perfect"), gym.make("CartPole-v1"), gym.make("CartPole-v1")
    act, finish = jax.jit(game.act, static_argnums=1), jax.jit(game.finish_with)
    state, expected = game.start_in(Seen(inner.reset(seed=0)[0]), seed=0), bare.reset(seed=0)[0]
    done = False
    while not done:
        np.testing.assert_array_equal(seen := game.observe(state, "controller"), expected)
        state, _ = act(state, 0, {"controller": int(seen[2] > 0)})
        state, _ = act(state, 1, {"agent": game.observe(state, "agent").argmax()})
        observation, reward, terminated, *_ = inner.step(int(state.moves["agent"]))
        state, slot = finish(state, Outcome(Seen(observation), reward, terminated))
        expected, _, done, *_ = bare.step(int(expected[2] > 0))
        assert (bool(slot.done), float(slot.reward)) == (done, 1)
    assert state.slot > 20


def test_a_game_is_traced_once_and_sweeps_under_vmap():
    traces = []

    @jax.jit
    def flips(game):
        traces.append(1)
        state, _ = game.act(game.start(0), 0, {"controller": jnp.zeros(500, jnp.int8)})
        return game.observe(state, "agent").mean()

    games = [effcom.make("GuidedRobot-v0", channel=f"bsc(500, {p})", slip=p) for p in (0, 0.5, 1)]
    looped = [flips(game) for game in games]
    assert len(traces) == 1
    assert looped == pytest.approx([0, 0.5, 1], abs=0.07)
    np.testing.assert_array_equal(jax.vmap(flips)(jax.tree.map(lambda *x: jnp.array(x), *games)), looped)


@pytest.mark.parametrize(
    ("task", "channel", "options", "complaint"),
    [
        (Tracking(), "bsc", {}, "no idle symbol"),
        (Uplink(), "bec", {}, "2 senders"),
        (Tracking(), "awgn", {"feedback": "ack"}, 'use feedback="output"'),
        (Tracking(), "awgn", {"messages": "discrete"}, "needs finite"),
        (Parity(), "bsc(n=40)", {"messages": "discrete"}, "65,536 actions at most"),
        (Parity(), "bsc(n=10000000)", {}, "1,048,576 symbols a slot at most"),
        (Parity(), {"a": "bsc"}, {}, "one for each of the links"),
        (Parity(), "bsc", {"timing": "turn"}, "Did you mean 'turns'"),
    ],
)
def test_impossible_games_are_refused_when_built(task, channel, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        Game(task, channel, **options)


def test_miswired_tasks_are_refused():
    class Stranger(Tracking):
        links = (Link("update", ("controller",), ("agnet",)),)

    class Forgetful(Tracking):
        def phases(self, timing):
            return (Phase(movers=("agent",)),)

    with pytest.raises(ValueError, match="Did you mean 'agent'"):
        Game(Stranger(), "bec")
    with pytest.raises(ValueError, match="exactly one phase"):
        Game(Forgetful(), "bec")


PARTS = [
    spaces.Discrete(5),
    spaces.Discrete(2),
    spaces.MultiBinary(3),
    spaces.MultiDiscrete([2, 4]),
    spaces.Box(-2, 3, (2,)),
]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(PARTS), min_size=1, max_size=3), st.booleans(), st.integers(0, 99))
def test_action_parts_survive_joining(parts, discrete, seed):
    layout = ActionLayout(dict(zip("abc", parts, strict=False)), discrete and all(map(symbols.is_finite, parts)))
    chosen = {}
    for name, part in copy.deepcopy(layout.parts).items():
        part.seed(seed)
        chosen[name] = jnp.asarray(part.sample())
    action = layout.join(chosen)
    assert np.asarray(action) in layout.space
    jax.tree.map(np.testing.assert_array_equal, layout.split(layout.admit(action)[0]), chosen)


def test_sums_stay_right_over_a_million_terms():
    total = jax.lax.fori_loop(0, 10**6, lambda _, total: total.add(jnp.float32(0.1)), Sum.zero())
    assert float(total.value) == pytest.approx(1e5, rel=1e-6)
