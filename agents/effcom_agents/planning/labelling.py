"""Which codeword should stand for which move, so that likely confusions are cheap ones."""

import itertools

import numpy as np

from effcom.evaluation.tables import Table
from effcom_agents.planning.values import Plan, respond

_SAMPLED_STATES = 4096
_MOST_PAIRS = 256  # swaps tried in one pass


def search(table: Table, confusion: np.ndarray, horizon: float, restarts: int) -> np.ndarray:
    """An order of the codewords, at least as good as the given one for a sender that allows for the noise.

    Swaps are judged by one step of lookahead on the current values, which is cheap. An order is kept only if
    its exact return is higher.
    """
    generator = np.random.default_rng(0)
    order = np.arange(len(confusion))
    plan = respond(table, confusion, horizon)
    for tries in itertools.chain([restarts], itertools.repeat(0)):
        worth = _weighted_worth(table, plan)
        starts = [order, *(generator.permutation(order) for _ in range(tries))]
        _, found = max((_climb(worth, confusion, start, generator) for start in starts), key=lambda pair: pair[0])
        replanned = respond(table, confusion[np.ix_(found, found)], horizon, plan.values)
        if replanned.score <= plan.score + 1e-9:
            break
        order, plan = found, replanned
    return order


def _weighted_worth(table: Table, plan: Plan) -> np.ndarray:
    """[A, states]: each move's advantage times the visits; on a systematic sample if states are many."""
    states, weights = np.arange(len(plan.visits)), plan.visits
    if len(states) > _SAMPLED_STATES:
        marks = np.random.default_rng(0).random(_SAMPLED_STATES) + np.arange(_SAMPLED_STATES)
        states = np.searchsorted(np.cumsum(weights) / weights.sum(), marks / _SAMPLED_STATES).clip(max=states[-1])
        weights = np.ones(_SAMPLED_STATES)
    worth = table.backup(plan.values)[states]
    return np.ascontiguousarray((worth - worth.max(1, keepdims=True)).T * weights, np.float32)


def _climb(
    worth: np.ndarray, confusion: np.ndarray, order: np.ndarray, generator: np.random.Generator
) -> tuple[float, np.ndarray]:
    law = confusion.astype(np.float32)
    law[law < 1e-12] = 0  # denormals are slow

    def score(trial: np.ndarray) -> float:
        return float((law[np.ix_(trial, trial)] @ worth).max(0).sum(dtype=float))

    pairs = np.array(list(itertools.combinations(range(len(order)), 2))).reshape(-1, 2)
    best, improved = score(order), True
    while improved:
        improved = False
        for pair in generator.permutation(pairs)[:_MOST_PAIRS]:
            trial = order.copy()
            trial[pair] = order[pair[::-1]]
            if (value := score(trial)) > best + 1e-6 * abs(best):
                best, order, improved = value, trial, True
    return best, order
