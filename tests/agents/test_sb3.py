import copy
import csv
import functools
import warnings

import jax
import numpy as np
import pytest

import effcom
from sketches import SKETCHES

torch = pytest.importorskip("torch")

from stable_baselines3 import DQN, PPO, SAC  # noqa: E402
from stable_baselines3.common import callbacks, env_checker, env_util, logger  # noqa: E402
from stable_baselines3.common.monitor import Monitor  # noqa: E402
from stable_baselines3.common.vec_env import DummyVecEnv  # noqa: E402

from effcom_agents.sb3 import JointPPO, JointVecEnv  # noqa: E402

SMALL = effcom.make("GuidedRobot-v0", size=3, channel="bsc(n=7, p=0.05)")
GAMES = {id: effcom.make(id, max_steps=5) for id in effcom.ids()} | SKETCHES


@pytest.mark.parametrize("name", GAMES)
def test_sb3s_checker(name):
    for role in GAMES[name].agents:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", module="stable_baselines3")
            warnings.filterwarnings("ignore", "We recommend you to use a symmetric")
            env_checker.check_env(GAMES[name].gym(role, "random"))


@pytest.mark.parametrize("name", ["GuidedRobot-v0", "tracking", "parity"])
def test_the_native_vec_env_matches_dummy_vec_env(name):
    game, role = GAMES[name], GAMES[name].agents[-1]
    native, looped = (
        game.sb3_vec(4, role, "random"),
        DummyVecEnv([lambda: Monitor(game.gym(role, "random"))] * 4),
    )
    for envs in (native, looped):
        envs.seed(3)
    np.testing.assert_array_equal(native.reset(), looped.reset())
    endings = 0
    for _ in range(40):
        actions = np.array([native.action_space.sample() for _ in range(4)])
        ours, theirs = native.step(actions), looped.step(actions)
        for mine, other in zip(ours[:3], theirs[:3], strict=True):
            np.testing.assert_allclose(mine, other, rtol=1e-5, strict=True)
            assert mine.flags.writeable
        for info in (*ours[3], *theirs[3]):
            endings += info.get("episode", {}).pop("t", -1) >= 0
        jax.tree.map(functools.partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5), ours[3], theirs[3])
    assert endings > 8
    np.testing.assert_array_equal(copy.deepcopy(native).step(actions)[0], native.step(actions)[0])


def test_the_noise_changes_by_one_route():
    zeros = {"controller": lambda seen: np.zeros(200)}
    envs = effcom.make("GuidedRobot-v0", channel="bsc(200, 0)").sb3_vec(8, "agent", zeros)
    assert envs.reset().mean() == 0
    envs.env_method("set_channel", "bsc(200, 0.3)")
    assert envs.step(np.zeros(8, int))[0].mean() == pytest.approx(0.3, abs=0.06)
    with pytest.raises(AttributeError, match="set_channel"):
        envs.set_attr("p", 0.1)


def test_plain_ppo_learns_to_guide_the_default_agent():
    game = SMALL.replace(channel="perfect")
    model = PPO("MlpPolicy", game.sb3_vec(64), 3e-3, n_steps=16, batch_size=256, n_epochs=4, gamma=0.9, seed=0)
    model.learn(60_000)
    assert np.mean([episode["l"] for episode in model.ep_info_buffer]) < 2.5


@pytest.mark.parametrize(
    ("algorithm", "settings"),
    [(DQN, {"messages": "discrete"}), (SAC, {"channel": "awgn(n=2)"})],
    ids=["DQN", "SAC"],
)
def test_off_policy_learners_accept_our_spaces(algorithm, settings):
    envs = env_util.make_vec_env("effcom:effcom/GuidedRobot-v0", 2, env_kwargs=settings | {"max_steps": 5})
    model = algorithm("MlpPolicy", envs, buffer_size=200, learning_starts=100, batch_size=8, seed=0).learn(120)
    assert model.replay_buffer.timeouts.any()
    assert envs.get_images()[0].shape[2] == 3


def test_joint_ppo_learns_and_its_team_acts_as_the_torch_policy_does():
    model = JointPPO(SMALL, seed=0).learn(600_000)
    team = model.team(greedy=True)
    steps = [effcom.evaluate(SMALL, t, exact=True)["metrics"]["steps"]["mean"] for t in (model.team(), "silent")]
    assert steps[0] < steps[1] / 2
    envs = JointVecEnv(SMALL, 256)
    envs.seed(0)
    seen, record = envs.reset(), effcom.rollout(SMALL, team, 0, 256, 1)
    for agent, columns in (("controller", slice(7)), ("agent", 7)):
        actions, _ = model.predict(seen, deterministic=True)
        np.testing.assert_array_equal(actions[:, columns], record.actions[agent][0])
        seen, *_ = envs.step(actions)


def test_a_network_sees_only_its_own_observation():
    policy = JointPPO(SMALL, num_envs=2, batch_size=16, seed=0).policy
    seen = torch.rand(64, 15)
    seen[:, -2:] = torch.tensor([0, 1])
    seen.requires_grad_()
    policy.evaluate_actions(seen, torch.zeros(64, 8))[1].sum().backward()
    assert seen.grad.abs().sum(0).nonzero().ravel().tolist() == list(range(6, 13))


def test_callbacks_and_the_logger_work_and_count_slots(tmp_path):
    model = JointPPO(SMALL, num_envs=16, batch_size=64, seed=0)
    model.set_logger(logger.configure(str(tmp_path), ["csv"]))
    scoring = callbacks.EvalCallback(JointVecEnv(SMALL, 2), eval_freq=16, n_eval_episodes=2, log_path=str(tmp_path))
    model.learn(512, [scoring, callbacks.CheckpointCallback(32, str(tmp_path), "saved")])
    assert (model.num_timesteps, scoring.evaluations_timesteps) == (512, [256, 512])
    last = list(csv.DictReader((tmp_path / "progress.csv").read_text().splitlines()))[-1]
    assert all(float(last[key]) for key in ("rollout/ep_rew_mean", "rollout/ep_len_mean"))
    resumed = JointPPO.load(tmp_path / "saved_512_steps.zip", JointVecEnv(SMALL, 16))
    assert resumed.learn(128, reset_num_timesteps=False).team().training["steps"] == 640


@pytest.mark.parametrize("name", ["parity", "pull"])
def test_joint_ppo_serves_other_kinds_of_game(name):
    game = SKETCHES[name].with_channel("perfect")
    team = JointPPO(game, num_envs=256, ent_coef=0.01, seed=0).learn(200_000).team()
    assert effcom.evaluate(game, team)["return"]["low"] > effcom.evaluate(game.muted(), team)["return"]["high"]


def test_joint_ppo_refuses_what_it_would_get_wrong():
    with pytest.raises(effcom.Unsupported, match="elapsed time"):
        JointPPO(SKETCHES["tracking"])
    with pytest.raises(TypeError, match="Did you mean 'learning_rate'"):
        JointPPO(SMALL, learningrate=0.1)
