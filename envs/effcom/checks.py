"""Errors for bad input. Each names the cause and what would be valid."""

import difflib
import importlib
import inspect
import math
import numbers
from annotationlib import Format
from collections.abc import Callable, Collection, Iterable
from types import ModuleType
from typing import Any

import jax
import numpy as np


class Unsupported(ValueError):
    """The request is well formed, but this game, team or size cannot have it."""


class OverBudget(ValueError):
    """A team spent more than the channel allows, so it is not scored."""


def nearest(name: object, known: Iterable[str]) -> str:
    """A sentence that suggests the closest name, if one is close."""
    return "".join(f" Did you mean {near!r}?" for near in difflib.get_close_matches(str(name), list(known), 1, 0.5))


def unknown(kind: str, name: object, known: Iterable[str]) -> str:
    """The message for a name that does not exist, with the nearest one that does."""
    names = list(known)
    return f"unknown {kind} {name!r}.{nearest(name, names)} Valid: {', '.join(names) or 'none'}"


def parameters(function: Callable[..., Any]) -> list[str]:
    """Annotations are left as text, since they may name what is imported only for a type checker."""
    return list(inspect.signature(function, annotation_format=Format.STRING).parameters)


def keywords(owner: str, given: Iterable[str], known: Collection[str]) -> None:
    for name in given:
        if name not in known:
            raise TypeError(f"{owner}: {unknown('setting', name, known)}")


def choice(name: str, value: Any, options: Collection[str]) -> str:
    if not isinstance(value, str) or value not in options:
        raise ValueError(unknown(name, value, options))
    return value


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False, got {value!r}")
    return bool(value)


def _number(value: Any) -> Any:
    """A Python number, or NaN (which is in no range) for anything else."""
    if isinstance(value, np.ndarray | np.generic | jax.Array) and value.shape == ():
        value = value.item()
    return value if isinstance(value, numbers.Real) and not isinstance(value, bool) else math.nan


def integer(name: str, value: Any, low: int, high: int) -> int:
    number = _number(value)
    if not low <= number <= high or number != int(number):
        raise ValueError(f"{name} must be a whole number from {low:,} to {high:,}, got {value!r}")
    return int(number)


def real(name: str, value: Any, low: float, high: float) -> float:
    """A Python float, so that 1, 1.0 and np.float32(1) share one compilation. Tracers pass unchecked."""
    if isinstance(value, jax.core.Tracer):
        return value  # type: ignore[return-value]
    number = _number(value)
    if not low <= number <= high:
        raise ValueError(f"{name} must be a number from {low:g} to {high:g}, got {value!r}")
    return float(number)


def probability(name: str, value: Any) -> float:
    """A probability that 32 bits of noise give to about 1%, as they do the chance of its opposite."""
    p = real(name, value, 0, 1)
    if isinstance(p, float) and (0 < p < 1e-8 or 1 - 1e-5 < p < 1):
        raise ValueError(
            f"{name}={p!r} is too close to {round(p)} to simulate faithfully: "
            "use 0, 1 or a number from 1e-08 to 0.99999"
        )
    return p


def optional_module(name: str, extra: str) -> ModuleType:
    try:
        return importlib.import_module(name)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(
            f'{error.name} is not installed. In a clone of effcom, run: pip install ".[{extra}]"'
        ) from None
