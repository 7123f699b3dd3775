"""Gradients through channels whose input is finite."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array, lax

from effcom import noise, symbols
from effcom.channels.base import Channel, Letters
from effcom.channels.catalogue import parse
from effcom.channels.sending import send


def straight_through(channel: str | Channel, key: int | Array, soft_messages: Any) -> Array:
    """`send` on hard decisions, with the gradient of the expected output.

    A soft bit is the chance of a 1, and is sent as 1 above 0.5. Other symbols are a row of chances each, end to
    end, of which the largest is sent. On a channel with real input this is `send`.
    """
    channel = parse(channel)
    if not channel.is_bound or not symbols.is_finite(channel.input_space):
        return send(channel, key, soft_messages)
    space, soft = channel.input_space, jnp.asarray(soft_messages, jnp.float32)
    if soft.shape[-1:] != (shape := symbols.feature_space(space).shape):
        raise ValueError(f"{channel} takes soft messages whose shape ends in {shape}, got {soft.shape}")
    if not isinstance(soft_messages, Array) and not np.all(np.abs(np.asarray(soft_messages) - 0.5) <= 0.5):
        raise ValueError("soft messages are chances from 0 to 1: pass logits through a sigmoid or a softmax")
    if len(set(symbols.radices(space))) > 1:
        raise ValueError(f"straight_through needs symbols that all have one alphabet, got {space}")
    if isinstance(space, spaces.MultiBinary):
        chances = jnp.stack([1 - soft, soft], -1)
    else:
        chances = soft.reshape(*soft.shape[:-1], symbols.width(space), -1)
    key = noise.as_seed(key)
    heard = _send_letters(channel, key, chances.argmax(-1))
    letters = channel.letters()
    if letters is None:
        return heard + _differences(lax.stop_gradient(channel), key, chances, lax.stop_gradient(heard))
    expected = _expected(letters, chances)
    return heard + (expected - lax.stop_gradient(expected))


def _send_letters(channel: Channel, key: Array, letters: Array) -> Array:
    words = letters.reshape(*letters.shape[:-1], *symbols.shape(channel.input_space))
    heard = send(channel, key, words)
    if heard is words:  # the perfect channel returns its input, not the features
        features = jnp.vectorize(lambda word: symbols.features(channel.input_space, word), signature="(a)->(b)")
        return features(letters)
    return heard.astype(jnp.float32)


def _expected(letters: Letters, chances: Array) -> Array:
    by_field = jnp.einsum("...ux,xy,yfw->...fuw", chances, letters.matrix, letters.shown)
    return by_field.reshape(*chances.shape[:-2], -1).astype(jnp.float32)


@jax.custom_vjp
def _differences(channel: Channel, key: Array, chances: Array, heard: Array) -> Array:
    """Zeros. Its gradient is what changing one symbol does to the output under the same noise."""
    return jnp.zeros_like(heard)


def _backward(saved: tuple[Channel, Array, Array, Array], upstream: Array) -> tuple[Any, ...]:
    channel, key, chances, heard = saved
    hard, size = chances.argmax(-1), chances.shape[-1]
    rows = hard.reshape(*heard.shape[:-1], -1)  # all senders' symbols together
    places = jnp.arange(rows.shape[-1])

    def effect(change: Array) -> Array:
        place, step = change
        changed = jnp.where(places == place, (rows + step) % size, rows).reshape(hard.shape)
        return ((_send_letters(channel, key, changed) - heard) * upstream).sum(-1)

    changes = np.stack(np.meshgrid(np.arange(len(places)), np.arange(1, size), indexing="ij"), -1).reshape(-1, 2)
    by_step = jnp.moveaxis(lax.map(effect, changes), 0, -1).reshape(*hard.shape, size - 1)
    steps = (np.arange(size) - hard[..., None]) % size
    return None, None, jnp.where(steps > 0, jnp.take_along_axis(by_step, steps - 1, -1), 0), None


_differences.defvjp(lambda *inputs: (_differences(*inputs), inputs), _backward)
