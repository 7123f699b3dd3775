"""Any PettingZoo environment, stepped in Python, with a network among its agents."""

import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks, symbols
from effcom.actions import consecutive
from effcom.hosting import HostTask
from effcom.networks import Network
from effcom.noise import Noise
from effcom.task import NO_LIMIT, Gate, Link, Outcome, Report
from effcom.tasks.remote import zoo_players

ZOO_SETTINGS = ("network", "positions", "words", "max_steps")
_DIMENSIONS = 3  # of a position, at most


class ZooEnv(HostTask):
    """A PettingZoo environment that runs in Python. Each agent keeps its observation and action, and can also talk."""

    source: Any
    network: Any = "broadcast"
    positions: Any = None
    words: int | None = None
    max_steps: int | None = None
    parts: Any = dataclasses.field(default=None, init=False)

    timing: ClassVar = "simultaneous"
    partners: ClassVar = {}

    def __post_init__(self) -> None:
        if not isinstance(self.network, Network):
            vars(self)["network"] = Network.of(self.network, self.agents)
        if (self.network.radius is not None) != callable(self.positions):
            raise ValueError(
                'network="range(...)" and positions= go together: positions is a function from the environment '
                "to a row of coordinates for each of its possible_agents"
            )
        for name, most in (("words", 2**12), ("max_steps", NO_LIMIT - 1)):
            if getattr(self, name) is not None:
                self.check(name, checks.integer, 1, most)
        count = len(self.agents)
        widths = {"endings": 2, "rewards": count, "acting": count, "positions": count * _DIMENSIONS}
        widths |= {f"seen/{agent}": codec.width for agent, codec in self.source.observations.items()}
        vars(self)["parts"] = tuple(consecutive(widths).items())

    def part(self, row: Any, name: str) -> Any:
        """The world is a host's whole row."""
        return row[dict(self.parts)[name]]

    @property
    def row_width(self) -> int:
        return self.parts[-1][1].stop

    @property
    def agents(self) -> tuple[str, ...]:
        return tuple(self.source.observations)

    @property
    def links(self) -> tuple[Link, ...]:
        return self.network.links

    @property
    def moves(self) -> Mapping[str, spaces.Space]:
        return {agent: codec.layout.space for agent, codec in self.source.actions.items()}

    @property
    def images(self) -> Mapping[str, tuple[int, ...]]:
        """Agents' images of one name must have one shape. Otherwise they are shown flat."""
        codecs = self.source.observations.values()
        found = {name: shape for codec in codecs for name, shape in codec.images.items()}
        return {n: s for n, s in found.items() if all(c.images.get(n) == s for c in codecs if n in c.fields)}

    @property
    def rendering(self) -> Mapping[str, Any]:
        return self.source.rendering

    def recipe(self) -> None:
        return None

    def payload(self, link: Link) -> spaces.Space:
        return self.moves[link.senders[0]] if self.words is None else spaces.Discrete(self.words)

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        boxes = {name: symbols.feature_space(part) for name, part in self.source.observations[agent].fields.items()}
        if "acting" in boxes:
            raise ValueError(f"the observation of {agent!r} has a part named 'acting', which the game uses")
        # An absent agent sees zeros.
        widened = {name: spaces.Box(box.low.clip(max=0), box.high.clip(min=0)) for name, box in boxes.items()}
        return widened | {"acting": spaces.Box(0, 1, (1,))}

    def see(self, world: Array, agent: str) -> Mapping[str, Array]:
        codec = self.source.observations[agent]
        parts = codec.read(self.part(world, f"seen/{agent}"))
        seen = {name: symbols.features(codec.fields[name], part) for name, part in parts.items()}
        return seen | {"acting": self.active(world, agent)}

    def active(self, world: Array, agent: str) -> Array:
        return self.part(world, "acting")[self.agents.index(agent)] > 0

    def gate(
        self, world: Array, link: Link, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise
    ) -> Gate:
        return self.network.gate(link, self.part(world, "positions").reshape(-1, _DIMENSIONS))

    def outcome(self, row: Array) -> Outcome:
        terminated, truncated = self.part(row, "endings") > 0
        return Outcome(row, self.part(row, "rewards"), terminated, {}, truncated=truncated)

    def command(self, moves: Mapping[str, Array]) -> Array:
        return jnp.concatenate([codec.command(moves[agent]) for agent, codec in self.source.actions.items()])

    def open(self, render_mode: str | None) -> ZooHost:
        return ZooHost(self, render_mode)


class ZooHost:
    def __init__(self, task: ZooEnv, render_mode: str | None) -> None:
        self._task, self._parts, self._env = task, dict(task.parts), task.source.open(self, render_mode)
        self._names = dict(zip(self._env.possible_agents, task.agents, strict=True))
        self._commands = consecutive({agent: codec.width for agent, codec in task.source.actions.items()})
        self._mode_before, self._env.unwrapped.render_mode = getattr(self._env, "render_mode", None), render_mode
        self.info: dict[str, Any] = {}  # an agent's info may hold what only the channel should tell it
        self.rewards: list[float] = []

    def reset(self, seed: int | None, options: Any, row: np.ndarray) -> None:
        self._left = self._task.horizon
        self._write(zoo_players.reset(self._env, seed, options), row)

    def step(self, command: np.ndarray, row: np.ndarray) -> bool:
        codecs, names = self._task.source.actions, self._names
        actions = {agent: codecs[names[agent]].build(command[self._commands[names[agent]]]) for agent in self._acting}
        self._write(view := zoo_players.step(self._env, actions), row)
        self._left -= 1
        return view.terminated or view.truncated or not self._left

    def _write(self, view: zoo_players.View, row: np.ndarray) -> None:
        self._acting, self.rewards = view.acting, [float(view.rewards.get(agent, 0)) for agent in self._names]
        row[:] = 0
        row[self._parts["endings"]], row[self._parts["rewards"]] = (view.terminated, view.truncated), self.rewards
        row[self._parts["acting"]] = [agent in view.acting for agent in self._names]
        for agent, name in self._names.items():
            if agent in view.observations:
                self._task.source.observations[name].write(view.observations[agent], row[self._parts[f"seen/{name}"]])
        if self._task.positions is not None:
            found = np.asarray(self._task.positions(self._env), float)
            if found.ndim != 2 or len(found) != len(self._names) or found.shape[1] > _DIMENSIONS:
                raise ValueError(f"positions must give {len(self._names)} rows of 1 to 3 numbers, got {found.shape}")
            row[self._parts["positions"]].reshape(-1, _DIMENSIONS)[:, : found.shape[1]] = found

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        self._env.unwrapped.render_mode = self._mode_before
        self._task.source.release(self._env)
