"""The reference teams of tracking tasks. They stand in for those of the same names in `effcom_agents.ladder`."""

import contextlib
import functools
import math
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from effcom import channels, checks, symbols
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.tasks.tracking.base import AGE_METRICS
from effcom.teams import Policy, Team
from effcom_agents import validation
from effcom_agents.coding.schemes import Scheme
from effcom_agents.ladder import rung
from effcom_agents.planning.silence import mute
from effcom_agents.tracking import coding, planning, schedules, timing
from effcom_agents.tracking.monitors import Monitor

_PERIODS = (1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 17, 20, 25, 32, 45, 64, 128, 256)
_EFFORT = 4


@rung
def obey(game: Game) -> Team:
    """The stated monitor alone. On symbols it decodes a plain quantiser and code."""
    monitor = coding.monitor(game, coding.plain_scheme(game, schedules.at_once(game)))
    return Team({"agent": monitor}, "scripted", {"agent": game.signature("agent")})


@rung
def silent(game: Game) -> Team:
    """Nothing is sent, and the monitor hears nothing. One that is not stated predicts as well as it can."""
    task: Any = game.task
    if not task.ideal:
        raise Unsupported('it is always scored on a dead channel: name it as "silent"')
    monitor = Monitor.of(game, deaf=True)
    if task.monitor == "learned" and "map" in task.monitors:
        monitor = monitor.replace(task=task.replace(monitor="map"))
    if not task.event_driven:
        sender = schedules.above(game, "age", math.inf)
    else:
        sender = mute(game) if hasattr(task, "queue") else schedules.timed(game, task.max_wait)
    return Team({"controller": sender, "agent": monitor}, "scripted")


def _rate(game: Game, rate: float | None) -> float | None:
    return None if rate is None else checks.real("rate", rate, 0, 1e3 if game.task.event_driven else 1)


@rung
def optimal(game: Game, rate: float | None = None) -> Team:
    """The least long-run cost, prices included, for the stated monitor. `rate` limits the send rate."""
    if "payload" not in game.channel.traits:
        raise Unsupported("it is known only for ideal packets")
    planner = timing if game.task.event_driven else planning
    return schedules.team_of(game, *planner.best_sender(game, _rate(game, rate)))


def _blind_plan(game: Game, rate: float | None) -> Policy:
    """To one that does not look at the source, the expected cost is a function of the age."""
    task: Any = game.task
    if task.event_driven:
        return timing.best_sender(game, rate, blind=True)[0]
    model = coding.ideal_game(game)
    model = model.replace(task=model.task.replace(cost=task.cost if task.cost in AGE_METRICS else "voi"))
    return planning.best_sender(model.with_channel(channels.packet(getattr(game.channel.nominal, "loss", 0))), rate)[0]


def _blind_schedules(game: Game) -> Iterator[tuple[Policy, int | None]]:
    """Each with its period, if the monitor can know that."""
    task: Any = game.task
    if task.event_driven:
        unit = 1 / getattr(task, "harvest", getattr(task, "arrival_rate", 1 / (getattr(task, "service_time", 1) or 1)))
        levels = [x for x in unit * np.append(0, np.geomspace(0.05, 20, 24)) if x <= getattr(task, "max_wait", x)]
        for backlog in (0.0, 1.0, math.inf) if hasattr(task, "queue") else (math.inf,):
            yield from ((schedules.timed(game, level, "since", backlog=backlog), None) for level in levels)
        return
    for power in np.unique(task.powers).tolist() if hasattr(task, "powers") else [None]:
        for period in _PERIODS[:1] if schedules.must_send(game) else _PERIODS:
            if game.feedback == "ack" and coding.tells_silence(game) and not game.terms.ack_delay:
                yield schedules.above(game, "age", period, power), 1 if period == 1 else None
            else:
                yield schedules.periodic(game, period, power), period
    if coding.tells_silence(game) and not schedules.must_send(game):
        yield schedules.above(game, "age", math.inf), None
        if hasattr(task, "chances"):
            yield from ((schedules.by_index(game, whittle), None) for whittle in (True, False))


@functools.lru_cache(maxsize=8)
def _separate(game: Game, rate: float | None) -> tuple[Policy, Scheme]:
    found: list[tuple[Policy, int | None]] = []
    if coding.tells_silence(game) and not schedules.must_send(game):
        with contextlib.suppress(*[Unsupported] * (rate is None)):
            found.append((_blind_plan(game, rate), None))
    if rate is None and not (found and _is_best(game)):
        found += _blind_schedules(game)
    if not found:
        raise Unsupported(f"a limit on the rate needs a channel on which silence shows, and {game.channel} is none")
    plain = coding.plain_scheme(game, schedules.at_once(game))

    def held_out(trial: tuple[Policy, int | None]) -> float:
        return coding.powered(game, trial[0], plain.replace(period=trial[1] or 1), _EFFORT)[0]

    sender, period = found[0] if len(found) == 1 else max(found, key=held_out)
    return sender, coding.best_scheme(game, sender, period or 1)


def _is_best(game: Game) -> bool:
    """Whether `_blind_plan` solved this very game, so that no search can beat it."""
    task: Any = game.task
    if task.event_driven:
        return True
    kalman = task.cost == "squared" and task.rule == "kalman"
    of_age = task.cost in AGE_METRICS or kalman or task.cost == ("squared" if hasattr(task, "wrong_from") else "error")
    plain = game.channel == channels.perfect() or game.channel == channels.packet(getattr(game.channel, "loss", 0))
    return plain and of_age and getattr(task, "transition", None) is None and (kalman or not task.draws.normal)


@rung
def separate(game: Game, rate: float | None = None) -> Team:
    """The best schedule that ignores the source, with a classical quantiser and code where the payload is symbols."""
    sender, scheme = _separate(game, _rate(game, rate))
    return coding.coded_team(game, {"controller": sender}, scheme, "best found")


@rung
def aware(game: Game) -> Team:
    """`separate`, with a monitor that allows for the channel's noise."""
    task: Any = game.task
    if task.ideal or getattr(task, "sources", 1) > 1:
        raise Unsupported("it is for one source, sent as symbols")
    sender, scheme = _separate(game, None)
    if len(scheme.books) > 1:
        raise Unsupported("the payload takes several blocks of the code")
    if scheme.points is None:
        states = np.arange(task.size)
        costs = task.distortions(states[:, None], states)
        chosen = np.asarray(costs.get(task.cost, costs["error"]), np.float32)
        monitor = coding.monitor(game, scheme, coding.Filter, matrix=task.matrix.astype(np.float32), costs=chosen)
    else:
        source, prior = coding.samples(game, sender)
        digits = np.asarray(jax.vmap(scheme.digits)(source - scheme.leak * prior))
        counts = np.bincount(np.ravel_multi_index(tuple(digits.T), scheme.blocks[0]), minlength=len(scheme.books[0]))
        monitor = coding.monitor(game, scheme, shares=((counts + 0.5) / (counts + 0.5).sum()).astype(np.float32))
    # A predictive encoder assumes the plain decoder, so there allowing for the noise can do harm.
    team = separate(game)
    rivals = Team({**team, "agent": monitor}, "best found", team.signatures), team
    return max(rivals, key=lambda rival: validation.measured(game, rival, _EFFORT).figures["return"]["mean"])


@rung
def perfect(game: Game) -> Team:
    """The best known team on the perfect channel, free of charge: the ceiling."""
    task: Any = game.task
    if not isinstance(game.channel, channels.Perfect):
        raise Unsupported(f'it plays on channel="perfect", not {game.channel}')
    unlimited = not task.event_driven and not task.choices and not task.needs_silence and not task.sample_cost
    if unlimited and (not task.late or not symbols.is_finite(task.estimates)):
        return schedules.always(game)
    try:
        return optimal(game)
    except Unsupported:
        return separate(game)
