"""Policies that look their plan up."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Task
from effcom.teams import Policy
from effcom_agents.coding.decoders import Ties


class StateTable(Policy):
    """A sender's payload for each state of a finite task."""

    ties: Ties = traced()
    task: Task = traced()
    fields: tuple[tuple[str, int, int], ...]

    @property
    def draws(self) -> Draws:
        return Draws(uniform=int(self.ties.random))

    def state(self, observation: Array) -> Array:
        return self.task.index({name: observation[start:stop] for name, start, stop in self.fields})

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return self.ties.pick(self.state(observation), noise.uniform), memory

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        return self.ties.outcomes(self.state(observation))


class DelayedStateTable(StateTable):
    """The same where words take a slot: it remembers the payload that is still under way."""

    payloads: int

    def start(self) -> Any:
        return jnp.int32(self.payloads)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        payload = self.ties.pick(self.state(observation) * (self.payloads + 1) + memory, noise.uniform)
        return payload, payload


class Constant(Policy):
    action: np.ndarray = traced()

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return self.action, memory


class Schedule(Policy):
    """Plays a sequence of moves, over and over."""

    moves: np.ndarray = traced()

    @property
    def clocked(self) -> bool:
        return True

    def start(self) -> Any:
        return jnp.int32(0)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return jnp.asarray(self.moves)[memory % len(self.moves)], memory + 1
