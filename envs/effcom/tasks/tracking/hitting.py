"""When a standard Wiener process first leaves an interval, without time steps: a walk on spheres (Muller, 1956)."""

import functools

import jax.numpy as jnp
import numpy as np
from jax import Array

JUMPS = 16  # each ends the walk with chance one half. What is left after them counts by its mean.
_REACH = 5.5  # standard deviations over which the fit holds


@functools.cache
def _exit_time_fit() -> np.ndarray:
    """The log of the time to leave (-1, 1) from 0, as a polynomial in the Gaussian variate of the same quantile."""
    from scipy import special

    times, odd = np.geomspace(0.02, 20, 4000), np.arange(1, 200, 2)[:, None]
    signs = 1 - 2 * (odd // 2 % 2)
    left = (2 * signs * special.erfc(odd / np.sqrt(2 * times))).sum(0)
    staying = (4 / np.pi * signs / odd * np.exp(-((odd * np.pi) ** 2) * times / 8)).sum(0)
    normals = np.where(left < 0.5, special.ndtri(left), -special.ndtri(staying))
    nodes = np.cos(np.linspace(0, np.pi, 400))
    return np.polyfit(nodes, np.interp(_REACH * nodes, normals, np.log(times)), 17)


def exit_time(normal: Array) -> Array:
    x, logarithm = (normal / _REACH).clip(-1, 1), jnp.zeros_like(normal)
    for coefficient in _exit_time_fit().tolist():
        logarithm = logarithm * x + coefficient
    return jnp.exp(logarithm)


def leave(start: Array, edge: Array, normals: Array, uniform: Array) -> tuple[Array, Array]:
    """The time until the process is `edge` or more from zero, and where it is then. `normals` is f32[JUMPS]."""
    bits = (uniform * 2 ** (JUMPS + 1)).astype(jnp.int32)
    place, time, times = start, jnp.float32(0), exit_time(normals)
    for jump in range(JUMPS):
        radius = jnp.maximum(edge - jnp.abs(place), 0)
        time += radius * radius * times[jump]
        place += jnp.where(bits >> jump & 1, radius, -radius)
    inside = jnp.abs(place) < edge
    side = jnp.where(uniform * 2 * edge < place + edge, edge, -edge)
    return time + inside * (edge * edge - place * place), jnp.where(inside, side, place)
