"""Scores of a team: sampled with intervals, or exact where the game is finite."""

import importlib
from typing import Any

from effcom import checks, registry
from effcom.channels import Dead
from effcom.evaluation.estimates import Estimate, effectiveness
from effcom.evaluation.sampled import Progress, sample
from effcom.forks import refuse_after_fork
from effcom.game import Game
from effcom.tally import METRIC

__all__ = ["Estimate", "effectiveness", "evaluate"]

_COMMON = ("return", "task_return", "talk_cost", "uses", "energy", "truncated")
_NOTHING = Estimate(mean=0.0, low=0.0, high=0.0)


def usual_episodes(game: Game) -> int:
    return 200 if game.task.host else 10_000


def evaluate(
    game: Game,
    team: Any,
    episodes: int | None = None,
    seed: int = 0,
    exact: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """A team's mean "return", "metrics", "uses" and "energy" per episode, and the share "truncated".

    The return is "task_return" minus "talk_cost". Each is {"mean", "low", "high"}, with a 95% interval that has
    no width if `exact`. Sampling plays episodes 0 to `episodes` - 1 of `seed`, each to its end, so two teams meet
    the same worlds. By default they are 10,000, or 200 where the world moves outside JAX.
    """
    refuse_after_fork()
    episodes = checks.integer("episodes", usual_episodes(game) if episodes is None else episodes, 2, 2**32 - 2**20)
    asked, game = game, registry.game_for(game, team)
    if checks.flag("exact", exact):
        solver = importlib.import_module(game.task.solver)
        solver.check_game(game)
        players = registry.team(game, team)
        figures = {name: Estimate(mean=x, low=x, high=x) for name, x in solver.solve(game, players).items()}
    else:
        players = registry.team(game, team)
        figures = sample(game, players, episodes, seed, progress)
    if game is not asked and isinstance(game.channel, Dead):
        # A team that is defined by having no channel pays for none.
        figures |= dict.fromkeys(("uses", "energy"), _NOTHING)
    figures = {"task_return": figures["return"], "talk_cost": _NOTHING} | figures
    common = {name: Estimate(**figures.pop(name)) for name in _COMMON}
    return common | {
        "metrics": {name.removeprefix(METRIC): figure for name, figure in figures.items()},
        "exact": exact,
        "episodes": None if exact else episodes,
        "seed": None if exact else int(seed),
        "channel": repr(game.channel),
        "policy": players.note,
    }
