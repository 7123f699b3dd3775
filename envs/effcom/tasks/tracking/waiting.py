"""Update or wait: the controller takes each sample when it likes, once the last one has been served."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.tasks.tracking import hitting
from effcom.tasks.tracking.base import setting
from effcom.tasks.tracking.continuous import Passage, World
from effcom.tasks.tracking.serving import Served

_FASTEST = 1000  # samples for each unit of time, past which an episode counts as stalled


class Count(NamedTuple):
    served: Array  # i32[]
    spare: Array  # f32[]: samples that may still be taken at once


class Waiting(Served):
    max_wait: float = setting(100.0)

    def __post_init__(self) -> None:
        self.check("max_wait", checks.real, 1e-3, 1e6)
        super().__post_init__()

    @property
    def control(self) -> spaces.Space:
        return spaces.Box(0, self.max_wait, (1,))

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1, normal=2)

    def first_system(self, noise: Noise) -> Count:
        return Count(jnp.int32(0), jnp.float32(_FASTEST))

    def until_sample(self, world: World, control: Array, estimate: Array, noise: Noise) -> tuple[Array, Array, Array]:
        """The time that passes, the source then, and the integral of the squared error."""
        return control[0], *self.drift(world.source, estimate, control[0], noise.normal[0])

    def advance(self, world: World, control: Array, estimate: Array, noise: Noise) -> Passage:
        waited, sample, before = self.until_sample(world, control, estimate, noise)
        service = self.service_of(world.system.served, noise.uniform[0])
        source, during = self.drift(sample, estimate, service, noise.normal[1])
        spare = world.system.spare - 1 + _FASTEST * (waited + service)
        count = Count(world.system.served + 1, spare)
        return Passage(waited + service, source, before + during, count, True, sample, service, True, spare <= 0)


class WienerSampling(Waiting):
    """A sensor (the controller) chooses when to sample a Wiener process for a monitor (the agent), over a random
    delay.

    After Sun, Polyanskiy and Uysal. The source gains variance `sigma`^2 in each unit of time. A step starts when a
    sample has been served. The move is (wait, threshold): the sensor waits that long, and then until the source is at
    least the threshold away from the last sample. They are at most `max_wait` and `max_threshold`. It then takes a
    sample, whose `service` is "exponential", "deterministic", or a list of times that repeats; `service_time` scales
    each, and 0 is no delay. Crossings are drawn exactly, without time steps. An episode in which samples come at over
    1,000 for each unit of time is truncated.

    The controller sees the last sample's `age`, and `error`: the source less that sample.
    """

    cost: str = setting("squared")
    max_threshold: float = setting(10.0)  # a unit process takes the default `max_wait` to get this far

    def __post_init__(self) -> None:
        self.check("max_threshold", checks.real, 1e-6, 1e6)
        super().__post_init__()

    @property
    def control(self) -> spaces.Space:
        return spaces.Box(0, np.array([self.max_wait, self.max_threshold], np.float32))

    @property
    def draws(self) -> Draws:
        return Draws(uniform=2, normal=2 + hitting.JUMPS)

    def until_sample(self, world: World, control: Array, estimate: Array, noise: Noise) -> tuple[Array, Array, Array]:
        waited, source, squared = super().until_sample(world, control, estimate, noise)
        error, edge, offset = source - world.value, control[1], world.value - estimate
        time, end = hitting.leave(error, edge, noise.normal[2:], noise.uniform[1])
        # The expected integrals of 1, the error and its square until then, by optional stopping.
        room = jnp.maximum(edge * edge - error * error, 0)
        crossing = room * (offset * offset + 2 * offset * error / 3 + (edge * edge + error * error) / 6)
        return waited + time / self.sigma**2, world.value + end, squared + crossing / self.sigma**2
