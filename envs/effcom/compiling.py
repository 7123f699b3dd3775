"""Ways to get fast CPU code out of XLA."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.extend.core import get_opaque_trace_state

# The widest vectors that the CPU has. XLA stops at 256 bits unless it is asked.
WIDE_VECTORS = {"xla_cpu_prefer_vector_width": 512}
# A long loop of `together` whose length this does not divide can lose its vectors when threads share it.
VECTOR = 64


def unfused(compute: Callable[[], Array], unknown: Array) -> Array:
    """`compute()` as a loop of its own. `unknown` is any uint32 scalar that is not a constant.

    XLA fuses a cheap producer into each consumer, repeating it there in the consumer's layout, even across
    `optimization_barrier`. It cannot fuse across a branch, and does not see that this one is always taken.
    """
    compute = jax.jit(compute)
    result = jax.eval_shape(compute)
    return lax.cond(unknown | 1 > 0, compute, lambda: jnp.zeros(result.shape, result.dtype))


def together(arrays: list[Array]) -> list[Array]:
    """The same arrays, of one shape, from one loop. XLA would give each a loop, and repeat in it what they share.

    Only a reduction may have several outputs, so each array is summed with zeros.
    """
    if len(arrays) == 1:
        return arrays
    padded = [jnp.stack([array, jnp.zeros_like(array)]) for array in arrays]
    zeros = [jnp.zeros((), array.dtype) for array in arrays]
    return lax.reduce(padded, zeros, lambda left, right: jax.tree.map(jnp.add, left, right), (0,))


def sum_of_squares(values: Array) -> Array:
    """XLA hands a plain sum to a library, and with it all that surrounds it, which then runs 3 times slower."""
    squares = jnp.ravel(values * values)
    return lax.reduce(squares, jnp.zeros((), squares.dtype), lambda a, b: jnp.abs(a) + b, (0,))


def wide_jit(*static: str) -> Callable[[Callable[..., Any]], Any]:
    """JAX takes compiler options only on the outermost `jit`, so inside a user's own this is a plain one."""

    def decorate(function: Callable[..., Any]) -> Any:
        outermost = jax.jit(function, static_argnames=static, compiler_options=WIDE_VECTORS)
        nested = jax.jit(function, static_argnames=static)

        @functools.wraps(function)
        def call(*args: Any) -> Any:
            return (outermost if get_opaque_trace_state() == _untraced() else nested)(*args)

        return call

    return decorate


@functools.cache
def _untraced() -> Any:
    with jax.core.eval_context():
        return get_opaque_trace_state()
