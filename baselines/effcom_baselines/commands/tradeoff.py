"""A tracking task's cost against its send rate, for every scripted team."""

import argparse
import io
from typing import Any

import matplotlib
import numpy as np
from matplotlib.figure import Figure

import effcom
from effcom import checks, specs
from effcom_agents import storage
from effcom_agents.tracking.schedules import tracking_task
from effcom_baselines.arguments import claim_folder, game_of, items
from effcom_baselines.comparison.results import FORMAT, as_csv, columns
from effcom_baselines.terminal import print_table, progress_bar, shown

_COLOURS = ("#999999", "#56B4E9", "#E69F00", "#009E73", "#000000", "#D55E00", "#0072B2", "#CC79A7", "#7B3294")
_MARKERS = "sD^vP*X"


def _teams(task: Any, rates: list[float]) -> dict[str, list[str]]:
    """The points of each curve."""
    periods = [round(1 / rate, 4) if task.event_driven else max(1, round(1 / rate)) for rate in rates]
    counted = not hasattr(task, "sigma")
    edges = [1, 2, 3, 5, 8] if counted else (np.abs(task.sigma).max() * np.array([0.5, 1, 1.5, 2, 3, 4])).tolist()
    knobs = {
        "randomised": ("rate", rates),
        "uniform": ("period", periods),
        "age-aware": ("threshold", periods),
        "threshold": ("k", edges),
        "separate": ("rate", rates),
        "optimal": ("rate", rates),
    }
    curves = {name: [f"{name}({knob}={x})" for x in dict.fromkeys(values)] for name, (knob, values) in knobs.items()}
    singles = ["always"] if task.event_driven else ["source-aware", "semantics-aware"]
    return curves | {
        name: [name] for name in singles + ["whittle", "max-weight", "oldest-first"] * hasattr(task, "chances")
    }


def _draw(game: effcom.Game, cost: str, curves: dict[str, dict[str, Any]]) -> bytes:
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(8, 4.6), layout="constrained")
        axes = figure.subplots()
        for index, (name, scores) in enumerate(curves.items()):
            points = sorted((s["metrics"]["send_rate"]["mean"], *s["metrics"][cost].values()) for s in scores.values())
            rate, mean, low, high = np.transpose(points)
            style = _MARKERS[index % len(_MARKERS)] if len(scores) == 1 else ".--" if name == "separate" else ".-"
            colour = _COLOURS[index % len(_COLOURS)]
            axes.errorbar(rate, mean, [mean - low, high - mean], fmt=style, color=colour, label=name, linewidth=1.3)
        # The axes stay linear: only then is a straight line between two teams what a mixture of them achieves.
        axes.set(xlabel="send rate", ylabel=f"mean {cost}, with 95% intervals")
        figure.suptitle(f"{game.id} over {game.channel}", wrap=True)
        axes.grid(alpha=0.25)
        figure.legend(loc="outside right center", frameon=False)
        figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
    return picture.getvalue()


def run(args: argparse.Namespace) -> None:
    game = game_of(args)
    task = tracking_task(game)
    top = 1e3 if task.event_driven else 1
    rates = [checks.real("each of --rates", specs.literal(rate), 1e-4, top) for rate in items(args.rates)]
    checks.integer("the number of --rates", len(rates), 1, 100)
    episodes = checks.integer("--episodes", args.episodes, 2, 10**9)
    added = {team: [team] for team in items(args.teams)}
    for team in added:
        effcom.team(game, team)
    claim_folder(args.out, args.overwrite)
    asked = [(name, team) for name, teams in (_teams(task, rates) | added).items() for team in teams]
    curves: dict[str, dict[str, Any]] = {}
    left_out: dict[str, str] = {}
    with progress_bar("Scoring") as progress:
        for done, (name, team) in enumerate(asked):
            progress(done, len(asked))
            try:
                score = effcom.evaluate(game, team, episodes)
                curves.setdefault(name, {})[team] = score
            except effcom.Unsupported as reason:
                left_out.setdefault(name, f"Left out: {team}: {reason}")
    scores = {team: score for curve in curves.values() for team, score in curve.items()}
    if not scores:
        raise ValueError(f"no scripted team plays this game. {next(iter(left_out.values()))}")
    rows = [(team, *(shown(s["metrics"][name]) for name in ("send_rate", task.cost))) for team, s in scores.items()]
    print_table(("team", "send_rate", task.cost), rows, f"{game.id}: {episodes:,} episodes of seed 0, 95% intervals")
    print(*left_out.values(), sep="\n")
    table = as_csv(
        {"task": game.id, "team": team}
        | columns(score["metrics"])
        | {"episodes": episodes, "policy": score["policy"], "scored_on": score["channel"], "format": FORMAT}
        for team, score in scores.items()
    )
    storage.write_files(args.out, {"tradeoff.csv": table, "tradeoff.png": _draw(game, task.cost, curves)})
    print(f"Wrote tradeoff.csv and tradeoff.png in {args.out}")
