"""PettingZoo's views: every role is played from outside."""

import copy
from typing import Any

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv, ParallelEnv

from effcom import checks, registry
from effcom.game import Game
from effcom.hosting import host_task
from effcom.interfaces.gym_env import GameView
from effcom.interfaces.hosted import single_runner
from effcom.interfaces.pictures import Presenter
from effcom.interfaces.runner import with_time_limit
from effcom.interfaces.seats import TERMINATED, TRUNCATED
from effcom.interfaces.single import SingleRunner


class _AllRoles(GameView):
    _runner: SingleRunner

    def __init__(
        self, game: str | Game, render_mode: str | None = None, max_cycles: int | None = None, **settings: Any
    ) -> None:
        settings = with_time_limit(settings, "max_cycles", max_cycles)
        game = registry.make_for_interface(game, settings, ("render_mode", "max_cycles"))
        self._runner = single_runner(game, game.agents, None, render_mode)
        self.metadata = self._runner.renderer.metadata | {
            "name": game.id or type(game.task).__name__,
            # PettingZoo's converter steps each agent once a cycle and needs all to act on the same state.
            "is_parallelizable": len(game.phases) == 1,
        }
        self.render_mode = self._runner.renderer.mode
        self._draws_itself = self.render_mode == "human" and not game.task.host
        presenters = {agent: Presenter(game, agent) for agent in game.agents}
        self.possible_agents = list(game.agents)
        self.agents: list[str] = []
        self.observation_spaces = {agent: presenter.space for agent, presenter in presenters.items()}
        self.action_spaces = {agent: game.action_space(agent) for agent in game.agents}
        self.state_space = game.state_space()
        rows = self._runner.seats.report_slices
        self._rows = [
            (agent, presenters[agent].show, where, rows["rewards"].start + index, rows["turns"].start + index)
            for index, (agent, where) in enumerate(self._runner.seats.observation_slices.items())
        ]
        self._phases = {float(phase): actors for phase, actors in enumerate(game.phases)}
        self._phase_row = rows["phase"].start
        self._endings = {
            float(status): [dict.fromkeys(game.agents, status == flag) for flag in (TERMINATED, TRUNCATED)]
            for status in (0, TERMINATED, TRUNCATED)
        }
        self._duration_row = rows["duration"].start if game.task.event_driven else None

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def state(self) -> np.ndarray:
        """All agents' observations, end to end: for a critic while training, never for a policy."""
        if not self._runner.started:
            raise self._runner.need_reset()
        return self._observations.copy()

    def render(self) -> Any:
        return self._runner.render()

    def close(self) -> None:
        self._runner.close()

    def _begin(self, seed: int | None, options: Any) -> tuple[dict[str, Any], ...]:
        self.agents = list(self.possible_agents)
        return self._read(*self._runner.reset(seed, np.random.default_rng, options), reset=True)

    def _read(self, report: list[float], flat: np.ndarray, reset: bool = False) -> tuple[dict[str, Any], ...]:
        self._observations, status = flat, report[0]
        self._actors = self._phases[report[self._phase_row]]
        observations, rewards = {}, {}
        infos: dict[str, dict[str, Any]] = {}
        for agent, show, where, reward_row, turn_row in self._rows:
            observations[agent] = show(flat[where])
            rewards[agent] = report[reward_row]
            infos[agent] = {"turn": report[turn_row] > 0.0}
        if status or self._duration_row is not None:
            more = self._runner.figures(report) if status else {}
            more |= {} if self._duration_row is None else {"duration": report[self._duration_row]}
            infos = {agent: info | more for agent, info in infos.items()}
        if self._runner.step_infos:
            (own,) = self._runner.reset_infos if reset else self._runner.step_infos
            infos |= {agent: own | infos[agent] for agent in host_task(self.game).informed}
        if self._draws_itself and not report[self._phase_row]:
            self.render()
        terminations, truncations = self._endings[status]
        return observations, rewards, terminations.copy(), truncations.copy(), infos


class ParallelGame(_AllRoles, ParallelEnv):
    """One step is one phase. `infos[agent]["turn"]` says whose action counts; the slot's last step pays."""

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict[str, Any], dict[str, Any]]:
        observations, *_, infos = self._begin(seed, options)
        return observations, infos

    def step(self, actions: dict[str, Any]) -> tuple[dict[str, Any], ...]:
        if not self.agents:
            raise self._runner.need_reset()
        for agent in actions:
            if agent not in self.action_spaces:
                checks.choice("agent", agent, self.possible_agents)
        try:
            report, flat = self._runner.step(self._actors, actions)
        except KeyError as missing:
            raise ValueError(f"it is the turn of {missing}, but there are actions only for {list(actions)}") from None
        if report[0]:
            self.agents = []
        return self._read(report, flat)


class AECGame(_AllRoles, AECEnv):
    """Agents of one phase act in turn, and none sees another's action before the phase is played."""

    agent_selection: str
    _chosen: dict[str, Any]

    def reset(self, seed: int | None = None, options: Any = None) -> None:
        self._take(self._begin(seed, options))
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self._skip_agent_selection = None

    def observe(self, agent: str) -> np.ndarray:
        return copy.deepcopy(self._seen[agent]) if self.game.task.images else self._seen[agent].copy()

    def step(self, action: Any) -> None:
        if not self.agents:
            raise self._runner.need_reset()
        agent = self.agent_selection
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        chosen = self._chosen | {agent: self._runner.as_array(agent, action).copy()}
        if len(chosen) < len(self._actors):
            self._runner.try_actions(chosen)
            self._chosen, self.agent_selection = chosen, self._actors[len(chosen)]
            self._clear_rewards()
        else:
            self._take(self._read(*self._runner.step(chosen, chosen)))
        self._cumulative_rewards[agent] = 0.0
        self._accumulate_rewards()

    def _take(self, result: tuple[dict[str, Any], ...]) -> None:
        self._seen, self.rewards, self.terminations, self.truncations, self.infos = result
        self._chosen = {}
        self.agent_selection = self._actors[0]
