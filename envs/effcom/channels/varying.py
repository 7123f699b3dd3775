"""Gaussian channels whose quality changes, and who knows of it."""

from typing import Any

import jax.numpy as jnp
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.channels.base import Reception, Signal
from effcom.channels.gaussian import Gaussian


class _Knowledge:
    csi: str


class Varying(_Knowledge, Gaussian):
    """`csi` says who is told the `condition`: "none", the "receiver", or "both", the sender before it sends."""

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.csi is None:  # as a spec reads the bare word
            vars(self)["csi"] = "none"
        self.check("csi", checks.choice, ("none", "receiver", "both"))
        if self.csi == "none" and self.output != "raw":
            raise ValueError(f'output="{self.output}" needs the channel state: use csi="receiver" or output="raw"')

    @property
    def _condition_fields(self) -> dict[str, spaces.Box]:
        raise NotImplementedError

    def condition(self, state: Any) -> Array:
        """What the next message will meet, flat."""
        raise NotImplementedError

    @property
    def _known_fields(self) -> dict[str, spaces.Box]:
        return {} if self.csi == "none" else self._condition_fields

    @property
    def sender_fields(self) -> dict[str, spaces.Box]:
        return {f"next_{name}": box for name, box in self._condition_fields.items() if self.csi == "both"}

    @property
    def traits(self) -> frozenset[str]:
        return super().traits | {"memory"}

    def tell(self, state: Any) -> Array:
        return self.condition(state) if self.csi == "both" else super().tell(state)

    def _receive_in(self, state: Any, signal: Signal, heard: Array) -> Reception:
        return self._receive(signal, heard if self.csi == "none" else jnp.concatenate([heard, self.condition(state)]))

    def _adapts_power(self) -> bool:
        return self.csi == "both" and self.power == "average"

    def _require(self, holds: bool, otherwise: str) -> None:
        if not holds:
            raise checks.Unsupported(f"the capacity of {self} is not known, since {otherwise}")
