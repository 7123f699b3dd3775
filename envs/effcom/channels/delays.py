"""Packets that arrive in a later slot. Each crosses the inner channel when it is sent, and then waits."""

from typing import Any, ClassVar

import jax
import jax.numpy as jnp
from jax import Array

from effcom import checks
from effcom.channels.base import Channel, Reception, Signal, widened
from effcom.channels.packets import Packets, only_if
from effcom.channels.wrapping import PAYLOAD, joined, split
from effcom.noise import Draws, Noise
from effcom.settings import traced

MAX_WAITING = 1024


class _Queued(Packets):
    """The state is the inner channel's, and a `Reception` with a leading axis over the places in the queue."""

    def _empty(self, places: int) -> Reception:
        senders = (1,) * ("multiple-access" in self.traits)  # `first_state` widens this axis
        return Reception(
            output=jnp.zeros((places, self.width), jnp.float32),
            arrived=jnp.zeros(places, bool),
            delivered=jnp.zeros((places, *senders), bool),
            sent_at=jnp.zeros((places, *senders), jnp.float32),
        )

    def _offer(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        """The inner channel's next state, and the queue with this slot's packet in one more place at its end."""
        inner, queue = state
        inner, packet = self.pack(inner, signal, noise)
        packet = packet._replace(
            delivered=jnp.broadcast_to(packet.delivered, jnp.shape(signal.on)),
            sent_at=signal.stamps(packet.sent_at),
        )

        def append(waiting: Array, new: Array) -> Array:
            return jnp.concatenate([widened(waiting, (len(waiting), *new.shape)), new[None]], dtype=waiting.dtype)

        return inner, jax.tree.map(append, queue, packet)

    def tell(self, state: Any) -> Array:
        return self.inner.tell(state[0])


def _at(queue: Reception, places: Any) -> Reception:
    return jax.tree.map(lambda part: part[places], queue)


class FixedDelay(_Queued):
    """Delivers each message `slots` slots after it crossed `channel`.

    By default a message is the task's payload. Nothing is dropped, and nothing arrives in an episode's first `slots`
    slots.

    Capacity: that of `channel`.
    """

    name: ClassVar[str] = "delay"
    slots: int = 1
    channel: Channel = traced(default=PAYLOAD)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("slots", checks.integer, 0, MAX_WAITING)

    @property
    def traits(self) -> frozenset[str]:
        return self.channel.traits | {"memory", "delay"}

    def _is_packet(self, signal: Signal, reception: Reception) -> Any:
        """Silence is whatever the inner channel makes of it. A flag for it would be a noiseless bit."""
        return reception.arrived

    def start(self, noise: Noise) -> Any:
        return self.channel.start(noise), self._empty(self.slots)

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        inner, queue = self._offer(state, signal, noise)
        return (inner, _at(queue, slice(1, None))), _at(queue, 0)

    def capacity(self) -> float:
        return self.channel.capacity()


class RandomDelay(_Queued):
    """Queues what crossed `channel`, and delivers the oldest packet with probability `service` in each slot.

    A packet may leave in the slot in which it was sent, and none overtakes another. The queue holds `queue` packets;
    one more makes it drop the "newest" (the one just sent) or the "oldest", as `drop` says. By default a packet is
    the task's payload.

    Capacity: not known, since the timing of packets carries information too.
    """

    name: ClassVar[str] = "random_delay"
    service: float = traced(default=0.5)
    queue: int = 8
    drop: str = "newest"
    channel: Channel = traced(default=PAYLOAD)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("service", checks.probability)
        self.check("queue", checks.integer, 1, MAX_WAITING)
        self.check("drop", checks.choice, ("newest", "oldest"))

    @property
    def traits(self) -> frozenset[str]:
        return super().traits | {"memory", "delay"}

    @property
    def draws(self) -> Draws:
        return joined(self.channel.draws, Draws(uniform=1))

    def start(self, noise: Noise) -> Any:
        return self.channel.start(noise), self._empty(self.queue)

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        inner_noise, own = split(noise, self.channel.draws)
        inner, queue = self._offer(state, signal, inner_noise)
        waiting, offered = queue.arrived[:-1].sum(), queue.arrived.sum()
        first = (offered > self.queue) * (self.drop == "oldest") * 1
        end = first + jnp.minimum(offered, self.queue)

        def taken(place: Array) -> Reception:
            # Waiting packets fill the first places, so the new one comes next, although it lies at the end.
            return only_if(place < end, _at(queue, jnp.where(place < waiting, place, self.queue)))

        served = own.uniform[0] < self.service
        return (inner, jax.vmap(taken)(first + served + jnp.arange(self.queue))), only_if(served, taken(first))
