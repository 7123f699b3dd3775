"""Dynamic programming for a sender whose word w leads to move a with probability `law[w, a]`."""

from typing import NamedTuple

import numpy as np

from effcom.evaluation.tables import Table

MAX_SWEEPS = 2000
_SETTLED = 1e-10
_CELLS = 2**22  # numbers in one block of states x words


class Plan(NamedTuple):
    """A sender's best response, and how it fares."""

    words: np.ndarray  # [S]
    values: np.ndarray  # [S]
    visits: np.ndarray  # [S]: expected visits in an episode
    score: float  # the expected return


def _sweeps(horizon: float) -> range:
    return range(int(min(horizon, MAX_SWEEPS)))


def _blocks(by_move: np.ndarray, law: np.ndarray) -> list[np.ndarray]:
    return np.array_split(by_move, -(-len(by_move) * len(law) // _CELLS))


def optimal_values(table: Table, law: np.ndarray, horizon: float, guess: np.ndarray | None = None) -> np.ndarray:
    """Undiscounted value iteration, until it settles or has looked as far ahead as the horizon."""
    values = np.zeros(len(table.start)) if guess is None else guess
    for _ in _sweeps(horizon):
        last, values = (
            values,
            np.concatenate([(law @ b.T).max(0) for b in _blocks(table.backup(values), law)]),
        )
        if np.abs(values - last).max() < _SETTLED:
            break
    return values


def best_of(worth: np.ndarray) -> np.ndarray:
    """Which entries of the last axis tie for the best."""
    return worth >= worth.max(-1, keepdims=True) - 100 * _SETTLED


def respond(table: Table, law: np.ndarray, horizon: float, guess: np.ndarray | None = None) -> Plan:
    values = optimal_values(table, law, horizon, guess)
    words = np.concatenate([(block @ law.T).argmax(1) for block in _blocks(table.backup(values), law)])
    moves, running, visits = law[words], table.start, np.zeros(len(table.start))
    for _ in _sweeps(horizon):
        visits += running
        running = table.going_on.T @ (running[:, None] * moves).ravel()
        if running.sum() < _SETTLED:
            break
    return Plan(words, values, visits, float(visits @ (moves * table.reward).sum(1)))


def delayed_worth(table: Table, law: np.ndarray, horizon: float) -> np.ndarray:
    """[S, W + 1, W]: the worth of each word, given the last one, when words are acted on a slot later.

    Row W stands for the first slot, in which the mover has heard nothing and makes move 0.
    """
    states, moves = table.reward.shape
    under_way = np.vstack([law, np.eye(moves)[0]])
    values = np.zeros((states, len(law)))
    for _ in _sweeps(horizon):
        worth = under_way @ (table.reward[..., None] + (table.going_on @ values).reshape(states, moves, -1))
        last, values = values, worth[:, :-1].max(-1)
        if np.abs(values - last).max() < _SETTLED:
            break
    return worth
