"""Held-out episodes, on which designs are chosen and their power is set."""

import math
from collections.abc import Callable

import numpy as np

from effcom.evaluation.sampled import Measured, measure
from effcom.game import Game
from effcom.teams import Team

# Past 64 bits seeds are hashed, so these episodes are none that a user's seed would score.
SEED = 2**100
_LONGEST = 1000  # slots in an episode
_POWER = 0.995  # of the budget, at the top of its 99.9% interval


def shortened(game: Game) -> Game:
    """A budget is for a whole episode, so there the time limit stays."""
    if game.task.horizon <= _LONGEST or game.terms.budgets:
        return game
    return game.replace(task=game.task.replace(max_steps=_LONGEST))


def measured(game: Game, team: Team, effort: float = 1) -> Measured:
    """Up to `effort` times 2**18 slots if episodes run to their limit, or far fewer outside JAX."""
    slots, fewest, most = (2**12, 32, 2**10) if game.task.host else (2**18, 2**8, 2**16)
    episodes = 2 ** int(np.log2(np.clip(effort * slots / min(game.task.horizon, _LONGEST), fewest, most)))
    return measure(shortened(game), team, episodes, SEED)


def within_power(
    game: Game, team_at: Callable[[dict[str, float]], Team], effort: float = 1, fill: bool = True
) -> tuple[dict[str, float], float]:
    """A factor on each sender's amplitudes that keeps it to an average power, and the return with those.

    With `fill`, a sender that has power to spare is scaled up. The return is -inf if no factor is found.
    """
    factors: dict[str, float] = {}
    for attempt in range(12):  # a factor changes the mistakes, and so what is sent
        found = measured(game, team_at(factors), effort)
        powers = {sender: power["high"] / _POWER for sender, power in found.powers.items()}
        least = 1 - 0.04 / math.sqrt(effort) if fill and attempt < 3 else 0
        wrong = {sender: power for sender, power in powers.items() if power > 1 / _POWER or 0 < power < least}
        if not wrong:
            return factors, found.figures["return"]["mean"]
        caution = 1 + 0.01 * max(0, attempt - 2) ** 2
        factors = factors | {s: factors.get(s, 1) / math.sqrt(power * caution) for s, power in wrong.items()}
    return factors, -math.inf
