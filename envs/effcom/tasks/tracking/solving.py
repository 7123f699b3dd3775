"""Exact scores of tracking games: the distribution over their chain, carried forward in float64.

Error, age and the age of incorrect information together would make a vast chain. So each gets a pass of its own, in
which the others are told apart only as far as the team reads them.
"""

import contextlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from effcom.checks import Unsupported
from effcom.evaluation.exact import MAX_SLOTS
from effcom.game import Game
from effcom.tally import METRIC, flat_name, taper, with_talk_cost
from effcom.tasks.tracking.base import AGE_METRICS
from effcom.tasks.tracking.exploring import MAX_STATES, UNCAPPED, Caps, Chain, channel_loss
from effcom.teams import Team

_NEGLIGIBLE, _SETTLED = 1e-15, 1e-13
_MOST_WORK = 2**29  # edges followed
_OF_THE_SOURCE = {"source", "estimate", "held", "error", "sample", "changed", "aoii"}


def check_game(game: Game) -> None:
    try:
        channel_loss(game)
        if game.task.draws.normal:
            raise Unsupported("the source is Gaussian")
        if game.task.horizon > MAX_SLOTS:
            raise Unsupported(f"max_steps may be {MAX_SLOTS:,} at most")
    except Unsupported as reason:
        raise Unsupported(f"no exact evaluation: {reason}. Sample it instead") from None


def caps_for(game: Game, reads: Mapping[str, int] | None) -> Caps:
    """What a controller that reads these fields can tell apart."""
    if reads is None:
        return Caps(UNCAPPED, 1, 0, UNCAPPED, UNCAPPED, 1, 1)
    error = UNCAPPED * bool(reads.keys() & _OF_THE_SOURCE)
    return Caps(error, 1, 0, max(reads.get("age", 1), 1), reads.get("aoii", 0), int("changed" in reads))


def with_source(game: Game, caps: Caps) -> Caps:
    """A monitor that predicts makes the error depend on the age."""
    guesses = getattr(game.task, "guesses", None)
    return caps if guesses is None or not caps.error else caps._replace(seen_age=max(caps.seen_age, len(guesses)))


def solve(game: Game, team: Team) -> dict[str, float]:
    """Metrics besides the cost are left out if their pass would be too large."""
    task: Any = game.task
    if team["agent"].reads is None:
        raise Unsupported("no exact evaluation: the monitor is not one of the stated ones. Sample it instead")
    least = caps_for(game, team["controller"].reads)
    passes = [
        (AGE_METRICS, least._replace(age=UNCAPPED)),
        (("aoii",), least._replace(error=UNCAPPED, aoii=UNCAPPED)),
        ((*task.distortion_names, "actuation"), least._replace(error=UNCAPPED)),
    ]
    figures: dict[str, float] = {}
    for names, caps in sorted(passes, key=lambda one: task.cost not in one[0]):
        if figures:
            with contextlib.suppress(Unsupported):
                found = _carry(Chain(game, team, with_source(game, caps), MAX_STATES // 8), _MOST_WORK // 8)
                figures |= {flat_name(name): found[METRIC + name] for name in names if name in task.metrics}
            continue
        try:
            found = _carry(Chain(game, team, with_source(game, caps)), _MOST_WORK)
        except Unsupported as reason:
            raise Unsupported(f"no exact evaluation: {reason}. Sample it instead") from None
        figures = with_talk_cost(game, {name: found[name] for name in ("return", "uses", "energy")}) | {
            "truncated": 1.0
        }
        own = [name for name in task.metrics if name in names or name not in task.costs]
        figures |= {flat_name(name): found[METRIC + name] for name in own}
    order = [*figures.keys() - map(flat_name, task.metrics), *map(flat_name, task.metrics)]
    return {name: float(figures[name]) for name in order if name in figures}


def _carry(chain: Chain, most_work: int) -> dict[str, float]:
    horizon, mass = int(chain.game.task.horizon), chain.start
    rows: list[np.ndarray] = []
    while len(rows) < horizon:
        chain.expand(active := np.flatnonzero(mass > _NEGLIGIBLE))
        flows = mass[active, None, None] * chain.chances[active]
        if (most_work := most_work - flows.size) < 0:
            raise Unsupported("the chain is too large and too slow to settle")
        rows.append(mass[active] @ chain.figures[active].sum(1))
        mass, last = np.bincount(chain.following[active].ravel(), flows.ravel(), len(chain)), mass
        if len(last) == len(mass) and np.abs(mass - last).sum() < _SETTLED:
            rows += rows[-1:] * (horizon - len(rows))
    weights = taper(np.arange(horizon), horizon)
    totals, means = (dict(zip(chain.names, x, strict=True)) for x in (np.sum(rows, 0), weights @ rows / weights.sum()))
    peak = means[METRIC + "peak_aoi"] / means["peaks"] if means["peaks"] else horizon
    return means | {name: totals[name] for name in ("return", "uses", "energy")} | {METRIC + "peak_aoi": peak}
