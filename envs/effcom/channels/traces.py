"""Replay of measurements, one value a slot."""

import dataclasses
import hashlib
import os
from typing import Any, ClassVar, Self

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.channels.base import Channel, Reception, Signal, fits_a_spec
from effcom.channels.gaussian import SNR_DB_RANGE, Matched
from effcom.channels.modulation import ALL_INPUTS
from effcom.channels.packets import Packets
from effcom.channels.rates import SnrLaw
from effcom.channels.trace_files import Quantity, read_column
from effcom.channels.varying import Varying
from effcom.channels.wrapping import PAYLOAD, joined, split
from effcom.noise import Draws, Noise, below
from effcom.settings import traced


class _Trace(Channel):
    """Its fields come first in each trace channel. The state holds the number of the next slot's value."""

    quantity: ClassVar[Quantity]
    path: Any = None
    column: str | int | None = None
    start_at: str | int = "random"
    values: Any = traced(default=None)
    checksum: str | None = None  # of a file's values, so that a repr never stands for other measurements

    def _load(self) -> None:
        if not isinstance(self.path, str | os.PathLike | None) and self.values is None:
            vars(self).update(path=None, values=self.path)
        if (self.path is None) == (self.values is None):
            raise ValueError(f"{self.name} takes either the path of a CSV file or a sequence of values")
        values = self._listed() if self.path is None else self._read()
        values.flags.writeable = False
        vars(self)["values"] = values
        if isinstance(self.start_at, str):
            self.check("start_at", checks.choice, ("random",))
        else:
            self.check("start_at", checks.integer, 0, len(values) - 1)

    def _listed(self) -> np.ndarray:
        if self.column is not None or self.checksum is not None:
            raise ValueError("column and checksum apply to a file, not to a sequence of values")
        values, (_, low, high, *_) = np.array(self.values), self.quantity
        if values.ndim != 1 or not values.size or values.dtype.kind not in "biuf":
            raise ValueError(f"values must be a flat sequence of one or more numbers, got {self.values!r:.80}")
        for index in np.flatnonzero(~((low <= values) & (values <= high))):
            raise ValueError(f"values must be numbers from {low:g} to {high:g}, got {values[index]} at index {index}")
        return fits_a_spec("values", values.astype(float), "save them as a CSV file and give its path")

    def _read(self) -> np.ndarray:
        if not isinstance(self.column, str | None):
            self.check("column", checks.integer, 0, 2**16)
        vars(self)["path"] = os.fspath(self.path)
        values = read_column(self.path, self.column, self.quantity)
        checksum = hashlib.sha256(values.astype("<f8").tobytes()).hexdigest()[:12]
        if self.checksum not in (None, checksum):
            raise ValueError(
                f"the values in {self.path} have changed: their checksum is {checksum!r}, not {self.checksum!r}. "
                "Restore the file, or leave out `checksum` to use the new values"
            )
        vars(self)["checksum"] = checksum
        return values

    def settings(self) -> dict[str, Any]:
        return super().settings() | ({} if self.path is None else {"values": None})

    def replace(self, **changes: Any) -> Self:
        outdated = {"path": ("values", "checksum"), "values": ("path", "column", "checksum"), "column": ("checksum",)}
        return super().replace(**{stale: None for name in changes for stale in outdated.get(name, ())} | changes)

    def _first_place(self, uniform: Array) -> Array:
        return below(uniform, len(self.values)) if self.start_at == "random" else jnp.int32(self.start_at)

    def _value(self, place: Array) -> Array:
        return jnp.asarray(self.values, jnp.float32)[place]

    def _after(self, place: Array) -> Array:
        return (place + 1) % len(self.values)


class LossTrace(_Trace, Packets):
    """Loses packets as a measured trace did: each slot's value is 1 for lost, 0 for received, or a chance of loss.

    `path` is a CSV file, of which `column` is read, or the `values` themselves. An episode starts at the value
    numbered `start_at`, by default at a random one, and wraps around. `checksum` pins a file's values. Packets that
    get through cross `channel`, and by default are the task's payload.

    Capacity: 1 minus the mean loss, times that of `channel`, if that has no memory.
    """

    name: ClassVar[str] = "loss_trace"
    quantity: ClassVar[Quantity] = Quantity("loss", 0, 1, {"%": -2}, {"true": 1.0, "false": 0.0})
    channel: Channel = traced(default=PAYLOAD)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._load()

    @property
    def draws(self) -> Draws:
        return joined(self.channel.draws, Draws(uniform=1))

    @property
    def start_draws(self) -> Draws:
        return joined(self.channel.start_draws, Draws(uniform=1))

    @property
    def traits(self) -> frozenset[str]:
        return super().traits | {"memory"}

    def start(self, noise: Noise) -> Any:
        inner, own = split(noise, self.channel.start_draws)
        return self.channel.start(inner), self._first_place(own.uniform[0])

    def tell(self, state: Any) -> Array:
        return self.channel.tell(state[0])

    def transmit(self, state: Any, signal: Signal, noise: Noise) -> tuple[Any, Reception]:
        inner, place = state
        inner, packet = self.pack_or_lose(inner, signal, noise, self._value(place))
        return (inner, self._after(place)), packet

    def capacity(self) -> float:
        return self._capacity_after(float(np.mean(self.values)))


class SnrTrace(_Trace, Varying):
    """Adds Gaussian noise to `n` symbols at a measured SNR: each slot's value, in dB, plus `offset_db`.

    `path`, `column`, `start_at`, `values` and `checksum` are as for `loss_trace`. `input` is any of those of `awgn`
    or `complex_awgn` ("bpsk" is real), with `power` and `output` as there. `csi` says who knows the SNR: "none", the
    "receiver", or "both".

    Capacity: the mean over the trace, with water-filling if `csi="both"` and `power="average"`; not known with
    `csi="none"` or hard output.
    """

    name: ClassVar[str] = "snr_trace"
    inputs: ClassVar[tuple[str, ...]] = ALL_INPUTS
    quantity: ClassVar[Quantity] = Quantity("snr_db", *SNR_DB_RANGE, {"db": 0}, {})
    n: int = 1
    offset_db: float = traced(default=0.0)
    input: str = "real"
    power: str | None = None
    output: str = "raw"
    csi: str = "receiver"
    _mean_noise_db: float = dataclasses.field(default=0.0, init=False, metadata={"traced": True})

    def __post_init__(self) -> None:
        super().__post_init__()
        self._load()
        low, high = SNR_DB_RANGE
        self.check("offset_db", checks.real, low - self.values.min(), high - self.values.max())
        vars(self)["_mean_noise_db"] = float(10 * np.log10(np.mean(10 ** (-self.values / 10))))

    @property
    def _condition_fields(self) -> dict[str, spaces.Box]:
        return {"snr_db": spaces.Box(*SNR_DB_RANGE, (1,))}

    @property
    def start_draws(self) -> Draws:
        return Draws(uniform=1)

    @property
    def _usual_snr_db(self) -> Any:
        return self.nominal.offset_db - self._mean_noise_db

    def start(self, noise: Noise) -> Array:
        return self._first_place(noise.uniform[0])

    def condition(self, state: Array) -> Array:
        return jnp.clip(self._value(state) + self.offset_db, *SNR_DB_RANGE).astype(jnp.float32)[None]

    def transmit(self, state: Array, signal: Signal, noise: Noise) -> tuple[Array, Reception]:
        heard = self._noisy(self._on_air(signal), self.condition(state)[0], noise)
        return self._after(state), self._receive_in(state, signal, heard)

    def _match(self, raw: Array) -> Matched:
        return super()._match(raw) if self.csi == "none" else Matched(raw[:-1], 1.0, raw[-1])

    def _snr_law(self) -> SnrLaw:
        self._require(self.csi != "none" and self.output != "hard", "the receiver is not shown the SNR")
        snrs_db, counts = np.unique(self.values, return_counts=True)
        return SnrLaw(10 ** ((snrs_db + self.offset_db) / 10), counts / counts.sum())
