"""Small environments of the kinds that people bring."""

from typing import NamedTuple

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

PICTURED = spaces.Dict({"camera": spaces.Box(0, 255, (36, 36, 3), np.uint8), "fuel": spaces.Box(0, 1, (1,))})


class Echo(gym.Env):
    """Shows random observations, and keeps the actions that it was given."""

    def __init__(self, observation_space, action_space):
        self.observation_space, self.action_space, self.actions = observation_space, action_space, []

    def _draw(self):
        self.observation_space.seed(int(self.np_random.integers(2**31)))
        self.last = self.observation_space.sample()
        return self.last

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        return self._draw(), {}

    def step(self, action):
        assert action in self.action_space, f"{action!r} is not in {self.action_space}"
        self.actions.append(action)
        return self._draw(), float(self.np_random.random()), bool(self.np_random.random() < 0.1), False, {}


class Params(NamedTuple):
    max_steps_in_episode: int = 8
    noise: float = 0.1


class Drift:
    """gymnax's protocol: a point is pushed about, and its episode ends if it strays."""

    default_params = Params()

    def action_space(self, params):
        return spaces.Discrete(3)

    def observation_space(self, params):
        return spaces.Box(-np.inf, np.inf, (2,))

    def reset_env(self, key, params):
        state = jax.random.normal(key, (2,)), jnp.int32(0)
        return state[0], state

    def step_env(self, key, state, action, params):
        place = state[0] + (action - 1) * 0.5 + params.noise * jax.random.normal(key, (2,))
        done = (jnp.abs(place[0]) > 2) | (state[1] + 1 >= params.max_steps_in_episode)
        return place, (place, state[1] + 1), -jnp.abs(place[0]), done, {"gap": jnp.abs(place[1])}
