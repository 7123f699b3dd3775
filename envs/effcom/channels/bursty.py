from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array, lax

from effcom import checks
from effcom.channels.base import MAX_USES, Channel, Letters, Reception, Signal
from effcom.channels.binary import binary_entropy, flip_bits, flip_letters
from effcom.noise import Draws, Noise
from effcom.settings import traced


class GilbertElliott(Channel):
    """Flips bits in bursts: with probability `p_good` in the good state and `p_bad` in the bad one.

    After each of the `n` uses the state turns bad with probability `to_bad`, or good with probability `to_good`. It
    carries over between slots, starts from its stationary law, and is known to nobody.

    Capacity: 1 minus the entropy rate of the flips (Mushkin and Bar-David, 1989).
    """

    name: ClassVar[str] = "gilbert_elliott"
    n: int = 1
    p_good: float = traced(default=0.01)
    p_bad: float = traced(default=0.3)
    to_bad: float = traced(default=0.05)
    to_good: float = traced(default=0.2)

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        for name in ("p_good", "p_bad", "to_bad", "to_good"):
            self.check(name, checks.probability)
        if isinstance(self.to_bad + self.to_good, float) and self.to_bad + self.to_good == 0:
            raise ValueError("to_bad and to_good cannot both be 0: the state would have no stationary law")

    @property
    def input_space(self) -> spaces.Space:
        return spaces.MultiBinary(self.n)

    @property
    def draws(self) -> Draws:
        return Draws(uniform=2 * self.n)

    @property
    def start_draws(self) -> Draws:
        return Draws(uniform=1)

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"ack", "memory"})

    @property
    def bad_share(self) -> float:
        return self.to_bad / (self.to_bad + self.to_good)

    def start(self, noise: Noise) -> Array:
        return noise.uniform[0] < self.bad_share

    def transmit(self, state: Array, signal: Signal, noise: Noise) -> tuple[Array, Reception]:
        def use(bad: Array, uniform: Array) -> tuple[Array, Array]:
            return jnp.where(bad, uniform >= self.to_good, uniform < self.to_bad), bad

        state, bad = lax.scan(use, state, noise.uniform[self.n :], unroll=8)
        flips = noise.uniform[: self.n] < jnp.where(bad, self.p_bad, self.p_good)
        return state, flip_bits(signal, flips)

    def letters(self) -> Letters:
        return flip_letters(self._flip_chance(self.bad_share))

    def _flip_chance(self, bad: Any) -> Any:
        return bad * self.p_bad + (1 - bad) * self.p_good

    def capacity(self) -> float:
        """From the stationary law of the belief that the state is bad, on a grid; good to about 1e-6."""
        from scipy import sparse
        from scipy.sparse.linalg import spsolve

        if self.to_bad == 0 or self.to_good == 0:
            return float(1 - binary_entropy(self._flip_chance(self.bad_share)))
        # The grid is even in log-odds, since beliefs gather near 0 and 1 when the state changes rarely.
        belief = np.concatenate([[0], 1 / (1 + np.exp(np.linspace(20, -20, 8001))), [1]])
        size, flip = len(belief), self._flip_chance(belief)
        moves = sparse.csc_array((size, size))
        for chance, if_bad in ((flip, self.p_bad), (1 - flip, 1 - self.p_bad)):
            bad = belief * if_bad / np.maximum(chance, 1e-300)
            place = np.interp(bad * (1 - self.to_good) + (1 - bad) * self.to_bad, belief, np.arange(size))
            lower = np.minimum(place.astype(int), size - 2)
            for cell, share in ((lower, lower + 1 - place), (lower + 1, place - lower)):
                moves += sparse.csc_array((chance * share, (cell, np.arange(size))), (size, size))
        # A rare restart from the prior makes the stationary law unique, even for a periodic state.
        restart = np.zeros(size)
        restart[np.searchsorted(belief, self.bad_share)] = 1
        law = spsolve(sparse.eye_array(size, format="csc") - (1 - 1e-12) * moves, restart)
        return float(1 - law @ binary_entropy(flip) / law.sum())
