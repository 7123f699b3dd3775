"""Pytrees as single arrays. Each array that crosses into or out of a compiled call costs a microsecond."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def word_count(like: Any) -> int:
    return sum(_words(leaf) for leaf in jax.tree.leaves(like))


def _words(leaf: Any) -> int:
    return math.prod(leaf.shape) * max(1, leaf.dtype.itemsize // 4)


def _widened(dtype: np.dtype) -> Any:
    if dtype.itemsize >= 4:
        return dtype
    return jnp.float32 if jnp.issubdtype(dtype, jnp.floating) else jnp.int32


def pack(tree: Any) -> Array:
    """The leaves' bits, end to end, as uint32."""
    leaves = [leaf.astype(_widened(leaf.dtype)) for leaf in jax.tree.leaves(tree)]
    return jnp.concatenate([lax.bitcast_convert_type(leaf, jnp.uint32).ravel() for leaf in leaves])


def unpack(words: Array, like: Any) -> Any:
    leaves, structure = jax.tree.flatten(like)
    values, start = [], 0
    for leaf in leaves:
        halves = (2,) if leaf.dtype.itemsize == 8 else ()
        bits = words[start : start + _words(leaf)].reshape(leaf.shape + halves)
        values.append(lax.bitcast_convert_type(bits, _widened(leaf.dtype)).astype(leaf.dtype))
        start += _words(leaf)
    return jax.tree.unflatten(structure, values)


def floats_of(tree: Any) -> np.ndarray:
    """A tree's Python floats, such as a channel's `p`."""
    return np.array([leaf for leaf in jax.tree.leaves(tree) if isinstance(leaf, float)], np.float32)


def with_floats(tree: Any, floats: Any) -> Any:
    """The tree with its Python floats replaced, in the order of `floats_of`."""
    remaining = iter(floats)
    return jax.tree.map(lambda leaf: next(remaining) if isinstance(leaf, float) else leaf, tree)
