import dataclasses
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Gate
from effcom.tasks.tracking import chains
from effcom.tasks.tracking.base import counter
from effcom.tasks.tracking.gauss_markov import GaussMarkovTracking
from effcom.tasks.tracking.slotted import World


class FadingPowerControl(GaussMarkovTracking):
    """A sensor (the controller) picks the power at which to update a monitor (the agent) over a fading link.

    The source and the monitor are those of GaussMarkovTracking-v0. Move 0 is silence, and move i sends at `powers[i -
    1]`, which is its energy: price that with `energy_cost`. The fade is a Markov chain with the matrix `fading`, and
    starts from state 0. Before the channel, a packet is lost with probability exp(-`gains[fade]` x power); or give
    any table `losses[fade][i - 1]`.

    The controller also sees `fade`, one-hot. That is this slot's with `csi="instant"`, and the last slot's with
    "late".
    """

    powers: Any = traced(default=(1.0, 2.0, 4.0))
    fading: Any = traced(default=((0.8, 0.2), (0.1, 0.9)))
    gains: Any = traced(default=None)
    losses: Any = traced(default=None)
    csi: str = "instant"
    # Static, so that tables of different shapes never share a wiring.
    shape: tuple[int, int] = dataclasses.field(default=(0, 0), init=False)

    def __post_init__(self) -> None:
        self.check("powers", lambda name, value: chains.table(name, [np.atleast_1d(value)], 1e6)[0])
        if not self.powers.all():
            raise ValueError("each of powers must be above 0: silence is always move 0")
        self.check("fading", chains.stochastic)
        self.check("csi", checks.choice, ("instant", "late"))
        vars(self)["shape"] = len(self.fading), len(self.powers)
        if self.losses is None:
            vars(self)["gains"] = np.geomspace(0.2, 1.5, len(self.fading)) if self.gains is None else self.gains
            self.check("gains", lambda name, value: chains.table(name, [np.atleast_1d(value)], 1e6)[0])
        elif self.gains is None:
            self.check("losses", chains.table, 1)
        else:
            raise ValueError("give `gains` or `losses`, but not both")
        if (shape := self._losses(np).shape) != self.shape:
            raise ValueError(f"gains or losses must cover {self.shape} fades and powers, got {shape}")
        super().__post_init__()

    def _losses(self, library: Any) -> Any:
        return library.exp(-library.outer(self.gains, self.powers)) if self.losses is None else self.losses

    @property
    def choices(self) -> int:
        return self.shape[1]

    @property
    def draws(self) -> Draws:
        return super().draws._replace(uniform=2)

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        return {**super().fields(agent), **({"fade": counter(self.shape[0], 1)} if agent == "controller" else {})}

    def see(self, world: World, agent: str) -> Mapping[str, Array]:
        return {**super().see(world, agent), "fade": world.resource == np.arange(self.shape[0], dtype=np.int32)}

    def first_resource(self, noise: Noise) -> Array:
        return jnp.int32(0)

    def next_resource(self, resource: Array, sent: Any, noise: Noise) -> Array:
        return chains.following(self.fading, resource, noise.uniform[0])

    def access(self, world: World, choice: Array, noise: Noise) -> Gate:
        fade = world.resource if self.csi == "instant" else self.next_resource(world.resource, None, noise)
        level = jnp.maximum(choice - 1, 0)
        clear = noise.uniform[1] >= jnp.asarray(self._losses(jnp))[fade, level]
        return Gate(on=choice > 0, power=jnp.asarray(self.powers, jnp.float32)[level], gain=clear)

    def cuts(self, worlds: World, of_source: bool) -> list[np.ndarray]:
        return [self.fading.cumsum(1)[worlds.resource, :-1], np.unique(self._losses(np))[None]]
