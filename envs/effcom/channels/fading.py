"""Flat fading: each complex symbol is multiplied by a random fade of mean square 1."""

from typing import Any, ClassVar, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array, lax

from effcom import checks
from effcom.channels.base import Reception, Signal
from effcom.channels.gaussian import Matched, unbounded
from effcom.channels.modulation import COMPLEX_INPUTS
from effcom.channels.noncoherent import log_evidence
from effcom.channels.rates import SnrLaw
from effcom.channels.varying import Varying
from effcom.compiling import unfused
from effcom.noise import Draws, Noise
from effcom.settings import traced


class Fades(NamedTuple):
    scatter: Array  # f32[2 * fades in a slot]: standard normal; the random part of what the next message will meet
    age: Array  # i32[]: slots for which a fade that spans several has lasted


def _complex(reals: Array) -> Array:
    return lax.complex(reals[..., 0::2], reals[..., 1::2])


def _reals(numbers: Array) -> Array:
    return jnp.stack([numbers.real, numbers.imag], -1).ravel()


def _times(fades: Array, sent: Array) -> Array:
    """Complex products of pairs of reals, each fade for a run of symbols. XLA does not vectorise complex numbers."""
    fades, sent = fades.reshape(-1, 1, 2), sent.reshape(len(fades) // 2, -1, 2)
    return (fades[..., :1] * sent + fades[..., 1:] * sent[..., ::-1] * np.array([-1, 1], np.float32)).ravel()


class Rayleigh(Varying):
    """Multiplies `n` complex symbols by complex Gaussian fades, and adds noise, with `snr_db` as the mean Es/N0.

    A fade lasts `coherence` uses (by default one slot), and has this `correlation` with the one before it. `csi` says
    who knows the fades: "none", the "receiver", or "both". `input`, `power` and `output` are as for `complex_awgn`.

    Capacity: ergodic, E log2(1 + SNR |fade|^2) or its like for PSK, with water-filling if `csi="both"` and
    `power="average"`; not known with `csi="none"`.
    """

    name: ClassVar[str] = "rayleigh"
    inputs: ClassVar[tuple[str, ...]] = COMPLEX_INPUTS
    n: int = 1
    snr_db: float = traced(default=10.0)
    input: str = "complex"
    power: str | None = None
    output: str = "raw"
    csi: str = "receiver"
    coherence: int | None = None
    correlation: float = traced(default=0.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("correlation", checks.real, 0, 1)
        if self.coherence is not None:
            self.check("coherence", checks.integer, 1, 2**30)
            if self.n % self.coherence and self.coherence % self.n:
                raise ValueError(f"coherence must divide n={self.n} or be a multiple of it, got {self.coherence}")

    @property
    def _k_factor(self) -> Any:
        return 0.0

    @property
    def _span(self) -> int:
        """Uses of one slot that share a fade."""
        return min(self.coherence or self.n, self.n)

    @property
    def _fades(self) -> int:
        return self.n // self._span

    @property
    def _condition_fields(self) -> dict[str, spaces.Box]:
        return {"fade": unbounded(2 * self._fades)}

    @property
    def start_draws(self) -> Draws:
        return Draws(normal=2 * self._fades)

    @property
    def draws(self) -> Draws:
        return Draws(normal=self.reals + 2 * self._fades)

    @property
    def pilots(self) -> np.ndarray:
        return (np.arange(self.n) % self._span == 0) & (self.csi == "none" and self._span > 1)

    def _follow(self, last: Array | None, fresh: Array) -> Array:
        """The Gauss-Markov process after `last` or from its stationary law, with a step for each pair in `fresh`."""
        kept = jnp.asarray(self.correlation, jnp.float32)

        def chain() -> Array:
            steps = jnp.sqrt((1 - kept) * (1 + kept)) * fresh
            fades = steps.at[:2].set(fresh[:2] if last is None else kept * last + steps[:2])
            # A prefix sum by doubling. A scan would make XLA transpose the batch, even where this branch is not taken.
            for lag in (2**power for power in range((self._fades - 1).bit_length())):
                fades += kept ** float(lag) * jnp.pad(fades[: -2 * lag], (2 * lag, 0))
            return fades

        return chain() if self._fades == 1 else lax.cond(kept == 0, lambda: fresh, chain)

    def start(self, noise: Noise) -> Fades:
        return Fades(self._follow(None, noise.normal), jnp.int32(0))

    def _shares(self) -> tuple[Array, Array]:
        """Of the fade's power: the direct path's and the scattered part's."""
        k = jnp.asarray(self._k_factor, jnp.float32)
        return k / (k + 1), 1 / (k + 1)

    def condition(self, state: Fades) -> Array:
        direct, scattered = self._shares()
        real_axis = np.tile(np.array([1, 0], np.float32), self._fades)
        return jnp.sqrt(scattered / 2) * state.scatter + jnp.sqrt(direct) * real_axis

    def transmit(self, state: Fades, signal: Signal, noise: Noise) -> tuple[Fades, Reception]:
        # Fused with what surrounds them, the draw and the product are not vectorised, and take twice as long.
        unknown = lax.bitcast_convert_type(jnp.asarray(self.snr_db, jnp.float32), jnp.uint32)
        fades, sent, normal = self.condition(state), self._on_air(signal), noise.normal[: self.reals]
        own = noise._replace(normal=unfused(lambda: normal, unknown))
        heard = unfused(lambda: self._noisy(_times(fades, sent), self.snr_db, own), unknown)
        age = (state.age + 1) % max(1, (self.coherence or 0) // self.n)
        following = self._follow(state.scatter[-2:], noise.normal[self.reals :])
        return Fades(jnp.where(age == 0, following, state.scatter), age), self._receive_in(state, signal, heard)

    def _match(self, raw: Array) -> Matched:
        fades = _complex(raw[self.reals :]).repeat(self._span)
        matched = _reals(fades.conj() * _complex(raw[: self.reals]))
        return Matched(matched, fades.real**2 + fades.imag**2, self._usual_snr_db)

    def _raw_likelihoods(self, output: Array, sent: Array, uses: np.ndarray) -> Array:
        if self.csi != "none":
            return super()._raw_likelihoods(output, sent, uses)
        direct, scattered = self._shares()
        words = jnp.where(uses, _complex(sent), 0).reshape(len(sent), self._fades, self._span)
        noise = 2 * self._variance(self.snr_db)
        energy = (words.real**2 + words.imag**2).sum(-1) / noise
        match = jnp.einsum("wfu,fu->wf", words.conj(), _complex(output).reshape(words.shape[1:]), precision="highest")
        pull = match / noise - jnp.sqrt(direct) * energy
        of_direct = (2 * jnp.sqrt(direct) * pull.real + direct * energy).sum(1)
        return of_direct + log_evidence(jnp.sqrt(scattered) * pull, scattered * energy, self.correlation)

    def _log_tail(self, deviations: Array) -> Array:
        """Craig's form of the Gaussian tail, averaged over the fade."""
        direct, scattered = self._shares()
        nodes = 64
        rate = deviations**2 / 2 / np.sin((np.arange(nodes) + 0.5) * np.pi / 2 / nodes) ** 2
        logs = -direct * rate / (1 + scattered * rate) - jnp.log1p(scattered * rate)
        return jax.nn.logsumexp(logs) - np.log(2 * nodes)

    def _snr_law(self) -> SnrLaw:
        from scipy import stats

        self._require(self.csi != "none", "the receiver does not know the fades")
        self._require(self.correlation < 1, "one fade lasts the whole episode")
        if self.output == "hard":
            fresh = (self.coherence or self.n) == 1 and self.correlation == 0 and self.csi == "receiver"
            self._require(fresh, "hard decisions hide fades that last, or that the sender knows")
        k = self._k_factor
        strength = stats.ncx2(2, 2 * k, scale=1 / (2 * k + 2)) if k else stats.expon()
        grid = np.geomspace(strength.ppf(1e-12), strength.isf(1e-12), 2001)
        chances = strength.pdf(grid) * grid
        return SnrLaw(grid * 10 ** (self.snr_db / 10), chances / chances.sum())

    def capacity(self) -> float:
        shifts_power = self.csi == "both" and self._by_block and self._fades > 1
        self._require(not shifts_power, "the sender can move power among the fades of a slot")
        return super().capacity()


class Rician(Rayleigh):
    """Rayleigh fading plus a direct path of phase 0, with `k_factor` times the scattered power (not in dB).

    The other settings are as for `rayleigh`, and `correlation` is that of the scattered part.

    Capacity: ergodic, as for `rayleigh`.
    """

    name: ClassVar[str] = "rician"
    k_factor: float = traced(default=3.0)

    def __post_init__(self) -> None:
        super().__post_init__()
        self.check("k_factor", checks.real, 0, 1e6)

    @property
    def _k_factor(self) -> Any:
        return self.k_factor
