"""Any Gymnasium environment, stepped in Python."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium.wrappers import TimeLimit
from jax import Array

from effcom import symbols
from effcom.hosting import HostTask
from effcom.task import Outcome
from effcom.tasks.control.remote_control import CONTEXT
from effcom.tasks.remote.base import Observed, Sight
from effcom.tasks.remote.sources import layers

_REWARD, _TERMINATED, _TRUNCATED, _METRICS = range(4)  # a row begins so, and ends with observation and context


class HostedEnv(Observed, HostTask):
    """A Gymnasium environment that runs in Python. The controller sees its observation, and the agent acts on it."""

    informed: ClassVar = ("controller",)

    @property
    def observed(self) -> slice:
        return slice(_METRICS + len(self.track), _METRICS + len(self.track) + self.source.observations.width)

    @property
    def row_width(self) -> int:
        return self.observed.stop + (symbols.width(self.fields("agent")[CONTEXT]) if callable(self.agent_sees) else 0)

    def outcome(self, row: Array) -> Outcome:
        return Outcome(
            world=Sight(row[self.observed], row[self.observed.stop :]),
            reward=row[_REWARD],
            terminated=row[_TERMINATED] != 0,
            truncated=row[_TRUNCATED] != 0,
            metrics={name: row[_METRICS + index] for index, name in enumerate(self.metrics)},
        )

    def command(self, moves: Mapping[str, Array]) -> Array:
        return self.source.actions.command(moves["agent"])

    def open(self, render_mode: str | None) -> GymHost:
        return GymHost(self, render_mode)


class GymHost:
    def __init__(self, task: HostedEnv, render_mode: str | None) -> None:
        self._task, self._observed, self._horizon = task, task.observed, task.horizon
        self._env = task.source.open(self, render_mode)
        self._build, self._is_vector = task.source.actions.build, task.source.observations.is_vector
        self._context = task.agent_sees if callable(task.agent_sees) else None
        self.info: dict[str, Any] = {}
        self.rewards: list[float] = []
        # The task's time limit is the only one, and a lane that nobody watches opens no window.
        limits = [layer for layer in layers(self._env) if isinstance(layer, TimeLimit)]
        changes: list[tuple[Any, str, Any]]
        changes = [(limit, "_max_episode_steps", max(limit._max_episode_steps, self._horizon)) for limit in limits]
        changes.append((self._env.unwrapped, "render_mode", render_mode))
        self._undo = [
            (owner, name, getattr(owner, name)) for owner, name, value in changes if getattr(owner, name) != value
        ]
        for owner, name, value in changes:
            if getattr(owner, name) != value:
                setattr(owner, name, value)

    def reset(self, seed: int | None, options: Any, row: np.ndarray) -> None:
        observation, self.info = self._env.reset(seed=seed, options=options)
        self._left = self._horizon
        self._write(observation, row)

    def step(self, command: np.ndarray, row: np.ndarray) -> bool:
        observation, reward, terminated, truncated, self.info = self._env.step(self._build(command))
        row[_REWARD] = reward = float(reward)
        self.rewards = [reward, reward]
        row[_TERMINATED], row[_TRUNCATED] = terminated, truncated
        if self._task.track:
            row[_METRICS : self._observed.start] = self._task.tracked(self.info)
        self._write(observation, row)
        self._left -= 1
        return terminated or truncated or not self._left

    def _write(self, observation: Any, row: np.ndarray) -> None:
        if self._is_vector:
            row[self._observed] = observation
        else:
            self._task.source.observations.write(observation, row[self._observed])
        if self._context is not None:
            row[self._observed.stop :] = np.ravel(self._context(observation))

    def render(self) -> Any:
        return self._env.render()

    def close(self) -> None:
        for change in self._undo:
            setattr(*change)
        self._task.source.release(self._env)
