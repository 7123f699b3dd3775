"""An agent's move and messages as one flat action space that Stable-Baselines3 accepts."""

import itertools
import math
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols

MAX_DISCRETE_ACTIONS = 2**16


class ActionLayout:
    """Named parts in one space.

    One part keeps its own space. Finite parts join into `MultiBinary` or `MultiDiscrete`, or into one
    `Discrete` on request. Mixed kinds become a `Box` in which each symbol is the argmax of a slice.
    """

    def __init__(self, parts: Mapping[str, spaces.Space], discrete: bool = False) -> None:
        for name, part in parts.items():
            real = isinstance(part, spaces.Box) and np.issubdtype(part.dtype, np.floating)
            if not (real or symbols.is_finite(part)) or np.any(getattr(part, "start", 0)):
                raise ValueError(
                    f"the {name} space must be a Box of floats, or Discrete, MultiDiscrete or MultiBinary "
                    f"counting from 0, got {part}"
                )
        self.parts = dict(parts)
        finite = all(map(symbols.is_finite, parts.values()))
        self._scored = not finite
        flat = _join_finite(parts) if finite else concatenated([_box(part) for part in parts.values()])
        self._flat: spaces.Space = next(iter(parts.values())) if len(parts) == 1 else flat
        self._numbered = discrete
        self.space = _numbered(self._flat) if discrete else self._flat
        widths = [symbols.width(_box(part) if self._scored else part) for part in parts.values()]
        self.slices = consecutive(dict(zip(parts, widths, strict=True)))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ActionLayout) and (self.parts, self.space) == (other.parts, other.space)

    def __hash__(self) -> int:
        return hash(tuple(self.parts))

    def admit(self, action: Any) -> tuple[Array, Array]:
        """The nearest action inside the space, and whether the given one was valid.

        Compiled code cannot raise, and a stray 0.37 on a binary channel would carry more than a bit.
        Reals outside their bounds are clipped and count as valid, as in Gymnasium's own tasks.
        """
        action = jnp.asarray(action)
        if action.shape != self.space.shape:
            raise ValueError(self.complaint(action))
        if isinstance(self.space, spaces.Box):
            finite = jnp.isfinite(action)
            inside = jnp.clip(jnp.where(finite, action, 0), self.space.low, self.space.high)
            return inside.astype(jnp.float32), finite.all()
        top = np.reshape(symbols.radices(self.space), action.shape).astype(np.int32) - 1
        inside = jnp.clip(action.astype(jnp.int32), 0, top)
        return inside.astype(symbols.dtype(self.space)), (inside == action).all()

    def complaint(self, action: Any) -> str:
        """Why an action was refused."""
        if np.shape(action) != self.space.shape:
            return f"an action in {self.space} has shape {self.space.shape}, got shape {np.shape(action)}"
        if isinstance(self.space, spaces.Box):
            return f"an action in {self.space} must be finite, with no NaN, got {action}"
        tops = sorted({size - 1 for size in symbols.radices(self.space)})
        top = tops[0] if len(tops) == 1 else [size - 1 for size in symbols.radices(self.space)]
        return f"an action in {self.space} holds whole numbers from 0 to {top}, got {action}"

    def split(self, action: Array) -> dict[str, Array]:
        flat = jnp.ravel(symbols.word(self._flat, action) if self._numbered else action)
        parts = {}
        for name, part in self.parts.items():
            value = flat[self.slices[name]]
            if self._scored and symbols.is_finite(part):
                scores = jnp.split(value, np.cumsum(symbols.radices(part))[:-1])
                value = jnp.stack([jnp.argmax(score) for score in scores])
            parts[name] = value.reshape(symbols.shape(part)).astype(symbols.dtype(part))
        return parts

    def join(self, parts: Mapping[str, Any]) -> Array:
        """The action with these parts. A part that is left out is zero."""
        pieces = []
        for name, part in self.parts.items():
            value = jnp.ravel(parts.get(name, symbols.zero(part)))
            if self._scored and symbols.is_finite(part):
                value = symbols.features(spaces.MultiDiscrete(list(symbols.radices(part))), value)
            pieces.append(value)
        flat = jnp.concatenate(pieces).reshape(symbols.shape(self._flat)).astype(symbols.dtype(self._flat))
        return symbols.number(self._flat, flat) if self._numbered else flat


def consecutive(widths: Mapping[str, int]) -> dict[str, slice]:
    """Slices of these widths, laid end to end."""
    ends = itertools.accumulate(widths.values())
    return {name: slice(end - width, end) for (name, width), end in zip(widths.items(), ends, strict=True)}


def concatenated(boxes: list[spaces.Box]) -> spaces.Box:
    low, high = ([getattr(box, side).ravel() for box in boxes] for side in ("low", "high"))
    return spaces.Box(np.concatenate(low, dtype=np.float32), np.concatenate(high, dtype=np.float32))


def _join_finite(parts: Mapping[str, spaces.Space]) -> spaces.Space:
    sizes = [size for part in parts.values() for size in symbols.radices(part)]
    return spaces.MultiBinary(len(sizes)) if set(sizes) == {2} else spaces.MultiDiscrete(sizes)


def _box(part: spaces.Space) -> spaces.Box:
    if isinstance(part, spaces.Box):
        return symbols.feature_space(part)
    return spaces.Box(-1, 1, (sum(symbols.radices(part)),))


def _numbered(space: spaces.Space) -> spaces.Discrete:
    if not symbols.is_finite(space):
        raise ValueError(f'messages="discrete" needs finite moves and channel inputs, got {space}')
    if symbols.count(space) > MAX_DISCRETE_ACTIONS:
        raise ValueError(
            f'messages="discrete" allows {MAX_DISCRETE_ACTIONS:,} actions at most, '
            f"and this game would have 2**{math.log2(symbols.count(space)):.4g}"
        )
    return spaces.Discrete(symbols.count(space))
