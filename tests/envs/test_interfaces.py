"""What users meet through `gym.make`, `gym.make_vec` and `pettingzoo.make`, for every registered task."""

import json
import multiprocessing

import gymnasium as gym
import jax.numpy as jnp
import numpy as np
import pettingzoo
import pytest
from gymnasium.envs.registration import EnvSpec
from gymnasium.error import ResetNeeded
from gymnasium.utils.env_checker import check_env, data_equivalence

import effcom
from effcom import channels
from sketches import SKETCHES

ROBOT = "effcom/GuidedRobot-v0"
every_task = pytest.mark.parametrize("id", [f"effcom/{id}" for id in effcom.ids()])


def trajectory(env, steps=40, seed=0, render=False):
    env.action_space.seed(0)
    results = [env.reset(seed=seed, options={"unknown": 1})]
    for _ in range(steps):
        results.append(env.step(env.action_space.sample()))
        if render:
            env.render()
        if any(results[-1][2:4]):
            results.append(env.reset())
    return results


@every_task
@pytest.mark.parametrize("role", ["controller", "agent"])
def test_gymnasiums_checker_with_the_default_partner(id, role, monkeypatch):
    monkeypatch.setattr("effcom.Task.rendering", {"render_modes": ["human", "rgb_array", "ansi"], "render_fps": 1000})
    check_env(gym.make(id, role=role).unwrapped)


@every_task
def test_specs_survive_json_even_with_a_channel_object(id):
    channel = channels.packet(np.float32(0.25))
    env = gym.make(id, channel=channel, max_steps=np.int64(9))
    assert EnvSpec.from_json(env.spec.to_json()).make().unwrapped.game == env.unwrapped.game
    envs = gym.make_vec(id, 2, channel=channel)
    assert json.loads(envs.spec.to_json())["kwargs"]["channel"] == "packet(loss=0.25, channel=perfect())"


@every_task
def test_misspelt_keywords_name_the_right_one(id):
    with pytest.raises(TypeError, match="Did you mean 'partner'"):
        gym.make(id, partnre="random")
    with pytest.raises(TypeError, match="Did you mean 'autoreset_mode'"):
        gym.make_vec(id, 2, auto_reset_mode="SameStep")
    with pytest.raises(TypeError, match="Did you mean 'channel'"):
        pettingzoo.make("parallel", id, chanel="bsc")
    with pytest.raises(ValueError, match="Did you mean 'agent'"):
        gym.make(id, role="agnet")
    with pytest.raises(ValueError, match="Did you mean 'separate'"):
        gym.make(id, partner="seperate")


def test_each_librarys_time_limit_becomes_the_tasks():
    id = ROBOT
    envs = gym.make_vec(id, 64, max_episode_steps=2)
    envs.reset(seed=0)
    first, second = (envs.step(envs.action_space.sample())[2:4] for _ in range(2))
    assert not first[1].any()
    np.testing.assert_array_equal(second[1], ~first[0] & ~second[0])
    longer = gym.make(id, max_episode_steps=10**5)
    assert longer.unwrapped.game.task.horizon == gym.make(longer.spec).unwrapped.game.task.horizon == 10**5
    for kind in ("aec", "parallel"):
        assert pettingzoo.make(kind, id, max_cycles=3).game.task.horizon == 3
    with pytest.raises(ValueError, match="disagree"):
        gym.make_vec(id, 2, max_episode_steps=2, max_steps=3)


@every_task
def test_rendering_uses_none_of_the_episodes_randomness(id):
    drawn = trajectory(gym.make(id, render_mode="rgb_array"), 10, render=True)
    assert data_equivalence(drawn, trajectory(gym.make(id), 10), exact=True)
    envs, env = gym.make_vec(id, 2, render_mode="ansi"), gym.make(id, render_mode="ansi")
    envs.reset(seed=0)
    env.reset(seed=1)
    envs.step(actions := envs.action_space.sample())
    env.step(actions[1])
    assert envs.render()[1] == env.render()


@every_task
def test_seeds_episodes_and_unseeded_environments_all_differ(id):
    runs = [trajectory(gym.make(id, partner="random"), seed=seed) for seed in (1, 1 + 2**32, 1 + 2**70, None, None)]
    assert len({repr(run) for run in runs}) == 5


def test_unseeded_lanes_differ_and_a_seed_may_be_given_to_one():
    envs = gym.make_vec(ROBOT, 50)
    first, second = envs.reset()[0], envs.reset()[0]
    assert len(np.unique(first, axis=0)) > 40
    assert not np.array_equal(first, second)
    np.testing.assert_array_equal(envs.reset(seed=[None] * 49 + [4])[0][-1], gym.make(ROBOT).reset(seed=4)[0])


class Counting(effcom.Policy):
    """Sends how many turns it has had."""

    def start(self):
        return jnp.int32(0)

    def act(self, observation, memory, noise):
        return memory % 16, memory + 1


def test_reset_clears_memory_and_words_in_flight_and_lanes_share_no_partner_state():
    settings = {
        "role": "agent",
        "partner": {"controller": Counting()},
        "channel": "perfect",
        "timing": "simultaneous",
    }
    envs = gym.make_vec(ROBOT, 2, "sync", size=100, **settings)
    envs.reset(seed=0)
    assert [envs.step([0, 0])[0][:, :16].argmax(1).tolist() for _ in range(3)] == [[0, 0], [1, 1], [2, 2]]
    assert not envs.reset(options={"reset_mask": np.array([True, False])})[0][0].any()
    assert envs.step([0, 0])[0][:, :16].argmax(1).tolist() == [0, 3]


def test_bursts_carry_over_slots_but_not_episodes():
    game = effcom.make("GuidedRobot-v0", channel="gilbert_elliott(1, 0, 1, 1e-4, 1e-4)", max_steps=5, size=100)
    team = {"controller": lambda seen: jnp.zeros(1), "agent": lambda seen: jnp.int32(0)}
    bad = np.asarray(effcom.rollout(game, team, 0, 2000, 10).observations["agent"])[..., 0]
    assert (bad[0] == bad[4]).mean() > 0.99
    assert (bad[4] == bad[5]).mean() == pytest.approx(0.5, abs=0.05)


def test_set_channel_moves_the_error_rate_in_mid_episode():
    zeros = {"controller": lambda seen: jnp.zeros(400)}
    settings = {"role": "agent", "partner": zeros, "channel": "bsc(400, 0.0)", "size": 100}
    for env, move in ((gym.make(ROBOT, **settings), 0), (gym.make_vec(ROBOT, 2, **settings), [0, 0])):
        assert env.reset(seed=0)[0].mean() == 0
        env.unwrapped.set_channel("bsc(400, 0.4)")
        assert env.step(move)[0].mean() == pytest.approx(0.4, abs=0.08)
        assert env.unwrapped.game.channel == channels.bsc(400, 0.4)
        with pytest.raises(ValueError, match="make a new environment"):
            env.unwrapped.set_channel("bsc(8, 0.1)")


def test_a_partner_that_needs_xlas_runtime_works_too():
    weights = np.random.default_rng(0).normal(size=(7, 16)).astype(np.float32)
    partner = {"agent": lambda seen: jnp.argsort(seen @ weights)[-1]}
    env = gym.make(ROBOT, partner=partner, channel="bsc(7, 0)", render_mode="ansi")
    env.reset(seed=0)
    env.step(np.ones(7))
    assert f"move  {weights.sum(0).argmax()} " in env.render()


def test_long_words_in_many_lanes():
    for lanes in (512, 10_000):
        envs = gym.make_vec(ROBOT, lanes, role="agent", partner="random", channel="awgn(300, 0)")
        envs.reset(seed=0)
        assert (envs.step(np.zeros(lanes, int))[0] ** 2).mean() == pytest.approx(2, rel=0.02)


def test_a_bad_partner_is_blamed_by_name():
    env = gym.make(ROBOT, partner={"agent": lambda seen: jnp.int32(99)})
    env.reset(seed=0)
    with pytest.raises(ValueError, match="the policy of 'agent'"):
        env.step(np.zeros(7))


def test_errors_name_the_cause_and_the_lane():
    envs = gym.make_vec(ROBOT, 3)
    envs.reset(seed=0)
    with pytest.raises(ValueError, match=r"'controller' in lane 2: .*whole numbers from 0 to 1"):
        envs.step([[0] * 7, [1] * 7, [2] * 7])
    with pytest.raises(ValueError, match=r"needs numbers of shape \(3, 7\), got int64 of shape \(7,\)"):
        envs.step(np.zeros(7, np.int64))


def test_stepping_needs_a_running_episode():
    env, envs = (
        gym.make(ROBOT, max_steps=1).unwrapped,
        gym.make_vec(ROBOT, 2, max_steps=1, autoreset_mode="Disabled"),
    )
    for each in (env, envs):
        with pytest.raises(ResetNeeded, match="first"):
            each.step(each.action_space.sample())
        each.reset()
        each.step(each.action_space.sample())
        with pytest.raises(ResetNeeded, match="after an episode ends"):
            each.step(each.action_space.sample())


def test_the_parallel_view_takes_a_step_a_phase_and_pays_once():
    env = pettingzoo.make("parallel", ROBOT, channel="bsc(7, 0)", size=100)
    _, infos = env.reset(seed=0)
    assert infos == {"controller": {"turn": True}, "agent": {"turn": False}}
    seen, rewards, *_, infos = env.step({"controller": np.ones(7), "agent": 3})
    assert (seen["agent"].tolist(), rewards["agent"], infos["agent"]["turn"]) == ([1] * 7, 0, True)
    assert env.state() in env.state_space
    with pytest.raises(ValueError, match="it is the turn of 'agent'"):
        env.step({"controller": np.ones(7)})
    with pytest.raises(ValueError, match="unknown agent 'scout'"):
        env.step({"agent": 3, "scout": 3})
    assert env.step({"agent": 3})[1] == {"controller": -1, "agent": -1}


def test_aec_refuses_a_bad_action_on_its_own_turn():
    env = SKETCHES["parity"].aec()
    env.reset(seed=0)
    with pytest.raises(ValueError, match="'a': "):
        env.step([0, 2])
    assert env.agent_selection == "a"


REPLAY = """
import gymnasium as gym
import effcom
games = [{"id": "effcom/GuidedRobot-v0", "role": "agent", "channel": "gilbert_elliott(7)"}]
for game in games + [{"id": f"effcom/{id}"} for id in effcom.ids()]:
    env = gym.make(max_steps=20, **game)
    env.action_space.seed(0)
    for seed in (2**40, None, None):
        print(env.reset(seed=seed)[0].round(3).tolist())
        done = False
        while not done:
            seen, reward, *flags, info = env.step(env.action_space.sample())
            print(seen.round(3).tolist(), f"{reward:.3g}", flags, [f"{value:.3g}" for value in info.values()])
            done = any(flags)
"""


def test_a_seed_repeats_three_episodes_in_another_process_with_x64_on(fresh_python, capsys):
    exec(REPLAY, {})
    assert fresh_python(REPLAY, JAX_ENABLE_X64="1") == capsys.readouterr().out


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
def test_forked_workers_work_before_jax_starts_and_explain_themselves_after(fresh_python):
    printed = fresh_python(f"""
        import sys
        import gymnasium as gym, jax, numpy as np, pettingzoo
        from jax._src.xla_bridge import backends_are_initialized
        flags = dict(jax.config.values)
        import effcom

        for id in effcom.ids():
            id = "effcom/" + id
            gym.make(id, role="agent", render_mode="rgb_array"), gym.make_vec(id, 2), pettingzoo.make("aec", id)
        assert not backends_are_initialized()

        def workers():
            return gym.make_vec("effcom:{ROBOT}", 2, "async", vector_kwargs={{"context": "fork"}})

        forked = workers()
        np.testing.assert_array_equal(forked.reset(seed=0)[0], gym.make_vec("{ROBOT}", 2).reset(seed=0)[0])
        forked.close()
        assert not {{"torch", "pygame", "PIL", "matplotlib"}} & sys.modules.keys()
        assert all(jax.config.values[name] == value for name, value in flags.items())
        try:
            workers().reset()
        except RuntimeError as error:
            print(error)
    """)
    assert "forked after JAX started" in printed
    assert "spawn" in printed
