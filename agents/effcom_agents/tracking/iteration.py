"""Finite decision problems with a long-run average cost."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from effcom.checks import Unsupported

_MOST_WORK = 2**33  # edges followed
_MOST_ROUNDS = 200_000
_MOVING = 0.9  # a chain that stays put now and then has the same averages, and no period


class Problem(NamedTuple):
    moves: sparse.csr_array  # [states * actions, states]
    costs: np.ndarray  # [states, actions]
    sends: np.ndarray  # [states, actions]
    start: np.ndarray


class Solution(NamedTuple):
    """Takes `second` with chance `weight` in each slot, and otherwise `first`. Both are [states, actions] regrets."""

    first: np.ndarray
    second: np.ndarray
    weight: float
    occupancy: np.ndarray
    cost: float
    rate: float


def _settle(problem: Problem, advance: Callable[[], bool]) -> None:
    if not any(advance() for _ in range(min(_MOST_ROUNDS, _MOST_WORK // problem.moves.nnz))):
        raise Unsupported("value iteration does not settle: the long-run cost may depend on the start")


def regrets(problem: Problem, price: float, values: np.ndarray) -> np.ndarray:
    """What each action costs beyond the best, by relative value iteration. `values` is a start, and is updated."""
    costs = (problem.costs + price * problem.sends).T.copy()
    by_action, tolerance = costs.copy(), 1e-11 * (1 + np.abs(costs).max())

    def advance() -> bool:
        np.add(costs, (problem.moves @ values).reshape(problem.costs.shape).T, out=by_action)
        change = by_action.min(0) - values
        values[:] += _MOVING * (change - change[0])
        return bool(np.ptp(change) < tolerance)

    _settle(problem, advance)
    excess = (by_action - by_action.min(0)).T
    return np.where(excess < 20 * tolerance, 0, excess)  # so that ties go to the first action, which is silence


def mixed(problem: Problem, first: np.ndarray, second: np.ndarray, weight: float) -> Solution:
    states, actions = problem.costs.shape
    rows = [np.arange(states) * actions + own.argmin(1) for own in (first, second)]
    flow = ((1 - weight) * problem.moves[rows[0]] + weight * problem.moves[rows[1]]).T.tocsr()
    mass = problem.start.copy()

    def advance() -> bool:
        change = flow @ mass - mass
        mass[:] += _MOVING * change
        return bool(np.abs(change).sum() < 1e-12)

    _settle(problem, advance)
    cost, rate = (mass @ ((1 - weight) * x.ravel()[rows[0]] + weight * x.ravel()[rows[1]]) for x in problem[1:3])
    return Solution(first, second, weight, mass, cost, rate)


def solve(problem: Problem, rate: float | None = None) -> Solution:
    """Under a limit on the rate, the optimum mixes two policies that are both best at one price on sending."""
    values = np.zeros(len(problem.start))

    def at(price: float) -> Solution:
        best = regrets(problem, price, values)
        return mixed(problem, best, best, 0.0)

    eager = thrifty = at(0)
    if rate is None or eager.rate <= rate:
        return eager
    price = 0.25
    while thrifty.rate > rate + 1e-9:
        eager, thrifty = thrifty, at(price := 4 * price)
    while True:
        price = (thrifty.cost - eager.cost) / (eager.rate - thrifty.rate)
        found = at(price)
        if found.cost + price * found.rate > (eager.cost + price * eager.rate) * (1 - 1e-7):
            break
        eager, thrifty = (found, thrifty) if found.rate > rate else (eager, found)
    # Those two may act badly in states that only their mixture reaches.
    cheaper, dearer = at(price * (1 - 1e-5)), at(price * (1 + 1e-5))
    if cheaper.rate > rate >= dearer.rate:
        eager, thrifty = cheaper, dearer
    if thrifty.rate > rate - 1e-9:
        return thrifty
    weight = optimize.brentq(lambda w: mixed(problem, thrifty.first, eager.first, w).rate - rate, 0, 1, xtol=1e-8)
    return mixed(problem, thrifty.first, eager.first, weight)
