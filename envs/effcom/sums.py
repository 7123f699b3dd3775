from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array


class Sum(NamedTuple):
    """A float32 sum with Kahan's compensation. A plain one is 1% off after a million slots."""

    value: Array
    excess: Array

    @staticmethod
    def zero() -> Sum:
        return Sum(jnp.float32(0), jnp.float32(0))

    def add(self, term: Any) -> Sum:
        corrected = term - self.excess
        value = self.value + corrected
        return Sum(value, (value - self.value) - corrected)
