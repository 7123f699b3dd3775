from collections.abc import Mapping
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Task
from effcom.tasks.tracking.base import counter
from effcom.tasks.tracking.continuous import ENDLESS, REAL, Passage, World
from effcom.tasks.tracking.serving import Served
from effcom.tasks.tracking.waiting import Waiting

MAX_QUEUE = 4096
_ARRIVALS = ("poisson", "periodic", "at-will")


class Queue(NamedTuple):
    packets: Array  # f32[2, queue + 1]: the age and the sample of each, oldest first, with the one in service
    length: Array  # i32[]
    serving: Array  # i32[]: the place of the one in service
    remaining: Array  # f32[]: of its service
    served: Array  # i32[]: services begun
    newest: Array  # f32[2]: the last packet admitted
    arriving: Array  # bool[]: a fresh sample is on offer
    until_arrival: Array  # f32[]


def _without(packets: Array, place: Array, removed: Array) -> Array:
    return jnp.where(
        removed & (np.arange(packets.shape[1], dtype=np.int32) >= place), jnp.roll(packets, -1, 1), packets
    )


class AgeQueue(Served):
    """Samples queue for one server on their way to a monitor (the agent), and a gatekeeper (the controller) admits
    them.

    Time is continuous, with a step for each arrival and each departure. `arrivals` are "poisson" or "periodic", at
    `arrival_rate`. `service` is "exponential", "deterministic", or a list of times that repeats; `service_time`
    scales each. The next packet served is the oldest with `discipline="fcfs"`, and the newest with "lcfs". With
    `preempt`, an arrival takes the server at once, and the packet in service is dropped. `queue` packets may wait,
    4,096 at most; one more drops the "newest" (itself) or the "oldest" that waits, as `drop` says. The metric
    `drop_rate` counts both kinds of drop. A packet older than one that has left is served, but not passed on. Samples
    are of a Wiener process, as in WienerSampling-v0.

    Move 1 admits the sample that is `arriving`, if one is. The controller also sees the `backlog`, the `age` of the
    newest packet that has left, the time `since` it last admitted one, and `error`: the source less that sample.

    With `arrivals="at-will"` there is no queue, and none of its settings. This is update-or-wait: a step starts when
    a packet has been served, and the move is how long to wait, up to `max_wait`, before the next sample.
    """

    arrivals: str = "poisson"
    arrival_rate: float = traced(default=0.5)
    discipline: str = "fcfs"
    preempt: bool = False
    queue: int = 32
    drop: str = "newest"

    def __post_init__(self) -> None:
        self.check("arrivals", checks.choice, _ARRIVALS[:2])
        self.check("arrival_rate", checks.real, 1e-6, 1e3)
        self.check("discipline", checks.choice, ("fcfs", "lcfs"))
        self.check("preempt", checks.flag)
        self.check("queue", checks.integer, 0, MAX_QUEUE)
        self.check("drop", checks.choice, ("newest", "oldest"))
        super().__post_init__()

    @classmethod
    def variant(cls, settings: Mapping[str, Any]) -> type[Task]:
        return (
            UpdateOrWait
            if checks.choice("arrivals", settings.get("arrivals", "poisson"), _ARRIVALS) == "at-will"
            else cls
        )

    @property
    def metrics(self) -> Mapping[str, str]:  # type: ignore[override]
        return {**super().metrics, "drop_rate": "long-run"}

    @property
    def control(self) -> spaces.Space:
        return spaces.Discrete(2)

    @property
    def draws(self) -> Draws:
        return Draws(uniform=3, normal=1)

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        own = {"error": REAL, "since": ENDLESS, "arriving": counter(1, 1), "backlog": counter(1, self.queue + 1)}
        return {**super().fields(agent), **(own if agent == "controller" else {})}

    def see(self, world: World, agent: str) -> Mapping[str, Array]:
        queue = world.system
        own = {"error": world.source - queue.newest[1], "since": queue.newest[0]}
        return {**super().see(world, agent), **own, "arriving": queue.arriving, "backlog": queue.length}

    def _gap(self, uniform: Array) -> Array:
        return (-jnp.log(uniform) if self.arrivals == "poisson" else jnp.float32(1)) / self.arrival_rate

    def first_system(self, noise: Noise) -> Queue:
        zero, empty = jnp.int32(0), jnp.zeros((2, self.queue + 1), jnp.float32)
        first = self._gap(noise.uniform[0]) * (1 if self.arrivals == "poisson" else noise.uniform[0])
        return Queue(empty, zero, zero, jnp.float32(0), zero, empty[:, 0], jnp.bool_(False), first)

    def _admit(self, queue: Queue, admitted: Array, sample: Array, uniform: Array) -> tuple[Queue, Array]:
        """The queue with a fresh sample, and whether a packet was dropped for it."""
        packets, length, serving = queue[:3]
        dropped = admitted & (length > (0 if self.preempt else self.queue))
        if self.preempt:
            length -= dropped
        elif self.drop == "oldest" and self.queue:
            oldest = (serving == 0).astype(jnp.int32)
            packets, length, serving = (
                _without(packets, oldest, dropped),
                length - dropped,
                serving - dropped * (serving > 0),
            )
        else:
            admitted &= ~dropped
        fresh, starts = jnp.stack([0, sample]), admitted & (length == 0)
        packets = jnp.where(admitted & (np.arange(self.queue + 1, dtype=np.int32) == length), fresh[:, None], packets)
        queue = queue._replace(packets=packets, length=length + admitted, serving=serving)
        return self._serve(queue, starts, uniform)._replace(newest=jnp.where(admitted, fresh, queue.newest)), dropped

    def _serve(self, queue: Queue, starts: Array, uniform: Array) -> Queue:
        return queue._replace(
            serving=jnp.where(starts, 0 if self.discipline == "fcfs" else queue.length - 1, queue.serving),
            remaining=jnp.where(starts, self.service_of(queue.served, uniform), queue.remaining),
            served=queue.served + starts,
        )

    def advance(self, world: World, control: Array, estimate: Array, noise: Noise) -> Passage:
        admitted = world.system.arriving & (control != 0)
        queue, dropped = self._admit(world.system, admitted, world.source, noise.uniform[0])
        departs = (queue.length > 0) & (queue.remaining <= queue.until_arrival)
        duration = jnp.where(departs, queue.remaining, queue.until_arrival)
        source, squared = self.drift(world.source, estimate, duration, noise.normal[0])
        older = jnp.stack([duration, 0])
        age, value = queue.packets[:, queue.serving]
        leaving = departs & (age <= world.value_age)
        queue = queue._replace(
            packets=_without(queue.packets + older[:, None], queue.serving, departs),
            length=queue.length - departs,
            remaining=queue.remaining - duration,
            newest=queue.newest + older,
            arriving=~departs,
            until_arrival=jnp.where(departs, queue.until_arrival - duration, self._gap(noise.uniform[1])),
        )
        queue = self._serve(queue, departs & (queue.length > 0), noise.uniform[2])
        value, age = jnp.where(leaving, value, world.value), jnp.where(leaving, age, world.value_age) + duration
        return Passage(duration, source, squared, queue, leaving, value, age, admitted, metrics={"drop_rate": dropped})


class UpdateOrWait(Waiting):
    __doc__ = AgeQueue.__doc__

    arrivals: str = "at-will"

    def __post_init__(self) -> None:
        self.check("arrivals", checks.choice, ("at-will",))
        super().__post_init__()
