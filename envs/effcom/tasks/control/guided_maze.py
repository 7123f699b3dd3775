import dataclasses
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise, below
from effcom.settings import traced
from effcom.task import Enumeration, Outcome, Report
from effcom.tasks.control.mazes import DEFAULT, Maze, rows_of
from effcom.tasks.control.remote_control import RemoteControl


class World(NamedTuple):
    position: Array  # i32[]: the number of a free cell, in reading order
    goal: Array  # i32[]: the number of a door


class GuidedMaze(RemoteControl):
    """A guide (the controller) who knows the way out talks a walker (the agent) through a maze with fires.

    The walker knows where it is, but not which of the doors is open. Moves 0-3 go east, north, west and south.
    A move into a wall or off the map stays put. A move into a fire stays put too, and costs `burn` on top of the
    step. Reaching the open door pays +10 and ends the episode; any other step pays -1. The open door is uniform
    over the doors, and the start over the other free cells. The metrics are `steps` and `burns`.

    `maze` is a list of rows, or one string with "/" between them: "." is floor, "#" a wall, "x" a fire and "D" a
    door. It may be 64 cells on a side, and every door must be reachable from every free cell.

    The controller sees `position` and `goal`, each one-hot. `agent_sees` is "position" by default, so the same
    word can mean different moves in different places, and none need lead into a fire. The team
    `planned(context=False)` is the best found that does not use this.
    """

    maze: Any = DEFAULT
    burn: float = traced(default=10.0)
    max_steps: int = 100
    agent_sees: Any = dataclasses.field(default="position", kw_only=True)

    metrics: ClassVar = {"steps": "total", "burns": "total"}
    hidden: ClassVar = World._fields
    drawing: ClassVar = {
        "rgb_array": "effcom.tasks.control.guided_maze_drawing:picture",
        "ansi": "effcom.tasks.control.guided_maze_drawing:text",
    }

    def __post_init__(self) -> None:
        self.check("maze", rows_of)
        self.check("burn", checks.real, 0, 1e6)
        self.check("max_steps", checks.integer, 1, 10**9)
        super().__post_init__()

    @functools.cached_property
    def plan(self) -> Maze:
        return Maze.of(self.maze)

    @property
    def state_fields(self) -> Mapping[str, spaces.Space]:
        return {"position": spaces.Discrete(len(self.plan.cells)), "goal": spaces.Discrete(len(self.plan.doors))}

    @property
    def secrets(self) -> Mapping[str, Mapping[str, tuple[str, ...]]]:  # type: ignore[override]
        if callable(self.agent_sees):
            return super().secrets
        return {name: dict.fromkeys(self.agents, (name,)) for name in self.hidden[: 1 + (len(self.plan.doors) > 1)]}

    @property
    def action(self) -> spaces.Space:
        return spaces.Discrete(4)

    @property
    def start_draws(self) -> Draws:
        return Draws(uniform=2)

    def start(self, noise: Noise) -> World:
        goal = below(noise.uniform[0], len(self.plan.doors))
        other = below(noise.uniform[1], len(self.plan.cells) - 1)
        return World(other + (other >= jnp.asarray(self.plan.doors)[goal]), goal)

    def look(self, world: World) -> Mapping[str, Array]:
        return world._asdict()

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        position, burnt = (jnp.asarray(x)[world.position, moves["agent"]] for x in (self.plan.leads, self.plan.burns))
        out = position == jnp.asarray(self.plan.doors)[world.goal]
        reward = jnp.where(out, 10.0, -1.0) - self.burn * burnt
        return Outcome(World(position, world.goal), reward, out, {"steps": 1.0, "burns": burnt})

    def count(self) -> int:
        return len(self.plan.cells) * len(self.plan.doors)

    def index(self, seen: Mapping[str, Array]) -> Array:
        return (seen["position"].argmax() * len(self.plan.doors) + seen["goal"].argmax()).astype(jnp.int32)

    def enumerate(self) -> Enumeration:
        numbers: Any = np.arange(self.count(), dtype=np.int32)
        worlds = World(*divmod(numbers, len(self.plan.doors)))
        apart = worlds.position != self.plan.doors[worlds.goal]
        return Enumeration(worlds, apart / apart.sum())
