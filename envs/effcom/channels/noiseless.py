import dataclasses
import functools
import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols
from effcom.channels.base import Channel, Letters, Reception, Signal
from effcom.noise import Noise

_UNLIKELY = 1e12  # nats for each unit of squared distance


@dataclasses.dataclass(frozen=True)
class _Payload:
    """A space as a static field: Gymnasium's spaces are not hashable."""

    space: spaces.Space

    def __hash__(self) -> int:
        return hash(self.space.shape)


class Perfect(Channel):
    """Carries the task's payload itself, once a slot and without error.

    It has no settings. Symbols are heard one-hot.

    Capacity: log2 of the number of payloads.
    """

    name: ClassVar[str] = "perfect"
    _payload: _Payload | None = dataclasses.field(default=None, init=False)

    @property
    def input_space(self) -> spaces.Space:
        if self._payload is None:
            raise ValueError("perfect() takes its spaces from a task: read them from `game.channel`")
        return self._payload.space

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"idle", "ack", "payload"})

    @property
    def is_bound(self) -> bool:
        return self._payload is not None

    def bind(self, payload: spaces.Space, power: str) -> Channel:
        bound = Perfect()
        vars(bound)["_payload"] = _Payload(payload)
        return bound

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        heard = symbols.features(self.input_space, signal.message)
        return state, Reception(heard, arrived=jnp.asarray(signal.on), delivered=signal.on)

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        """Words that differ from the output are ranked by their distance from it."""
        features = jax.vmap(functools.partial(symbols.features, self.input_space))(words)
        distance = ((features - output) ** 2).sum(1)
        return jnp.where(uses[0], -_UNLIKELY * distance, 0)

    def capacity(self) -> float:
        finite = self._payload is not None and symbols.is_finite(self.input_space)
        return math.log2(symbols.count(self.input_space)) if finite else math.inf

    def letters(self) -> Letters | None:
        if not isinstance(self.input_space, spaces.Discrete):
            return None
        identity = np.eye(int(self.input_space.n))
        return Letters(identity, identity[:, None])

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Perfect)

    def __hash__(self) -> int:
        return hash(self.name)
