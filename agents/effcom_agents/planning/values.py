"""Dynamic programming for a sender whose word w leads to move a with probability `law[w, a]`.

Where the mover's reply depends on what it sees, the law is `law[w, context, a]`.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from effcom.evaluation.tables import Table

MAX_SWEEPS = 2000
_SETTLED = 1e-10
_CELLS = 2**22  # numbers in one block of states x words
_DISCOUNTS = (0.999, 0.99, 0.95, 0.8)


class Plan(NamedTuple):
    """A sender's best response, and how it fares."""

    words: np.ndarray  # [S]
    values: np.ndarray  # [S]
    visits: np.ndarray  # [S]: expected visits in an episode
    score: float  # the expected return


class Stationary(NamedTuple):
    """The best sender found that has no clock."""

    best: np.ndarray  # bool[S, W]: the words that tie
    score: float
    slots: float
    discount: float
    proved: bool  # no sender does better, even with a clock


def _sweeps(horizon: float) -> range:
    return range(int(min(horizon, MAX_SWEEPS)))


def _worth(table: Table, law: np.ndarray, values: np.ndarray) -> Iterator[np.ndarray]:
    """[W, states], for a block of states at a time."""
    by_move = table.backup(values)
    blocks = -(-len(by_move) * len(law) * (law.shape[-1] if law.ndim == 3 else 1) // _CELLS)
    for block, contexts in zip(np.array_split(by_move, blocks), np.array_split(table.contexts, blocks), strict=True):
        yield law @ block.T if law.ndim == 2 else np.einsum("wsa,sa->ws", law[:, contexts], block)


def optimal_values(table: Table, law: np.ndarray, horizon: float, guess: np.ndarray | None = None) -> np.ndarray:
    """Value iteration, until it settles or has looked as far ahead as the horizon."""
    values = np.zeros(len(table.start)) if guess is None else guess
    for _ in _sweeps(horizon):
        last, values = values, np.concatenate([block.max(0) for block in _worth(table, law, values)])
        if np.abs(values - last).max() < _SETTLED:
            break
    return values


def best_of(worth: np.ndarray) -> np.ndarray:
    """Which entries of the last axis tie for the best."""
    return worth >= worth.max(-1, keepdims=True) - 100 * _SETTLED


def _fare(table: Table, moves: np.ndarray, horizon: float) -> tuple[np.ndarray, float]:
    """The expected visits and return, given P(move | state)."""
    running, visits = table.start, np.zeros(len(table.start))
    for _ in _sweeps(horizon):
        visits += running
        running = table.going_on.T @ (running[:, None] * moves).ravel()
        if running.sum() < _SETTLED:
            break
    return visits, float(visits @ (moves * table.reward).sum(1))


def respond(table: Table, law: np.ndarray, horizon: float, guess: np.ndarray | None = None) -> Plan:
    values = optimal_values(table, law, horizon, guess)
    words = np.concatenate([block.argmax(0) for block in _worth(table, law, values)])
    return Plan(words, values, *_fare(table, law[words] if law.ndim == 2 else law[words, table.contexts], horizon))


def best_stationary(table: Table, law: np.ndarray, horizon: float) -> Stationary:
    """Ties are split evenly. Where waiting is free that could wander for ever, so discounts are tried too."""

    def greedy(discount: float) -> tuple[Stationary, float]:
        discounted = table._replace(discount=discount)
        values = optimal_values(discounted, law, horizon)
        best = np.concatenate([best_of(block.T) for block in _worth(discounted, law, values)])
        shares = best / best.sum(1, keepdims=True)
        moves = shares @ law if law.ndim == 2 else np.einsum("sw,wsa->sa", shares, law[:, table.contexts])
        visits, score = _fare(table, moves, horizon)
        return Stationary(best, score, visits.sum(), discount, False), float(table.start @ values)

    found, optimum = greedy(1.0)
    slack = 1e-7 * max(1, abs(optimum))
    lasting = table.going_on.sum(1) > 1 - _SETTLED
    if found.score < optimum - slack or (table.reward.ravel()[lasting] >= 0).any():
        for trial, _ in map(greedy, _DISCOUNTS):
            if trial.score > found.score + slack or (
                trial.score > found.score - slack and trial.slots < found.slots - 1e-6
            ):
                found = trial
    whole = horizon <= MAX_SWEEPS or found.slots < MAX_SWEEPS / 100
    return found._replace(proved=bool(whole and found.score >= optimum - slack))


def delayed_worth(table: Table, law: np.ndarray, horizon: float) -> np.ndarray:
    """[S, W + 1, W]: the worth of each word, given the last one, when words are acted on a slot later.

    Row W stands for the first slot, in which the mover has heard nothing and makes move 0.
    """
    states, moves = table.reward.shape
    under_way = np.vstack([law, np.eye(moves)[0]])
    values = np.zeros((states, len(law)))
    for _ in _sweeps(horizon):
        later = (table.going_on @ (table.discount * values)).reshape(states, moves, -1)
        worth = under_way @ (table.reward[..., None] + later)
        last, values = values, worth[:, :-1].max(-1)
        if np.abs(values - last).max() < _SETTLED:
            break
    return worth
