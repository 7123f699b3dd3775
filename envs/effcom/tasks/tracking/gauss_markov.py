import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Outcome
from effcom.tasks.control import matrices
from effcom.tasks.control.matrices import times
from effcom.tasks.tracking.base import LARGEST, setting
from effcom.tasks.tracking.reals import RealTracking
from effcom.tasks.tracking.slotted import World

_BOUND = 2.0**13  # in units of the noise. There float32 still resolves a thousandth of one.


class GaussMarkovTracking(RealTracking):
    """A sensor (the controller) keeps a monitor (the agent) told of an autoregressive Gaussian source.

    The source moves as x' = a x + sigma w, where w is standard Gaussian noise. `a` and `sigma` are numbers, or
    matrices of up to 16 x 16. With `measurement_noise`, the sensor gets x plus noise of that deviation, and samples
    hold the estimate of its own steady-state Kalman filter. `monitor` is "kalman", which carries the last sample
    forward by `a`, "hold-last" or "learned". An estimate is an `error` if it is more than `tolerance` away.
    Real-valued channels limit average power.

    An unstable source outgrows float32. So the episode is truncated when an entry passes 8,192 times the largest
    entry of `sigma`, and the metric `diverged` is then 1. Such short episodes give only rough averages.

    The controller sees `error`: its own estimate less the acknowledged one. If it writes symbols, it also sees each
    of those.
    """

    a: Any = traced(default=0.9)
    sigma: Any = traced(default=1.0)
    measurement_noise: float = 0.0
    tolerance: float = traced(default=1.0)
    cost: str = setting("squared")
    monitor: str = setting("kalman")
    size: int = dataclasses.field(default=1, init=False)
    # The sensor's filter: its gain, and the covariance of the steps that its estimate takes.
    filter: Any = dataclasses.field(default=None, init=False, metadata=traced().metadata)

    monitors: ClassVar = ("kalman", "hold-last")
    power: ClassVar = "average"

    def __post_init__(self) -> None:
        for name in ("a", "sigma"):
            self.check(name, matrices.number_or_matrix)
        vars(self)["size"] = matrices.first_side((self.a, self.sigma), axis=0, otherwise=1)
        for name in ("a", "sigma"):
            self.check(name, matrices.fitting, self.size, self.size)
        if isinstance(self.sigma, float | np.ndarray) and np.abs(self.sigma).max() < 1e-6:
            raise ValueError(f"sigma must have an entry of at least 1e-06 in size, got {self.sigma!r}")
        self.check("measurement_noise", checks.real, 0, 1e3)
        self.check("tolerance", checks.real, 0, 1e6)
        super().__post_init__()
        if self.measurement_noise:
            vars(self)["filter"] = self._steady_filter()

    def _steady_filter(self) -> tuple[np.ndarray, np.ndarray]:
        from scipy import linalg

        a, sigma = (matrices.full(value, self.size) for value in (self.a, self.sigma))
        noise = self.measurement_noise**2 * np.eye(self.size)
        try:
            prior = linalg.solve_discrete_are(a.T, np.eye(self.size), sigma @ sigma.T, noise)
        except np.linalg.LinAlgError, ValueError:
            raise ValueError("this source has no steady-state Kalman filter: let sigma drive every mode") from None
        gain = prior @ np.linalg.inv(prior + noise)
        return gain, gain @ prior

    @property
    def metrics(self) -> Mapping[str, str]:  # type: ignore[override]
        return {**super().metrics, "diverged": "final"}

    @property
    def floor(self) -> str:  # type: ignore[override]
        stable = np.abs(np.linalg.eigvals(matrices.full(self.a, self.size))).max() < 1
        return "silent" if stable and self.cost in self.distortion_names else super().floor

    @property
    def wrong_from(self) -> Any:
        return self.tolerance

    @property
    def grain(self) -> Any:
        return abs(self.sigma) / 8

    @property
    def estimates(self) -> spaces.Space:
        return spaces.Box(-LARGEST, LARGEST, (self.size,))

    @property
    def draws(self) -> Draws:
        return Draws(normal=self.size * (1 if self.filter is None else 2))

    def origin(self) -> Array:
        """With a filter, the source and then the sensor's estimate of it."""
        return jnp.zeros(self.size * (1 if self.filter is None else 2), jnp.float32)

    def true(self, source: Array) -> Array:
        return source[: self.size]

    def sensed(self, source: Array) -> Array:
        return source[-self.size :]

    def move(self, source: Array, noise: Noise) -> Array:
        x = times(self.a, self.true(source)) + times(self.sigma, noise.normal[: self.size])
        if self.filter is not None:
            expected, measured = (
                times(self.a, self.sensed(source)),
                x + self.measurement_noise * noise.normal[self.size :],
            )
            x = jnp.concatenate([x, expected + times(self.filter[0], measured - expected)])
        return x.clip(-LARGEST, LARGEST).astype(jnp.float32)

    def _doublings(self) -> list[Array]:
        """a, a^2, a^4 and so on, as far as an age can need."""
        squares = [jnp.asarray(self.a * np.eye(self.size) if np.ndim(self.a) == 0 else self.a, jnp.float32)]
        for _ in range((self.max_steps + 1).bit_length() - 1):
            squares.append(_product(squares[-1], squares[-1]))
        return squares

    def predict(self, value: Array, age: Any) -> Array:
        if self.rule != "kalman":
            return value
        if isinstance(age, int):
            return times(self.a, self.predict(value, age - 1)).clip(-LARGEST, LARGEST) if age else value
        if np.ndim(self.a) == 0:
            size = jnp.exp(jnp.minimum(age * jnp.log(jnp.maximum(jnp.abs(self.a), 1e-30)), 40))
            return (jnp.where((self.a < 0) & (age & 1 == 1), -size, size) * value).clip(-LARGEST, LARGEST)
        for bit, square in enumerate(self._doublings()):
            value = jnp.where(age >> bit & 1, times(square, value).clip(-LARGEST, LARGEST), value)
        return value

    def value_of_information(self, age: Array) -> Array:
        sigma = self.sigma * np.eye(self.size) if np.ndim(self.sigma) == 0 else self.sigma
        step = jnp.asarray(_product(sigma, sigma.T) if self.filter is None else self.filter[1], jnp.float32)
        if np.ndim(self.a) == 0:
            rate = 2 * jnp.log(jnp.maximum(jnp.abs(self.a), 1e-15))
            terms = jnp.expm1(jnp.minimum(age * rate, 30)) / jnp.expm1(jnp.where(rate == 0, 1, rate))
            return jnp.trace(step) * jnp.where(rate == 0, age, terms)
        total = jnp.zeros_like(step)
        for bit, square in enumerate(self._doublings()):
            total = jnp.where(age >> bit & 1, step + _product(_product(square, total), square.T), total)
            step += _product(_product(square, step), square.T)
        return jnp.trace(total)

    def ending(self, outcome: Outcome) -> Outcome:
        diverged = jnp.abs(outcome.world.source).max() > _BOUND * jnp.abs(self.sigma).max()
        return outcome._replace(truncated=diverged, metrics=outcome.metrics | {"diverged": diverged})

    def cuts(self, worlds: World, of_source: bool) -> list[np.ndarray]:
        return []


def _product(left: Any, right: Any) -> Array:
    # A matrix product keeps a step from compiling to one kernel, and a scalar source needs none.
    return (left * right if len(left) == 1 else jnp.matmul(left, right, precision="highest")).clip(-1e15, 1e15)
