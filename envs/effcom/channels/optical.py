"""Photon counting."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array, lax
from jax.scipy.special import ndtri

from effcom import checks, theory
from effcom.channels.base import MAX_USES, Channel, Reception, Signal
from effcom.noise import Draws, Noise
from effcom.settings import traced

MAX_PHOTONS = 1e6
_FEW_PHOTONS = 32
_COUNTS = np.arange(1, 81, dtype=np.float32)  # with few photons, a higher count has a chance below 1e-12
_LOG_FACTORIALS = np.array([math.lgamma(count + 1) for count in _COUNTS], np.float32)


def poisson_counts(mean: Array, uniform: Array) -> Array:
    """By inversion, without a loop. Small variates give high counts, so that rare counts are resolved."""
    few = jnp.minimum(mean, _FEW_PHOTONS)[:, None]
    at_least = lax.cumsum(jnp.exp(_COUNTS * jnp.log(few) - few - _LOG_FACTORIALS), axis=1, reverse=True)
    # Rounding leaves the total 1e-5 short of 1, which would otherwise become the chance of no photon at all.
    summed = (uniform[:, None] * (at_least[:, :1] + jnp.exp(-few)) < at_least).sum(1)
    # The quantile as a series around the normal law. Its error in the distribution function is below 1e-5.
    many, z = jnp.maximum(mean, _FEW_PHOTONS), -ndtri(uniform)
    root = jnp.sqrt(many)
    offset = root * z + (2 + z**2) / 6 - (2 * z + z**3) / 72 / root + (3 * z**4 + 7 * z**2 - 16) / 810 / many
    return jnp.where(mean > _FEW_PHOTONS, jnp.floor(many) + jnp.floor(many % 1 + offset), summed)


class Poisson(Channel):
    """Counts the photons in each of `n` pulses of light: a Poisson number with mean `photons` * intensity + `dark`.

    Intensities are reals from 0 to 1, or bits with `input="ook"` (on-off keying). Energy is their sum, and the
    gradient of a count is that of its mean.

    Capacity: by the Blahut-Arimoto algorithm for on-off keying; not known for real intensities.
    """

    name: ClassVar[str] = "poisson"
    n: int = 1
    photons: float = traced(default=10.0)
    dark: float = traced(default=0.1)
    input: str = "real"

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        self.check("photons", checks.real, 0, MAX_PHOTONS)
        self.check("dark", checks.real, 0, MAX_PHOTONS)
        self.check("input", checks.choice, ("real", "ook"))

    @property
    def input_space(self) -> spaces.Space:
        return spaces.MultiBinary(self.n) if self.input == "ook" else spaces.Box(0, 1, (self.n,))

    @property
    def fields(self) -> dict[str, spaces.Box]:
        return {"heard": spaces.Box(0, np.inf, (self.n,))}

    @property
    def draws(self) -> Draws:
        return Draws(uniform=self.n)

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"idle"})

    def modulate(self, message: Array) -> Array:
        """The intensities that a message puts on the air."""
        level = jnp.asarray(message != 0 if self.input == "ook" else message, jnp.float32)
        # `clip` would halve the gradient at exactly 0 and 1.
        return jnp.where(level < 0, 0, jnp.where(level > 1, 1, level))

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        light = jnp.where(signal.on, signal.gain, 0) * self.modulate(signal.message)
        mean = (self.photons * light + self.dark).astype(jnp.float32)
        fixed = lax.stop_gradient(mean)
        return state, Reception(poisson_counts(fixed, noise.uniform) + (mean - fixed), True, signal.on)

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        mean = jnp.maximum(self.photons * self.modulate(words) + self.dark, 1e-30)
        # Against the likeliest mean, so that large counts do not swamp the differences between words.
        return jnp.where(uses, output * jnp.log(mean / jnp.maximum(output, 1)) + (output - mean), 0).sum(1)

    def energy(self, message: Array) -> Array:
        return self.modulate(message).sum()

    def capacity(self) -> float:
        from scipy import stats

        if self.input == "real":
            raise checks.Unsupported(f'the capacity of {self} is not known; that with input="ook" bounds it below')
        off, on = self.dark, self.dark + self.photons
        counts = np.arange(int(max(0, off - 10 * math.sqrt(off))), int(on + 10 * math.sqrt(on)) + 20)
        return theory.capacity(stats.poisson.pmf(counts, [[off], [on]]))
