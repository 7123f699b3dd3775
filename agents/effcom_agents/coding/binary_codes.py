"""Binary linear codes, each as a systematic generator of shape [bits, length]."""

import functools
import math
from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from effcom import symbols
from effcom.checks import Unsupported

_HAMMING_7_4 = np.array([list(map(int, row)) for row in ("1000110", "0100101", "0010011", "0001111")])
_LARGEST_FIELD = 8  # BCH codes come from parents of up to 2**8 - 1 bits
# A wrong codeword at distance d is weighed by this to the power d. Minimum distance counts most.
_CONFUSION = 0.3


def union_bound(generator: np.ndarray) -> float:
    """The logarithm of a bound on block error, by which codes are ranked."""
    weights = (symbols.words(spaces.MultiBinary(len(generator)))[1:].astype(np.float32) @ generator % 2).sum(1)
    return float(np.logaddexp.reduce(weights.astype(float) * math.log(_CONFUSION)))


def repetition(length: int, bits: int) -> np.ndarray:
    return np.eye(bits, dtype=int)[:, np.arange(length) % bits]


def hamming(length: int, bits: int) -> np.ndarray:
    """The shortest Hamming code that holds the bits, shortened to them."""
    checks = next(count for count in range(2, 64) if 2**count - 1 - count >= bits)
    if bits + checks > length:
        raise Unsupported(f"a Hamming code for {bits} bits needs {bits + checks}, and the block has {length}")
    patterns = symbols.words(spaces.MultiBinary(checks))
    parity = _HAMMING_7_4[:, 4:] if checks == 3 else patterns[patterns.sum(1) > 1]
    return _filled(np.hstack([np.eye(bits, dtype=int), parity[:bits]]), length)


@functools.cache
def bch(length: int, bits: int) -> np.ndarray:
    """The narrow-sense BCH code of the greatest designed distance that can be shortened to fit."""
    fitting = [
        (distance, -checks, -size)
        for size in (2**power - 1 for power in range(3, _LARGEST_FIELD + 1))
        for distance, checks in _check_bits(size).items()
        if bits + checks <= min(size, length)
    ]
    if not fitting:
        raise Unsupported(f"no BCH code for {bits} bits fits a block of {length}")
    import galois  # takes a second, and most games need no BCH code

    distance, _, size = max(fitting)
    field = galois.GF(1 - size, compile="python-calculate")
    generator = np.array(galois.BCH(-size, d=distance, extension_field=field).G, int)
    return _filled(generator[-bits:, len(generator) - bits :], length)


def _check_bits(size: int) -> dict[int, int]:
    """For each odd designed distance, the number of the generator polynomial's roots."""
    roots: set[int] = set()
    counts = {}
    for first in range(1, size - 1, 2):
        roots |= {first * 2**power % size for power in range(size.bit_length())}
        counts[first + 2] = len(roots)
    return counts


def _filled(generator: np.ndarray, length: int) -> np.ndarray:
    """Spare places take an overall parity bit, and then the code again."""
    if (odd := generator.sum(1, keepdims=True) % 2).any():
        generator = np.hstack([generator, odd])
    return generator[:, np.arange(length) % generator.shape[1]]


@functools.cache
def linear(length: int, bits: int) -> np.ndarray:
    """Parity columns that minimise the union bound, by local search."""
    if (length, bits) == (7, 4):
        return _HAMMING_7_4
    columns = symbols.words(spaces.MultiBinary(bits))[1:].astype(np.float32)
    weights = columns @ columns.T % 2  # [column, non-zero message]: what a column adds to a codeword's weight
    generator = np.random.default_rng(0)

    def search() -> np.ndarray:
        parity = list(generator.integers(len(columns), size=length - bits))
        total = columns.sum(1) + weights[parity].sum(0)
        improved = True
        while improved:
            improved = False
            for place, old in enumerate(parity):
                total = total - weights[old]
                removed = weights @ _CONFUSION ** (total - total.min())
                if removed.max() > removed[old] * (1 + 1e-4):
                    parity[place], improved = removed.argmax(), True
                total = total + weights[parity[place]]
        return np.hstack([np.eye(bits), columns[parity].T]).astype(int)

    restarts = int(np.clip(2**24 // (weights.size * length), 1, 32))
    return min((search() for _ in range(restarts)), key=union_bound)


def best(length: int, bits: int) -> np.ndarray:
    """Up to four bits the search reaches Griesmer's bound. Beyond, an algebraic code often does better."""
    found = [linear(length, bits)]
    if bits > 4 and length >= bits + 5:
        found.append(bch(length, bits))
    return min(found, key=union_bound)


FAMILIES: dict[str, Callable[[int, int], np.ndarray]] = {
    "best": best,
    "repetition": repetition,
    "hamming": hamming,
    "bch": bch,
    "linear": linear,
}
