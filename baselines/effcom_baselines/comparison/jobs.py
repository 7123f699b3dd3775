"""A comparison as independent jobs, each of which returns its scores."""

import functools
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import effcom
from effcom import registry, specs
from effcom.evaluation.sampled import Progress
from effcom_agents import designs
from effcom_agents.learning.methods import recode
from effcom_baselines import methods
from effcom_baselines.scoring import best_score

_LADDER_WEIGHT = 0.05  # of a training run, roughly; only the progress bar reads it


class Run(NamedTuple):
    """One team's score at one swept value. `seed` and what follows are for learned teams."""

    value: Any
    team: str
    score: dict[str, Any]
    seed: int | None = None
    steps: int | None = None
    folder: str | None = None
    seconds: float | None = None


class Report(NamedTuple):
    runs: list[Run]
    left_out: list[str]
    failures: list[str]


class Job(NamedTuple):
    label: str
    weight: float
    work: Callable[[Progress], Report]


class Plan(NamedTuple):
    key: str
    games: dict[Any, effcom.Game]  # by swept value
    teams: list[str]
    learners: list[str]
    train_at: list[Any]
    seeds: int
    steps: int | None
    episodes: int
    out: Path

    @property
    def game(self) -> effcom.Game:
        return next(iter(self.games.values()))

    @property
    def priced(self) -> bool:
        return any(game.terms.priced for game in self.games.values())

    def jobs(self) -> list[Job]:
        """The long ones first, so that the short ones fill the gaps."""
        training = [
            Job(
                f"{method} with seed {seed} at {self.key}={values[0]}",
                1.0,
                functools.partial(_learn, self, method, values, seed),
            )
            for method in self.learners
            for values in self._shared_training(method)
            for seed in range(self.seeds)
        ]
        ladder = [
            Job(f"the ladder at {self.key}={value}", _LADDER_WEIGHT, functools.partial(_climb, self, value))
            for value in self.games
        ]
        return training + ladder

    def _shared_training(self, method: str) -> list[list[Any]]:
        """Groups of swept values that one run serves. A separate learner never sees the channel."""
        separate, groups = specs.parse(method).name.startswith("separate-"), {}  # type: ignore[var-annotated]
        for value in self.train_at:
            groups.setdefault(designs.noiseless(self.games[value]) if separate else value, []).append(value)
        return list(groups.values())


# The floor and the ceiling have channels of their own, so a sweep of the channel scores them once.
_score = functools.lru_cache(maxsize=32)(best_score)


def _climb(plan: Plan, value: Any, progress: Progress) -> Report:
    game, report = plan.games[value], Report([], [], [])
    for done, team in enumerate(plan.teams):
        progress(done, len(plan.teams))
        try:
            report.runs.append(Run(value, team, _score(registry.game_for(game, team), team, plan.episodes)))
        except effcom.Unsupported as reason:
            report.left_out.append(str(reason))
    return report


def _learn(plan: Plan, method: str, values: list[Any], seed: int, progress: Progress) -> Report:
    started, runs = time.monotonic(), []
    team = methods.train(method, plan.games[values[0]], plan.steps, seed, progress)
    seconds = round(time.monotonic() - started, 1)
    for value in values:
        game = plan.games[value]
        team = team if value == values[0] else recode(team, game)
        # Places in the lists name the folder, since settings can hold any character.
        method_name = f"{specs.parse(method).name}-{plan.learners.index(method)}"
        folder = f"teams/{method_name}_point-{list(plan.games).index(value)}_seed-{seed}"
        team.save(plan.out / folder, overwrite=True)
        score = best_score(game, team, plan.episodes)
        runs.append(Run(value, method, score, seed, team.training["steps"], folder, seconds))
    return Report(runs, [], [])
