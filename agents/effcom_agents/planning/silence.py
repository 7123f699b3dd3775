"""The best mover found that hears nothing."""

import functools
from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from effcom import symbols
from effcom.checks import Unsupported
from effcom.evaluation.tables import parties, tabulate
from effcom.game import Game
from effcom.registry import game_for
from effcom.rollouts import rollout
from effcom.task import Task
from effcom.tasks.control.remote_control import RemoteControl
from effcom.teams import Policy, Team
from effcom_agents import validation
from effcom_agents.coding.plain import on_perfect_channel, plain_team
from effcom_agents.planning import searched_schedules, sweeps
from effcom_agents.planning.policies import Constant, Contexts, Guessing, Schedule

_TRIALS, _HOST_TRIALS = 300, 20


def is_finite(task: Task) -> bool:
    return type(task).count is not Task.count


def mute(game: Game) -> Policy:
    space = game.action_layout(parties(game.task)[0]).space
    return Constant(np.zeros(symbols.shape(space), symbols.dtype(space)))


def best_mover(game: Game, expert: Callable[[], Policy]) -> Policy:
    """A schedule of moves or, if it does better, what the expert would do on an estimate from the mover's view."""
    task, (sender, mover) = game.task, parties(game.task)
    if game.terms.sending == "pull":
        raise Unsupported('it is always scored on a dead channel, where nobody asks: name it as "silent"')
    if is_finite(task):
        return Schedule(_sweep(task), Contexts.of(task)) if task.fields(mover) else Schedule(_sweep(task)[:, 0])
    dead = game_for(game, "silent")

    def score(policy: Policy) -> float:
        return validation.measured(dead, Team({sender: mute(dead), mover: policy}), 1 / 2).figures["return"]["mean"]

    found = []
    if task.fields(mover):
        if not isinstance(task, RemoteControl) or callable(task.agent_sees):
            raise Unsupported("none is known that uses what the mover sees: train one on a dead channel")
        guessing = _guessing(game, expert(), ~task.unshared)
        found.append((score(guessing), guessing))
    space: spaces.Space = game.action_space(mover)
    best, moves = searched_schedules.search(
        space, lambda moves: score(Schedule(moves)), _HOST_TRIALS if task.host else _TRIALS
    )
    return max([*found, (best, Schedule(moves))], key=lambda pair: pair[0])[1]


def _guessing(game: Game, controller: Policy, shared: np.ndarray) -> Guessing:
    """Least squares, on the controller's own play."""
    team = plain_team(game, {"controller": controller}, "action")
    played = rollout(on_perfect_channel(game), team, validation.SEED, 64, 128)
    views, moves = np.asarray(played.observations["controller"], float), np.asarray(played.actions["agent"], float)
    going_on = ~np.asarray(played.terminated | played.truncated)[:-1]
    parts = views[1:, :, shared], views[:-1, :, shared], moves[:-1].reshape(*going_on.shape, -1), going_on[..., None]
    weights = np.linalg.lstsq(np.concatenate(parts, -1)[going_on], views[1:][going_on])[0]
    return Guessing(controller, weights.astype(np.float32), int(shared.sum()))


@functools.lru_cache(maxsize=8)
def _sweep(task: Task) -> np.ndarray:
    return sweeps.search(tabulate(task), task.horizon).astype(np.int32)
