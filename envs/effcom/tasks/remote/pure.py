"""A pure JAX environment with gymnax's protocol, which stays compiled."""

import inspect
import uuid
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import noise as variates
from effcom import symbols
from effcom.noise import Noise, Stream
from effcom.task import Origin, Outcome, Report
from effcom.tasks.remote import codecs
from effcom.tasks.remote.base import Observed
from effcom.tasks.remote.sources import Keyed

_BOOKKEEPING = ("discount", "terminated", "truncated", "final_observation")


def follows_protocol(env: Any) -> bool:
    stepping = any(callable(getattr(env, name, None)) for name in ("step", "step_env"))
    return stepping and callable(getattr(env, "action_space", None)) and not hasattr(env, "possible_agents")


def _as_gymnasium(space: Any) -> Any:
    if isinstance(space, spaces.Space):
        return space
    if isinstance(parts := getattr(space, "spaces", None), Mapping):
        return spaces.Dict({name: _as_gymnasium(part) for name, part in parts.items()})
    if parts is not None:
        return spaces.Tuple(map(_as_gymnasium, parts))
    if hasattr(space, "low"):
        shape, dtype = np.empty(space.shape, bool).shape, np.dtype(getattr(space, "dtype", np.float32))
        low, high = (np.full(shape, bound, float) for bound in (space.low, space.high))
        whole = dtype.kind != "f" and np.isfinite([low, high]).all()
        kind = dtype.type if whole else np.float32
        return spaces.Box(low.astype(kind), high.astype(kind), dtype=kind)
    return spaces.Discrete(int(space.n)) if hasattr(space, "n") else space


class PureSource(Keyed):
    portable = False
    rendering: ClassVar = {"render_modes": [], "render_fps": 30}

    def __init__(self, env: Any, params: Any) -> None:
        self.key, self.env = uuid.uuid4(), env
        self.params = getattr(env, "default_params", None) if params is None else params
        self.name = f"remote({getattr(env, 'name', type(env).__name__)})"
        self.limit = getattr(self.params, "max_steps_in_episode", None)
        self.observation_space = _as_gymnasium(env.observation_space(self.params))
        self.observations = codecs.Observations(self.observation_space)
        self.actions = codecs.Actions(_as_gymnasium(env.action_space(self.params)))
        # `step` resets, which wastes time and may lose the last observation. So `step_env` is used, unless
        # that would skip the work of a wrapper, or of a subclass that overrides `step`.
        own = [kind for kind in inspect.getmro(type(env)) if vars(kind).keys() & {"step", "step_env"}]
        self.is_raw = bool(own) and "step_env" in vars(own[0])
        self.reset = getattr(env, "reset", None) or env.reset_env
        results = jax.eval_shape(self._any_step)
        self.folds_limit = len(results) == 5  # older versions give one flag for both kinds of ending
        scalars = [name for name, value in results[-1].items() if getattr(value, "shape", None) == ()]
        self.info_keys = [name for name in scalars if name not in _BOOKKEEPING]

    def _any_step(self) -> Any:
        key, move = _as_key(jnp.zeros(2, jnp.uint32)), symbols.zero(self.actions.layout.space)
        step = getattr(self.env, "step", None) or self.env.step_env
        return step(key, self.reset(key, self.params)[1], self.actions.build(self.actions.command(move)), self.params)

    def __repr__(self) -> str:
        return self.name


class World(NamedTuple):
    state: Any
    observation: Array
    context: Array
    key: Array  # u32[2]: the episode's
    time: Array  # i32[]


def _key(words: Any, *counter: Any) -> Array:
    return jnp.stack(variates.philox((words[0], words[1]), counter)[:2])


def _as_key(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


class PureEnv(Observed):
    """A pure JAX environment. The controller sees its observation, and the agent acts on it."""

    @property
    def _params(self) -> Any:
        longer = self.source.limit is not None and self.horizon > self.source.limit
        if not longer:
            return self.source.params
        change = getattr(self.source.params, "replace", None) or self.source.params._replace
        return change(max_steps_in_episode=self.horizon)

    def _world(self, state: Any, observation: Any, key: Array, time: Any) -> World:
        context = self.agent_sees(observation) if callable(self.agent_sees) else ()
        row = self.source.observations.row(observation)
        return World(state, row, jnp.ravel(jnp.asarray(context, jnp.float32)), key, jnp.int32(time))

    def start_at(self, origin: Origin, noise: Noise) -> World:
        key = _key(origin.seed, 0, origin.episode, Stream.WORLD.number(), 0)
        observation, state = self.source.reset(_as_key(_key(key, 0, 0, 0, 0)), self._params)
        return self._world(state, observation, key, 0)

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        source, time = self.source, world.time + 1
        action = source.actions.build(source.actions.command(moves["agent"]))
        step = source.env.step_env if source.is_raw else source.env.step
        key = _as_key(_key(world.key, time, 0, 0, 0))
        observation, state, reward, terminated, *truncated, info = step(key, world.state, action, self._params)
        if source.folds_limit and source.limit is not None:
            terminated &= time < self._params.max_steps_in_episode
        return Outcome(
            self._world(state, info.get("final_observation", observation), world.key, time),
            jnp.reshape(reward, ()),
            terminated,
            dict(zip(self.metrics, self.tracked(info), strict=True)),
            truncated=truncated[0] if truncated else False,
        )
