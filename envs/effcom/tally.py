"""An episode's running totals, and the figures that they give when it ends."""

from typing import Any, NamedTuple

from jax import Array

from effcom.game import Game, Slot, State
from effcom.sums import Sum


class Tally(NamedTuple):
    reward: Sum
    uses: Sum
    energy: Sum
    metrics: dict[str, Sum]

    @staticmethod
    def zero(game: Game) -> "Tally":
        return Tally(Sum.zero(), Sum.zero(), Sum.zero(), {name: Sum.zero() for name in game.task.metrics})

    def add(self, game: Game, slot: Slot) -> "Tally":
        metrics = {
            name: (Sum.zero() if kind == "final" else self.metrics[name]).add(
                slot.metrics[name] * (slot.duration if kind == "average" else 1)
            )
            for name, kind in game.task.metrics.items()
        }
        return Tally(self.reward.add(slot.reward), self.uses.add(slot.uses), self.energy.add(slot.energy), metrics)

    def figures(self, game: Game, state: State) -> dict[str, Array]:
        """In the order of `figure_names`."""
        metrics = {
            name: self.metrics[name].value / (state.time if kind == "average" else 1)
            for name, kind in game.task.metrics.items()
        }
        figures = {"return": self.reward.value, "uses": self.uses.value, "energy": self.energy.value}
        return with_talk_cost(game, figures) | metrics


def with_talk_cost(game: Game, figures: dict[str, Any]) -> dict[str, Any]:
    """Where talking has a price, the two parts of the return too."""
    if not game.terms.priced:
        return figures
    cost = game.terms.cost(figures["uses"], figures["energy"])
    return figures | {"task_return": figures["return"] + cost, "talk_cost": cost}


def figure_names(game: Game) -> list[str]:
    return ["return", "uses", "energy", *("task_return", "talk_cost") * game.terms.priced, *game.task.metrics]
