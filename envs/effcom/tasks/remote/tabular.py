import functools
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom.noise import Noise
from effcom.play import select
from effcom.task import Enumeration, Origin, Outcome, Report, Task
from effcom.tasks.remote import pcg
from effcom.tasks.remote.base import Remote
from effcom.tasks.remote.models import Model


class World(NamedTuple):
    state: Array  # i32[]
    generator: pcg.Generator


def _pick(chances: np.ndarray, row: Any, word: Array) -> Array:
    """The event that Gymnasium would draw from a row of chances, by bisection. `word` is u32 noise."""
    events = chances.shape[-1]
    bounds = np.ceil(chances.cumsum(-1) * 2.0**32).clip(1, 2**32) - 1
    highest = jnp.asarray(
        np.where(chances[..., ::-1].cumsum(-1)[..., ::-1] > chances, bounds, 2**32 - 1).astype(np.uint32)
    )
    event = jnp.int32(0)
    for power in reversed(range((events - 1).bit_length())):
        event += 2**power * (word > highest[(*row, jnp.minimum(event + 2**power - 1, events - 1))])
    return event


class Tabular(Remote):
    """A finite MDP, compiled from its table. The controller sees the state, and the agent acts on it."""

    model: Model = None  # type: ignore[assignment]

    hidden: ClassVar = ("state",)
    partners: ClassVar = Task.partners
    drawing: ClassVar = {kind: f"effcom.tasks.remote.tabular_drawing:{kind}" for kind in ("rgb_array", "ansi")}

    def start_at(self, origin: Origin, noise: Noise) -> World:
        generator = pcg.seeded((*origin.seed, origin.episode))
        if origin.previous is not None:
            generator = select(origin.episode == 0, generator, origin.previous.generator)
        generator, word = pcg.draw(generator)
        (possible,) = np.nonzero(self.model.start)
        return World(jnp.asarray(possible, jnp.int32)[_pick(self.model.start[possible], (), word)], generator)

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        table, pair, (generator, word) = (
            self.model.transitions,
            (world.state, moves["agent"]),
            pcg.draw(world.generator),
        )
        at = (*pair, _pick(table.chances, pair, word))
        following, reward, terminated = (jnp.asarray(x)[at] for x in (table.following, table.rewards, table.terminated))
        return Outcome(World(following, generator), reward, terminated)

    def look(self, world: World) -> Mapping[str, Array]:
        return {"seen": world.state}

    @functools.cached_property
    def _contexts(self) -> np.ndarray:
        return np.array([np.ravel(self.agent_sees(state)) for state in range(self.count())], np.float32)

    def context(self, world: World) -> Array:
        return jnp.asarray(self._contexts)[world.state]

    def count(self) -> int:
        return len(self.model.start)

    def index(self, seen: Mapping[str, Array]) -> Array:
        return seen["seen"].argmax().astype(jnp.int32)

    def enumerate(self) -> Enumeration:
        worlds = World(np.arange(self.count(), dtype=np.int32), None)  # type: ignore[arg-type]
        return Enumeration(worlds, self.model.start, listed=self.model.transitions)

    def recipe(self) -> dict[str, Any] | None:
        own = super().recipe()
        return own and {name: value for name, value in own.items() if name != "model"} | {"compiled": True}
