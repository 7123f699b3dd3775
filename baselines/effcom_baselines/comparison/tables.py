"""A comparison on the terminal."""

from effcom_baselines.comparison.jobs import Plan
from effcom_baselines.comparison.results import Entry, headline, team_order
from effcom_baselines.terminal import print_table, shown

_RIVALS = ("separate", "aware", "tuned", "optimal")
_MOST_COLUMNS = 8


def print_comparison(plan: Plan, entries: list[Entry]) -> None:
    """All swept values side by side, then each value at which teams were trained, in detail."""
    metric, found = headline(plan), {(entry.value, entry.team): entry for entry in entries}
    teams = [team for team in team_order(plan) if any(entry.team == team for entry in entries)]

    def mean(value: object, team: str) -> str:
        centre = found[value, team].figures[metric]["mean"] if (value, team) in found else None
        return "" if centre is None else shown({"mean": centre, "low": centre, "high": centre})

    values = list(plan.games)
    for first in range(0, len(values), _MOST_COLUMNS):
        some = values[first : first + _MOST_COLUMNS]
        rows = [(team, *(mean(value, team) for value in some)) for team in teams]
        print_table(("team", *(f"{plan.key}={value}" for value in some)), rows, f"{plan.game.id}: mean {metric}")
    for value in plan.train_at:
        rivals = {team: found[value, team] for team in _RIVALS if (value, team) in found}
        print_table(
            (
                "team",
                f"{metric} [95%]",
                *(f"vs {team}" for team in rivals),
                "effect.",
                "uses",
                "energy",
                "method",
            ),
            [_detail(metric, entry, list(rivals.values())) for entry in entries if entry.value == value],
            f"{plan.key}={value}, on {plan.games[value].channel}",
        )
    print(f"vs: the change in {metric}. effect.: effectiveness, 0 for {plan.game.task.floor} and 1 for perfect.")
    print("uses, energy: for each episode. Intervals of learned teams are over their seeds.")
    endless = all(entry.figures["truncated"]["mean"] == 1 for entry in entries)
    for entry in entries:
        if (share := entry.figures["truncated"]["mean"]) >= 5e-4 and not endless:
            print(f"{entry.team} at {plan.key}={entry.value}: {share:.1%} of episodes hit the time limit.")


def _detail(metric: str, entry: Entry, rivals: list[Entry]) -> tuple[str, ...]:
    means = {name: estimate["mean"] for name, estimate in entry.figures.items()}
    bases = [rival.figures[metric]["mean"] for rival in rivals]
    return (
        entry.team,
        shown(entry.figures[metric]),
        *(f"{(means[metric] - base) / abs(base):+.1%}" if base else "" for base in bases),
        "" if entry.effectiveness is None else f"{entry.effectiveness:.3f}",
        f"{means['uses']:.1f}",
        f"{means['energy']:.1f}",
        entry.method + (f"; {entry.seeds} seed{'s' * (entry.seeds > 1)}" if entry.seeds else ""),
    )
