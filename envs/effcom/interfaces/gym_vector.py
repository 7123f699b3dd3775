"""Gymnasium's vector view. It matches `SyncVectorEnv` of `GymEnv`, in one compiled call a step."""

from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from effcom import checks, registry
from effcom.game import Game
from effcom.interfaces.batch import BatchRunner, Stepped
from effcom.interfaces.gym_env import KEYWORDS, GameView, WritableSpec
from effcom.interfaces.hosted import batch_runner
from effcom.interfaces.pictures import Presenter
from effcom.interfaces.runner import one_role, with_time_limit
from effcom.interfaces.seats import TERMINATED, TRUNCATED


class GymVectorEnv(GameView, WritableSpec, VectorEnv):
    metadata = {"render_modes": ["rgb_array", "ansi"]}  # noqa: RUF012
    _runner: BatchRunner

    def __init__(
        self,
        game: str | Game,
        num_envs: int = 1,
        role: str | None = None,
        partner: Any = None,
        render_mode: str | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        max_episode_steps: int | None = None,
        **settings: Any,
    ) -> None:
        settings = with_time_limit(settings, "max_episode_steps", max_episode_steps)
        game = registry.make_for_interface(game, settings, (*KEYWORDS, "autoreset_mode"))
        if not isinstance(autoreset_mode, AutoresetMode):
            checks.choice("autoreset_mode", autoreset_mode, [mode.value for mode in AutoresetMode])
        modes = [mode for mode in game.task.rendering["render_modes"] if mode != "human"]
        if render_mode is not None:
            checks.choice("render_mode", render_mode, modes)
        self.role, self.autoreset_mode = one_role(game, role), AutoresetMode(autoreset_mode)
        self._runner = batch_runner(game, (self.role,), partner, render_mode, num_envs, self.autoreset_mode)
        self.metadata = self._runner.renderer.metadata | {"render_modes": modes, "autoreset_mode": self.autoreset_mode}
        self.num_envs, self.render_mode = self._runner.lanes, self._runner.renderer.mode
        self._presenter = Presenter(game, self.role)
        self.single_observation_space = self._presenter.space
        self.single_action_space = game.action_space(self.role)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

    def reset(self, *, seed: Any = None, options: dict[str, Any] | None = None) -> tuple[np.ndarray, dict[str, Any]]:
        if isinstance(seed, int):
            super().reset(seed=seed)
        options = dict(options or {})
        mask = options.pop("reset_mask", None)
        if mask is not None and (np.shape(mask) != (self.num_envs,) or np.asarray(mask).dtype != bool):
            raise ValueError(f"reset_mask must be {self.num_envs} booleans, got {mask!r}")
        chosen = np.ones(self.num_envs, bool) if mask is None else np.asarray(mask)
        stepped = self._runner.reset(seed, None if mask is None else chosen, options)
        return self._presenter.show(stepped.observations), self._gathered(self._runner.reset_infos, chosen)

    def step(self, actions: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        running = ~self._runner.ended
        stepped = self._runner.step({self.role: actions})
        status, reward = stepped.report[:2]
        return (
            self._presenter.show(stepped.observations),
            reward.astype(np.float64),
            status == TERMINATED,
            status == TRUNCATED,
            self._info(stepped, running, status > 0),
        )

    def _gathered(self, infos: Any, lanes: np.ndarray, gathered: dict[str, Any] | None = None) -> dict[str, Any]:
        """Host worlds' own infos, batched."""
        gathered = gathered or {}
        if infos and any(infos):
            for lane in np.flatnonzero(lanes).tolist():
                self._add_info(gathered, infos[lane], lane)
        return gathered

    def _info(self, stepped: Stepped, running: np.ndarray, ended: np.ndarray) -> dict[str, Any]:
        def masked(name: str, values: np.ndarray, mask: np.ndarray) -> dict[str, np.ndarray]:
            return {name: np.multiply(values, mask, dtype=np.float64), f"_{name}": mask.copy()}

        same_step = self.autoreset_mode is AutoresetMode.SAME_STEP
        info: dict[str, Any] = {}
        final: dict[str, Any] = {}
        if self._runner.step_infos:
            stayed = ~ended if same_step else running
            info = self._gathered(self._runner.reset_infos, ~stayed, self._gathered(self._runner.step_infos, stayed))
            final = self._gathered(self._runner.step_infos, ended) if same_step else {}
        if self.game.task.event_driven:
            (duration,), mask = self._runner.rows(stepped, "duration"), ~ended if same_step else running
            info |= masked("duration", duration, mask) if mask.any() else {}
            final |= masked("duration", duration, ended) if same_step else {}
        if not ended.any():
            return info
        for name, values in zip(self._runner.figure_names, self._runner.rows(stepped, "figures"), strict=True):
            final |= masked(name, values, ended)
        if not same_step:
            return info | final
        observations = np.full(self.num_envs, None, object)
        observations[ended] = np.fromiter(self._presenter.each(np.asarray(stepped.final_observations)[ended]), object)
        return info | {
            "final_obs": observations,
            "_final_obs": ended,
            "final_info": final,
            "_final_info": ended.copy(),
        }

    def render(self) -> tuple[Any, ...]:
        return tuple(self._runner.render())

    def close_extras(self, **_: Any) -> None:
        self._runner.close()
