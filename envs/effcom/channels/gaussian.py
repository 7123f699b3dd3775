"""Additive white Gaussian noise, and the rules that limit a sender's power."""

import math
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array, lax

from effcom import checks
from effcom.channels.base import MAX_USES, Channel, Reception, Signal
from effcom.compiling import sum_of_squares
from effcom.noise import Draws, Noise
from effcom.settings import traced

POWER_RULES = ("block", "peak", "average")
AVERAGE_POWER_AMPLITUDE = 100.0


def snr_db_from_ebn0(ebn0_db: float, bits_per_dimension: float) -> float:
    """`snr_db` for an Eb/N0 and a number of information bits per real dimension (1 for uncoded BPSK)."""
    return ebn0_db + 10 * math.log10(2 * checks.real("bits_per_dimension", bits_per_dimension, 1e-9, 64))


class AdditiveGaussian(Channel):
    """Adds Gaussian noise to `n` reals. `snr_db` is signal over noise power per real, at signal power 1.

    `input="bpsk"` takes bits and sends 0 as +1 and 1 as -1. For real input, `power` is "block" (a message
    with mean square above 1 is scaled down), "peak" (each real is clipped to 1) or "average" (checked
    when a team is scored); the task chooses if the channel does not. Capacity: log2(1 + SNR) / 2 for real
    input (not known in closed form under "peak"), and the binary-input integral for BPSK.
    """

    name: ClassVar[str] = "awgn"
    n: int = 1
    snr_db: float = traced(default=10.0)
    input: str = "real"
    power: str | None = None

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        self.check("snr_db", checks.real, -100, 120)
        self.check("input", checks.choice, ("real", "bpsk"))
        if self.power is not None:
            self.check("power", checks.choice, POWER_RULES)
            if self.input == "bpsk":
                raise ValueError('power applies to input="real": BPSK always has power 1')

    @property
    def _amplitude(self) -> float:
        return {"peak": 1.0, "average": AVERAGE_POWER_AMPLITUDE}.get(self.power or "", math.sqrt(self.n))

    @property
    def input_space(self) -> spaces.Space:
        if self.input == "bpsk":
            return spaces.MultiBinary(self.n)
        return spaces.Box(-self._amplitude, self._amplitude, (self.n,))

    @property
    def fields(self) -> dict[str, spaces.Box]:
        return {"heard": spaces.Box(-np.inf, np.inf, (self.n,))}

    @property
    def draws(self) -> Draws:
        return Draws(normal=self.n)

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"idle", "average-power"} if self.power == "average" else {"idle"})

    def bind(self, payload: spaces.Space, power: str) -> Channel:
        follows_task = self.power is None and self.input == "real" and power != "block"
        return self.replace(power=power) if follows_task else self

    @property
    def _by_block(self) -> bool:
        return self.input == "real" and self.power in (None, "block")

    def single_use(self) -> Channel | None:
        if not self._by_block:
            return self.replace(n=1)
        return self.replace(n=1, power="average") if self._amplitude <= AVERAGE_POWER_AMPLITUDE else None

    def scale(self, message: Array) -> Array | None:
        if not self._by_block:
            return None
        power = sum_of_squares(message.astype(jnp.float32)) / self.n
        # The floor sits inside the root, so an all-zero message has a finite gradient.
        return lax.rsqrt(jnp.maximum(power, 1))

    def modulate(self, message: Array) -> Array:
        """The amplitudes that a message puts on the air."""
        if self.input == "bpsk":
            return jnp.where(message != 0, np.float32(-1), np.float32(1))
        message = message.astype(jnp.float32)
        scale = self.scale(message)
        return jnp.clip(message, -self._amplitude, self._amplitude) if scale is None else message * scale

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        amplitude = jnp.where(signal.on, jnp.sqrt(signal.gain), 0).astype(jnp.float32)
        deviation = jnp.asarray(10 ** (-self.snr_db / 20), jnp.float32)
        output = amplitude * self.modulate(signal.message) + deviation * noise.normal
        return state, Reception(output, arrived=True, delivered=signal.on)

    def energy(self, message: Array) -> Array:
        return sum_of_squares(self.modulate(message))

    def capacity(self) -> float:
        snr = 10 ** (self.snr_db / 10)
        if self.power == "peak":
            raise checks.Unsupported(
                f"the capacity of {self} has no closed form; BPSK bounds it below and block power above"
            )
        if self.input == "real":
            return math.log1p(snr) / math.log(4)
        z = np.linspace(-12, 12, 24001)
        lost = np.logaddexp(0, -2 * snr - 2 * math.sqrt(snr) * z) / math.log(2)
        return float(1 - np.average(lost, weights=np.exp(-z * z / 2)))
