"""Likelihoods with a chain of unknown fades integrated out."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array


class _Stretch(NamedTuple):
    """Some fades in a row, as a function of the first, u, and of the one after them, v:

    exp(log + 2 Re(conj(pull) u) - weight |u|^2) times a complex Gaussian density of v, with mean kept * u + shift.
    """

    log: Array
    pull: Array
    weight: Array
    kept: Array
    shift: Array
    variance: Array


def _join(a: _Stretch, b: _Stretch) -> _Stretch:
    """Integrates over the fade between two stretches."""
    spread = 1 + a.variance * b.weight
    gained = 2 * (b.pull.conj() * a.shift).real - b.weight * abs(a.shift) ** 2 + a.variance * abs(b.pull) ** 2
    return _Stretch(
        log=a.log + b.log - jnp.log(spread) + gained / spread,
        pull=a.pull + a.kept * (b.pull - b.weight * a.shift) / spread,
        weight=a.weight + a.kept**2 * b.weight / spread,
        kept=a.kept * b.kept / spread,
        shift=b.kept * (a.shift + a.variance * b.pull) / spread + b.shift,
        variance=b.kept**2 * a.variance / spread + b.variance,
    )


def log_evidence(pull: Array, weight: Array, correlation: Any) -> Array:
    """log E exp(sum of 2 Re(conj(pull) g) - weight |g|^2 over the last axis), for a Gauss-Markov chain g of power 1.

    It is a Kalman filter, arranged as a tree so that it needs no loop.
    """
    zero, kept = jnp.zeros_like(weight), jnp.full_like(weight, correlation)
    fades = _Stretch(zero, pull, weight, kept, jnp.zeros_like(pull), (1 - kept) * (1 + kept))
    whole = jax.tree.map(lambda part: part[..., -1], jax.lax.associative_scan(_join, fades, axis=-1))
    return whole.log - jnp.log1p(whole.weight) + abs(whole.pull) ** 2 / (1 + whole.weight)
