"""Compiled calls that Python waits for, made as cheap as they can be without setting a JAX flag."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.xla_metadata import set_xla_metadata
from jax.extend.core import Jaxpr, jaxprs_in_params
from jaxlib.xla_client import make_cpu_client

from effcom.compiling import WIDE_VECTORS

_ONE_KERNEL_LANES = 4096  # past this, several threads win
# Operations that XLA can emit inside one kernel. Anything else, such as a sort, needs its runtime.
_INLINE = frozenset(
    """abs add and argmax argmin atan2 bitcast_convert_type broadcast_in_dim ceil clamp concatenate cond cumsum
    convert_element_type copy cos custom_jvp_call custom_vmap_call div dynamic_slice eq erf_inv exp expm1 floor
    gather
    ge gt integer_pow iota is_finite jit le log log1p logistic lt lt_to max min mul mulhi ne neg not or pad pow
    random_unwrap random_wrap reduce reduce_and reduce_max reduce_min reduce_or reduce_sum rem reshape rev round rsqrt
    scan select_n shift_left shift_right_arithmetic shift_right_logical sign sin slice split sqrt square squeeze
    stack stop_gradient sub tanh transpose unstack while xor""".split()  # noqa: SIM905
)


@functools.cache
def _waiting_cpu() -> jax.sharding.Sharding:
    """A CPU client of our own that runs on the caller's thread. JAX's hands each call over, at 15 us a time."""
    client: Any = make_cpu_client(asynchronous=False)
    return jax.sharding.make_single_device_sharding(client.local_devices()[0])


def compiled(function: Callable[..., Any], lanes: int) -> Callable[..., Any]:
    """One lane always runs on the CPU. Up to a size, a step is one kernel: launches cost more than its work."""
    if jax.default_backend() != "cpu" and lanes > 1:
        return jax.jit(function)
    inner = jax.jit(function)

    def call(*args: Any) -> Any:
        leaves, structure = jax.tree.flatten(inner(*args))
        if lanes <= _ONE_KERNEL_LANES and _primitives(inner.trace(*args).jaxpr.jaxpr) <= _INLINE:
            # This marks the call that made the value, as XLA marks the small loops that it inlines.
            leaves[-1] = set_xla_metadata(leaves[-1], xla_cpu_small_call="true", inlineable="false")
        return jax.tree.unflatten(structure, leaves)

    return jax.jit(call, out_shardings=_waiting_cpu(), compiler_options=WIDE_VECTORS if lanes > 1 else None)


def compiled_on_trees(function: Callable[..., Any], lanes: int) -> Callable[..., Any]:
    """`compiled`, for many arguments. XLA aborts on a kernel that turns out not to need one, so each is read."""

    def reading_all(*args: Any) -> tuple[Any, Any]:
        args = jax.tree.map(lambda leaf: leaf if leaf.size else jnp.zeros_like(leaf), args)
        read = sum(leaf.ravel()[0].astype(jnp.float32) for leaf in jax.tree.leaves(args) if leaf.size)
        return function(*args), read

    call = compiled(reading_all, lanes)
    return lambda *args: call(*args)[0]


def shared_words(count: int) -> tuple[np.ndarray, Any]:
    """A uint32 buffer to write into, and the argument that passes it to a compiled call without a copy.

    Writing is safe because calls on this client end before they return.
    """
    spare = np.zeros(count + 16, np.uint32)
    words = spare[-spare.ctypes.data % 64 // 4 :][:count]  # XLA shares only memory aligned to 64 bytes
    shared = jax.device_put(words, _waiting_cpu(), may_alias=True)
    return words, shared if shared.unsafe_buffer_pointer() == words.ctypes.data else words


def _primitives(jaxpr: Jaxpr) -> set[str]:
    nested = (_primitives(inner) for equation in jaxpr.eqns for inner in jaxprs_in_params(equation.params))
    return {equation.primitive.name for equation in jaxpr.eqns}.union(*nested)
