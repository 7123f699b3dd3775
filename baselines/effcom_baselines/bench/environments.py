"""Environments under random actions, resets included. Python loops draw their actions beforehand."""

import itertools
from collections.abc import Iterator
from typing import Any

import gymnasium as gym
import jax

import effcom
from effcom_baselines.bench.timing import Contender

ROBOT = "effcom/GuidedRobot-v0"
LANES, SLOTS, SB3_LANES = 4096, 128, 256
_STEPS_A_CALL = 100


def _samples(space: gym.Space, count: int) -> Iterator[Any]:
    space.seed(0)
    return itertools.cycle([space.sample() for _ in range(count)])


def our_rollout(id: str, lanes: int = LANES, **settings: Any) -> Contender:
    """Counted in slots of each source, where there are several."""
    game, key = effcom.make(id, **settings), jax.random.key(0)
    units = lanes * SLOTS * settings.get("sources", 1)
    return Contender(lambda: jax.block_until_ready(effcom.rollout(game, "random", key, lanes, SLOTS)), units)


def controller_rollout(id: str) -> Contender:
    """The whole game is played, but only what gymnax's rollout keeps is kept: one role's view, and the endings."""

    @jax.jit
    def rollout(game: effcom.Game, key: jax.Array) -> Any:
        record = effcom.rollout(game, "random", key, LANES, SLOTS)
        return [part["controller"] for part in record[:3]], record.terminated, record.truncated

    game, key = effcom.make(id), jax.random.key(0)
    return Contender(lambda: jax.block_until_ready(rollout(game, key)), LANES * SLOTS)


def gymnax_rollout(id: str, key_type: str | None) -> Contender:
    import gymnax

    env, settings = gymnax.make(id)

    def one_step(states: Any, key: jax.Array) -> tuple[Any, Any]:
        action_key, step_key = jax.random.split(key)
        actions = jax.random.randint(action_key, (LANES,), 0, env.num_actions)
        step = jax.vmap(env.step, (0, 0, 0, None))
        observations, states, *rest, _ = step(jax.random.split(step_key, LANES), states, actions, settings)
        return states, (observations, actions, *rest)

    @jax.jit
    def rollout(key: jax.Array) -> Any:
        reset_key, key = jax.random.split(key)
        _, states = jax.vmap(env.reset, (0, None))(jax.random.split(reset_key, LANES), settings)
        return jax.lax.scan(one_step, states, jax.random.split(key, SLOTS))[1]

    key = jax.random.key(0, impl=key_type)
    return Contender(lambda: jax.block_until_ready(rollout(key)), LANES * SLOTS)


def single(id: str, **settings: Any) -> Contender:
    return _single(gym.make(id, **settings))


def wrapped(lanes: int | None) -> Contender:
    """Gymnasium's own CartPole behind a noisy channel, with the default agent."""
    game = effcom.remote("CartPole-v1", "bsc(n=3, p=0.1)")
    return _single(game.gym()) if lanes is None else _vector(game.gym_vec(lanes))


def _single(env: gym.Env) -> Contender:
    env.reset(seed=0)
    actions = _samples(env.action_space, 1009)

    def call() -> None:
        for action in itertools.islice(actions, _STEPS_A_CALL):
            _, _, terminated, truncated, _ = env.step(action)
            if terminated or truncated:
                env.reset()

    return Contender(call, _STEPS_A_CALL)


def vector(id: str, **settings: Any) -> Contender:
    return _vector(gym.make_vec(id, LANES, "vector_entry_point", **settings))


def _vector(envs: gym.vector.VectorEnv) -> Contender:
    envs.reset(seed=0)
    actions = _samples(envs.action_space, 31)
    return Contender(lambda: envs.step(next(actions)), envs.num_envs)


def _sb3(envs: Any) -> Contender:
    envs.seed(0)
    envs.reset()
    actions = _samples(gym.vector.utils.batch_space(envs.action_space, SB3_LANES), 31)
    return Contender(lambda: envs.step(next(actions)), SB3_LANES)


def our_sb3() -> Contender:
    return _sb3(effcom.make(ROBOT).sb3_vec(SB3_LANES))


def dummy_sb3() -> Contender:
    from stable_baselines3.common.vec_env import DummyVecEnv

    return _sb3(DummyVecEnv([lambda: gym.make("CartPole-v1")] * SB3_LANES))


def _parallel(env: Any, steps_a_slot: int) -> Contender:
    env.reset(seed=0)
    streams = [_samples(env.action_space(agent), 1009) for agent in env.agents]
    actions = itertools.cycle([dict(zip(env.agents, map(next, streams), strict=True)) for _ in range(1009)])

    def call() -> None:
        for action in itertools.islice(actions, _STEPS_A_CALL * steps_a_slot):
            env.step(action)
            if not env.agents:
                env.reset()

    return Contender(call, _STEPS_A_CALL)


def our_parallel() -> Contender:
    game = effcom.make(ROBOT)
    return _parallel(game.parallel(), len(game.phases))


def mpe2_parallel() -> Contender:
    from mpe2 import simple_speaker_listener_v4

    return _parallel(simple_speaker_listener_v4.parallel_env(), 1)
