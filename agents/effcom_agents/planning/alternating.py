"""Encoder and decoder optimised together, each in turn, from the model."""

from typing import NamedTuple

import numpy as np

from effcom.evaluation.tables import Table, WordLaw
from effcom_agents.planning.values import Plan, respond

_CANDIDATES_PER_MOVE = 16
_MOST_ROUNDS = 100


class Design(NamedTuple):
    decoder: np.ndarray  # [outputs, contexts, A]: P(move | output word, context)
    inputs: np.ndarray  # the input words that the plan's numbers refer to
    plan: Plan

    @property
    def encoder(self) -> np.ndarray:
        """[S]: the input word for each state."""
        return self.inputs[self.plan.words]


def optimise(table: Table, channel: WordLaw, codewords: np.ndarray, decoder: np.ndarray, horizon: float) -> Design:
    """Never worse than the given decoder with the best use of the given codewords."""
    _, contexts, moves = decoder.shape

    def best_encoder(decoder: np.ndarray, kept: np.ndarray, guess: np.ndarray | None) -> Design:
        law = channel.expect(decoder.reshape(len(decoder), -1))
        inputs = np.arange(len(law))
        if len(law) > _CANDIDATES_PER_MOVE * law.shape[1]:
            surest = np.argpartition(-law, _CANDIDATES_PER_MOVE, axis=0)[:_CANDIDATES_PER_MOVE]
            inputs = np.union1d(surest, kept)
        law = law[inputs].reshape(len(inputs), contexts, moves) if contexts > 1 else law[inputs]
        return Design(decoder, inputs, respond(table, law, horizon, guess))

    design = best_encoder(decoder, codewords, None)
    for _ in range(_MOST_ROUNDS):
        by_input = np.zeros((channel.inputs, contexts, moves))
        weighted = design.plan.visits[:, None] * table.backup(design.plan.values)
        np.add.at(by_input, (design.encoder, table.contexts), weighted)
        worth = channel.push(by_input.reshape(channel.inputs, -1)).reshape(-1, moves)
        gain = worth.max(1) - (worth * design.decoder.reshape(-1, moves)).sum(1)
        changes = np.argsort(-gain)[: (gain > 1e-12).sum()]
        # Changing many outputs at once shifts the visits that the gains assume, so back off if it does not pay.
        while len(changes):
            trial = design.decoder.copy()
            trial.reshape(-1, moves)[changes] = np.eye(moves)[worth[changes].argmax(1)]
            better = best_encoder(trial, design.encoder, design.plan.values)
            if better.plan.score > design.plan.score + 1e-9:
                break
            changes = changes[: len(changes) // 4]
        else:
            break
        design = better
    return design


def shaken(table: Table, channel: WordLaw, design: Design, horizon: float, restarts: int) -> Design:
    """Scramble part of the decoder and optimise again, keeping what does better."""
    generator = np.random.default_rng(0)
    outputs, contexts, moves = design.decoder.shape
    for restart in range(restarts):
        share = generator.choice([1, 0.3, 0.1]) if restart else 1
        scrambled = generator.random((outputs, contexts, 1)) < share
        start = np.where(scrambled, np.eye(moves)[generator.integers(moves, size=(outputs, contexts))], design.decoder)
        found = optimise(table, channel, design.encoder, start, horizon)
        design = max(design, found, key=lambda own: own.plan.score)
    return design
