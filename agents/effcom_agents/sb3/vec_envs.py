"""Games as SB3 `VecEnv`s, in one compiled call a step. They report episodes as `Monitor` does."""

import time
from typing import Any

import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.monitor import Monitor
from stable_baselines3.common.vec_env import VecEnv
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from effcom import checks, symbols
from effcom.actions import concatenated
from effcom.game import Game
from effcom.interfaces.batch import BatchRunner, Stepped
from effcom.interfaces.gym_env import GameView
from effcom.interfaces.hosted import batch_runner
from effcom.interfaces.pictures import Presenter
from effcom.interfaces.runner import one_role
from effcom.interfaces.seats import TRUNCATED
from effcom_agents import designs


class _Lanes(GameView, VecEnv):
    _runner: BatchRunner

    def __init__(self, runner: BatchRunner, observation_space: spaces.Space, action_space: spaces.Space) -> None:
        self._runner, self.render_mode = runner, runner.renderer.mode
        if self.render_mode not in (None, runner.game.task.rendering.get("render_mode")):
            checks.choice("render_mode", self.render_mode, ["rgb_array"])
        super().__init__(runner.lanes, observation_space, action_space)
        self._returns, self._lengths = np.zeros(self.num_envs), np.zeros(self.num_envs, int)
        self._created = time.time()

    def _by_role(self, actions: np.ndarray) -> dict[str, np.ndarray]:
        raise NotImplementedError

    def _shown(self, observations: np.ndarray, stepped: Stepped) -> Any:
        raise NotImplementedError

    def _each_shown(self, observations: np.ndarray, stepped: Stepped) -> Any:
        return self._shown(observations, stepped)

    def _ends_slot(self, stepped: Stepped) -> bool:
        return True

    def reset(self) -> np.ndarray:
        stepped = self._runner.reset(self._seeds, None, list(self._options))
        self.reset_infos = self._runner.reset_infos or self.reset_infos
        self._reset_seeds()
        self._reset_options()
        self._returns[:], self._lengths[:] = 0, 0
        return self._shown(stepped.observations, stepped)

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        runner = self._runner
        stepped = runner.step(self._by_role(self._actions))
        status, by_role = stepped.report[0], runner.rows(stepped, "rewards")
        rewards, dones = by_role.sum(0) / np.float32(len(by_role)), status > 0
        self._returns += rewards
        self._lengths += self._ends_slot(stepped)
        infos: list[dict[str, Any]] = [{"TimeLimit.truncated": False} for _ in range(self.num_envs)]
        if runner.step_infos and any(runner.step_infos):
            infos = [own | info for own, info in zip(runner.step_infos, infos, strict=True)]
        if self.game.task.event_driven:
            for info, duration in zip(infos, runner.rows(stepped, "duration")[0].tolist(), strict=True):
                info["duration"] = duration
        if dones.any():
            self._report_endings(stepped, np.flatnonzero(dones), infos)
        return self._shown(stepped.observations, stepped), rewards, dones, infos

    def _report_endings(self, stepped: Stepped, lanes: np.ndarray, infos: list[dict[str, Any]]) -> None:
        names, seconds = self._runner.figure_names, round(time.time() - self._created, 6)
        endings = zip(
            lanes.tolist(),
            self._each_shown(np.asarray(stepped.final_observations)[lanes], stepped),
            (stepped.report[0, lanes] == TRUNCATED).tolist(),
            self._runner.rows(stepped, "figures")[:, lanes].T.tolist(),
            self._returns[lanes].tolist(),
            self._lengths[lanes].tolist(),
            strict=True,
        )
        for lane, observation, truncated, figures, total, length in endings:
            info = infos[lane]
            info.update(zip(names, figures, strict=True))
            info["terminal_observation"], info["TimeLimit.truncated"] = observation, truncated
            info["episode"] = {"r": total, "l": length, "t": seconds}
        self._returns[lanes], self._lengths[lanes] = 0, 0

    def close(self) -> None:
        self._runner.close()

    def get_images(self) -> list[Any]:
        return self._runner.render()

    def _count(self, indices: VecEnvIndices) -> int:
        return len(list(self._get_indices(indices)))

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [getattr(self, attr_name)] * self._count(indices)

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        raise AttributeError(
            f"games are immutable, so setting {attr_name!r} would do nothing. To change the noise, "
            'call env_method("set_channel", "bsc(n=7, p=0.2)")'
        )

    def env_method(self, method_name: str, *args: Any, indices: VecEnvIndices = None, **settings: Any) -> list[Any]:
        checks.choice("method", method_name, ["set_channel"])
        if set(self._get_indices(indices)) != set(range(self.num_envs)):
            raise ValueError("all lanes share one channel, so set_channel takes no indices")
        self.set_channel(*args, **settings)
        return [None] * self.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: VecEnvIndices = None) -> list[bool]:
        return [wrapper_class is Monitor] * self._count(indices)


class GameVecEnv(_Lanes):
    """One role learns, and a fixed team plays the others."""

    def __init__(
        self,
        game: Game,
        num_envs: int,
        role: str | None = None,
        partner: Any = None,
        render_mode: str | None = None,
    ) -> None:
        self.role = one_role(game, role)
        runner = batch_runner(game, (self.role,), partner, render_mode, num_envs, AutoresetMode.SAME_STEP)
        self._presenter = Presenter(game, self.role)
        super().__init__(runner, self._presenter.space, game.action_space(self.role))

    def _shown(self, observations: np.ndarray, stepped: Stepped) -> Any:
        return self._presenter.show(observations)

    def _each_shown(self, observations: np.ndarray, stepped: Stepped) -> Any:
        return self._presenter.each(observations)

    def _by_role(self, actions: np.ndarray) -> dict[str, np.ndarray]:
        return {self.role: actions}


def learners(game: Game) -> tuple[tuple[str, ...], list[int]]:
    """The roles that learn, and the phases in which they act."""
    roles = tuple(agent for agent in game.agents if agent not in game.task.scripted)
    return roles, sorted({phase for role in roles for phase in game.wiring.turns[role]})


class JointVecEnv(_Lanes):
    """All roles that learn at once, one phase a step, for `JointPPO`.

    An observation is all of theirs followed by the phase, one-hot. It holds every secret, so only a policy that
    shows each network its own part may read it. An action is all agents' actions, end to end.
    """

    def __init__(self, game: Game, num_envs: int, render_mode: str | None = None) -> None:
        roles, self.stops = learners(game)
        runner = batch_runner(game, roles, designs.scripted(game), render_mode, num_envs, AutoresetMode.SAME_STEP)
        observations = concatenated([*map(game.observation_space, roles), spaces.Box(0, 1, (len(self.stops),))])
        super().__init__(runner, observations, concatenated([_as_box(game.action_space(role)) for role in roles]))
        self.phase = 0  # the next one; lanes stay in step, since episodes end only with a slot

    def _by_role(self, actions: np.ndarray) -> dict[str, np.ndarray]:
        slices, shapes = self._runner.seats.action_slices, self._runner.shapes
        return {role: actions[:, where].reshape(-1, *shapes[role]) for role, where in slices.items()}

    def _ends_slot(self, stepped: Stepped) -> bool:
        return self._runner.rows(stepped, "phase")[0, 0] == self.stops[0]

    def _shown(self, observations: np.ndarray, stepped: Stepped) -> np.ndarray:
        self.phase = self.stops.index(self._runner.rows(stepped, "phase")[0, 0])
        flags = np.zeros((len(observations), len(self.stops)), np.float32)
        flags[:, self.phase] = 1
        return np.hstack([observations, flags])


def _as_box(space: spaces.Space) -> spaces.Box:
    if isinstance(space, spaces.Box):
        return space
    return spaces.Box(0, np.array(symbols.radices(space), np.float32) - 1)
