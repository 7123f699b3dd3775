"""The figure of a comparison: the ladder as lines, and learners as points with 95% intervals."""

import io
import itertools
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter, PercentFormatter, ScalarFormatter

from effcom import channels
from effcom_baselines.comparison.jobs import Plan
from effcom_baselines.comparison.results import Entry, headline, team_order

# Okabe and Ito's palette, which survives colour blindness.
_LINES = {
    "silent": ("#999999", ":"),
    "uncoded": ("#999999", "--"),
    "separate": ("#000000", "-"),
    "aware": ("#56B4E9", "-"),
    "tuned": ("#0072B2", "-"),
    "planned": ("#009E73", "--"),
    "optimal": ("#009E73", "-"),
    "perfect": ("#555555", "-."),
}
_POINTS = (("#D55E00", "o"), ("#CC79A7", "s"), ("#E69F00", "D"), ("#7B3294", "^"))
_BASE = "separate"


def _axis_name(plan: Plan) -> str:
    meanings = {(channels.bsc, "p"): "flip probability p", (channels.bec, "p"): "erasure probability p"}
    return meanings.get((type(plan.game.channel), plan.key), plan.key)


def draw(plan: Plan, entries: list[Entry]) -> bytes:
    metric = headline(plan)
    base = {e.value: e.figures[metric]["mean"] for e in entries if e.team == _BASE and e.figures[metric]["mean"]}
    with matplotlib.rc_context({"text.parse_math": False, "axes.spines.top": False, "axes.spines.right": False}):
        figure = Figure(figsize=(10.5 if base else 6.5, 4.2), layout="constrained")
        panels = figure.subplots(1, 2 if base else 1, squeeze=False)[0]
        _plot(panels[0], plan, entries, None)
        panels[0].set(ylabel=f"mean {metric}", title=f"{plan.game.id}, with 95% intervals")
        means = [entry.figures[metric]["mean"] for entry in entries]
        if min(means) > 0 and max(means) > 5 * min(means):
            panels[0].set_yscale("log")
            panels[0].yaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
            panels[0].yaxis.set_major_locator(LogLocator(subs=(1, 2, 3, 5)))
        if base:
            anchors = ("silent", plan.game.task.floor, "perfect")
            _plot(panels[1], plan, [e for e in entries if e.team not in anchors and e.value in base], base)
            panels[1].set(ylabel=f"change in {metric}", title=f"Close up, against {_BASE}")
            panels[1].yaxis.set_major_formatter(PercentFormatter(1))
        figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center", frameon=False)
        figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
    return picture.getvalue()


def _plot(axes: Axes, plan: Plan, entries: list[Entry], base: dict[Any, float] | None) -> None:
    numeric = all(isinstance(value, int | float) for value in plan.games)
    place = {value: value if numeric else index for index, value in enumerate(plan.games)}
    others = [team for team in team_order(plan) if team not in _LINES]
    points = dict(zip(others, itertools.cycle(_POINTS)))
    for team in team_order(plan):
        own = sorted((entry for entry in entries if entry.team == team), key=lambda entry: place[entry.value])
        if not own:
            continue
        x = np.array([place[entry.value] for entry in own], float)
        y = np.array([[e.figures[headline(plan)][side] for e in own] for side in ("mean", "low", "high")])
        if base is not None:
            bases = np.array([base[entry.value] for entry in own])
            y = (y - bases) / np.abs(bases)
        if team in _LINES:
            colour, style = _LINES[team]
            axes.plot(x, y[0], style, color=colour, marker=".", markersize=4, linewidth=1.4, label=team)
            axes.fill_between(x, y[1], y[2], color=colour, alpha=0.2, linewidth=0)
        else:
            colour, marker = points[team]
            seeds = max(entry.seeds for entry in own)
            nudge = 0.012 * np.ptp(list(place.values())) * (others.index(team) - (len(others) - 1) / 2)
            label = team + (f" ({seeds} seed{'s' * (seeds > 1)})" if seeds else "")
            axes.errorbar(x + nudge, y[0], np.abs(y[1:] - y[0]), fmt=marker, color=colour, capsize=3, ms=5, label=label)
    if not numeric:
        axes.set_xticks(list(place.values()), list(map(str, place)))
    axes.set_xlabel(_axis_name(plan))
    axes.grid(alpha=0.25)
