"""Finite Markov chains: checking a matrix, drawing from it, and predicting it."""

import reprlib
from collections.abc import Iterator
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

MAX_STATES, MAX_AGE = 256, 4096
_SETTLED = 1e-9


def table(name: str, value: Any, high: float = 1e12) -> np.ndarray:
    """A read-only f64[rows, columns] of numbers from 0 to `high`."""
    try:
        array = np.array(value, float)
    except TypeError, ValueError:
        array = np.zeros(0)
    if array.ndim != 2 or not 1 <= min(array.shape) <= max(array.shape) <= MAX_STATES:
        raise ValueError(
            f"{name} must be a list of equally long rows of numbers, with 1 to {MAX_STATES} rows and columns, "
            f"got {reprlib.repr(value)}"
        )
    if (wrong := ~((array >= 0) & (array <= high))).any():
        raise ValueError(f"{name}{np.argwhere(wrong)[0].tolist()} must be from 0 to {high:g}, got {array[wrong][0]}")
    array.flags.writeable = False
    return array


def square(name: str, value: Any, side: int | None = None) -> np.ndarray:
    array = table(name, value)
    if array.shape != (side or len(array),) * 2:
        raise ValueError(
            f"{name} must have a row and a column for each of {side or len(array)} states, got {array.shape}"
        )
    return array


def stochastic(name: str, value: Any) -> np.ndarray:
    array = square(name, value)
    sums = array.sum(1, keepdims=True)
    if (wrong := np.flatnonzero(np.abs(sums - 1) > 1e-5)).size:
        raise ValueError(f"each row of {name} must sum to 1, and row {wrong[0]} sums to {sums[wrong[0], 0]:.6g}")
    return array if np.abs(sums - 1).max() < 1e-12 else array / sums


def following(matrix: Any, state: Array, uniform: Array) -> Array:
    """The next state, by the inverse of its distribution function."""
    matrix = jnp.asarray(matrix, jnp.float32)
    # From the far end too, so that rounding never reaches a state that has no chance.
    left = jnp.cumsum(matrix[:, ::-1], 1)[:, ::-1]
    cuts = jnp.where(left[:, 1:] > 0, jnp.cumsum(matrix, 1)[:, :-1], 2)
    return (uniform[..., None] >= cuts[state]).sum(-1, dtype=jnp.int32)


def one_minus_power(step: Any, count: Array) -> Array:
    """1 - (1 - step) ** count, for a step from 0 to 2. It keeps its digits where the step is tiny."""
    logarithm = jnp.log1p(-jnp.minimum(jnp.minimum(step, 2 - step), 1 - 2.0**-24))
    rest = -jnp.expm1(count * logarithm)
    return jnp.where((step > 1) & (count & 1 == 1), 2 - rest, rest)


def powers(matrix: np.ndarray) -> Iterator[np.ndarray]:
    """From the identity on, until they have settled or the age is `MAX_AGE`."""
    power = np.eye(len(matrix))
    for _ in range(MAX_AGE + 1):
        yield power
        power, last = power @ matrix, power
        if np.abs(power - last).max() < _SETTLED:
            return


def occupancy(matrix: np.ndarray) -> np.ndarray:
    """The long-run share of each state, starting from state 0."""
    lazy = (matrix + np.eye(len(matrix))) / 2
    for _ in range(40):
        lazy = lazy @ lazy
        lazy /= lazy.sum(1, keepdims=True)
    return lazy[0]


def predictions(matrix: np.ndarray, hold: bool) -> tuple[np.ndarray, np.ndarray]:
    """For each age, the estimate from each sample, and the long-run chance that it is wrong. Ties keep the sample."""
    states, shares, guesses, doubts = np.arange(len(matrix)), occupancy(matrix), [], []
    for power in powers(matrix):
        guesses.append(states if hold else (power.round(12) + 1e-13 * np.eye(len(matrix))).argmax(1))
        doubts.append(1 - shares @ power[states, guesses[-1]])
    changes = np.flatnonzero(np.diff(guesses, axis=0).any(1))
    return np.array(guesses[: changes.max(initial=-1) + 2], np.uint8), np.array(doubts, np.float32).clip(min=0)
