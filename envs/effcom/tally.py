"""An episode's running totals, and the figures that they give when it ends."""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from effcom.game import Game, Slot, State
from effcom.sums import Sum

METRIC = "metrics/"  # in flat tables, before a metric that has the name of one of the game's own figures
_OWN = ("return", "uses", "energy", "task_return", "talk_cost", "truncated")
_TAPERED = ("long-run", "peak")


def flat_name(metric: str) -> str:
    return METRIC * (metric in _OWN) + metric


def taper(time: Any, horizon: float) -> Any:
    """The weight of a slot that starts at this time.

    It rises smoothly from the episode's start and falls to its end. So the bias of a start-up that fades in a time t,
    or of a schedule with period t, falls as (t / horizon) ** 5, where with equal weights it falls as t / horizon.
    """
    share = ((time + 0.5) / horizon).clip(max=1 - 0.5 / horizon)
    return (4 * share * (1 - share)) ** 4


class Tally(NamedTuple):
    reward: Sum
    uses: Sum
    energy: Sum
    metrics: dict[str, Sum]
    weights: dict[str, Sum]  # tapered time under "long-run", and tapered counts under the name of each peak

    @staticmethod
    def zero(game: Game) -> Tally:
        kinds = game.task.metrics
        weighed = [name if kind == "peak" else kind for name, kind in kinds.items() if kind in _TAPERED]
        zero = Sum.zero()
        return Tally(zero, zero, zero, dict.fromkeys(kinds, zero), dict.fromkeys(weighed, zero))

    def add(self, game: Game, state: State, slot: Slot) -> Tally:
        """`state` is the one after the slot."""
        weight = taper(jnp.maximum(state.time - slot.duration, 0), game.task.horizon)
        factors = {"average": slot.duration} | dict.fromkeys(_TAPERED, weight)
        metrics = {
            name: (Sum.zero() if kind == "final" else self.metrics[name]).add(slot.metrics[name] * factors.get(kind, 1))
            for name, kind in game.task.metrics.items()
        }
        weights = {
            name: total.add(weight * (slot.duration if name == "long-run" else slot.metrics[name] > 0))
            for name, total in self.weights.items()
        }
        own = self.reward.add(slot.reward), self.uses.add(slot.uses), self.energy.add(slot.energy)
        return Tally(*own, metrics, weights)

    def figures(self, game: Game, state: State) -> dict[str, Array]:
        """In the order of `figure_names`. An episode without a peak reports its length in place of one."""
        figures = with_talk_cost(
            game, {"return": self.reward.value, "uses": self.uses.value, "energy": self.energy.value}
        )
        for name, kind in game.task.metrics.items():
            figure = self.metrics[name].value
            if kind in _TAPERED:
                weight = self.weights[name if kind == "peak" else kind].value
                figure = jnp.where(weight > 0, figure / weight, state.time if kind == "peak" else 0)
            figures[flat_name(name)] = figure / state.time if kind == "average" else figure
        return figures


def with_talk_cost(game: Game, figures: dict[str, Any]) -> dict[str, Any]:
    """Where talking has a price, the two parts of the return too."""
    if not game.terms.priced:
        return figures
    cost = game.terms.cost(figures["uses"], figures["energy"])
    return figures | {"task_return": figures["return"] + cost, "talk_cost": cost}


def figure_names(game: Game) -> list[str]:
    return [*_OWN[: 5 if game.terms.priced else 3], *map(flat_name, game.task.metrics)]
