"""The best moves found for a mover of a finite task that has a clock and hears nothing."""

import numpy as np
from scipy import sparse

from effcom.evaluation.tables import Table
from effcom_agents.planning.values import optimal_values

_MOST_SLOTS = 2000
_BUDGET = 2**26  # beam width x slots x states
_STORED_VALUES = 2**26


def search(table: Table, horizon: float) -> np.ndarray:
    """[slots, contexts]

    Beam search over the distribution of states, then one slot's moves changed at a time while that helps.
    """
    states, moves = table.reward.shape
    slots = int(min(horizon, _MOST_SLOTS))
    width = int(np.clip(_BUDGET // (slots * states), 1, 128))
    steps = [sparse.csr_array(table.going_on[move::moves]) for move in range(moves)]
    # Beams are ranked by reward so far plus a share of what a random walk would still get.
    walk = optimal_values(table, np.full((1, moves), 1 / moves), min(slots, 200))
    found = [_beam(table, steps, table.backup(share * walk), slots, width) for share in (0.5, 1.0)[: min(width, 2)]]
    contexts = int(table.contexts.max()) + 1
    found = [sequence[:, None].repeat(contexts, axis=1) for sequence in found]
    if contexts > 1:
        # Also from the moves that would be best if everything came into view a slot later.
        worth = np.zeros((contexts, moves))
        np.add.at(worth, table.contexts, table.backup(optimal_values(table, np.eye(moves), slots)))
        found.append(worth.argmax(1)[None].repeat(slots, axis=0))
    if slots * states > _STORED_VALUES:
        return found[-1 if contexts > 1 else 0]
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
    best, states = -np.inf, np.arange(len(table.start))
    members = sparse.csr_array((np.ones(len(states)), (table.contexts, states)))

    def step(moves: np.ndarray) -> sparse.csr_array:
        return steps[moves[0]] if len(moves) == 1 else table.going_on[states * len(steps) + moves[table.contexts]]

    while True:
        to_come = [np.zeros(len(states))]
        for moves in sequence[::-1]:
            to_come.append(table.reward[states, moves[table.contexts]] + step(moves) @ to_come[-1])
        score = float(table.start @ to_come.pop())
        if score < best + 1e-3 / members.shape[0] ** 2:
            return score, sequence
        best, running = score, table.start
        for slot in range(len(sequence)):
            # Contexts that are not reached get sensible moves too, so that a later pass may find them worth reaching.
            weights = running + 1e-12 * (members.shape[0] > 1)
            sequence[slot] = (members @ (weights[:, None] * table.backup(to_come.pop()))).argmax(1)
            running = step(sequence[slot]).T @ running
