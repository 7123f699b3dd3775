"""Other people's MDPs behind a channel."""

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import data_equivalence

import effcom
from effcom.tasks.control.remote_control import RemoteControl
from mdps import PICTURED, Drift, Echo, Params

BARE = {
    "FrozenLake-v1": None,
    "Taxi-v4": None,
    "CliffWalking-v1": None,
    "Blackjack-v1": None,
    "CartPole-v1": None,
    "Pendulum-v1": None,
    "LunarLander-v3": "Box2D",
    "Hopper-v5": "mujoco",
    "minigrid:MiniGrid-Empty-Random-5x5-v0": "minigrid",
}


def as_seen(space, observation):
    """The numbers of an observation, in any order."""
    if isinstance(space, spaces.Dict):
        parts = [
            as_seen(part, observation[name]) for name, part in space.items() if not isinstance(observation[name], str)
        ]
        return np.concatenate(parts)
    return spaces.flatten(space, observation).astype(np.float32)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("id", BARE)
def test_a_perfect_channel_repeats_the_bare_trajectory(id):
    if BARE[id]:
        pytest.importorskip(BARE[id])
    bare, env = gym.make(id), effcom.remote(id).gym()
    bare.action_space.seed(0)
    expected, seen, endings = bare.reset(seed=3)[0], env.reset(seed=3)[0], 0
    for _ in range(450):
        if isinstance(seen, dict):
            np.testing.assert_array_equal(seen["image"], expected["image"])
        elif isinstance(expected, dict):
            assert np.isin(as_seen(bare.observation_space, expected), seen).all()
        else:
            np.testing.assert_array_equal(seen, as_seen(bare.observation_space, expected))
        action = bare.action_space.sample()
        (expected, *results, _), (seen, *ours, _) = bare.step(action), env.step(action)
        assert ours == pytest.approx(results, rel=1e-7)
        if results[1] or results[2]:
            expected, seen, endings = bare.reset()[0], env.reset()[0], endings + 1
    assert endings or id == "CliffWalking-v1"


@pytest.mark.parametrize("id", ["FrozenLake-v1", "Blackjack-v1", "Pendulum-v1"])
def test_nothing_gets_past_a_dead_channel(id):
    assert effcom.audit(effcom.remote(id, "bsc(4, 0.1)")).secrets


@pytest.mark.parametrize("id", ["FrozenLake-v1", "CartPole-v1"])
def test_the_audit_catches_a_planted_leak(id, monkeypatch):
    game = effcom.remote(id, "bsc(4, 0.1)", max_steps=77)
    honest = type(game).observe

    def leaking(self, state, agent):
        seen = honest(self, state, agent)
        return seen.at[0].add(1e-3 * honest(self, state, "controller")[0]) if agent == "agent" else seen

    monkeypatch.setattr(type(game), "observe", leaking)
    with pytest.raises(effcom.LeakError, match=r"'agent' learns of the secret .* through 'heard'"):
        effcom.audit(game)


def test_the_inner_info_reaches_the_controller_alone():
    game = effcom.remote("Taxi-v4", "bsc(3, 0)", compiled=False)
    assert "action_mask" in game.gym().reset(seed=0)[1]
    assert game.gym("agent", "random").reset(seed=0)[1] == {}
    assert "action_mask" not in game.parallel().reset(seed=0)[1]["agent"]


ACTIONS = [
    spaces.Discrete(3, start=-1),
    spaces.MultiDiscrete([[2, 3], [4, 2]], start=[[1, -1], [0, 5]]),
    spaces.MultiBinary((2, 2)),
    spaces.Box(-2, 3, (2, 2), np.float64),
    spaces.Box(0, 9, (2,), np.int64),
    spaces.Box(-np.inf, np.inf, ()),
    spaces.Tuple((spaces.Discrete(2), spaces.Box(0, 1, (1,)))),
    spaces.Dict({"gear": spaces.Discrete(3, start=1), "doors": spaces.MultiBinary(2)}),
]


@pytest.mark.parametrize("space", ACTIONS, ids=str)
@pytest.mark.parametrize("channel", ["perfect", "awgn(4, 60)"])
def test_every_standard_space_serves_for_actions_and_observations(space, channel):
    inner = Echo(space, space)
    env = effcom.remote(inner, channel).gym()
    env.action_space.seed(0)
    seen, _ = env.reset(seed=0)
    for _ in range(40):
        assert seen in env.observation_space
        seen, _, terminated, _, _ = env.step(env.action_space.sample())
        seen = env.reset()[0] if terminated else seen
    assert not all(data_equivalence(action, inner.actions[0]) for action in inner.actions)


def test_a_discrete_space_may_start_below_zero():
    inner = Echo(spaces.Discrete(3, start=-1), spaces.Discrete(3, start=-1))
    env = effcom.remote(inner).gym()
    for action in range(3):
        seen, _ = env.reset(seed=action)
        assert seen.argmax() - 1 == inner.last
        env.step(action)
    assert inner.actions == [-1, 0, 1]


def test_images_keep_their_shape_and_bytes():
    inner = Echo(PICTURED, spaces.Discrete(2))
    game = effcom.remote(inner, "bsc(2, 0)", agent_sees=["camera"])
    seen, _ = game.parallel().reset(seed=0)
    assert data_equivalence(seen["agent"]["camera"], inner.last["camera"], exact=True)
    assert seen["agent"].keys() == {"camera", "heard"}


@pytest.mark.parametrize(
    ("sees", "expected"),
    [
        ("nothing", lambda x: []),
        ("everything", lambda x: x),
        ([2, 0], lambda x: x[[0, 2]]),
        (lambda x: np.sign(x[1]), lambda x: [np.sign(x[1])]),
    ],
)
def test_the_agent_sees_what_was_chosen_and_no_more(sees, expected):
    env = effcom.remote("CartPole-v1", "bsc(1, 0)", agent_sees=sees).parallel()
    seen, _ = env.reset(seed=0)
    np.testing.assert_array_equal(seen["agent"][:-1], expected(gym.make("CartPole-v1").reset(seed=0)[0]))


def test_the_inner_picture_time_limit_and_metrics_survive():
    env, bare = (
        effcom.remote("Pendulum-v1").gym(render_mode="rgb_array"),
        gym.make("Pendulum-v1", render_mode="rgb_array"),
    )
    env.reset(seed=1)
    bare.reset(seed=1)
    np.testing.assert_array_equal(env.render(), bare.render())
    score = effcom.evaluate(effcom.remote("Pendulum-v1", max_steps=230), "random", 4)
    assert (score["uses"]["mean"], score["truncated"]["mean"]) == (230, 1)
    tracked = effcom.remote("FrozenLake-v1", track={"prob": "average"})
    assert effcom.evaluate(tracked, "random", 50)["metrics"]["prob"]["mean"] == pytest.approx(1 / 3)


def test_a_published_table_is_solved_exactly_and_agrees_with_the_environment_itself():
    game = effcom.remote("FrozenLake-v1", "bsc(3, 0.05)")
    exact = effcom.evaluate(game, "separate", exact=True)["return"]["mean"]
    policies = dict(effcom.team(game, "separate"))
    played = effcom.evaluate(effcom.remote("FrozenLake-v1", "bsc(3, 0.05)", compiled=False), policies, 1500)["return"]
    assert abs(played["mean"] - exact) < played["high"] - played["low"]


def test_arrays_are_solved_as_by_hand():
    # From state 0, move 1 ends the episode with chance 0.5 and pays 1 if it does. Move 0 waits, at a cost of 1.
    chances = np.array([[[1, 0], [0.5, 0.5]], [[0, 1], [0, 1]]])
    rewards = np.array([[[-1, 0], [0, 1]], [[0, 0], [0, 0]]])
    game = effcom.remote((chances, rewards), "bsc(1, 0.2)", terminal=1, max_steps=1000)
    # A slot ends it with chance 0.4, and 0.2 of the 2.5 slots are waits.
    assert effcom.evaluate(game, "uncoded", exact=True)["return"]["mean"] == pytest.approx(0.5)
    assert effcom.evaluate(game, "uncoded", 50_000)["return"]["mean"] == pytest.approx(0.5, abs=0.02)


def test_a_jax_environment_stays_compiled_and_tells_a_time_limit_from_an_ending():
    game = effcom.remote((Drift(), Params(5, 0.0)))
    assert not game.task.host
    stay, push = (
        {"controller": lambda _, move=move: jnp.int32(move), **effcom.team(game, "obey", ["agent"])} for move in (1, 2)
    )
    record = jax.jit(lambda key: effcom.rollout(game, stay, key, 64, 5))(jax.random.key(0))
    inside = np.abs(record.observations["controller"][0, :, 0]) < 2
    assert record.truncated[-1][inside].all()
    assert not record.terminated[:, inside].any()
    record = effcom.rollout(game, push, 0, 64, 4)
    np.testing.assert_allclose(
        record.rewards["agent"], -np.abs(record.observations["controller"][..., 0] + 0.5), atol=1e-6
    )
    assert "gap" in effcom.evaluate(game, "random", 100)["metrics"]


def test_gymnax_itself():
    env, params = pytest.importorskip("gymnax").make("CartPole-v1")
    theirs = effcom.evaluate(effcom.remote((env, params), "bsc(1, 0.1)"), "random", 20_000)["return"]
    ours = effcom.evaluate(effcom.make("RemoteCartPole-v0"), "random", 20_000)["return"]
    assert theirs["mean"] == pytest.approx(ours["mean"], abs=0.5)


UNIFORM = np.full((2, 2, 2), 0.5)


@pytest.mark.parametrize(
    ("mdp", "settings", "message"),
    [
        ((UNIFORM * 0.9, np.zeros(2)), {}, r"P\[0, 0\] sums to 0.9"),
        ((UNIFORM - [1, -1], np.zeros(2)), {}, "is negative"),
        ((np.full((3, 2, 2), 0.5), np.zeros(2)), {}, "swapaxes"),
        ((UNIFORM, np.zeros(3)), {}, "R must have one of the shapes"),
        ((UNIFORM, [0, np.nan]), {}, r"R\[1\] is not finite"),
        ((UNIFORM, np.zeros(2)), {"terminal": [5]}, "states from 0 to 1"),
        ("Taxi-v4", {"channel": "bsc(2, 0.1)"}, "needs 6 different messages"),
        ("CartPole-v1", {"agent_sees": [9]}, "from 0 to 3"),
        ("CartPole-v1", {"agent_see": "everything"}, "Did you mean 'agent_sees'"),
        ("CartPol-v1", {}, "Did you mean: `CartPole`"),
        (lambda: Echo(spaces.Graph(spaces.Box(0, 1), None), spaces.Discrete(2)), {}, "Graph"),
        (lambda: Echo(spaces.Discrete(2), spaces.Sequence(spaces.Discrete(2))), {}, "Sequence"),
        (3, {}, "remote takes a Gymnasium id"),
    ],
)
def test_bad_input_is_refused_when_the_game_is_built(mdp, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        effcom.remote(mdp, **settings)


def test_a_remote_task_offers_the_state_as_a_payload():
    game = effcom.remote("CartPole-v1", agent_sees=[0, 1], sends="state")
    assert isinstance(game.task, RemoteControl)
    assert game.action_space("controller").shape == (2,)
