"""The terms of talking: who decides to send, what it costs, how much may be spent, and how acknowledgements fare."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
from jax import Array

from effcom import checks
from effcom.settings import Settings, traced
from effcom.sums import Sum

Spent = dict[str, Sum]  # f32[senders] for each resource that has a budget
_MOST = 1e12


class Terms(Settings):
    """A cost is taken from every agent's reward. A budget is for each sender, link and episode."""

    sending: str | None = None  # by default, as the task's links say
    use_cost: float | None = traced(default=None)
    energy_cost: float | None = traced(default=None)
    use_budget: float | None = traced(default=None)
    energy_budget: float | None = traced(default=None)
    ack_delay: int = 0  # slots
    ack_loss: float | None = traced(default=None)

    def __post_init__(self) -> None:
        if self.sending is not None:
            self.check("sending", checks.choice, ("always", "push", "pull"))
        self.check("ack_delay", checks.integer, 0, 1024)
        if self.ack_loss is not None:
            self.check("ack_loss", checks.probability)
        for name in ("use_cost", "energy_cost", "use_budget", "energy_budget"):
            if getattr(self, name) is not None:
                self.check(name, checks.real, 0, _MOST)

    @property
    def optional(self) -> bool:
        """These terms make sending a choice."""
        return self.sending in ("push", "pull")

    @property
    def priced(self) -> bool:
        return self.use_cost is not None or self.energy_cost is not None

    @property
    def budgets(self) -> dict[str, Any]:
        given = {"uses": self.use_budget, "energy": self.energy_budget}
        return {name: budget for name, budget in given.items() if budget is not None}

    def cost(self, uses: Any, energy: Any) -> Any:
        priced = ((self.use_cost, uses), (self.energy_cost, energy))
        return sum(price * amount for price, amount in priced if price is not None)

    def unspent(self, senders: int) -> Spent:
        return dict.fromkeys(self.budgets, Sum(jnp.zeros(senders, jnp.float32), jnp.zeros(senders, jnp.float32)))

    def spend(self, spent: Spent, wanted: Array, needs: Mapping[str, Any]) -> tuple[Spent, Array]:
        """Who of those that want to send can afford their whole message, and what they have spent then."""
        for name, budget in self.budgets.items():
            # Energy gets the slack of float32, or rounding could cost a sender its last message.
            wanted &= spent[name].add(needs[name]).value <= budget * (1 + 1e-6 * (name == "energy"))
        return {name: spent[name].add(jnp.where(wanted, needs[name], 0)) for name in spent}, wanted

    def left(self, spent: Spent, name: str) -> Array:
        """The share of a budget that each sender still has."""
        budget = self.budgets[name]
        return ((budget - spent[name].value) / jnp.maximum(budget, 1e-30)).clip(0, 1)
