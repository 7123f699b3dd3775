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
from effcom.channels.base import Channel, Reception, Signal, widened
from effcom.channels.catalogue import parse
from effcom.channels.noiseless import Perfect
from effcom.channels.wrapping import joined
from effcom.compiling import VECTOR, together, unfused, wide_jit
from effcom.noise import U32, Draws, Noise

_CHUNK = 2**19  # numbers in the messages that are sent together; a power of two, so that no block is split


def send(channel: str | Channel, key: int | Array, messages: Any) -> Array:
    """What is heard of each message, each from a fresh state. Any leading axes are a batch.

    The result holds the channel's `fields` end to end; bits keep the dtype that they were sent in.
    Works under `jit`, `vmap` and `grad`. NumPy input is checked; in a JAX array any non-zero bit is 1.
    """
    channel = parse(channel)
    if isinstance(channel, Perfect):
        return jnp.asarray(messages)
    return _send(*_checked(channel, key, messages))


def send_slots(channel: str | Channel, key: int | Array, messages: Any, on: Any = True) -> Reception:
    """One message a slot, with the channel's state carried along. Slots are the last of the leading axes.

    `on` is False for silence, and has the messages' leading axes or broadcasts to them. Time counts slots from 0.
    """
    channel, key, messages = _checked(parse(channel), key, messages)
    leading = messages.shape[: messages.ndim - len(symbols.shape(channel.input_space))]
    if len(leading) <= ("multiple-access" in channel.traits):
        raise ValueError(f"send_slots needs an axis over the slots, got messages of shape {messages.shape}")
    if on is not True and "idle" not in channel.traits:
        raise ValueError(f"{channel} has no idle symbol, so a sender cannot be silent")
    return _send_slots(channel, key, messages, jnp.broadcast_to(jnp.asarray(on, bool), leading))


def first_state(channel: Channel, noise: Noise, senders: int, stamp: tuple[int, ...] = ()) -> Any:
    """`channel.start`, with room in a queue for each sender's report and stamp, which the channel alone cannot size."""
    state, each = channel.start(noise), (senders,) * ("multiple-access" in channel.traits)
    if "delay" not in channel.traits or not each + stamp:
        return state
    message = jnp.zeros(each + symbols.shape(channel.input_space), symbols.dtype(channel.input_space))
    signal = Signal(message, jnp.ones(each, bool), jnp.ones(each), jnp.zeros(stamp))
    later, _ = jax.eval_shape(channel.transmit, state, signal, Noise(*map(jnp.zeros, channel.draws)))
    return jax.tree.map(lambda part, full: widened(part, full.shape), state, later)


def receive(channel: Channel, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
    """`channel.transmit`, with the output blanked unless it arrived, and the reports filled in for each sender."""
    state, (output, arrived, delivered, sent_at) = channel.transmit(state, signal, noise)
    return state, Reception(
        output=jnp.where(arrived, output, jnp.zeros_like(output)),
        arrived=jnp.asarray(arrived, bool),
        delivered=jnp.broadcast_to(delivered, jnp.shape(signal.on)),
        sent_at=signal.stamps(sent_at),
    )


def _checked(channel: Channel, key: int | Array, messages: Any) -> tuple[Channel, Any, Any]:
    if not isinstance(messages, jax.Array):
        messages = np.asarray(messages)
    if not channel.is_bound:
        channel = channel.bind(spaces.Box(-np.inf, np.inf, messages.shape[-1:]), "block")
    space = channel.input_space
    shape = symbols.shape(space)
    if shape and messages.shape[-len(shape) :] != shape:
        raise ValueError(f"{channel} takes messages whose shape ends in {shape}, got {messages.shape}")
    if "multiple-access" in channel.traits and messages.ndim == len(shape):
        raise ValueError(f"{channel} takes messages with an axis over the senders, got shape {messages.shape}")
    if messages.size >= 2**30:
        raise ValueError(f"send takes under 2**30 symbols a call, got {messages.size:,}")
    if messages.dtype.kind not in "biuf" and not jnp.issubdtype(messages.dtype, jnp.floating):
        hint = ": give a complex symbol as its real part, then its imaginary part" * (messages.dtype.kind == "c")
        raise ValueError(f"{channel} takes real numbers, got {messages.dtype}{hint}")
    if isinstance(messages, np.ndarray) and messages.size:
        _check_values(channel, space, messages)
    return channel, key if isinstance(key, jax.Array) else noise.seed_words(key), messages


def _check_values(channel: Channel, space: spaces.Space, messages: np.ndarray) -> None:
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
    words, single, shape = noise.as_seed(key), channel.single_use(), symbols.shape(channel.input_space)
    one = shape if "multiple-access" not in channel.traits else messages.shape[-len(shape) - 1 :]
    batch = messages.shape[: messages.ndim - len(one)]
    rows = math.prod(batch)
    _check_size(rows, joined(channel.start_draws, channel.draws))

    if single is not None and rows:
        return _send_symbols(channel, single, words, messages)

    def send_rows(some: Array, first: Any) -> Array:
        start = _table(words, 0, len(some), channel.start_draws, first)
        return _heard(channel, some, start, _table(words, 1, len(some), channel.draws, first))

    heard = _in_chunks(send_rows, messages.reshape(rows, *one), words[0])
    return heard.reshape(*batch, heard.shape[-1])


def _send_symbols(channel: Channel, single: Channel, words: Array, messages: Array) -> Array:
    """One long loop over symbols fills vectors better than many short ones over words."""
    scales = jax.vmap(channel.scale)(messages.reshape(-1, channel.uses))

    def send_run(first: int, size: int, word: int) -> Array:
        """Runs with one `first` lie end to end, and each takes its own word of the same blocks."""

        def variates(kind: int, count: int, shape: noise.Shape) -> Array:
            row, column = (lax.broadcasted_iota(U32, (size, count), axis) for axis in (0, 1))
            return _blocks(words, kind, (first + row) * U32(count) + column, shape)[word]

        start = first + word * size
        run = messages.ravel()[start : start + size]
        if scales is not None:
            run = run * scales.at[(start + lax.iota(U32, size)) // channel.uses].get(mode="promise_in_bounds")
        return _heard(single, run[:, None], _noise(0, single.start_draws, variates), _noise(1, single.draws, variates))

    def by_symbol() -> Array:
        # Joining the runs is another pass, which for reals costs more than the blocks that it saves.
        size = messages.size // (4 * VECTOR) * VECTOR if symbols.is_finite(channel.input_space) else 0
        shared = together([send_run(0, size, word)[:, 0] for word in range(4)]) if size else []
        return jnp.concatenate([*shared, send_run(4 * size, messages.size - 4 * size, 0)[:, 0]])

    return unfused(by_symbol, words[0]).reshape(messages.shape)


def _check_size(rows: int, draws: Draws) -> None:
    if rows * max(draws) >= 2**32:
        raise ValueError(f"one call may draw under 2**32 variates, and this needs {rows * max(draws):,}")


def _blocks(words: Array, kind: int, numbers: Array, shape: noise.Shape) -> list[Array]:
    return shape(noise.philox((words[0], words[1]), (0, 0, kind, numbers)))


def _noise(stream: int, draws: Draws, variates: Callable[[int, int, noise.Shape], Array]) -> Noise:
    uniform = variates(2 * stream, draws.uniform, noise.to_uniforms)
    return Noise(uniform, variates(2 * stream + 1, draws.normal, noise.to_normals))


def _table(words: Array, stream: int, rows: int, draws: Draws, first: Any = 0) -> Noise:
    """Noise with a leading axis of `rows`, from the row numbered `first` on. Four must divide `first`."""

    def variates(kind: int, count: int, shape: noise.Shape) -> Array:
        def drawn() -> Array:
            numbers = lax.iota(U32, math.ceil(rows * count / (4 * VECTOR)) * VECTOR)
            return jnp.stack(together(_blocks(words, kind, jnp.asarray(first, U32) // 4 * count + numbers, shape)), 1)

        return unfused(drawn, words[0]).ravel()[: rows * count].reshape(rows, count)

    return _noise(stream, draws, variates)


def _heard(channel: Channel, messages: Array, start: Noise, drawn: Noise) -> Array:
    def transmit(message: Array, start: Noise, slot: Noise) -> Array:
        on = jnp.ones(message.shape[: "multiple-access" in channel.traits], bool)
        return receive(channel, channel.start(start), Signal(message, on, on.astype(jnp.float32)), slot)[1].output

    heard = jax.vmap(transmit)(messages, start, drawn)
    return heard.astype(messages.dtype) if heard.dtype == bool else heard


def _in_chunks(send_rows: Callable[[Array, Any], Array], messages: Array, unknown: Array) -> Array:
    """The noise of a large batch would be large arrays, and fresh memory costs more than the arithmetic on them."""
    rows = len(messages)
    size = max(4, _CHUNK >> (math.prod(messages.shape[1:]) - 1).bit_length())
    if rows <= 4 * size:
        return send_rows(messages, 0)

    def send_chunk(first: Any, count: int, heard: Array) -> Array:
        # Fused into the update, the channel would run on one thread and without vectors.
        chunk = unfused(lambda: send_rows(lax.dynamic_slice_in_dim(messages, first, count), first), unknown)
        return lax.dynamic_update_slice_in_dim(heard, chunk, first, 0)

    whole, left = jax.eval_shape(send_rows, messages, 0), rows % size
    heard = jnp.zeros(whole.shape, whole.dtype)
    heard = lax.fori_loop(0, rows // size, lambda index, heard: send_chunk(index * size, size, heard), heard)
    return send_chunk(rows - left, left, heard) if left else heard


@jax.jit
def _send_slots(channel: Channel, key: Array, messages: Array, on: Array) -> Reception:
    words, axis = noise.as_seed(key), on.ndim - 1 - ("multiple-access" in channel.traits)
    batch, slots = on.shape[:axis], on.shape[axis]
    rows = math.prod(batch)
    _check_size(rows * slots, joined(channel.start_draws, channel.draws))

    def one_slot(state: Any, inputs: tuple[Signal, Noise]) -> tuple[Any, Reception]:
        return receive(channel, state, *inputs)

    def episode(messages: Array, on: Array, start: Noise, drawn: Noise) -> Reception:
        signals = Signal(messages, on, on.astype(jnp.float32), jnp.arange(slots, dtype=jnp.float32))
        return lax.scan(one_slot, first_state(channel, start, on.shape[-1]), (signals, drawn))[1]

    drawn = Noise(*(v.reshape(rows, slots, v.shape[1]) for v in _table(words, 1, rows * slots, channel.draws)))
    messages, on = (part.reshape(rows, *part.shape[axis:]) for part in (messages, on))
    received = jax.vmap(episode)(messages, on, _table(words, 0, rows, channel.start_draws), drawn)
    received = received._replace(output=received.output.astype(jnp.float32))
    return jax.tree.map(lambda part: part.reshape(*batch, *part.shape[1:]), received)
