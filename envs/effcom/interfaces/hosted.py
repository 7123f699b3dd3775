"""The runners, for worlds outside JAX: one compiled call says what the agents do, and one takes what came of it."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode

from effcom.game import Game
from effcom.hosting import Worlds, host_task, whole_seed
from effcom.interfaces.batch import BatchRunner
from effcom.interfaces.runner import Runner
from effcom.interfaces.single import SingleRunner


class _Hosted(Runner):
    """Its worlds are opened at the first reset."""

    _worlds: Any = None

    def _open(self, lanes: int) -> Worlds:
        if self._worlds is None:
            self._worlds = Worlds(self.game, lanes, self.renderer.mode)
            if set(self.seats.roles) & set(host_task(self.game).informed):
                self.step_infos, self.reset_infos = [{}] * lanes, [{}] * lanes
        return self._worlds

    def _frames(self) -> list[Any]:
        if not self.started:
            raise self.need_reset()
        return [host.render() for host in self._worlds.hosts]

    def close(self) -> None:
        if self._worlds is not None:
            self._worlds.close()
        self._worlds, self.started = None, False


class HostedSingle(_Hosted, SingleRunner):
    def _reset_world(self, seed: int | None, options: Any) -> None:
        self.phase, (self._host,) = None, self._open(1).hosts
        self._last_stop, self._unpriced = self.seats.stops[-1], not self.game.terms.priced
        self._rewards = self.seats.report_slices["rewards"]
        self._places = [self.game.agents.index(role) for role in self.seats.roles]
        self._host.reset(seed, options, self._row)
        if self.reset_infos:
            self.reset_infos[0] = self._host.info

    def _step(self, actions: Mapping[str, Any]) -> tuple[list[float], np.ndarray]:
        program, host, moves_on = self._program, self._host, self.phase == self._last_stop
        if moves_on:
            peeked = np.frombuffer(program.peek(self._argument), np.float32)
            if peeked[0]:
                self.refuse(peeked[0], actions)
            host.step(peeked[2:], self._row)
        report, observations = self._run(program.steps[self.phase], actions)
        if moves_on and self._unpriced:
            report[self._rewards] = [host.rewards[place] for place in self._places]
        if self.step_infos:
            self.step_infos[0] = host.info if moves_on else {}
        return report, observations

    def render(self) -> Any:
        return self.renderer.warn() if self.renderer.mode is None else self._frames()[0]

    def close(self) -> None:
        super().close()
        self.phase = None


class HostedBatch(_Hosted, BatchRunner):
    def _restart(self, lane: int, seed: int | None = None, options: Any = None) -> None:
        self._worlds.reset(lane, seed, options)
        if self.reset_infos:
            self.reset_infos[lane] = self._worlds.hosts[lane].info

    def _reset_worlds(self, chosen: np.ndarray, reseeded: np.ndarray, seeds: np.ndarray, options: Any) -> Any:
        worlds = self._open(self.lanes)
        for lane in np.flatnonzero(chosen).tolist():
            own = options[lane] if isinstance(options, list) else options
            self._restart(lane, whole_seed(seeds[lane]) if reseeded[lane] else None, own or None)
        return worlds.rows.copy()

    def _step_worlds(self, joined: np.ndarray, actions: Mapping[str, np.ndarray]) -> Any:
        worlds, peeked = self._worlds, np.asarray(self._program.peek(self.floats, self._seated, joined))
        self._check(peeked[:, 0], actions)
        infos, same_step = [{}] * self.lanes, self.mode is AutoresetMode.SAME_STEP  # type: ignore[var-annotated]
        lanes = zip(
            self.ended.tolist(), peeked[:, 1].tolist(), peeked[:, 2:], worlds.hosts, worlds.stepped, strict=True
        )
        for lane, (ended, moves_on, command, host, row) in enumerate(lanes):
            if ended:
                self._restart(lane)
            elif moves_on:
                done, infos[lane] = host.step(command, row), host.info
                if done and same_step:
                    self._restart(lane)
        self.step_infos = self.step_infos and infos
        return worlds.rows.copy()

    def render(self) -> list[Any]:
        return super().render() if self.renderer.mode is None else self._frames()


def single_runner(game: Game, *settings: Any) -> SingleRunner:
    return (HostedSingle if game.task.host else SingleRunner)(game, *settings)


def batch_runner(game: Game, *settings: Any) -> BatchRunner:
    return (HostedBatch if game.task.host else BatchRunner)(game, *settings)
