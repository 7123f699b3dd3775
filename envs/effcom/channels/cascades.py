"""One channel after another."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks, symbols, theory
from effcom.channels.base import Channel, Letters, Reception, Signal
from effcom.channels.gaussian import AdditiveGaussian
from effcom.channels.letters import sum_over_uses
from effcom.channels.noiseless import Perfect
from effcom.channels.packets import Packets
from effcom.channels.ranges import Ranged
from effcom.channels.relays import as_input, sampled_likelihoods
from effcom.channels.wrapping import Wrapper, as_channel, joined, split
from effcom.noise import Draws, Noise
from effcom.settings import traced


def _is_packets(channel: Channel) -> bool:
    return isinstance(channel.inner if isinstance(channel, Ranged) else channel, Packets)


def _simpler(first: Channel, second: Channel) -> Channel | None:
    """Loss and delay act on whole packets, so they move outside, where their flags and reports stay right."""
    if "multiple-access" in second.traits:
        raise ValueError(f"the second channel of a cascade has one sender, so it cannot be {second}")
    if _is_packets(second):
        return second.replace(channel=Cascade(first, second.settings()["channel"]))
    if _is_packets(first):
        return first.replace(channel=Cascade(first.settings()["channel"], second))
    return second if isinstance(first, Perfect) else first if isinstance(second, Perfect) else None


class Cascade(Wrapper):
    """Feeds what is heard of `first` into `second`, as a relay that does not decode would.

    The spaces must agree: bits, symbols or reals, as many of each. Uses and energy are those of `first`.

    Capacity: by the Blahut-Arimoto algorithm if both are finite and memoryless; Shannon's for two Gaussian channels
    if the second has `power="average"`, so that their noise adds up.
    """

    name: ClassVar[str] = "cascade"
    first: Channel = traced()
    second: Channel = traced()

    def __new__(cls, first: Any = None, second: Any = None, **unknown: Any) -> Any:
        if first is None or second is None or unknown:
            return object.__new__(cls)
        simpler = _simpler(as_channel("first", first), as_channel("second", second))
        return object.__new__(cls) if simpler is None or isinstance(simpler, Cascade) else simpler

    def __post_init__(self) -> None:
        self.check("first", as_channel)
        self.check("second", as_channel)
        if isinstance(simpler := _simpler(self.first, self.second), Cascade):
            vars(self).update(simpler.settings())
        given, taken = self.first.output_space, self.second.input_space
        if len(self.first.fields) > 1:
            raise ValueError(f"{self.first} puts out {list(self.first.fields)}, but a cascade passes on only 'heard'")
        reals = isinstance(given, spaces.Box) and isinstance(taken, spaces.Box) and given.shape == taken.shape
        if not reals and given != taken:
            raise ValueError(f"{self.first} puts out {given}, but {self.second} takes {taken}")

    @property
    def inner(self) -> Channel:
        return self.first

    @property
    def fields(self) -> dict[str, spaces.Box]:
        return self.second.fields

    @property
    def output_space(self) -> spaces.Space:
        return self.second.output_space

    @property
    def draws(self) -> Draws:
        return joined(self.first.draws, self.second.draws)

    @property
    def start_draws(self) -> Draws:
        return joined(self.first.start_draws, self.second.start_draws)

    @property
    def traits(self) -> frozenset[str]:
        return self.first.traits - ({"ack"} - self.second.traits) | (self.second.traits & {"memory"})

    @property
    def pilots(self) -> np.ndarray:
        return self.first.pilots | (self.uses == self.second.uses and self.second.pilots)

    def bind(self, payload: spaces.Space, power: str) -> Channel:
        return self._unchecked(first=self.first.bind(payload, power), second=self.second.bind(payload, power))

    def start(self, noise: Noise) -> Any:
        first, second = split(noise, self.first.start_draws)
        return self.first.start(first), self.second.start(second)

    def tell(self, state: Any) -> Array:
        return self.first.tell(state[0])

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        first_noise, second_noise = split(noise, self.first.draws)
        first, relayed = self.first.transmit(state[0], signal, first_noise)
        forwarded = Signal(as_input(self.second, relayed.output), relayed.arrived, 1.0, signal.time)
        second, reception = self.second.transmit(state[1], forwarded, second_noise)
        delivered = relayed.delivered & reception.delivered
        if "ack" in self.traits and len(self.fields) == 1:  # the second channel may undo the first one's errors
            delivered = signal.on & (reception.output == symbols.features(self.input_space, signal.message)).all()
        return (first, second), reception._replace(delivered=delivered)

    def _first_law(self) -> Any:
        """[inputs, the second channel's inputs], where the two have the same uses."""
        letters = self.first.letters() if self.uses == self.second.uses else None
        if letters is None:
            return None
        shown = letters.shown[:, 0]
        return letters.matrix @ (np.hstack([1 - shown, shown]) if shown.shape[1] == 1 else shown)

    def letters(self) -> Letters | None:
        first, second = self._first_law(), self.second.letters()
        return None if first is None or second is None else Letters(first @ second.matrix, second.shown)

    def _merged(self) -> AdditiveGaussian | None:
        """One channel with the noise of both, where the relay is linear."""
        first, second = self.first, self.second
        if not isinstance(first, AdditiveGaussian) or not isinstance(second, AdditiveGaussian):
            return None
        if (first.output, second.power, second.dimensions) != ("raw", "average", first.dimensions):
            return None
        noise = 10 ** (-first.snr_db / 10) + 10 ** (-second.snr_db / 10)
        log10: Any = math.log10 if isinstance(noise, float) else jnp.log10
        return first._unchecked(snr_db=-10 * log10(noise))

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        if "multiple-access" in self.traits:
            return self.first.likelihoods(output, words, uses)  # which refuses, with the reason
        if (merged := self._merged()) is not None:
            return merged.likelihoods(output, words, uses)
        first = self._first_law()
        if first is None or self.pilots.any():
            return sampled_likelihoods(self.first, self.second, output, words, uses)
        if self.second.letters() is not None:
            return Channel.likelihoods(self, output, words, uses)
        # Use by use: how well each letter that the relay might have sent explains the output.
        constant = jnp.arange(first.shape[1])[:, None].repeat(self.uses, 1)
        relayed = jax.vmap(lambda use: self.second.likelihoods(output, constant, use))(jnp.diag(uses))
        return sum_over_uses(jax.nn.logsumexp(relayed[:, None] + jnp.log(first).astype(jnp.float32), axis=-1), words)

    def capacity(self) -> float:
        # In stronger noise than this, the relay's bound on amplitude would bite.
        if (merged := self._merged()) is not None and self.first.settings()["snr_db"] >= -25:
            return merged.capacity()
        letters = self.letters()
        if letters is None or "memory" in self.traits:
            raise checks.Unsupported(f"the capacity of {self} is not known")
        return theory.capacity(letters.matrix)
