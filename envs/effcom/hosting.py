"""Worlds that move outside JAX.

Compiled code says what the agents do, a host plays that in Python and writes what happened into a row of
numbers, and `Game.fed` hands the row to the same slot functions that compiled tasks use.
"""

import contextlib
import functools
from collections.abc import Mapping
from typing import Any, ClassVar, Protocol

import jax
import numpy as np
from jax import Array

from effcom.game import Game
from effcom.play import Play, begin_lanes, play_phases, play_slot, restart_if
from effcom.task import Task
from effcom.teams import Team


class Host(Protocol):
    """One world. `reset` and `step` fill a row, and leave what else they have to say in `info`."""

    info: dict[str, Any]
    rewards: list[float]  # each agent's last one, before a row rounded it

    def reset(self, seed: int | None, options: Any, row: np.ndarray) -> None: ...

    def step(self, command: np.ndarray, row: np.ndarray) -> bool:
        """Whether the episode ended, for any reason, the task's time limit included."""

    def render(self) -> Any: ...

    def close(self) -> None: ...


class HostTask(Task):
    """Defines these, `row_width` and `outcome` in place of `start` and `step`."""

    host: ClassVar[bool] = True
    informed: ClassVar[tuple[str, ...]] = ()  # the agents that may be shown a host's `info`

    def open(self, render_mode: str | None) -> Host:
        raise NotImplementedError

    def command(self, moves: Mapping[str, Array]) -> Array:
        """The moves as the flat float32 that `Host.step` takes."""
        raise NotImplementedError


def host_task(game: Game) -> HostTask:
    assert isinstance(game.task, HostTask)
    return game.task


def whole_seed(words: Any) -> int:
    return int(words[0]) | int(words[1]) << 32


class Worlds:
    """A host for each lane. `rows[lane]` holds its last step, and the start of its latest episode."""

    def __init__(self, game: Game, lanes: int, render_mode: str | None = None) -> None:
        self.rows = np.zeros((lanes, 2, game.task.row_width), np.float32)
        self.stepped, self.started = list(self.rows[:, 0]), list(self.rows[:, 1])
        self.hosts = [host_task(game).open(render_mode) for _ in range(lanes)]

    def reset(self, lane: int, seed: int | None = None, options: Any = None) -> None:
        self.hosts[lane].reset(seed, options, self.started[lane])

    def close(self) -> None:
        for host in self.hosts:
            host.close()

    def __reduce__(self) -> Any:
        raise TypeError("a world outside JAX cannot be copied once it has started: copy it before the first reset")


@jax.jit
def _commands(game: Game, team: Team, plays: Play) -> Array:
    def command(play: Play) -> Array:
        return host_task(game).command(play_phases(game, team, play, range(len(game.phases)))[0].state.moves)

    return jax.vmap(command)(plays)


@functools.partial(jax.jit, static_argnames="stride")
def _advance(game: Game, team: Team, plays: Play, rows: Array, stride: int | None) -> tuple[Play, Array]:
    def one_slot(play: Play, own: Array) -> Play:
        play, _, slot = play_slot(game.fed(own), team, play)
        return restart_if(slot.done, game.fed(own), team, play, stride)

    plays = jax.vmap(one_slot)(plays, rows)
    return plays, _commands(game, team, plays)


class Recorder(Worlds):
    """Plays a team in Python, and gives a tape of rows that a compiled scan replays with the same noise."""

    stride: int | None = None

    def begin(self, seeds: Any) -> np.ndarray:
        """Seed each lane as a vector environment would. Returns the rows for `play.begin`."""
        for lane, words in enumerate(np.asarray(seeds)):
            self.reset(lane, whole_seed(words))
        self.running = list(range(len(self.hosts)))
        return self.rows.copy()

    def ended(self, lane: int) -> None:
        self.reset(lane)

    def record(self, game: Game, team: Team, plays: Play, slots: int) -> np.ndarray:
        """f32[slots, lanes, 2, width]"""
        tape = np.zeros((slots, *self.rows.shape), np.float32)
        game, team = jax.device_put((game, team))
        commands = _commands(game, team, plays)
        for rows in tape:
            given = np.asarray(commands)
            for lane in [lane for lane in self.running if self.hosts[lane].step(given[lane], self.stepped[lane])]:
                self.ended(lane)
            rows[:] = self.rows
            plays, commands = _advance(game, team, plays, rows, self.stride)
        return tape


class EpisodeRecorder(Recorder):
    """Plays numbered episodes, each with a seed of its own, so that every team meets the same worlds."""

    def share_out(self, words: np.ndarray, first: int, end: int) -> np.ndarray:
        self.stride, self._seed, self._end = len(self.hosts), whole_seed(words), end
        self._episodes, self.running = list(range(first, first + self.stride)), list(range(self.stride))
        self.last_infos: list[dict[str, Any]] = []
        for lane in range(self.stride):
            self._start(lane)
        return self.rows.copy()

    def _start(self, lane: int) -> None:
        episode = self._episodes[lane]
        if episode >= self._end:
            self.running.remove(lane)
        else:
            derived = np.random.SeedSequence(self._seed, spawn_key=(episode,)).generate_state(1)
            self.reset(lane, int(derived[0]) if episode else self._seed)

    def ended(self, lane: int) -> None:
        self.last_infos.append(dict(self.hosts[lane].info))
        self._episodes[lane] += len(self.hosts)
        self._start(lane)


def taped(game: Game, team: Team, seeds: Any, slots: int) -> tuple[Any, Any]:
    """The rows at which lanes begin, and the tape of their first slots. A compiled task needs neither."""
    if not game.task.host:
        return None, None
    with contextlib.closing(Recorder(game, len(seeds))) as recorder:
        first = recorder.begin(seeds)
        return first, recorder.record(game, team, jax.jit(begin_lanes)(game, team, seeds, first), slots)
