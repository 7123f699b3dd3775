"""Between an environment's own spaces and rows of numbers."""

import copy
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols
from effcom.actions import ActionLayout, consecutive

MAX_FEATURES = 2**22
TEXT_BYTES = 256  # for text whose space states no length, such as MiniGrid's missions
_ARRAYS = (spaces.Box, spaces.Discrete, spaces.MultiDiscrete, spaces.MultiBinary)
_SUPPORTED = "Box, Discrete, MultiDiscrete, MultiBinary, Text, OneOf, and Dict or Tuple of these"
Path = tuple[Any, ...]


def _children(space: spaces.Space) -> Any:
    if isinstance(space, spaces.Dict):
        return space.spaces.items()
    return enumerate(space.spaces) if isinstance(space, spaces.Tuple) else None


def _leaves(space: spaces.Space, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if (children := _children(space)) is None:
        yield path, space
    for key, child in children or ():
        yield from _leaves(child, (*path, key))


def _floats(low: Any, high: Any) -> spaces.Box:
    with np.errstate(over="ignore"):
        return spaces.Box(np.asarray(low, np.float32), np.asarray(high, np.float32))


def _from_zero(space: Any) -> spaces.Space:
    if isinstance(space, spaces.Box):
        return _floats(space.low, space.high)
    if isinstance(space, spaces.MultiBinary):
        return spaces.MultiBinary(symbols.width(space))
    return spaces.Discrete(space.n) if isinstance(space, spaces.Discrete) else spaces.MultiDiscrete(space.nvec.ravel())


def _unsupported(kind: str, space: object) -> ValueError:
    return ValueError(f"the {kind} space {space} is not supported: it must have a fixed size, as do {_SUPPORTED}")


def _check_size(kind: str, parts: Any) -> None:
    size = sum(sum(symbols.radices(part)) if symbols.is_finite(part) else symbols.width(part) for part in parts)
    if not 0 < size <= MAX_FEATURES:
        raise ValueError(f"an {kind} may have 1 to {MAX_FEATURES:,} numbers, with symbols one-hot, got {size:,}")


def example(space: spaces.Space) -> Any:
    space = copy.deepcopy(space)
    space.seed(0)
    return space.sample()


class Observations:
    """Each part of an observation is a field named by its path. One that has no parts is "seen"."""

    def __init__(self, space: spaces.Space) -> None:
        parts = {"/".join(map(str, path)) or "seen": (path, leaf) for path, leaf in _leaves(space)}
        self.fields = {name: self._field(leaf) for name, (_, leaf) in parts.items()}
        _check_size("observation", self.fields.values())
        self.slices = consecutive({name: symbols.width(field) for name, field in self.fields.items()})
        self.width = sum(map(symbols.width, self.fields.values()))
        self.images = {name: leaf.shape for name, (_, leaf) in parts.items() if _is_image(leaf)}
        self._parts = [(path, leaf, self.slices[name]) for name, (path, leaf) in parts.items()]
        self.is_vector = isinstance(space, spaces.Box) and len(space.shape) == 1

    @staticmethod
    def _field(leaf: Any) -> spaces.Space:
        if isinstance(leaf, _ARRAYS):
            return _from_zero(leaf)
        if isinstance(leaf, spaces.OneOf) and leaf.is_np_flattenable:
            flat: Any = spaces.flatten_space(leaf)
            return _floats(flat.low, flat.high)
        if isinstance(leaf, spaces.Text):
            return spaces.Box(0, 255, (leaf.max_length * max(len(letter.encode()) for letter in leaf.characters),))
        if (
            isinstance(leaf, spaces.Space)
            and type(leaf).sample is not spaces.Space.sample
            and isinstance(example(leaf), str)
        ):
            return spaces.Box(0, 255, (TEXT_BYTES,))
        raise _unsupported("observation", leaf)

    def _values(self, observation: Any) -> Iterator[tuple[slice, Any]]:
        for path, leaf, where in self._parts:
            value = observation
            for key in path:
                value = value[key]
            if isinstance(leaf, spaces.OneOf):
                value = spaces.flatten(leaf, value)
            elif isinstance(value, str):
                value = _padded(value, where.stop - where.start)
            elif isinstance(leaf, spaces.Discrete | spaces.MultiDiscrete):
                value = value - leaf.start
            yield where, value

    def write(self, observation: Any, row: np.ndarray) -> None:
        for where, value in self._values(observation):
            row[where] = np.ravel(value)

    def row(self, observation: Any) -> Array:
        """`write`, in JAX."""
        return jnp.concatenate([jnp.ravel(value).astype(jnp.float32) for _, value in self._values(observation)])

    def read(self, row: Array) -> dict[str, Array]:
        return {name: row[where] for name, where in self.slices.items()}


def _is_image(leaf: Any) -> bool:
    """As Stable-Baselines3 tells them."""
    bytewise = isinstance(leaf, spaces.Box) and leaf.dtype == np.uint8 and len(leaf.shape) == 3
    return bytewise and bool((leaf.low == 0).all() and (leaf.high == 255).all())


def _padded(text: str, size: int) -> np.ndarray:
    if len(encoded := text.encode()) > size:
        raise ValueError(f"an observation's text may have {size} bytes at most, got {text!r}")
    return np.frombuffer(encoded.ljust(size, b"\0"), np.uint8)


class Actions:
    """An environment's action as one move that counts from zero, laid out as a game's actions are."""

    def __init__(self, space: spaces.Space) -> None:
        self._space = space
        parts = {str(index): part for index, part in enumerate(self._moves(space))}
        _check_size("action", parts.values())
        self.layout = ActionLayout(parts)
        self._slices = list(consecutive({name: symbols.width(part) for name, part in parts.items()}).values())
        self.width = self._slices[-1].stop  # of a command
        self._first = int(space.start) if isinstance(space, spaces.Discrete) else None

    def _moves(self, space: spaces.Space) -> Iterator[spaces.Space]:
        for _, leaf in _leaves(space):
            if isinstance(leaf, spaces.OneOf):
                yield from self._moves(spaces.Tuple([spaces.Discrete(len(leaf)), *leaf.spaces]))
            elif isinstance(leaf, spaces.Text):
                # Past the least length, one more symbol stands for no letter.
                yield spaces.MultiDiscrete(len(leaf.characters) + (np.arange(leaf.max_length) >= leaf.min_length))
            elif _counts(leaf):
                yield spaces.MultiDiscrete(np.ravel(leaf.high.astype(float) - leaf.low + 1).clip(max=2**40).astype(int))
            elif isinstance(leaf, _ARRAYS):
                yield _from_zero(leaf)
            else:
                raise _unsupported("action", leaf)

    def command(self, move: Array) -> Array:
        return jnp.concatenate([jnp.ravel(part).astype(jnp.float32) for part in self.layout.split(move).values()])

    def build(self, command: Any) -> Any:
        """The environment's own action, in NumPy or in JAX as the command is."""
        if self._first is not None and isinstance(command, np.ndarray):
            return int(command[0]) + self._first
        return _assemble(self._space, (command[where] for where in self._slices))


def _counts(leaf: Any) -> bool:
    return isinstance(leaf, spaces.Box) and leaf.dtype is not None and leaf.dtype.kind in "biu"


def _assemble(space: Any, parts: Iterator[Any]) -> Any:
    if isinstance(space, spaces.OneOf):
        choice, options = int(next(parts)[0]), [_assemble(option, parts) for option in space.spaces]
        return np.int64(choice), options[choice]
    if (children := _children(space)) is not None:
        values = {key: _assemble(child, parts) for key, child in children}
        return values if isinstance(space, spaces.Dict) else tuple(values.values())
    numbers = next(parts)
    if isinstance(space, spaces.Text):
        return spaces.unflatten(space, numbers.astype(np.int32))
    numbers = numbers.reshape(space.shape)
    if isinstance(space, spaces.Box) and space.dtype != np.float32:
        # Rounded to float32, a bound can lie just outside the space.
        numbers = numbers + space.low.astype(float) if _counts(space) else numbers.clip(space.low, space.high)
    dtype = space.dtype if isinstance(numbers, np.ndarray | np.generic) else jax.dtypes.canonicalize_dtype(space.dtype)
    return (numbers + getattr(space, "start", 0)).astype(dtype)
