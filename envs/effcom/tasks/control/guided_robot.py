from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise, below
from effcom.settings import traced
from effcom.task import Enumeration, Outcome, Report, Task


def unit_offset(heading: Any) -> tuple[Any, Any]:
    """Headings 0-7 run counter-clockwise from east. x grows to the east, and y to the north."""
    east, west = (heading <= 1) | (heading == 7), (heading >= 3) & (heading <= 5)
    north, south = (heading >= 1) & (heading <= 3), heading >= 5
    return 1 * east - west, 1 * north - south


class Cell(NamedTuple):
    x: Array  # i32[]
    y: Array  # i32[]


class World(NamedTuple):
    scout: Cell
    treasure: Cell


class GuidedRobot(Task):
    """A guide (the controller) who sees the grid talks a blind scout (the agent) to a treasure.

    After Tung, Kobus, Pujol Roig and Gündüz (2021); the grid size and the wall rule are ours.

    Scout and treasure start on distinct cells of a `size` x `size` grid, uniformly. Moves 0-7 go one cell
    and moves 8-15 two, each counter-clockwise from east. With probability `slip` one of the 8 unit offsets
    is added. A move that would leave the grid stays put. Landing on the treasure pays +10 and ends the
    episode; any other step pays -1. The metric `steps` is the length of the episode.

    The controller sees `scout` and `treasure` as (x, y) from 0 to 1, and `offset`, the second minus the
    first. The agent has only what it heard.
    """

    size: int = 8
    slip: float = traced(default=0.0)
    max_steps: int = 200

    metrics: ClassVar = {"steps": "total"}
    secrets: ClassVar = {
        "scout": {"controller": ("scout", "offset")},
        "treasure": {"controller": ("treasure", "offset")},
    }
    # A silent scout needs 20 times the steps of a guided one, so against it every design would score near 1.
    floor: ClassVar = "uncoded"
    drawing: ClassVar = {
        "rgb_array": "effcom.tasks.control.guided_robot_drawing:picture",
        "ansi": "effcom.tasks.control.guided_robot_drawing:text",
    }

    def __post_init__(self) -> None:
        self.check("size", checks.integer, 2, 128)
        self.check("slip", checks.probability)
        self.check("max_steps", checks.integer, 1, 10**9)

    @property
    def moves(self) -> Mapping[str, spaces.Space]:
        return {"agent": spaces.Discrete(16)}

    @property
    def start_draws(self) -> Draws:
        return Draws(uniform=2)

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1)

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        place = spaces.Box(0, 1, (2,))
        return {} if agent == "agent" else {"scout": place, "treasure": place, "offset": spaces.Box(-1, 1, (2,))}

    def _cell(self, number: Any) -> Cell:
        return Cell(*divmod(number, self.size)[::-1])

    def start(self, noise: Noise) -> World:
        scout = below(noise.uniform[0], self.size**2)
        other = below(noise.uniform[1], self.size**2 - 1)
        return World(self._cell(scout), self._cell(other + (other >= scout)))

    def see(self, world: World, agent: str) -> Mapping[str, Array]:
        scout, treasure = world
        cells = {"scout": scout, "treasure": treasure, "offset": (treasure.x - scout.x, treasure.y - scout.y)}
        # Division compiles to a rounded reciprocal, which can land just outside the bounds.
        return {name: (jnp.stack(cells[name]) / (self.size - 1)).clip(-1, 1) for name in self.fields(agent)}

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        reach, (east, north) = 1 + (moves["agent"] >= 8), unit_offset(moves["agent"] & 7)
        # Below `slip` the variate is again uniform, so it also picks the drift.
        slipped = noise.uniform[0] < self.slip
        drift = unit_offset(below(jnp.where(slipped, noise.uniform[0] / self.slip, 0), 8))
        x = world.scout.x + reach * east + slipped * drift[0]
        y = world.scout.y + reach * north + slipped * drift[1]
        inside = (x >= 0) & (x < self.size) & (y >= 0) & (y < self.size)
        scout = Cell(jnp.where(inside, x, world.scout.x), jnp.where(inside, y, world.scout.y))
        found = (scout.x == world.treasure.x) & (scout.y == world.treasure.y)
        return Outcome(World(scout, world.treasure), jnp.where(found, 10.0, -1.0), found, {"steps": 1.0})

    def count(self) -> int:
        return self.size**4

    def index(self, seen: Mapping[str, Array]) -> Array:
        scout, treasure = (jnp.round(seen[name] * (self.size - 1)).astype(jnp.int32) for name in World._fields)
        return ((scout[1] * self.size + scout[0]) * self.size + treasure[1]) * self.size + treasure[0]

    def enumerate(self) -> Enumeration:
        scout, treasure = np.divmod(np.arange(self.count(), dtype=np.int32), self.size**2)
        apart = scout != treasure
        uniforms = np.array([1.0, *(self.slip * (np.arange(8) + 0.5) / 8)], np.float32)[:, None]
        chances = np.array([1 - self.slip] + [self.slip / 8] * 8)
        return Enumeration(World(self._cell(scout), self._cell(treasure)), apart / apart.sum(), uniforms, chances)
