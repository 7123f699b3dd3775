"""The best controllers in continuous time, where theory gives their form."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import optimize

from effcom import channels
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.teams import Policy
from effcom.theory import tracking as theory
from effcom_agents.tracking.schedules import timed

_MOST_CHARGE = 16


def best_sender(game: Game, rate: float | None, blind: bool = False) -> tuple[Policy, str]:
    """With `blind`, among those that do not look at the source."""
    task: Any = game.task
    if game.channel not in (channels.perfect(), channels.packet(0)) or game.terms.budgets:
        raise Unsupported("in continuous time it is known only on the perfect channel, without a hard budget")
    if task.cost not in ("aoi", "voi", "squared"):
        raise Unsupported('in continuous time it is known only for the costs "aoi", "voi" and "squared"')
    # A blind controller's squared error is sigma^2 times the age.
    price = (game.terms.cost(1, 1) + task.sample_cost) / (1 if task.cost == "aoi" else task.sigma**2)
    if hasattr(task, "queue"):
        if not (task.preempt and task.cycle is None and task.cost != "squared" and not price and rate is None):
            raise Unsupported("none is known for admission to this queue; `separate` is the best found")
        return timed(game), "proved"
    watches = task.cost == "squared" and not blind
    if hasattr(task, "battery"):
        if watches or price or rate is not None or task.battery > _MOST_CHARGE:
            raise Unsupported(f"it is known for age, free of a price or a rate, and a battery up to {_MOST_CHARGE}")
        return timed(game, np.append(0, theory.battery_thresholds(task.battery, task.harvest)[0])), "proved"
    cycle = task.cycle
    if cycle is not None and np.ptp(cycle):
        if watches:
            raise Unsupported("none is known that watches the source when service times repeat")
        # The longer the next service will be, the less there is to gain by waiting for it.
        level = _best_level(lambda level: theory.waiting_age(level - cycle, cycle), price, rate, cycle.max())
        return timed(game, np.maximum(level - cycle, 0)), "proved"
    service = task.service_time if cycle is None else cycle
    scale = float(np.mean(service))
    if not watches:
        return timed(game, _best_level(lambda level: theory.waiting_age(level, service), price, rate, scale)), "proved"
    if task.control.shape == (1,):
        raise Unsupported("the best controller waits for an error, which it can in WienerSampling-v0")
    level = _best_level(lambda level: theory.wiener_error(math.sqrt(level), service), price, rate, scale)
    return timed(game, edge=task.sigma * math.sqrt(level)), "proved"


def _best_level(figures: Callable[[float], theory.Figures], price: float, rate: float | None, scale: float) -> float:
    if not (scale or price or rate):
        raise Unsupported("with no delay, no price and no limit on the rate, sampling ever faster is ever better")
    if rate == 0:
        raise Unsupported("at a rate of 0 the cost has no bound")
    high = 10 * (scale + math.sqrt(price)) + (scale + 2 / rate if rate else 0)
    low = high * 1e-9
    if rate is not None and figures(low).rate > rate:
        low = optimize.brentq(lambda level: figures(level).rate - rate, low, high, xtol=1e-12)
    return optimize.minimize_scalar(
        lambda level: np.dot(figures(level), (1, price)), bounds=(low, high), options={"xatol": 1e-9 * high}
    ).x
