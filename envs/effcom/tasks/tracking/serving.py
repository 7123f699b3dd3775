"""How long a packet takes to be served."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom import checks
from effcom.tasks.tracking.base import number, setting
from effcom.tasks.tracking.continuous import Continuous

MAX_CYCLE = 4096


class Served(Continuous):
    service: Any = setting("exponential")
    service_time: float = number(1.0)

    def __post_init__(self) -> None:
        self.check("service", _law)
        self.check("service_time", checks.real, 0, 1e6)
        super().__post_init__()

    @property
    def cycle(self) -> np.ndarray | None:
        """The service times that repeat, unless they are random."""
        if self.service == "exponential":
            return None
        return np.array((1.0,) if self.service == "deterministic" else self.service) * self.service_time

    def service_of(self, count: Array, uniform: Array) -> Array:
        """For the packet that is the `count`th to be served."""
        if self.cycle is None:
            return -jnp.log(uniform) * self.service_time
        return jnp.asarray(self.cycle, jnp.float32)[count % len(self.cycle)]


def _law(name: str, value: Any) -> Any:
    if not isinstance(value, list | tuple | np.ndarray):
        return checks.choice(name, value, ("exponential", "deterministic"))
    checks.integer(f"the length of {name}", len(value), 1, MAX_CYCLE)
    return tuple(checks.real(f"each time in {name}", time, 0, 1e6) for time in value)
