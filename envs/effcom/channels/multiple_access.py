"""Channels that several senders share. Their capacity is the sum over the senders."""

import math
from typing import Any, ClassVar

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.channels import rates
from effcom.channels.base import MAX_USES, Channel, Reception, Signal
from effcom.channels.gaussian import Gaussian
from effcom.channels.modulation import ALL_INPUTS
from effcom.channels.packets import Packets, only_if
from effcom.channels.wrapping import PAYLOAD
from effcom.noise import Noise
from effcom.settings import traced

MAX_SENDERS = 2**16


class _Counted:
    """For channels on which signals add up. `senders`, if it is given, must be the true number."""

    senders: int | None

    def _check_count(self) -> None:
        if self.senders is not None:
            vars(self)["senders"] = checks.integer("senders", self.senders, 1, MAX_SENDERS)

    def _check_signal(self, signal: Signal) -> None:
        if self.senders not in (None, len(signal.message)):
            raise ValueError(f"the channel has senders={self.senders}, but {len(signal.message)} use it")

    def _count(self) -> int:
        if self.senders is None:
            raise checks.Unsupported(f"the sum capacity of {self} depends on the number of senders: set `senders`")
        return self.senders

    def likelihoods(self, output: Array, words: Array, uses: np.ndarray) -> Array:
        raise checks.Unsupported(f"{self} adds up several senders' words, so one word alone has no likelihood")


class BinaryAdder(_Counted, Channel):
    """Gives, for each of `n` uses, how many senders sent a 1, without noise and with silence as 0s.

    Capacity: the entropy of the number of heads in `senders` fair coins (1.5 for two), as a sum over the senders.
    """

    name: ClassVar[str] = "adder"
    n: int = 1
    senders: int | None = None

    def __post_init__(self) -> None:
        self.check("n", checks.integer, 1, MAX_USES)
        self._check_count()

    @property
    def input_space(self) -> spaces.Space:
        return spaces.MultiBinary(self.n)

    @property
    def fields(self) -> dict[str, spaces.Box]:
        return {"heard": spaces.Box(0, self.senders or np.inf, (self.n,))}

    @property
    def traits(self) -> frozenset[str]:
        return frozenset({"idle", "multiple-access"})

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        self._check_signal(signal)
        ones = (signal.message != 0) & signal.on[:, None]
        return state, Reception(ones.sum(0, dtype=jnp.float32), arrived=True, delivered=signal.on)

    def capacity(self) -> float:
        from scipy import stats

        return float(stats.binom(self._count(), 0.5).entropy()) / math.log(2)


class GaussianMultipleAccess(_Counted, Gaussian):
    """Adds up all senders' `n` symbols and Gaussian noise, with `snr_db` and `power` for each sender alone.

    `input` is any of those of `awgn` or `complex_awgn`; "bpsk" is real.

    Capacity: log2(1 + `senders` * SNR) / 2 as a sum over the senders, and twice that for complex input; not known for
    bits or under "peak".
    """

    name: ClassVar[str] = "gaussian_mac"
    inputs: ClassVar[tuple[str, ...]] = ALL_INPUTS
    output = "raw"
    n: int = 1
    snr_db: float = traced(default=10.0)
    input: str = "real"
    power: str | None = None
    senders: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._check_count()

    @property
    def traits(self) -> frozenset[str]:
        return super().traits | {"multiple-access"}

    def _on_air(self, signal: Signal) -> Array:
        self._check_signal(signal)
        return jax.vmap(super()._on_air, (Signal(0, 0, 0, None),))(signal).sum(0)  # type: ignore[arg-type]

    def _snr_law(self) -> rates.SnrLaw:
        if not self._is_analog:
            raise checks.Unsupported(f"the sum capacity of {self} is known only for real and complex input")
        return rates.SnrLaw.constant(self._count() * 10 ** (self.snr_db / 10))


class Collision(Packets):
    """Sends a message over `channel` if exactly one sender talks, and otherwise delivers nothing.

    A collision cannot be told from silence, and a packet does not name its sender. By default a message is the task's
    payload.

    Capacity: that of `channel`, as a sum over any number of senders who take turns.
    """

    name: ClassVar[str] = "collision"
    channel: Channel = traced(default=PAYLOAD)

    def __post_init__(self) -> None:
        super().__post_init__()
        if "multiple-access" in self.channel.traits:
            raise ValueError(f"collision takes a channel for one sender, got {self.channel}")
        if "delay" in self.channel.traits:
            raise ValueError("packets collide when they are sent, so put the delay outside: delay(channel=collision())")

    @property
    def traits(self) -> frozenset[str]:
        return super().traits | {"multiple-access"}

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        alone, sender = signal.on.sum() == 1, signal.on.argmax()
        state, packet = self.pack(state, Signal(signal.message[sender], alone, signal.gain[sender], signal.time), noise)
        return state, only_if(alone, packet._replace(delivered=packet.delivered & signal.on))

    def capacity(self) -> float:
        if "average-power" in self.traits:
            raise checks.Unsupported(f"the sum capacity of {self} is not known: senders can save power for their turns")
        return self.channel.capacity()
