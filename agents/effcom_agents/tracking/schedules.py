"""The scripted teams of tracking tasks: a rule for when to send, and the stated monitor."""

import math
from typing import Any

import numpy as np

from effcom import checks
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.tasks.tracking.base import Tracking
from effcom.teams import Policy, Team
from effcom_agents.tracking import coding
from effcom_agents.tracking.rules import Above, Index, Periodic, Random, Seat, Timed


def tracking_task(game: Game) -> Any:
    if not isinstance(game.task, Tracking):
        raise Unsupported(f"this team is for tracking tasks, and {game.id} is none")
    return game.task


def controls(game: Game, power: float | None = None) -> tuple[Seat, int, int, bool]:
    """The first fields of a `Rule`."""
    task = tracking_task(game)
    powers = getattr(task, "powers", np.ones(int(task.choices > 0))).tolist()
    if power is not None and (power not in powers or not hasattr(task, "powers")):
        raise ValueError(f"power must be one of the task's `powers`, {getattr(task, 'powers', 'if it has any')}")
    level = 1 + powers.index(max(powers) if power is None else power) if powers else 0
    return Seat.of(coding.ideal_game(game)), task.sources, level, task.sampling == "separate"


def timed(game: Game, level: Any = 0.0, field: str = "age", **more: float) -> Timed:
    seat, levels = Seat.of(coding.ideal_game(game)), np.atleast_1d(level).astype(np.float32)
    for limit, needed in (("max_wait", levels.max()), ("max_threshold", more.get("edge", 0))):
        if needed > (most := getattr(game.task, limit, math.inf)):
            raise Unsupported(f"this team would pass {limit}={most:g}: raise that")
    return Timed(seat, field if field in game.layout("controller") else "age", levels, **more)


def above(game: Game, field: str, least: float, power: float | None = None) -> Policy:
    return Above(*controls(game, power), field, float(least))


def periodic(game: Game, period: int, power: float | None = None) -> Policy:
    return Periodic(*controls(game, power), period, any_phase=coding.tells_silence(game))


def at_once(game: Game, power: float | None = None) -> Policy:
    return timed(game) if tracking_task(game).event_driven else above(game, "age", 0, power)


def must_send(game: Game) -> bool:
    return "send" not in game.action_layout("controller").parts and not getattr(game.task, "choices", 1)


def team_of(game: Game, sender: Policy, note: str = "scripted", period: int | None = None) -> Team:
    """`period` is given if the monitor can know the schedule."""
    if period != 1 and must_send(game):
        raise Unsupported(f"this team falls silent, which {game.channel} does not allow here: send in packets")
    if period is None and not coding.tells_silence(game):
        raise Unsupported(f"the monitor cannot tell this team's silence from noise on {game.channel}: send in packets")
    return coding.coded_team(game, {"controller": sender}, coding.best_scheme(game, sender, period or 1), note)


def always(game: Game, power: float | None = None) -> Team:
    """Sends at every chance. With several sources, it sends the oldest."""
    return team_of(game, at_once(game, power), period=None if game.task.event_driven else 1)


def uniform(game: Game, period: float = 5, power: float | None = None) -> Team:
    """Sends once a period, whatever happens. It takes several sources in turn."""
    if tracking_task(game).event_driven:
        return team_of(game, timed(game, checks.real("period", period, 0, 1e6), "since"))
    period = checks.integer("period", period, 1, 10**7)
    return team_of(game, periodic(game, period, power), period=period)


def age_aware(game: Game, threshold: float = 5, power: float | None = None) -> Team:
    """Sends while the acknowledged age is at least the threshold."""
    least = checks.real("threshold", threshold, 0, math.inf)
    return team_of(game, timed(game, least) if tracking_task(game).event_driven else above(game, "age", least, power))


def source_aware(game: Game, power: float | None = None) -> Team:
    """Sends when the source has changed, and never again if that is lost."""
    return always(game) if tracking_task(game).event_driven else team_of(game, above(game, "changed", 1, power))


def semantics_aware(game: Game, power: float | None = None) -> Team:
    """Sends while the acknowledged estimate is wrong."""
    return always(game) if tracking_task(game).event_driven else team_of(game, above(game, "aoii", 1, power))


def threshold(game: Game, k: float = 2, power: float | None = None) -> Team:
    """Sends while the error is at least k. For a Markov chain, while the estimate has been wrong for k slots."""
    task, least = tracking_task(game), checks.real("k", k, 0, math.inf)
    if not task.event_driven:
        return team_of(game, above(game, "aoii" if hasattr(task, "transition") else "error", least, power))
    if task.control.shape == (1,):
        raise Unsupported("here the controller sets a time, and cannot wait for an error: use WienerSampling-v0")
    return team_of(game, timed(game, edge=least))


def randomised(game: Game, rate: float = 0.2, power: float | None = None) -> Team:
    """Sends at random at this rate, as far as the server or the battery allows."""
    task = tracking_task(game)
    if not task.event_driven:
        return team_of(game, Random(*controls(game, power), checks.probability("rate", rate)))
    if hasattr(task, "arrival_rate"):
        return team_of(game, timed(game, pause=1 - checks.real("rate", rate, 0, task.arrival_rate) / task.arrival_rate))
    cycle = getattr(task, "cycle", np.zeros(1))
    service = task.service_time if cycle is None else cycle.mean()
    return team_of(game, timed(game, pause=max(1 / checks.real("rate", rate, 1e-6, 1e3) - service, 0)))


def by_index(game: Game, whittle: bool) -> Policy:
    task = tracking_task(game)
    if not hasattr(task, "chances"):
        raise Unsupported("an index chooses among the sources of SensorScheduling-v0")
    success = task.chances * (1 - getattr(game.channel.nominal, "loss", 0))
    price = game.terms.cost(game.channel.uses, game.channel.uses) + task.sample_cost
    weights = np.ones(task.sources) * (1 if task.weights is None else task.weights) * (success > 0)
    # Twice the index is the price at which a source would as soon wait, and the cost is a mean over the sources.
    return Index(
        *controls(game), whittle, success.astype(np.float32), weights.astype(np.float32), 2.0 * task.sources * price
    )


def whittle(game: Game) -> Team:
    """Sends the source with the largest Whittle index of age, unless that is below the price."""
    return team_of(game, by_index(game, True))


def max_weight(game: Game) -> Team:
    """Sends the source whose update would lower the summed squared ages the most, unless that is below the price."""
    return team_of(game, by_index(game, False))


def oldest_first(game: Game) -> Team:
    """Sends the source with the largest acknowledged age."""
    return always(game)
