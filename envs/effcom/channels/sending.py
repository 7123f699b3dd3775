"""A channel on its own, outside any game."""

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array, lax

from effcom import noise, symbols
from effcom.channels.base import Channel, Signal
from effcom.channels.catalogue import parse
from effcom.channels.noiseless import Perfect
from effcom.compiling import unfused, wide_jit
from effcom.noise import U32, Draws, Noise

_LONG_WORD = 32


def send(channel: str | Channel, key: int | Array, messages: Any) -> Array:
    """What is heard of each message, each from a fresh state. Any leading axes are a batch.

    The result holds the channel's `fields` end to end; bits keep the dtype that they were sent in.
    Works under `jit`, `vmap` and `grad`. NumPy input is checked; in a JAX array any non-zero bit is 1.
    """
    channel = parse(channel)
    if not isinstance(messages, jax.Array):
        messages = np.asarray(messages)
    if isinstance(channel, Perfect):
        return jnp.asarray(messages)
    if not channel.is_bound:
        channel = channel.bind(spaces.Box(-np.inf, np.inf, messages.shape[-1:]), "block")
    space = channel.input_space
    shape = symbols.shape(space)
    if shape and messages.shape[-len(shape) :] != shape:
        raise ValueError(f"{channel} takes messages whose shape ends in {shape}, got {messages.shape}")
    if messages.size >= 2**30:
        raise ValueError(f"send takes under 2**30 symbols a call, got {messages.size:,}")
    if isinstance(messages, np.ndarray) and messages.size:
        _check_values(channel, space, messages)
    return _send(channel, key if isinstance(key, jax.Array) else noise.seed_words(key), messages)


def _check_values(channel: Channel, space: spaces.Space, messages: np.ndarray) -> None:
    if messages.dtype.kind not in "biuf":
        raise ValueError(f"{channel} takes real numbers, got {messages.dtype}")
    low, high = messages.min(), messages.max()
    if not symbols.is_finite(space):
        if not -1e15 < float(low) <= float(high) < 1e15:  # so that their power is finite too
            raise ValueError(f"{channel} takes finite numbers below 1e15, got values from {low} to {high}")
        return
    top = max(symbols.radices(space)) - 1
    if not 0 <= low <= high <= top or (messages.dtype.kind == "f" and (messages != np.rint(messages)).any()):
        raise ValueError(f"{channel} takes whole numbers from 0 to {top}, got values from {low} to {high}")


@wide_jit()
def _send(channel: Channel, key: Array, messages: Array) -> Array:
    words = noise.as_seed(key)
    single = channel.single_use()
    if single is None or not messages.size:
        return _send_each(channel, words, messages)
    # One long loop over symbols fills vectors better than many short ones over words.
    scales = jax.vmap(channel.scale)(messages.reshape(-1, channel.uses))

    def by_symbol() -> Array:
        flat = messages.ravel()
        if scales is not None:
            flat = flat * scales.at[lax.iota(U32, flat.size) // channel.uses].get(mode="promise_in_bounds")
        return _send_each(single, words, flat[:, None])

    return unfused(by_symbol, words[0]).reshape(messages.shape)


def _send_each(channel: Channel, words: Array, messages: Array) -> Array:
    shape = symbols.shape(channel.input_space)
    one = shape if "multiple-access" not in channel.traits else messages.shape[-len(shape) - 1 :]
    batch = messages.shape[: messages.ndim - len(one)]
    rows = math.prod(batch)

    def table(stream: int, draws: Draws) -> Noise:
        def variates(kind: int, count: int, shape: Callable[[tuple[Array, ...]], Array]) -> Array:
            def flat() -> Array:
                return shape(noise.philox((words[0], words[1]), (0, 0, 2 * stream + kind, lax.iota(U32, rows * count))))

            # Fused into a loop over short words, the draw would leave its vectors half empty.
            return (unfused(flat, words[0]) if 1 < count < _LONG_WORD else flat()).reshape(rows, count)

        return Noise(variates(0, draws.uniform, noise.to_uniform), variates(1, draws.normal, noise.to_normal))

    def transmit(message: Array, start: Noise, slot: Noise) -> Array:
        on = jnp.ones(one[: len(one) - len(shape)], bool)
        signal = Signal(message, on, on.astype(jnp.float32))
        _, reception = channel.transmit(channel.start(start), signal, slot)
        return jnp.where(reception.arrived, reception.output, jnp.zeros_like(reception.output))

    heard = jax.vmap(transmit)(messages.reshape(rows, *one), table(0, channel.start_draws), table(1, channel.draws))
    return heard.reshape(*batch, heard.shape[-1]).astype(messages.dtype if heard.dtype == bool else heard.dtype)
