"""Settings that are a matrix or a number, which stands for that multiple of the identity."""

import functools
import operator
import reprlib
from collections.abc import Iterable
from typing import Any

import jax
import numpy as np
from jax import Array

from effcom import checks

MAX_SIDE, MAX_ENTRY = 16, 1e3


def number_or_matrix(name: str, value: Any) -> Any:
    """A Python float or a read-only f64[rows, columns]. Tracers pass unchecked."""
    if isinstance(value, jax.core.Tracer):
        return value
    entries = np.array(value, object)
    if entries.ndim == 0:
        return checks.real(name, value, -MAX_ENTRY, MAX_ENTRY)
    if entries.ndim != 2 or not 1 <= min(entries.shape) <= max(entries.shape) <= MAX_SIDE:
        raise ValueError(
            f"{name} must be a number or a list of equally long rows, such as [[0], [1]], "
            f"with 1 to {MAX_SIDE} rows and columns, got {reprlib.repr(value)}"
        )
    label = f"each entry of {name}"
    matrix = np.array([[checks.real(label, entry, -MAX_ENTRY, MAX_ENTRY) for entry in row] for row in entries])
    matrix.flags.writeable = False
    return matrix


def first_side(values: Iterable[Any], axis: int, otherwise: int) -> int:
    """The length of this axis in the first of these that is a matrix."""
    return next((np.shape(value)[axis] for value in values if np.ndim(value) == 2), otherwise)


def fitting(name: str, value: Any, rows: int, columns: int) -> Any:
    if np.shape(value) != (rows, columns) and (np.ndim(value) or rows != columns):
        got = " x ".join(map(str, np.shape(value))) or "a number"
        raise ValueError(f"{name} must be {rows} x {columns} to fit the other matrices, got {got}")
    return value


def weight(name: str, value: Any, definite: bool) -> Any:
    """The matrix of a quadratic cost."""
    if isinstance(value, jax.core.Tracer):
        return value
    matrix = np.atleast_2d(value)
    least, rounding = np.linalg.eigvalsh(matrix)[0], 1e-12 * np.abs(matrix).max()
    if np.abs(matrix - matrix.T).max() > rounding or (least <= rounding if definite else least < -rounding):
        kind = "above 0, or symmetric and positive " if definite else "0 or more, or symmetric and positive semi"
        raise ValueError(f"{name} must be {kind}definite, got {reprlib.repr(np.asarray(value).tolist())}")
    return value


def full(value: Any, side: int) -> np.ndarray:
    return np.asarray(value) if np.ndim(value) else value * np.eye(side)


def added(terms: Iterable[Array]) -> Array:
    return functools.reduce(operator.add, terms)


def times(matrix: Any, vector: Array) -> Array:
    """Written out, since a small `@` is slow on CPUs and keeps only three digits on some GPUs."""
    if np.ndim(matrix) == 0:
        return matrix * vector
    return added(matrix[:, column] * entry for column, entry in enumerate(vector))
