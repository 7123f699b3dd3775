"""The stated monitors: hold-last, maximum a posteriori and Kalman."""

from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols
from effcom.game import Game
from effcom.noise import Noise
from effcom.settings import traced
from effcom.teams import Policy
from effcom_agents.tracking.rules import Seat, Seen


class Monitor(Policy):
    """For ideal packets. Its last estimate, which it observes, is all the memory that most rules need."""

    task: Any = traced()
    seat: Seat
    deaf: bool = False

    @staticmethod
    def of(game: Game, deaf: bool = False) -> Monitor:
        return Monitor(game.task, Seat.of(game, "agent"), deaf)

    @property
    def reads(self) -> Mapping[str, int] | None:
        return {}

    @property
    def _clocked(self) -> bool:
        return getattr(self.task, "stamped", False)

    def start(self) -> Any:
        """The slot, and the last sample with its age, each only where it is needed."""
        held = None if getattr(self.task, "guesses", None) is None else (jnp.int32(0), jnp.int32(0))
        return jnp.int32(0) if self._clocked else None, held

    def news(self, seen: Seen, prior: Array, slot: Any, noise: Noise) -> tuple[Array, Array, Any]:
        """Whether a sample came, its payload, and its age."""
        heard, payload = seen["heard"], self.task.payload(self.task.links[0])
        if self._clocked:
            sample = symbols.element(self.task.estimates, heard[:-1])
            return seen["arrived"][0] > 0, sample, slot - heard[-1].astype(jnp.int32)
        return seen["arrived"][0] > 0, symbols.element(payload, heard), 0

    def estimate(self, seen: Seen, memory: Any, noise: Noise) -> tuple[Array, Any]:
        (slot, held), task, space = memory, self.task, self.task.estimates
        several = isinstance(space, spaces.MultiDiscrete)
        last = seen["estimate"].astype(jnp.int32) if several else symbols.element(space, seen["estimate"])
        prior = task.predict(last, 1 - task.late) if held is None else last
        came, sample, age = self.news(seen, prior, slot, noise)
        came &= not self.deaf
        slot = None if slot is None else slot + 1
        if several:
            came, sample = came & (sample[0] == np.arange(len(last), dtype=np.int32)), sample[1]
        if held is None:
            return jnp.where(came, task.predict(sample, age + task.late), task.predict(prior, task.late)), (slot, None)
        sample, age = jnp.where(came, sample, held[0]), jnp.where(came, age, held[1] + 1)
        return task.predict(sample, age + task.late), (slot, (sample, jnp.minimum(age, len(task.guesses))))

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        seen = self.seat.read(observation)
        estimate, after = self.estimate(seen, memory, noise)
        if "turn" in seen:  # under pull it always asks, in a turn that brings nothing new
            after = jax.tree.map(lambda new, old: jnp.where(seen["turn"][-1] > 0, new, old), after, memory)
        return self.seat.layout.join({"move": estimate, "request": not self.deaf}), after
