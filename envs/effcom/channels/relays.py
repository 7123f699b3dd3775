"""What a relay between two channels sends on, and the likelihoods that follow where no formula gives them."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols
from effcom.channels.base import Channel, Signal
from effcom.channels.gaussian import Gaussian
from effcom.channels.wrapping import Wrapper
from effcom.noise import Draws, Noise

SAMPLES = 128


def as_input(channel: Channel, heard: Array) -> Array:
    """From features to a message for this channel."""
    space = channel.input_space
    if isinstance(space, spaces.MultiDiscrete | spaces.Discrete):
        heard = heard.reshape(-1, symbols.radices(space)[0]).argmax(1)
    return heard.reshape(symbols.shape(space)).astype(symbols.dtype(space))


def _within_power(channel: Channel, message: Array) -> Array:
    while isinstance(channel, Wrapper):
        channel = channel.inner
    if isinstance(channel, Gaussian) and not symbols.is_finite(channel.input_space):
        return channel.modulate(message)
    return message


def _even_noise(draws: Draws, seed: int) -> Noise:
    """A Latin hypercube, with a leading axis of `SAMPLES`: each variate takes each of the quantiles once."""
    from scipy.special import ndtri

    quantiles = np.tile((np.arange(SAMPLES)[:, None] + 0.5) / SAMPLES, sum(draws))
    uniform, normal = np.split(np.random.default_rng(seed).permuted(quantiles, axis=0), [draws.uniform], 1)
    return Noise(jnp.asarray(uniform, jnp.float32), jnp.asarray(ndtri(normal), jnp.float32))


def sampled_likelihoods(first: Channel, second: Channel, output: Array, words: Array, uses: Any) -> Array:
    """The second channel's likelihoods, averaged over what the relay sends under a fixed sample of the first's noise.

    A small sample covers only a few dimensions, so each run of uses that the channels share is averaged on its own.
    """

    def relayed(word: Array, start: Noise, slot: Noise) -> Array:
        _, reception = first.transmit(first.start(start), Signal(word, jnp.bool_(True), jnp.float32(1)), slot)
        return _within_power(second, as_input(second, reception.output))

    sample = _even_noise(first.start_draws, 0), _even_noise(first.draws, 1)
    sent = jax.vmap(lambda word: jax.vmap(relayed, (None, 0, 0))(word, *sample))(jnp.asarray(words))
    sent = sent.reshape(-1, *sent.shape[2:])

    runs = math.gcd(first.uses, second.uses)
    counted = uses.reshape(runs, -1).any(1).repeat(second.uses // runs)
    if first.pilots.any() or second.pilots.any():  # an unknown fade ties the uses together
        runs = 1
    masks = np.eye(runs, dtype=bool).repeat(second.uses // runs, 1) & counted
    each = jax.vmap(lambda mask: second.likelihoods(output, sent, mask))(masks)
    return jax.nn.logsumexp(each.reshape(runs, len(words), SAMPLES), axis=2).sum(0)
