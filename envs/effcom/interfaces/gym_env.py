"""Gymnasium's view: one role learns, and a fixed team plays the others."""

import dataclasses
import sys
from types import FrameType
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec

from effcom import registry
from effcom.channels import Channel
from effcom.game import Game
from effcom.interfaces.hosted import single_runner
from effcom.interfaces.pictures import Presenter
from effcom.interfaces.runner import Runner, one_role, with_time_limit
from effcom.interfaces.seats import TERMINATED, TRUNCATED
from effcom.interfaces.single import SingleRunner
from effcom.rendering import MODES

KEYWORDS = ("role", "partner", "render_mode")


class GameView:
    """What every environment object offers besides its library's API."""

    _runner: Runner

    @property
    def game(self) -> Game:
        return self._runner.game

    def set_channel(self, channel: Any) -> None:
        """Change the channel's numbers, such as `p`, from the next step on. The partner stays as it is."""
        self._runner.set_channel(channel)


class WritableSpec:
    """Keeps channels in `spec` as their strings, so that `spec.to_json()` works."""

    _spec: EnvSpec | None = None

    @property
    def spec(self) -> EnvSpec | None:
        return self._spec

    @spec.setter
    def spec(self, spec: EnvSpec | None) -> None:
        self._spec = spec and dataclasses.replace(spec, kwargs=_as_text(spec.kwargs))


def _as_text(value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _as_text(item) for name, item in value.items()}
    if isinstance(value, np.generic):
        return value.item()
    return repr(value) if isinstance(value, Channel) else value


def _limit_asked_of_make(caller: FrameType) -> int | None:
    """`gym.make` keeps `max_episode_steps` from the constructor, so the task's own limit would cut a longer one."""
    if caller.f_code is not gymnasium.make.__code__:
        return None
    asked = caller.f_locals
    return asked.get("max_episode_steps") or getattr(asked.get("env_spec"), "max_episode_steps", None)


class GymEnv(GameView, WritableSpec, gymnasium.Env):
    """When an episode ends, `info` holds its return, uses, energy and metrics."""

    metadata = {"render_modes": list(MODES)}  # noqa: RUF012
    _runner: SingleRunner

    def __init__(
        self,
        game: str | Game,
        role: str | None = None,
        partner: Any = None,
        render_mode: str | None = None,
        **settings: Any,
    ) -> None:
        settings = with_time_limit(settings, "max_episode_steps", _limit_asked_of_make(sys._getframe(1)))
        game = registry.make_for_interface(game, settings, KEYWORDS)
        self.role = one_role(game, role)
        self._runner = single_runner(game, (self.role,), partner, render_mode)
        self.metadata, self.render_mode = self._runner.renderer.metadata, self._runner.renderer.mode
        presenter = Presenter(game, self.role)
        self.observation_space, self._show = presenter.space, presenter.show
        self._draws_itself = self.render_mode == "human" and not game.task.host
        self.action_space = game.action_space(self.role)
        self._duration = self._runner.seats.report_slices["duration"].start if game.task.event_driven else None

    def reset(self, *, seed: int | None = None, options: Any = None) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        _, observation = self._runner.reset(seed, lambda: self.np_random, options)
        if self._draws_itself:
            self.render()
        return self._show(observation), dict(self._runner.reset_infos[0]) if self._runner.reset_infos else {}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        actions = {self.role: action}
        report, observation = self._runner.step(actions, actions)
        status = report[0]
        info = self._runner.figures(report) if status else {}
        if self._duration is not None:
            info["duration"] = report[self._duration]
        if self._runner.step_infos:
            info = self._runner.step_infos[0] | info
        if self._draws_itself:
            self.render()
        return self._show(observation), report[1], status == TERMINATED, status == TRUNCATED, info

    def render(self) -> Any:
        return self._runner.render()

    def close(self) -> None:
        self._runner.close()
