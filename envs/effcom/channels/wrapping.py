"""Channels that hold another channel."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom.channels.base import Channel, Letters, Reception, Signal
from effcom.channels.catalogue import parse
from effcom.channels.noiseless import Perfect
from effcom.noise import Draws, Noise
from effcom.settings import traced

PAYLOAD = Perfect()  # the inner channel by default


def as_channel(name: str, value: Any) -> Channel:
    if not isinstance(value, Channel | str):
        raise ValueError(f"the setting {name!r} takes a channel, such as bsc(n=7, p=0.1), got {value!r}")
    return parse(value)


def joined(first: Draws, second: Draws) -> Draws:
    return Draws(first.uniform + second.uniform, first.normal + second.normal)


def split(noise: Noise, first: Draws) -> tuple[Noise, Noise]:
    """The noise for each of two `joined` draws."""
    head = Noise(noise.uniform[: first.uniform], noise.normal[: first.normal])
    return head, Noise(noise.uniform[first.uniform :], noise.normal[first.normal :])


class Wrapper(Channel):
    """Acts as its inner channel, which a subclass declares as its last field, named `channel`."""

    def __post_init__(self) -> None:
        self.check("channel", as_channel)

    @property
    def inner(self) -> Channel:
        return vars(self)["channel"]

    @property
    def uses(self) -> int:
        return self.inner.uses

    @property
    def input_space(self) -> spaces.Space:
        return self.inner.input_space

    @property
    def fields(self) -> dict[str, spaces.Box]:
        return self.inner.fields

    @property
    def output_space(self) -> spaces.Space:
        return self.inner.output_space

    @property
    def sender_fields(self) -> dict[str, spaces.Box]:
        return self.inner.sender_fields

    @property
    def draws(self) -> Draws:
        return self.inner.draws

    @property
    def start_draws(self) -> Draws:
        return self.inner.start_draws

    @property
    def traits(self) -> frozenset[str]:
        return self.inner.traits

    @property
    def pilots(self) -> np.ndarray:
        return self.inner.pilots

    @property
    def is_bound(self) -> bool:
        return self.inner.is_bound

    def bind(self, payload: spaces.Space, power: str) -> Channel:
        return self._unchecked(channel=self.inner.bind(payload, power))

    def start(self, noise: Noise) -> Any:
        return self.inner.start(noise)

    def tell(self, state: Any) -> Array:
        return self.inner.tell(state)

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        return self.inner.likelihoods(output, words, uses)

    def energy(self, message: Array) -> Any:
        return self.inner.energy(message)

    # By text, so that a payload that has been bound makes no difference, as with `perfect` itself.
    def __eq__(self, other: object) -> bool:
        return type(self) is type(other) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


class Dead(Wrapper):
    """Feeds `channel` a constant message, whatever is sent.

    It keeps that channel's spaces and noise, and still counts uses and energy.

    Capacity: 0.
    """

    name: ClassVar[str] = "dead"
    channel: Channel = traced(default=PAYLOAD)

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        on = jnp.ones_like(signal.on, bool)
        constant = Signal(jnp.zeros_like(signal.message), on, on.astype(jnp.float32), signal.time)
        state, reception = self.channel.transmit(state, constant, noise)
        return state, reception._replace(delivered=jnp.zeros_like(reception.delivered))

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        return jnp.zeros(len(words), jnp.float32)

    def capacity(self) -> float:
        return 0.0

    def letters(self) -> Letters | None:
        live = self.channel.letters()
        return live and Letters(live.matrix[np.zeros(len(live.matrix), int)], live.shown)

    def dead(self) -> Channel:
        return self

    def __repr__(self) -> str:
        return f"dead({self.channel})"
