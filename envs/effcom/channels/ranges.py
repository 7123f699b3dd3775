"""Settings that each episode draws from a range."""

import itertools
from typing import Any

import numpy as np
from jax import Array

from effcom.channels.base import Channel, Letters, Reception, Signal, is_traced
from effcom.channels.wrapping import Wrapper, joined, split
from effcom.noise import Draws, Noise
from effcom.settings import traced


class Ranged(Wrapper):
    """What `bsc(n=7, p=(0.05, 0.2))` gives. Its settings and repr are those of that call."""

    names: tuple[str, ...]
    ends: tuple[tuple[float, float], ...] = traced()
    channel: Channel = traced()  # at the midpoint of each range

    @staticmethod
    def of(kind: type[Channel], settings: dict[str, Any], names: list[str]) -> Ranged:
        for name in names:
            if len(settings[name]) != 2 or any(isinstance(end, tuple | list) for end in settings[name]):
                raise ValueError(f"{name} must be a number or a range (low, high), got {settings[name]!r}")
        low, high = (kind(**settings | {name: settings[name][end] for name in names}) for end in (0, 1))
        ends = {name: (getattr(low, name), getattr(high, name)) for name in names}
        for name, pair in ends.items():
            if not is_traced(pair) and pair[0] > pair[1]:
                raise ValueError(f"a range is (low, high), got {name}={pair}")
        middle = low._unchecked(**{name: sum(pair) / 2 for name, pair in ends.items()})
        return Ranged(tuple(names), tuple(ends.values()), middle)

    def _at(self, shares: Any) -> Channel:
        """The channel that lies these shares of the way along the ranges."""
        values = [low + shares[index] * (high - low) for index, (low, high) in enumerate(self.ends)]
        return self.channel._unchecked(**dict(zip(self.names, values, strict=True)), _nominal=self.channel)

    @property
    def start_draws(self) -> Draws:
        return joined(self.channel.start_draws, Draws(uniform=len(self.names)))

    @property
    def traits(self) -> frozenset[str]:
        return self.channel.traits | {"memory"}

    @property
    def nominal(self) -> Any:
        return self.channel

    def start(self, noise: Noise) -> Any:
        inner, own = split(noise, self.channel.start_draws)
        return self._at(own.uniform).start(inner), own.uniform

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        inner, shares = state
        inner, reception = self._at(shares).transmit(inner, signal, noise)
        return (inner, shares), reception

    def tell(self, state: Any) -> Array:
        inner, shares = state
        return self._at(shares).tell(inner)

    def letters(self) -> Letters | None:
        """The average over episodes, by Gauss-Legendre quadrature."""
        middle = self.channel.letters()
        if middle is None:
            return None
        nodes, weights = np.polynomial.legendre.leggauss({1: 24, 2: 8}.get(len(self.names), 3))
        matrix = 0 * middle.matrix
        for point in map(list, itertools.product(range(len(nodes)), repeat=len(self.names))):
            there = self._at((nodes[point] + 1) / 2).letters() or middle
            matrix = matrix + np.prod(weights[point] / 2) * there.matrix
        return Letters(matrix, middle.shown)

    def settings(self) -> dict[str, Any]:
        return self.channel.settings() | dict(zip(self.names, self.ends, strict=True))

    def replace(self, **changes: Any) -> Any:
        return self.channel.replace(**dict(zip(self.names, self.ends, strict=True)) | changes)

    def __repr__(self) -> str:
        return self.channel._spec(self.settings())
