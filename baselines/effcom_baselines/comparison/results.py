"""Runs summarised over seeds, and both as CSV."""

import csv
import io
from collections.abc import Iterable
from typing import Any, NamedTuple

from effcom.evaluation import Estimate, effectiveness
from effcom.evaluation.estimates import of_sample
from effcom_baselines.comparison.jobs import Plan, Run
from effcom_baselines.scoring import figures

FORMAT = 1


class Entry(NamedTuple):
    """One team at one swept value."""

    value: Any
    team: str
    figures: dict[str, Estimate]
    seeds: int  # 0 for a team that is not learned
    method: str  # how it was scored, and how it was found or acts
    effectiveness: float | None = None


def headline(plan: Plan) -> str:
    """Under a price, a task's own metric is only part of what teams aim for."""
    return "return" if plan.priced else next(iter(plan.game.task.metrics), "return")


def _in_order(plan: Plan, runs: list[Run]) -> list[Run]:
    values, teams = list(plan.games), team_order(plan)
    return sorted(runs, key=lambda run: (values.index(run.value), teams.index(run.team), run.seed or 0))


def team_order(plan: Plan) -> list[str]:
    """From the floor up, with the ceiling last."""
    middle = [team for team in plan.teams if team != "perfect"]
    return list(dict.fromkeys(["silent", plan.game.task.floor, *middle, *plan.learners, "perfect"]))


def summarise(plan: Plan, runs: list[Run]) -> list[Entry]:
    """With several seeds the interval is Student's over their means. With one it is the score's own."""
    groups: dict[tuple[Any, str], list[Run]] = {}
    for run in _in_order(plan, runs):
        groups.setdefault((run.value, run.team), []).append(run)
    entries = {}
    for (value, team), group in groups.items():
        each = [figures(run.score, plan.priced) for run in group]
        shared = [name for name in each[0] if all(name in one for one in each)]
        pooled = each[0] if len(group) == 1 else {n: of_sample([one[n]["mean"] for one in each]) for n in shared}
        scored = dict.fromkeys("exact" if run.score["exact"] else "sampled" for run in group)
        found = dict.fromkeys(run.score["policy"] for run in group)
        seeds = sum(run.seed is not None for run in group)
        method = f"{'/'.join(sorted(scored))}; {'/'.join(sorted(found))}{' actions' if seeds else ''}"
        entries[value, team] = Entry(value, team, pooled, seeds, method)

    def anchored(entry: Entry) -> Entry:
        anchors = [entries.get((entry.value, team)) for team in (entry.team, plan.game.task.floor, "perfect")]
        returns = [anchor.figures["return"] for anchor in anchors if anchor]
        return entry._replace(effectiveness=effectiveness(*returns) if len(returns) == 3 else None)

    return [anchored(entry) for entry in entries.values()]


def columns(estimates: dict[str, Estimate]) -> dict[str, float]:
    return {
        name + suffix: value
        for name, estimate in estimates.items()
        for suffix, value in (("", estimate["mean"]), ("_low", estimate["low"]), ("_high", estimate["high"]))
    }


def as_csv(rows: Iterable[dict[str, Any]]) -> bytes:
    def as_text(cell: Any) -> Any:
        """A spreadsheet would run text that starts like a formula."""
        return f"'{cell}" if isinstance(cell, str) and cell.startswith(tuple("=+-@\t\r")) else cell

    rows = list(rows)
    # Figures from an environment's `info` can be missing for some teams, so the longest row sets the order.
    names = list(dict.fromkeys(name for row in sorted(rows, key=len, reverse=True) for name in row))
    writer = csv.writer(text := io.StringIO(), lineterminator="\n")
    writer.writerows([as_text(cell) for cell in row] for row in (names, *(map(row.get, names) for row in rows)))
    return text.getvalue().encode()


def per_seed_csv(plan: Plan, runs: list[Run]) -> bytes:
    return as_csv(
        {"task": plan.game.id, plan.key: run.value, "team": run.team, "seed": run.seed}
        | columns(figures(run.score, plan.priced))
        | {name: run.score[name] for name in ("exact", "episodes", "policy")}
        | {
            "scored_on": run.score["channel"],
            "training_steps": run.steps,
            "training_seconds": run.seconds,
            "folder": run.folder,
            "format": FORMAT,
        }
        for run in _in_order(plan, runs)
    )


def summary_csv(plan: Plan, entries: list[Entry]) -> bytes:
    return as_csv(
        {"task": plan.game.id, plan.key: entry.value, "team": entry.team, "seeds": entry.seeds or None}
        | columns(entry.figures)
        | {"effectiveness": entry.effectiveness, "method": entry.method, "format": FORMAT}
        for entry in entries
    )
