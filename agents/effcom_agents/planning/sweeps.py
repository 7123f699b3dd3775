"""The best fixed sequence of moves, for a mover that has a clock and hears nothing."""

import numpy as np
from scipy import sparse

from effcom.evaluation.tables import Table
from effcom_agents.planning.values import optimal_values

_MOST_SLOTS = 2000
_BUDGET = 2**26  # beam width x slots x states
_STORED_VALUES = 2**26


def search(table: Table, horizon: float) -> np.ndarray:
    """Beam search over the distribution of states, then one move changed at a time while that helps."""
    states, moves = table.reward.shape
    slots = int(min(horizon, _MOST_SLOTS))
    width = int(np.clip(_BUDGET // (slots * states), 1, 128))
    steps = [sparse.csr_array(table.going_on[move::moves]) for move in range(moves)]
    # Beams are ranked by reward so far plus a share of what a random walk would still get.
    walk = optimal_values(table, np.full((1, moves), 1 / moves), min(slots, 200))
    found = [_beam(table, steps, table.backup(share * walk), slots, width) for share in (0.5, 1.0)[: min(width, 2)]]
    if slots * states > _STORED_VALUES:
        return found[0]
    return max((_polish(table, steps, sequence) for sequence in found), key=lambda pair: pair[0])[1]


def _beam(table: Table, steps: list[sparse.csr_array], promise: np.ndarray, slots: int, width: int) -> np.ndarray:
    running, earned, sequences = table.start[:, None], np.zeros(1), np.zeros((1, 0), np.int32)
    for _ in range(slots):
        rank = earned[:, None] + running.T @ promise
        # Equal ranks are mirror images of one another, and one of them is enough.
        _, kept = np.unique(-rank.round(9), return_index=True)
        parent, move = np.divmod(kept[:width], len(steps))
        earned = earned[parent] + (running.T @ table.reward)[parent, move]
        following = np.empty((len(running), len(move)))
        for chosen in np.unique(move):
            following[:, move == chosen] = steps[chosen].T @ running[:, parent[move == chosen]]
        running, sequences = following, np.column_stack([sequences[parent], move])
    return sequences[earned.argmax()]


def _polish(table: Table, steps: list[sparse.csr_array], sequence: np.ndarray) -> tuple[float, np.ndarray]:
    best = -np.inf
    while True:
        to_come = [np.zeros(len(table.start))]
        for move in sequence[::-1]:
            to_come.append(table.reward[:, move] + steps[move] @ to_come[-1])
        score = float(table.start @ to_come.pop())
        if score < best + 1e-3:
            return score, sequence
        best, running = score, table.start
        for slot in range(len(sequence)):
            sequence[slot] = np.argmax(running @ table.backup(to_come.pop()))
            running = steps[sequence[slot]].T @ running
