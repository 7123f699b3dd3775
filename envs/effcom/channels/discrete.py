"""Memoryless channels over any finite alphabet."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks, symbols, theory
from effcom.channels.base import MAX_USES, Channel, Letters, Reception, Signal, fits_a_spec, is_traced
from effcom.channels.binary import binary_entropy
from effcom.channels.letters import shown_letters
from effcom.noise import Draws, Noise, below
from effcom.settings import traced
from effcom.theory.blahut_arimoto import transition_matrix

MAX_LETTERS = 256


def _words(letters: int, length: int) -> spaces.Space:
    return spaces.MultiBinary(length) if letters == 2 else spaces.MultiDiscrete(np.full(length, letters))


class _Discrete(Channel):
    """Two letters are bits. More are whole numbers going in, and one-hot coming out."""

    @property
    def alphabets(self) -> tuple[int, ...]:
        """How many letters go in, and how many come out."""
        raise NotImplementedError

    def _garble(self, letters: Array, uniform: Array) -> Array:
        raise NotImplementedError

    @property
    def input_space(self) -> spaces.Space:
        return _words(self.alphabets[0], self.uses)

    @property
    def output_space(self) -> spaces.Space:
        return _words(self.alphabets[1], self.uses)

    @property
    def fields(self) -> dict[str, spaces.Box]:
        return {"heard": symbols.feature_space(self.output_space)}

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"ack"} if self.alphabets[0] == self.alphabets[1] else ())

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        inputs, outputs = self.alphabets
        sent = (signal.message != 0 if inputs == 2 else signal.message).astype(jnp.int32)
        heard = self._garble(sent, noise.uniform)
        output = heard == 1 if outputs == 2 else (heard[:, None] == np.arange(outputs)).ravel().astype(jnp.float32)
        return state, Reception(output, signal.on, signal.on & ((heard == sent).all() | (inputs != outputs)))


class QarySymmetric(_Discrete):
    """Replaces each of `n` letters out of `q` with probability `p`, by one of the other `q` - 1, all equally likely.

    Letters are heard one-hot, or as bits if `q` is 2.

    Capacity: log2(q) - H(p) - p log2(q - 1).
    """

    name: ClassVar[str] = "qsc"
    n: int = 1
    q: int = 4
    p: float = traced(default=0.1)

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        self.check("q", checks.integer, 2, MAX_LETTERS)
        self.check("p", checks.probability)

    @property
    def alphabets(self) -> tuple[int, ...]:
        return self.q, self.q

    @property
    def draws(self) -> Draws:
        return Draws(uniform=2 * self.n)

    def _garble(self, letters: Array, uniform: Array) -> Array:
        other = (letters + 1 + below(uniform[self.n :], self.q - 1)) % self.q
        return jnp.where(uniform[: self.n] < self.p, other, letters)

    def capacity(self) -> float:
        return max(0.0, float(math.log2(self.q) - binary_entropy(self.p) - self.p * math.log2(self.q - 1)))

    def letters(self) -> Letters:
        same = np.eye(self.q)
        return Letters((1 - self.p) * same + self.p / (self.q - 1) * (1 - same), shown_letters(self.q))


class DiscreteMemoryless(_Discrete):
    """Sends each of `n` letters through any transition matrix: `matrix[x][y]` is the chance of hearing y for x.

    Each row must sum to 1. Letters are heard one-hot, or as bits if there are two columns. A square matrix gives
    acknowledgements.

    Capacity: by the Blahut-Arimoto algorithm, to 1e-6.
    """

    name: ClassVar[str] = "dmc"
    matrix: Any = traced()
    n: int = 1

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        if not is_traced(self.matrix):
            self.check("matrix", transition_matrix)
            self.check("matrix", fits_a_spec, "use fewer letters or fewer digits")
            self.matrix.flags.writeable = False
        else:
            vars(self)["matrix"] = jnp.asarray(self.matrix)
        if not 2 <= min(self.alphabets) <= max(self.alphabets) <= MAX_LETTERS:
            raise ValueError(f"matrix must have from 2 to {MAX_LETTERS} rows and columns, got {self.alphabets}")

    @property
    def alphabets(self) -> tuple[int, ...]:
        return self.matrix.shape

    @property
    def draws(self) -> Draws:
        return Draws(uniform=self.n)

    def _garble(self, letters: Array, uniform: Array) -> Array:
        # Rare outputs come first, where the variates are dense enough to resolve them.
        order = jnp.argsort(self.matrix, axis=1)
        thresholds = jnp.cumsum(jnp.sort(self.matrix, axis=1), axis=1)[:, :-1]
        return order[letters, (uniform[:, None] >= thresholds[letters]).sum(1)]

    def capacity(self) -> float:
        return theory.capacity(self.matrix)

    def letters(self) -> Letters:
        return Letters(self.matrix / self.matrix.sum(1, keepdims=True), shown_letters(self.alphabets[1]))
