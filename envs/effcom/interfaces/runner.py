"""What the compiled runners share: the partner, the compile cache, and errors at the NumPy boundary."""

import itertools
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from gymnasium.error import ResetNeeded

from effcom import checks, forks, registry, symbols
from effcom.game import Game
from effcom.interfaces import packing
from effcom.interfaces.seats import INVALID, Seats
from effcom.play import refuse_invalid
from effcom.rendering import Renderer
from effcom.tally import figure_names
from effcom.teams import Team


class Runner:
    """Building one starts no JAX backend, so it is safe before a fork. It compiles at the first reset."""

    # Each lane's `info` from a host's last step and last reset, where a role may be shown them.
    step_infos: Any = None
    reset_infos: Any = None

    def __init__(self, game: Game, roles: tuple[str, ...], partner: Any, render_mode: str | None) -> None:
        self.renderer = Renderer(game.task, render_mode)
        render_mode = None if game.task.host else self.renderer.mode
        self.others = [agent for agent in game.agents if agent not in roles]
        if partner is None and self.others:
            if roles[0] not in game.task.partners:
                raise ValueError(f"role {roles[0]!r} has no default partner: pass partner=")
            partner = game.task.partners[roles[0]]
        self.named_partner = None
        if isinstance(partner, str) and not registry.is_folder(partner):
            registry.team_builder(game, partner)
            # It is planned for this game even if the channel changes first.
            self.named_partner, partner = (game, partner), None
        team = Team({}) if partner is None else registry.team(game, partner, self.others)
        self.seats = Seats(game, team, roles, rendering=render_mode is not None)
        self.shapes = {role: symbols.shape(game.action_layout(role).space) for role in roles}
        self.figure_names = figure_names(game)
        self.started = False
        self._program: Any = None

    @property
    def game(self) -> Game:
        return self.seats.game

    def program(self, compile_for: Callable[..., Any], *options: Any) -> Any:
        """The compiled functions, shared by all runners that differ only in numbers such as `p`."""
        forks.refuse_after_fork()
        if self._program is None:
            if self.named_partner is not None:
                self.seats = self.seats.replace(partner=registry.team(*self.named_partner, self.others))
                self.named_partner = None
            self.floats = packing.floats_of(self.seats)
            self._program = compile_for(packing.with_floats(self.seats, itertools.repeat(0.0)), *options)
        return self._program

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_program": None}

    def set_channel(self, channel: Any) -> None:
        game = self.game.with_channel(channel)
        if game.wiring != self.game.wiring:
            raise ValueError(
                f"set_channel can change numbers such as p or snr_db, but not {self.game.channel} "
                f"into {game.channel}: make a new environment for that"
            )
        self.seats, self._program = self.seats.replace(game=game), None

    def as_array(self, role: str, action: Any, lanes: tuple[int, ...] = ()) -> np.ndarray:
        try:
            array = np.asarray(action)
        except ValueError:
            array = np.asarray(action, object)
        if array.shape != lanes + self.shapes[role] or array.dtype.kind not in "biuf":
            space = self.game.action_layout(role).space
            raise ValueError(
                f"{role!r} acts in {space}, so it needs numbers of shape {lanes + self.shapes[role]}, "
                f"got {array.dtype} of shape {array.shape}"
            )
        return array

    def refuse(self, status: float, actions: Mapping[str, Any], where: str = "") -> None:
        agent = self.game.agents[int(status) // INVALID - 1]
        if agent not in actions:
            refuse_invalid(self.game, {agent: False})
        raise ValueError(f"{agent!r}{where}: {self.game.action_layout(agent).complaint(actions[agent])}")

    def close(self) -> None:
        self.renderer.close()

    def need_reset(self) -> ResetNeeded:
        return ResetNeeded(f"call reset() {'after an episode ends' if self.started else 'first'}")


def one_role(game: Game, role: str | None) -> str:
    """The role that learns: by default the first sender."""
    return (*game.senders, *game.agents)[0] if role is None else checks.choice("role", role, game.agents)


def with_time_limit(settings: dict[str, Any], name: str, limit: int | None) -> dict[str, Any]:
    """Libraries pass their time limit under their own name. It becomes the task's, so there is just one."""
    if limit is None or limit == -1:
        return settings
    if settings.get("max_steps", limit) != limit:
        raise ValueError(f"max_steps={settings['max_steps']} and {name}={limit} disagree: give one")
    return settings | {"max_steps": limit}
