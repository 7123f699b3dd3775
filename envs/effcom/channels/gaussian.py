"""Additive white Gaussian noise, and what all channels with it share: inputs, power rules and outputs."""

import math
from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array, lax
from jax.scipy.special import log_ndtr

from effcom import checks
from effcom.channels import rates
from effcom.channels.base import MAX_USES, Channel, Letters, Reception, Signal, is_traced
from effcom.channels.binary import flip_letters
from effcom.channels.modulation import COMPLEX_INPUTS, REAL_INPUTS, Constellation, constellation
from effcom.channels.rates import SnrLaw
from effcom.compiling import sum_of_squares
from effcom.noise import Draws, Noise
from effcom.settings import traced

POWER_RULES = ("block", "peak", "average")
AVERAGE_POWER_AMPLITUDE = 100.0
SNR_DB_RANGE = (-100, 120)


def snr_db_from_ebn0(ebn0_db: float, bits_per_dimension: float) -> float:
    """`snr_db` for an Eb/N0 and a number of information bits per real dimension (1 for uncoded BPSK)."""
    return ebn0_db + 10 * math.log10(2 * checks.real("bits_per_dimension", bits_per_dimension, 1e-9, 64))


def unbounded(width: int) -> spaces.Box:
    return spaces.Box(-np.inf, np.inf, (width,))


class Matched(NamedTuple):
    """All that a receiver which knows the channel needs of a raw output."""

    values: Array  # f32[reals]: the output times the conjugate of the fade
    strength: Any  # f32[uses] or a scalar: the fade's squared magnitude
    snr_db: Any


class _Format:
    """Not a dataclass, so that each channel declares these fields in its own order."""

    n: int
    input: str
    power: str | None
    output: str


class Gaussian(_Format, Channel):
    """A symbol is one real, or two in a row on a complex channel. It has energy 1 and meets noise of 1 / SNR."""

    inputs: ClassVar[tuple[str, ...]] = REAL_INPUTS

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        if "snr_db" in self.setting_names():
            self.check("snr_db", checks.real, *SNR_DB_RANGE)
        self.check("input", checks.choice, self.inputs)
        checks.choice("output", self.output, ("raw", "soft", "hard"))
        if self.power is not None:
            self.check("power", checks.choice, POWER_RULES)
            if not self._is_analog:
                raise ValueError(f"power applies to real and complex input: {self.input} has a mean power of 1")
        if self._is_analog and self.output != "raw":
            raise ValueError(f'output="{self.output}" is about bits, so it needs an input such as "bpsk"')

    # Inputs and power

    @property
    def dimensions(self) -> int:
        """Reals in one symbol."""
        return 1 if self.input in REAL_INPUTS and "real" in self.inputs else 2

    @property
    def reals(self) -> int:
        return self.n * self.dimensions

    @property
    def _is_analog(self) -> bool:
        return self.input in ("real", "complex")

    @property
    def constellation(self) -> Constellation:
        if self._is_analog:
            raise checks.Unsupported(f"{self} takes any amplitude, so it has no constellation")
        return constellation(self.input, self.dimensions)

    @property
    def _amplitude(self) -> float:
        return {"peak": 1.0, "average": AVERAGE_POWER_AMPLITUDE}.get(self.power or "", math.sqrt(self.n))

    @property
    def _by_block(self) -> bool:
        return self._is_analog and self.power in (None, "block")

    @property
    def input_space(self) -> spaces.Space:
        if self._is_analog:
            return spaces.Box(-self._amplitude, self._amplitude, (self.reals,))
        return spaces.MultiBinary(self.n * self.constellation.bits)

    def bind(self, payload: spaces.Space, power: str) -> Channel:
        follows_task = self.power is None and self._is_analog and power != "block"
        return self._unchecked(power=checks.choice("power", power, POWER_RULES)) if follows_task else self

    def scale(self, message: Array) -> Array | None:
        if not self._by_block:
            return None
        power = sum_of_squares(message.astype(jnp.float32)) / self.n
        # The floor sits inside the root, so an all-zero message has a finite gradient.
        return lax.rsqrt(jnp.maximum(power, 1))

    def modulate(self, message: Array) -> Array:
        """The amplitudes that a message puts on the air."""
        if not self._is_analog:
            return self.constellation.modulate(message)
        message = message.astype(jnp.float32)
        if (scale := self.scale(message)) is not None:
            return message * scale
        if self.power == "peak" and self.dimensions == 2:
            pairs = message.reshape(self.n, 2)
            return (pairs * lax.rsqrt(jnp.maximum((pairs**2).sum(1, keepdims=True), 1))).ravel()
        return jnp.clip(message, -self._amplitude, self._amplitude)

    def energy(self, message: Array) -> Array:
        return sum_of_squares(self.modulate(message))

    # The air and the receiver

    @property
    def _known_fields(self) -> dict[str, spaces.Box]:
        """What follows a raw output: the receiver's knowledge of the channel."""
        return {}

    @property
    def fields(self) -> dict[str, spaces.Box]:
        if self.output == "raw":
            return {"heard": unbounded(self.reals)} | self._known_fields
        bits = self.n * self.constellation.bits
        return {"heard": unbounded(bits) if self.output == "soft" else spaces.Box(0, 1, (bits,))}

    @property
    def draws(self) -> Draws:
        return Draws(normal=self.reals)

    @property
    def traits(self) -> frozenset[str]:
        has = {"idle": True, "average-power": self.power == "average", "ack": self.output == "hard"}
        return frozenset(trait for trait in has if has[trait])

    @property
    def _usual_snr_db(self) -> Any:
        """What a receiver assumes if it is not told the SNR of the slot."""
        return vars(self.nominal)["snr_db"]

    def _variance(self, snr_db: Any) -> Array:
        """Of the noise on one real."""
        return jnp.asarray(10 ** (-snr_db / 10) / self.dimensions, jnp.float32)

    def _on_air(self, signal: Signal) -> Array:
        amplitude = jnp.where(signal.on, jnp.sqrt(signal.gain), 0).astype(jnp.float32)
        return amplitude * self.modulate(signal.message)

    def _noisy(self, clean: Array, snr_db: Any, noise: Noise) -> Array:
        deviation = jnp.asarray(10 ** (-snr_db / 20) / math.sqrt(self.dimensions), jnp.float32)
        return clean + deviation * noise.normal[: self.reals]

    def _match(self, raw: Array) -> Matched:
        return Matched(raw, 1.0, self._usual_snr_db)

    def _receive(self, signal: Signal, raw: Array) -> Reception:
        """The demapper sees `raw` alone. Told of the gain or of silence, it would pass them on without noise."""
        if self.output == "raw":
            return Reception(raw, arrived=True, delivered=signal.on)
        values, strength, snr_db = self._match(raw)
        if self.output == "soft":
            return Reception(self.constellation.llrs(values, strength, self._variance(snr_db)), True, signal.on)
        bits = self.constellation.nearest(values, strength)
        return Reception(bits, arrived=True, delivered=signal.on & (bits == (signal.message != 0)).all())

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        return state, self._receive(signal, self._noisy(self._on_air(signal), vars(self)["snr_db"], noise))

    # Decoding

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        words = jnp.asarray(words, jnp.float32)
        if self.output == "raw":
            sent = words if self._is_analog else jax.vmap(self.modulate)(words)
            # Noise never gives all zeros, so those mean that nothing arrived.
            return jnp.where(output.any(), self._raw_likelihoods(output, sent, uses), 0)
        counted = uses.repeat(self.constellation.bits)
        if self.output == "soft":
            return -jnp.matmul(words, jnp.where(counted, output, 0), precision="highest")
        distance = words @ jnp.where(counted, 1 - 2 * output.astype(jnp.float32), 0)
        gap, share = self.constellation.neighbours
        log_error = math.log(share) + self._log_tail(gap / 2 / jnp.sqrt(self._variance(self._usual_snr_db)))
        return distance * jnp.minimum(log_error - jnp.log1p(-jnp.exp(log_error)), -1e-6).astype(jnp.float32)

    def _log_tail(self, deviations: Array) -> Array:
        """The log of the chance that noise crosses a border this far away."""
        return log_ndtr(-deviations)

    def _raw_likelihoods(self, output: Array, sent: Array, uses: np.ndarray) -> Array:
        values, strength, snr_db = self._match(output)
        energies = (sent**2).reshape(len(sent), self.n, -1).sum(-1)
        weights = [jnp.where(uses.repeat(self.dimensions), values, 0), jnp.where(uses, -strength / 2, 0)]
        closeness = jnp.matmul(jnp.hstack([sent, energies]), jnp.concatenate(weights), precision="highest")
        return closeness / self._variance(snr_db)

    # Rates

    def _snr_law(self) -> SnrLaw:
        """The long-run law of the SNR. It raises `Unsupported` where that does not settle the rate."""
        return SnrLaw.constant(10 ** (self._usual_snr_db / 10))

    def _adapts_power(self) -> bool:
        return False

    def mutual_information(self) -> float:
        """Bits per use with equally likely points, or with Gaussian amplitudes of constant power."""
        if self.power == "peak":
            raise checks.Unsupported(
                f"the capacity of {self} has no closed form; PSK bounds it below and block power above"
            )
        law = self._snr_law()
        if self._is_analog:
            return rates.shannon(law, self.dimensions)
        if self.output == "hard":
            return rates.hard_rate(self.constellation, law, self.dimensions)
        size, axes = self.constellation.points.shape
        if self.output == "soft" and size > 2 and (axes > 1 or len(law.snrs) > 1):
            raise checks.Unsupported(f'the rate of {self} is not known; that with output="raw" bounds it above')
        return rates.soft_rate(self.constellation, law, self.dimensions)

    def capacity(self) -> float:
        if not (self._is_analog or self.constellation.is_psk):
            raise checks.Unsupported(
                f"the capacity of {self} depends on how often its outer points may be sent. "
                "`mutual_information()` gives the usual curve, for equally likely points"
            )
        if self._adapts_power():
            return rates.water_filling(self._snr_law(), self.dimensions)
        return self.mutual_information()


class AdditiveGaussian(Gaussian):
    """Adds Gaussian noise to `n` reals, with `snr_db` the signal over noise power per real at signal power 1.

    `input` is "real", or bits sent as "bpsk" (0 is +1), "4pam", "8pam" or "16pam". For bits, `output` is "raw",
    "soft" (LLRs) or "hard" (the nearest point's bits). For real input, `power` is "block" (a message with mean square
    above 1 is scaled down), "peak" (each real is clipped to 1) or "average" (checked when a team is scored); the task
    chooses if the channel does not.

    Capacity: log2(1 + SNR) / 2 for real input (not known under "peak"), and by integration for BPSK; PAM has
    `mutual_information()`.
    """

    name: ClassVar[str] = "awgn"
    n: int = 1
    snr_db: float = traced(default=10.0)
    input: str = "real"
    power: str | None = None
    output: str = "raw"

    def single_use(self) -> Channel | None:
        if self.input not in ("real", "bpsk") or self.dimensions == 2:
            return None
        if not self._by_block:
            return self.replace(n=1)
        return self.replace(n=1, power="average") if self._amplitude <= AVERAGE_POWER_AMPLITUDE else None

    def letters(self) -> Letters | None:
        if (self.input, self.output) != ("bpsk", "hard"):
            return None
        erfc: Any = lax.erfc if is_traced(self.snr_db) else math.erfc
        return flip_letters(erfc(10 ** (self.snr_db / 20) * math.sqrt(self.dimensions / 2)) / 2)


class ComplexGaussian(AdditiveGaussian):
    """Adds complex Gaussian noise to `n` symbols, each of two reals in a row, with `snr_db` as Es/N0 at Es = 1.

    `input` is "complex", or bits sent as "bpsk", "qpsk", "8psk", "16psk", "16qam", "64qam", "256qam" or "1024qam".
    `power` and `output` are as for `awgn`, with "peak" limiting each symbol's magnitude.

    Capacity: log2(1 + SNR) for complex input (not known under "peak"), and by integration for PSK; QAM has
    `mutual_information()`.
    """

    name: ClassVar[str] = "complex_awgn"
    inputs: ClassVar[tuple[str, ...]] = COMPLEX_INPUTS
    input: str = "complex"
