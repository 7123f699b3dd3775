import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.tasks.tracking.base import setting
from effcom.tasks.tracking.reals import RealTracking
from effcom.tasks.tracking.slotted import World


class RandomWalkTracking(RealTracking):
    """A sensor (the controller) keeps a monitor (the agent) told of where a random walk on the integers is.

    After Chakravorty and Mahajan. The walk steps up with probability `p`, and down with probability `p`. An estimate
    is an `error` if it is more than a half away. `monitor` is "hold-last" or "learned".

    The controller sees `error`: the walk less the acknowledged estimate. If it writes symbols, it also sees each of
    those.
    """

    p: float = traced(default=0.3)
    cost: str = setting("absolute")

    def __post_init__(self) -> None:
        self.check("p", checks.probability)
        self.check("p", checks.real, 0, 0.5)
        super().__post_init__()

    @property
    def wrong_from(self) -> float:
        return 0.5

    @property
    def grain(self) -> float:
        return 1.0

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1)

    def origin(self) -> Array:
        return jnp.zeros(1, jnp.float32)

    def move(self, source: Array, noise: Noise) -> Array:
        return source + jnp.where(noise.uniform[0] < self.p, 1, -1) * (noise.uniform[0] < 2 * self.p)

    def value_of_information(self, age: Array) -> Array:
        return 2 * self.p * age

    def cuts(self, worlds: World, of_source: bool) -> list[np.ndarray]:
        return [np.array([[self.p, 2 * self.p]])]
