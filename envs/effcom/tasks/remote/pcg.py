"""NumPy's default generator in 32-bit JAX, so that a compiled table draws what Gymnasium would for the same seed.

It is PCG64 with the XSL-RR output (O'Neill, 2014), seeded through `numpy.random.SeedSequence`.
"""

import itertools
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from effcom.noise import U32

Wide = tuple[Any, ...]  # 128 bits as four u32, the lowest first
_MULTIPLIER = tuple(U32(0x2360ED051FC65DA44385DF649FCCF645 >> shift & 0xFFFFFFFF) for shift in range(0, 128, 32))


class Generator(NamedTuple):
    state: Wide
    increment: Wide


def _add(a: Wide, b: Wide) -> Wide:
    total, carry = [], U32(0)
    for x, y in zip(a, b, strict=True):
        partial = x + y
        total.append(partial + carry)
        carry = ((partial < x) | (total[-1] < partial)).astype(U32)
    return tuple(total)


def _advance(state: Wide, increment: Wide) -> Wide:
    total = increment
    for place, word in enumerate(state):
        low, high = ([product(word, factor) for factor in _MULTIPLIER] for product in (lax.mul, lax.mulhi))
        for shift, words in ((place, low), (place + 1, high)):
            total = total[:shift] + _add(total[shift:], tuple(words[: 4 - shift]))
    return total


def _hashes(constant: int, factor: int) -> Iterator[Any]:
    """SeedSequence's hash functions, each with the next constants."""
    while True:
        before, constant = constant, constant * factor & 0xFFFFFFFF
        yield lambda word, before=before, after=constant: _fold((word ^ U32(before)) * U32(after))


def _fold(word: Array) -> Array:
    return word ^ word >> 16


def seeded(entropy: Sequence[Any]) -> Generator:
    """`default_rng(seed)`, for a seed of up to four words, the lowest first."""
    hashes = _hashes(0x43B0D7E5, 0x931E8875)
    pool = [next(hashes)(jnp.asarray(word, U32)) for word in (*entropy, 0, 0, 0)[:4]]
    for source, target in itertools.permutations(range(4), 2):
        pool[target] = _fold(U32(0xCA01F9DD) * pool[target] - U32(0x4973F715) * next(hashes)(pool[source]))
    words = [mix(word) for word, mix in zip(pool * 2, _hashes(0x8B51F9DD, 0x58F38DED), strict=False)]
    start, sequence = ((*half[2:], *half[:2]) for half in (words[:4], words[4:]))
    increment = tuple(
        word << 1 | below for word, below in zip(sequence, [U32(1), *(w >> 31 for w in sequence)], strict=False)
    )
    return Generator(_advance(_add(increment, start), increment), increment)


def draw(generator: Generator) -> tuple[Generator, Array]:
    """The leading 32 bits of `Generator.random()`."""
    state = _advance(*generator)
    low, high, turn = state[0] ^ state[2], state[1] ^ state[3], state[3] >> 26
    low, high = jnp.where(turn >= 32, high, low), jnp.where(turn >= 32, low, high)
    return generator._replace(state=state), high >> (turn & 31) | low << 1 << (31 - (turn & 31))
