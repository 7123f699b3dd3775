"""Scores of a team: sampled with intervals, or exact where the game is finite."""

from typing import Any

from effcom import checks, registry
from effcom.channels import Dead
from effcom.evaluation.estimates import Estimate, effectiveness
from effcom.evaluation.sampled import Progress, sample
from effcom.forks import refuse_after_fork
from effcom.game import Game

__all__ = ["Estimate", "effectiveness", "evaluate"]


def evaluate(
    game: Game,
    team: Any,
    episodes: int = 10_000,
    seed: int = 0,
    exact: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """A team's mean "return", "metrics", "uses" and "energy" per episode, and the share "truncated".

    Each is {"mean", "low", "high"}, with a 95% interval that has no width if `exact`. Sampling plays
    episodes 0 to `episodes` - 1 of `seed`, each to its end, so two teams meet the same worlds.
    """
    refuse_after_fork()
    episodes = checks.integer("episodes", episodes, 2, 2**32 - 2**20)
    asked, game = game, registry.game_for(game, team)
    if checks.flag("exact", exact):
        from effcom.evaluation import exact as solver

        solver.check_game(game)
        players = registry.team(game, team)
        figures = {name: Estimate(mean=x, low=x, high=x) for name, x in solver.solve(game, players).items()}
    else:
        players = registry.team(game, team)
        figures = sample(game, players, episodes, seed, progress)
    if game is not asked and isinstance(game.channel, Dead):
        # A team that is defined by having no channel pays for none.
        figures |= {name: Estimate(mean=0.0, low=0.0, high=0.0) for name in ("uses", "energy")}
    return {
        "return": figures["return"],
        "metrics": {name: figures[name] for name in game.task.metrics},
        "uses": figures["uses"],
        "energy": figures["energy"],
        "truncated": figures["truncated"],
        "exact": exact,
        "episodes": None if exact else episodes,
        "seed": None if exact else int(seed),
        "channel": repr(game.channel),
        "policy": players.note,
    }
