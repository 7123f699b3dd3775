"""All randomness of a game, as a pure function of seed, episode, slot and stream.

Four variates come from one Philox4x32-10 block (Salmon et al., 2011) keyed by the lane's 64-bit seed, with
(slot, episode, stream, block) as its counter. Nothing is consumed, so no draw can shift another.
"""

import enum
import functools
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from effcom import checks
from effcom.compiling import together, unfused

U32 = np.uint32
type Shape = Callable[[Sequence[Array]], list[Array]]  # from the words of a block to its variates
_NORMAL_OFFSET = 2**31  # normals count their index from here, clear of the uniforms
_FEW = 512  # blocks up to which a rolled loop is as fast, and much quicker to compile


class Draws(NamedTuple):
    """How many variates a rule needs each time that it runs."""

    uniform: int = 0
    normal: int = 0


class Noise(NamedTuple):
    uniform: Array  # f32[draws.uniform], strictly between 0 and 1
    normal: Array  # f32[draws.normal], standard Gaussian


class Stream(enum.IntEnum):
    WORLD_START = 0
    WORLD = 1
    LINK_START = 2
    LINK = 3
    POLICY = 4
    ACK = 5

    def number(self, member: int = 0) -> int:
        return self << 28 | member


def below(uniform: Array, count: Any) -> Array:
    """A whole number from 0 to count - 1, from one uniform variate."""
    return jnp.minimum((uniform * count).astype(jnp.int32), count - 1)


def seed_words(seed: int) -> np.ndarray:
    """A seed as Philox's key, u32[2]. Seeds past 64 bits are hashed."""
    seed = checks.integer("seed", seed, 0, 2**128)
    if seed >> 64:
        return np.random.SeedSequence(seed).generate_state(2)
    return np.array([seed & 0xFFFFFFFF, seed >> 32], U32)


def as_seed(seed: Any) -> Array:
    """u32[2] from a whole number, a JAX key or the two words themselves."""
    if not isinstance(seed, jax.Array | np.ndarray) or (seed.ndim == 0 and _is_whole(seed)):
        if isinstance(seed, jax.core.Tracer):
            return jnp.stack([seed, seed >> 16 >> 16]).astype(U32)
        return jnp.asarray(seed_words(seed))
    words = jax.random.key_data(jnp.asarray(seed))
    return words if words.shape == (2,) else jax.random.bits(seed, (2,), U32)


def _is_whole(seed: Any) -> bool:
    return jnp.issubdtype(seed.dtype, jnp.integer)


def lane_seeds(key: int | Array, lanes: int) -> Any:
    """u32[lanes, 2]. A whole number gives lane i the seed key + i, as vector environments do."""
    if not isinstance(key, jax.Array):
        if checks.integer("seed", key, 0, 2**128) + lanes > 2**64:
            return np.stack([seed_words(key + lane) for lane in range(lanes)])
        seeds = np.uint64(key) + np.arange(lanes, dtype=np.uint64)
        return np.stack([seeds, seeds >> np.uint64(32)], axis=-1).astype(U32)
    return jax.random.bits(key, (lanes, 2), U32)


def philox(key: tuple[Any, ...], counter: tuple[Any, ...], rolled: bool = False) -> tuple[Array, ...]:
    """Four random words from a key of two words and a counter of four, elementwise."""

    def one_round(_: Any, words: tuple[Array, ...]) -> tuple[Array, ...]:
        k0, k1, x0, x1, x2, x3 = words
        m0, m1 = U32(0xD2511F53), U32(0xCD9E8D57)
        mixed = lax.mulhi(m1, x2) ^ x1 ^ k0, m1 * x2, lax.mulhi(m0, x0) ^ x3 ^ k1, m0 * x0
        return k0 + U32(0x9E3779B9), k1 + U32(0xBB67AE85), *mixed

    words = tuple(jnp.asarray(word, U32) for word in (*key, *counter))
    if rolled:
        return lax.fori_loop(0, 10, one_round, (*words[:2], *jnp.broadcast_arrays(*words)[2:]))[2:]
    for index in range(10):
        words = one_round(index, words)
    return words[2:]


def to_uniforms(words: Sequence[Array]) -> list[Array]:
    # Floats are dense near zero, so `uniform < p` resolves p to 2**-32.
    return [jnp.minimum((word.astype(jnp.float32) + 0.5) * 2.0**-32, 1 - 2.0**-24) for word in words]


def to_normals(words: Sequence[Array]) -> list[Array]:
    """Box-Muller on each pair of words, exact out to 6.7 standard deviations."""
    normals = []
    for uniform, word in zip(to_uniforms(words[::2]), words[1::2], strict=True):
        radius = jnp.sqrt(-2 * jnp.log(uniform))
        # The word's leading bits pick an angle on a half turn, and its last bit picks the half.
        angle = lax.bitcast_convert_type(word, jnp.int32).astype(jnp.float32) * (math.pi * 2.0**-32)
        normals += [radius * _taylor(angle, 11) * angle, jnp.where(word & 1, -radius, radius) * _taylor(angle, 12)]
    return normals


def _taylor(angle: Array, degree: int) -> Array:
    """cos, or sin / angle for an odd degree: as exact as float32 on a half turn. XLA vectorises neither on CPUs."""
    series = jnp.zeros_like(angle)
    for power in range(degree, -1, -2):
        series = series * (angle * angle) + (-1) ** (power // 2) / math.factorial(power)
    return series


def draw(seed: Array, episode: Array, slot: Array, stream: int, draws: Draws) -> Noise:
    """One lane's noise. Under `vmap` all lanes are drawn together, in the form that is fast on CPUs."""
    lane = [jnp.asarray(word, U32)[None] for word in (seed[0], seed[1], slot, episode)]

    def variates(count: int, offset: int, shape: Shape) -> Array:
        return _drawer(stream, count, offset, shape)(*lane)[:, 0] if count else jnp.zeros(0, jnp.float32)

    return Noise(variates(draws.uniform, 0, to_uniforms), variates(draws.normal, _NORMAL_OFFSET, to_normals))


@functools.cache
def _drawer(stream: int, count: int, offset: int, shape: Shape) -> Callable[..., Array]:
    """A function from four u32[lanes] to f32[count, lanes]. Lanes come last so that they fill vectors."""

    @jax.custom_batching.custom_vmap
    def drawer(k0: Array, k1: Array, slot: Array, episode: Array) -> Array:
        blocks = U32(offset) + lax.broadcasted_iota(U32, (math.ceil(count / 4), 1), 0)
        rolled = blocks.size * k0.size <= _FEW

        def variates() -> Array:
            words = philox((k0[None], k1[None]), (slot[None], episode[None], stream, blocks), rolled)
            parts = shape(words)[:count]
            return jnp.stack(parts if rolled else together(parts), 1).reshape(-1, k0.size)[:count]

        return variates() if rolled else unfused(variates, k0[0])

    @drawer.def_vmap
    def merge_lanes(size: int, batched: list[bool], *words: Array) -> tuple[Array, bool]:
        lanes = words[0].shape[-1]
        flat = [jnp.broadcast_to(word, (size, lanes)).ravel() for word in words]
        return jnp.moveaxis(drawer(*flat).reshape(count, size, lanes), 1, 0), True

    return drawer
