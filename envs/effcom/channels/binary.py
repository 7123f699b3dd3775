"""Memoryless channels with binary input."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.channels.base import MAX_USES, Channel, Letters, Reception, Signal
from effcom.channels.letters import shown_letters
from effcom.noise import Draws, Noise
from effcom.settings import traced


def binary_entropy(p: Any) -> Any:
    """In bits."""
    from scipy.special import entr

    return (entr(p) + entr(1 - p)) / math.log(2)


def flip_bits(signal: Signal, flips: Array) -> Reception:
    return Reception((signal.message != 0) ^ flips, arrived=signal.on, delivered=signal.on & ~flips.any())


def flip_letters(p: float) -> Letters:
    return Letters((1 - p) * np.eye(2) + p * np.eye(2)[::-1], shown_letters(2))


class _MemorylessBinary(Channel):
    n: int = 1
    p: float = traced(default=0.1)

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        self.check("p", checks.probability)

    @property
    def input_space(self) -> spaces.Space:
        return spaces.MultiBinary(self.n)

    @property
    def draws(self) -> Draws:
        return Draws(uniform=self.n)


class BinarySymmetric(_MemorylessBinary):
    """Flips each of `n` bits with probability `p`.

    Capacity: 1 - H(p).
    """

    name: ClassVar[str] = "bsc"

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"ack"})

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        return state, flip_bits(signal, noise.uniform < self.p)

    def capacity(self) -> float:
        return float(1 - binary_entropy(self.p))

    def letters(self) -> Letters:
        return flip_letters(self.p)

    def single_use(self) -> Channel:
        return self.replace(n=1)


class ZChannel(_MemorylessBinary):
    """Turns each 1 among `n` bits into a 0 with probability `p`, and lets every 0 through.

    Capacity: log2(1 + (1 - p) p^(p / (1 - p))).
    """

    name: ClassVar[str] = "z"

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"ack"})

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        return state, flip_bits(signal, (signal.message != 0) & (noise.uniform < self.p))

    def capacity(self) -> float:
        return math.log2(1 + (1 - self.p) * self.p ** (self.p / (1 - self.p))) if self.p < 1 else 0.0

    def letters(self) -> Letters:
        return Letters((1 - self.p) * np.eye(2) + self.p * np.array([1, 0]), shown_letters(2))

    def single_use(self) -> Channel:
        return self.replace(n=1)


class BinaryErasure(_MemorylessBinary):
    """Erases each of `n` bits with probability `p`.

    The output is the `n` bits, 0 where erased, then `n` flags that say which arrived.

    Capacity: 1 - p.
    """

    name: ClassVar[str] = "bec"

    @property
    def fields(self) -> dict[str, spaces.Box]:
        return {"heard": spaces.Box(0, 1, (self.n,)), "arrived": spaces.Box(0, 1, (self.n,))}

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"idle", "ack"})

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        kept = (noise.uniform >= self.p) & signal.on
        output = jnp.concatenate([(signal.message != 0) & kept, kept])
        return state, Reception(output, arrived=True, delivered=kept.all())

    def capacity(self) -> float:
        return 1 - self.p

    def letters(self) -> Letters:
        matrix = (1 - self.p) * np.eye(2, 3) + self.p * np.array([0, 0, 1])
        return Letters(matrix, np.array([[0.0, 1.0], [1.0, 1.0], [0.0, 0.0]])[..., None])
