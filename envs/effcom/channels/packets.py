"""Channels on which a slot's output arrives whole or not at all."""

from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks, symbols
from effcom.actions import consecutive
from effcom.channels.base import Channel, Letters, Reception, Signal
from effcom.channels.wrapping import PAYLOAD, Wrapper, joined, split
from effcom.noise import Draws, Noise
from effcom.settings import traced


def only_if(kept: Any, packet: Reception) -> Reception:
    arrived = kept & packet.arrived
    output = jnp.where(arrived, packet.output, 0)
    return Reception(output, arrived, arrived & packet.delivered, packet.sent_at)


class Packets(Wrapper):
    """Adds the flag "arrived", unless the inner channel has one. Silence and loss both give zeros."""

    @property
    def fields(self) -> dict[str, spaces.Box]:
        fields: dict[str, spaces.Box] = {
            name: spaces.Box(box.low.clip(max=0), box.high.clip(min=0)) for name, box in self.inner.fields.items()
        }
        fields.setdefault("arrived", spaces.Box(0, 1, (1,)))
        return fields

    @property
    def traits(self) -> frozenset[str]:
        return self.inner.traits | {"idle"}

    @property
    def width(self) -> int:
        return sum(map(symbols.width, self.fields.values()))

    def _has_arrived(self, output: Array) -> Array:
        columns = consecutive({name: symbols.width(box) for name, box in self.fields.items()})
        return (output[columns["arrived"]] != 0).any()

    def _is_packet(self, signal: Signal, reception: Reception) -> Any:
        return jnp.any(signal.on)

    def pack(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        """The inner channel's `transmit`, with its output as a packet."""
        state, reception = self.inner.transmit(state, signal, noise)
        output = reception.output.astype(jnp.float32)
        if "arrived" not in self.inner.fields:
            output = jnp.append(output, self._is_packet(signal, reception))
        # An inner flag overrules `signal.on`: a delayed packet may arrive while its sender is silent.
        return state, only_if(self._has_arrived(output), reception._replace(output=output))

    def pack_or_lose(self, state: Any, signal: Signal, noise: Noise, loss: Any) -> tuple[Any, Reception]:
        """`noise` is the inner channel's, and one more uniform variate."""
        inner, own = split(noise, self.inner.draws)
        state, packet = self.pack(state, signal, inner)
        return state, only_if(own.uniform[0] >= loss, packet)

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        inner = output if "arrived" in self.inner.fields else output[:-1]
        return jnp.where(self._has_arrived(output), self.inner.likelihoods(inner, words, uses), 0)

    def _capacity_after(self, loss: float) -> float:
        """Packets that are lost also hide the inner channel's state, so the rule needs one without memory."""
        if loss == 1:
            return 0.0
        if loss and "memory" in self.inner.traits:
            raise checks.Unsupported(f"the capacity of {self} is not known, since its inner channel has memory")
        return (1 - loss) * self.inner.capacity()


class PacketErasure(Packets):
    """Loses each slot's whole message with probability `loss`, and sends the others over `channel`.

    By default a packet is the task's payload.

    Capacity: 1 - `loss` times that of `channel`, if that has no memory.
    """

    name: ClassVar[str] = "packet"
    loss: float = traced(default=0.1)
    channel: Channel = traced(default=PAYLOAD)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("loss", checks.probability)

    @property
    def draws(self) -> Draws:
        return joined(self.channel.draws, Draws(uniform=1))

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        return self.pack_or_lose(state, signal, noise, self.loss)

    def capacity(self) -> float:
        return self._capacity_after(self.loss)

    def letters(self) -> Letters | None:
        inner = self.channel.letters() if self.uses == 1 else None
        if inner is None:
            return None
        shown = inner.shown.reshape(len(inner.shown), -1)
        if "arrived" not in self.channel.fields:
            shown = np.hstack([shown, np.ones((len(shown), 1))])
        if shown.any(1).all():  # else the inner channel has a letter for loss already
            shown = np.vstack([shown, np.zeros(shown.shape[1])])
        kept = inner.matrix @ np.eye(len(inner.shown), len(shown))
        return Letters((1 - self.loss) * kept + self.loss * ~shown.any(1), shown[:, None])
