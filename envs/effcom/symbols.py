"""Finite spaces as words of symbols, numbered with the first symbol as the most significant."""

import itertools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array


def is_finite(space: spaces.Space) -> bool:
    return isinstance(space, spaces.Discrete | spaces.MultiBinary | spaces.MultiDiscrete)


def shape(space: spaces.Space) -> tuple[int, ...]:
    return tuple(space.shape or ())


def width(space: spaces.Space) -> int:
    return math.prod(shape(space))


def radices(space: spaces.Space) -> tuple[int, ...]:
    """How many values each symbol can take."""
    if isinstance(space, spaces.Discrete):
        return (int(space.n),)
    if isinstance(space, spaces.MultiDiscrete):
        return tuple(space.nvec.ravel().tolist())
    if isinstance(space, spaces.MultiBinary):
        return (2,) * width(space)
    raise ValueError(f"{space} is not a finite space")


def count(space: spaces.Space) -> int:
    return math.prod(radices(space))


def dtype(space: spaces.Space) -> type:
    """The type of a space's elements inside the game, whether or not JAX has 64-bit types on."""
    if isinstance(space, spaces.MultiBinary):
        return np.int8
    return np.int32 if is_finite(space) else np.float32


def zero(space: spaces.Space) -> Array:
    return jnp.zeros(shape(space), dtype(space))


def _place_values(space: spaces.Space) -> np.ndarray:
    sizes = radices(space)
    return np.array([math.prod(sizes[place + 1 :]) for place in range(len(sizes))], np.int32)


def word(space: spaces.Space, number: Any) -> Any:
    """The elements with these numbers. NumPy in gives NumPy out."""
    digits = number[..., None] // _place_values(space) % np.array(radices(space), np.int32)
    return digits.reshape(number.shape + shape(space)).astype(dtype(space))


def number(space: spaces.Space, element: Any) -> Any:
    """The numbers of these elements: the inverse of `word`."""
    batch = element.shape[: element.ndim - len(shape(space))]
    digits = element.reshape(*batch, width(space)).astype(np.int32)
    return (digits * _place_values(space)).sum(-1, dtype=np.int32)


def words(space: spaces.Space) -> np.ndarray:
    return word(space, np.arange(count(space), dtype=np.int32))


def bounded(box: spaces.Box) -> np.ndarray:
    """Which entries have bounds that say how large they are. From 1,000 on, a bound only keeps a number finite."""
    return (np.abs(box.low) < 1000) & (np.abs(box.high) < 1000)


class OneHot(spaces.Box):
    """Features of which all but one are 0."""


def feature_space(space: spaces.Space) -> spaces.Box:
    """The flat box in which `features` lie."""
    if isinstance(space, spaces.Box):
        return spaces.Box(space.low.ravel().astype(np.float32), space.high.ravel().astype(np.float32))
    if isinstance(space, spaces.MultiBinary):
        return spaces.Box(0, 1, (width(space),))
    return OneHot(0, 1, (sum(radices(space)),))


def features(space: spaces.Space, element: Array) -> Array:
    """An element as a learner reads it: bits and reals as they are, other symbols one-hot."""
    flat = jnp.ravel(element)
    if isinstance(space, spaces.Box | spaces.MultiBinary):
        return flat.astype(jnp.float32)
    runs, start = [], 0
    for size, alike in itertools.groupby(radices(space)):
        stop = start + len(list(alike))
        runs.append((flat[start:stop, None] == np.arange(size, dtype=np.int32)).ravel())
        start = stop
    return jnp.concatenate(runs).astype(jnp.float32)


def element(space: spaces.Space, features: Array) -> Array:
    """The inverse of `features`. Features that are all zero give the element zero."""
    if not isinstance(space, spaces.Box | spaces.MultiBinary):
        features = jnp.stack([part.argmax() for part in jnp.split(features, np.cumsum(radices(space))[:-1])])
    return features.reshape(shape(space)).astype(dtype(space))
