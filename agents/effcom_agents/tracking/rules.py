"""Rules for when to send."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom.actions import ActionLayout
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.tasks.tracking.exploring import UNCAPPED
from effcom.teams import Policy
from effcom.theory import tracking as theory

Seen = Mapping[str, Array]


class Seat(NamedTuple):
    """An agent's fields and action parts in one game."""

    fields: tuple[tuple[str, int, int], ...]
    layout: ActionLayout

    @staticmethod
    def of(game: Game, agent: str = "controller") -> Seat:
        return Seat(
            tuple((name, at.start, at.stop) for name, at in game.layout(agent).items()), game.action_layout(agent)
        )

    def read(self, observation: Array) -> Seen:
        return {name: jnp.asarray(observation[start:stop]) for name, start, stop in self.fields}


class Rule(Policy):
    """In slots. Subclasses give the `options`: 0 for silence, or the number of a source from 1."""

    seat: Seat
    sources: int
    level: int  # the move that sends one source, or 0 if no move does
    samples: bool  # sampling is a move too, and is made with each packet

    def options(self, seen: Seen, memory: Any) -> tuple[Array, Array]:
        """The choices and their chances."""
        raise NotImplementedError

    def _action(self, choice: Array) -> Array:
        move = [choice > 0] * self.samples + [choice * self.level] * bool(self.level)
        return self.seat.layout.join({"send": choice > 0, "move": jnp.array(move, jnp.int32)})

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        choices, chances = self.options(self.seat.read(observation), memory)
        return jax.vmap(self._action)(choices), chances

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        choices, chances = self.options(self.seat.read(observation), memory)
        place = (jnp.cumsum(chances)[:-1] <= noise.uniform[0]).sum() if len(choices) > 1 else 0
        action = self._action(choices[place])
        return action, self.after(observation, memory, action)

    def after(self, observation: Array, memory: Any, action: Array) -> Any:
        return memory


def _largest(scores: Array, least: Any) -> tuple[Array, Array]:
    """Ties go to the first source."""
    return ((scores.argmax().astype(jnp.int32) + 1) * (scores.max() >= least))[None], jnp.ones(1)


class Above(Rule):
    """Sends when a field is at least this large."""

    field: str
    least: float = traced()

    @property
    def reads(self) -> Mapping[str, int]:
        if self.least == math.inf:
            return {}
        return {self.field: math.ceil(min(self.least, UNCAPPED)) if self.sources == 1 else UNCAPPED}

    def options(self, seen: Seen, memory: Any) -> tuple[Array, Array]:
        size = jnp.abs(seen[self.field])
        return _largest(size if len(size) == self.sources else jnp.linalg.norm(size, keepdims=True), self.least)


class Index(Rule):
    """Sends the source with the largest index, if that is worth the price."""

    whittle: bool
    success: np.ndarray = traced()
    weights: np.ndarray = traced()
    least: float = traced()

    @property
    def reads(self) -> Mapping[str, int]:
        return {"age": UNCAPPED}

    def options(self, seen: Seen, memory: Any) -> tuple[Array, Array]:
        index = (theory.whittle_index if self.whittle else theory.max_weight_index)(self.success, seen["age"])
        # Indices that are equal but for rounding must tie.
        scores = self.weights * index
        return _largest(jnp.where(scores >= scores.max() * (1 - 1e-6), scores.max(), scores), self.least)


class Periodic(Rule):
    """Sends every `period` slots, taking the sources in turn. With `any_phase`, the first slot is uniform."""

    period: int = traced()
    any_phase: bool

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1)

    @property
    def reads(self) -> Mapping[str, int]:
        return {}

    def start(self) -> Any:
        """The slots within which it must send, whether that is for the first time, and the next source."""
        return jnp.int32(self.period if self.any_phase else 1), jnp.bool_(True), jnp.int32(1)

    def options(self, seen: Seen, memory: Any) -> tuple[Array, Array]:
        left, first, source = memory
        chance = jnp.where(first, 1 / left, left == 1)
        return jnp.stack([source, 0]), jnp.stack([chance, 1 - chance])

    def after(self, observation: Array, memory: Any, action: Array) -> Any:
        left, first, source = memory
        sent = jnp.any(action != self._action(jnp.int32(0))) | (left == 1)
        return (
            jnp.where(sent, jnp.int32(self.period), left - 1),
            first & ~sent,
            jnp.where(sent, source % self.sources + 1, source),
        )


class Random(Rule):
    rate: float = traced()

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1)

    @property
    def reads(self) -> Mapping[str, int]:
        return {}

    def options(self, seen: Seen, memory: Any) -> tuple[Array, Array]:
        chances = jnp.append(1 - self.rate, jnp.full(self.sources, self.rate / self.sources))
        return jnp.arange(self.sources + 1, dtype=jnp.int32), chances


class Timed(Policy):
    """In continuous time: samples once `field` has reached the level and the error the edge, after a random pause."""

    seat: Seat
    field: str = "age"
    levels: np.ndarray = traced(default=(0.0,))  # one for each charge of a battery, or else they repeat
    edge: float = traced(default=0.0)
    pause: float = traced(default=0.0)  # its mean; at a queue, the chance of turning a sample away
    backlog: float = traced(default=math.inf)  # at a queue, the most that it joins

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1)

    def start(self) -> Any:
        return jnp.int32(0)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        seen, levels = self.seat.read(observation), jnp.asarray(self.levels, jnp.float32)
        place = jnp.minimum(seen["charge"][0].astype(jnp.int32), len(levels) - 1) if "charge" in seen else memory
        early = levels[place] - seen[self.field][0]
        if "arriving" in seen:
            due = (early <= 1e-5 * levels[place]) & (jnp.abs(seen["error"][0]) >= self.edge)
            move = due & (seen["backlog"][0] <= self.backlog) & (noise.uniform[0] >= self.pause)
        else:
            wait = jnp.maximum(early, 0) - self.pause * jnp.log(noise.uniform[0])
            move = jnp.stack([wait, self.edge])[: self.seat.layout.parts["move"].shape[0]]  # type: ignore[index]
        return self.seat.layout.join({"move": move, "send": 1}), (memory + 1) % len(levels)
