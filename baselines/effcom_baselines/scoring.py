"""The best score that a game allows, and how to print one."""

from typing import Any

import effcom
from effcom import registry
from effcom.evaluation import usual_episodes
from effcom.tally import flat_name
from effcom_baselines.terminal import print_table, shown


def default_episodes(game: effcom.Game) -> int:
    """Enough for close rungs to be told apart, in seconds."""
    return usual_episodes(game) * (10 if not game.task.host and game.task.horizon <= 200 else 1)


def best_score(game: effcom.Game, team: Any, episodes: int | None = None) -> dict[str, Any]:
    """Exact where possible, else sampled with seed 0."""
    registry.team(registry.game_for(game, team), team)  # a team that cannot exist is not a reason to sample
    try:
        return effcom.evaluate(game, team, exact=True)
    except effcom.Unsupported:
        return effcom.evaluate(game, team, default_episodes(game) if episodes is None else episodes)


def figures(score: dict[str, Any], priced: bool) -> dict[str, Any]:
    """A score's estimates by name, the task's own first."""
    parts = ("task_return", "talk_cost") * priced
    metrics = {flat_name(name): estimate for name, estimate in score["metrics"].items()}
    return metrics | {name: score[name] for name in ("return", *parts, "uses", "energy", "truncated")}


def print_score(game: effcom.Game, team: str, score: dict[str, Any]) -> None:
    how = "exact" if score["exact"] else f"{score['episodes']:,} episodes of seed {score['seed']}, 95% intervals"
    rows = {name: shown(estimate, 6) for name, estimate in figures(score, game.terms.priced).items()}
    if not score["exact"]:
        rows["truncated"] += f", {round(score['truncated']['mean'] * score['episodes']):,} hit the time limit"
    title = f"{team} ({score['policy']}) on {game.id} over {score['channel']}: {how}"
    print_table(("per episode", "mean"), rows.items(), title)
