"""Policies that look their plan up."""

import functools
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom.evaluation.tables import in_chunks, mover_view, tabulate
from effcom.noise import Draws, Noise
from effcom.settings import Settings, traced
from effcom.task import Task
from effcom.teams import Policy
from effcom_agents.coding.coded import Columns, take
from effcom_agents.coding.decoders import OutputTable, Ties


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


class Contexts(Settings):
    """All that a mover can see of a finite task, in the order of `Table.contexts`."""

    views: np.ndarray = traced()  # f32[contexts, width]

    @staticmethod
    def of(task: Task) -> Contexts:
        return Contexts(in_chunks(functools.partial(mover_view, task), 2**10)(tabulate(task).witnesses))

    def number(self, observation: Array) -> Array:
        return jnp.abs(observation[: self.views.shape[1]] - self.views).max(1).argmin().astype(jnp.int32)


class ReplyTable(Policy):
    """A mover's move for each output word, and for each context if it uses that."""

    replies: OutputTable = traced()
    contexts: Contexts | None = traced()
    output: Columns

    @property
    def draws(self) -> Draws:
        return Draws(uniform=int(self.replies.random))

    def _situation(self, observation: Array) -> Array:
        word = self.replies.number(take(observation, self.output))
        return word if self.contexts is None else word * len(self.contexts.views) + self.contexts.number(observation)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return self.replies.ties.pick(self._situation(observation), noise.uniform), memory

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        return self.replies.ties.outcomes(self._situation(observation))


class Schedule(Policy):
    """Plays a sequence of moves, over and over."""

    moves: np.ndarray = traced()  # [slots, ...], or [slots, contexts]
    contexts: Contexts | None = traced(default=None)

    @property
    def clocked(self) -> bool:
        return True

    def start(self) -> Any:
        return jnp.int32(0)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        move = jnp.asarray(self.moves)[memory % len(self.moves)]
        return move if self.contexts is None else move[self.contexts.number(observation)], memory + 1


class Guessing(Policy):
    """Does what the controller would ask, with that view estimated from its own last two and its last move."""

    controller: Policy = traced()
    weights: np.ndarray = traced()  # f32[2 * width + move's width + 1, the controller's width]
    width: int

    @property
    def draws(self) -> Draws:
        return self.controller.draws

    def start(self) -> Any:
        return self.controller.start(), jnp.zeros(len(self.weights) - self.width, jnp.float32)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        seen, (inner, past) = observation[: self.width], memory
        # The last entry is 0 in the first slot, when the view stands in for the one before it.
        past = jnp.where(past[-1] > 0, past, past.at[: self.width].set(seen).at[-1].set(1))
        view = jnp.matmul(jnp.append(seen, past), self.weights, precision="highest")
        move, inner = self.controller.act(view, inner, noise)
        return move, (inner, jnp.concatenate([seen, jnp.ravel(move), jnp.ones(1)], dtype=jnp.float32))
