"""Non-linear penalties on age, and their integrals over the sawtooth."""

from typing import Any

import jax.numpy as jnp
from jax import Array

PENALTIES = ("quadratic", "exponential", "logarithmic")
_STEEPEST = 27.0  # past this exponent the penalty stays level, at 5e11, so that its variance is finite too


def penalty(kind: str, scale: Any, age: Array) -> Array:
    x = scale * age
    if kind == "quadratic":
        return x * x
    return jnp.expm1(jnp.minimum(x, _STEEPEST)) if kind == "exponential" else jnp.log1p(x)


def integral(kind: str, scale: Any, age: Array, duration: Array) -> Array:
    """Of the penalty, while the age grows from `age` for `duration`."""
    low, rise = scale * age, scale * duration
    if kind == "exponential":
        rising = jnp.clip(_STEEPEST - low, 0, rise)
        area = jnp.exp(jnp.minimum(low, _STEEPEST)) * jnp.expm1(rising) + (rise - rising) * jnp.exp(_STEEPEST) - rise
    elif kind == "logarithmic":
        area = rise * jnp.log1p(low) + (1 + low + rise) * jnp.log1p(rise / (1 + low)) - rise
    else:
        area = rise * (low * low + low * rise + rise * rise / 3)
    return area / scale
