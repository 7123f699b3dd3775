from collections.abc import Mapping
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Gate, Task
from effcom.tasks.tracking import continuous
from effcom.tasks.tracking.base import counter, setting
from effcom.tasks.tracking.continuous import Continuous, Passage
from effcom.tasks.tracking.markov import MarkovTracking
from effcom.tasks.tracking.slotted import World

MAX_BATTERY = 10**6
_TIMES = ("slotted", "continuous")


class EnergyHarvesting(MarkovTracking):
    """A sensor (the controller) that lives on harvested energy keeps a monitor (the agent) up to date.

    Each packet takes one unit from a `battery` of this size, which starts empty. With an empty battery nothing is
    sent, and energy that does not fit is lost. The controller also sees the `charge`.

    With `time="slotted"`, a unit arrives after each slot with probability `harvest`. The source and the monitor are
    those of MarkovTracking-v0.

    With `time="continuous"`, units arrive as a Poisson process of rate `harvest`; that and `battery` are then 1 by
    default. The source is a Wiener process, as in WienerSampling-v0, and packets take no time. A step ends when a
    unit arrives or a packet is sent. The move is how long to wait, up to `max_wait`, before sending, and a unit that
    arrives first brings a new move.
    """

    time: str = "slotted"
    battery: int = 5
    harvest: float = traced(default=0.2)
    cost: str = setting("aoi")

    needs_silence: ClassVar = True

    def __post_init__(self) -> None:
        self.check("time", checks.choice, ("slotted",))
        self.check("battery", checks.integer, 1, MAX_BATTERY)
        self.check("harvest", checks.probability)
        super().__post_init__()

    @classmethod
    def variant(cls, settings: Mapping[str, Any]) -> type[Task]:
        return cls if checks.choice("time", settings.get("time", "slotted"), _TIMES) == "slotted" else HarvestingInTime

    @property
    def draws(self) -> Draws:
        return Draws(uniform=2)

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        return {**super().fields(agent), **({"charge": counter(1, self.battery)} if agent == "controller" else {})}

    def see(self, world: World, agent: str) -> Mapping[str, Array]:
        return {**super().see(world, agent), "charge": world.resource}

    def first_resource(self, noise: Noise) -> Array:
        return (noise.uniform[1] < self.harvest).astype(jnp.int32)

    def next_resource(self, resource: Array, sent: Array, noise: Noise) -> Array:
        return jnp.minimum(resource - sent + self.first_resource(noise), self.battery)

    def access(self, world: World, choice: Any, noise: Noise) -> Gate:
        return Gate(on=world.resource > 0)

    def cuts(self, worlds: World, of_source: bool) -> list[np.ndarray]:
        return [*super().cuts(worlds, of_source), np.array([[self.harvest]])]


class HarvestingInTime(Continuous):
    __doc__ = EnergyHarvesting.__doc__

    time: str = "continuous"
    battery: int = 1
    harvest: float = traced(default=1.0)
    max_wait: float = 100.0

    def __post_init__(self) -> None:
        self.check("time", checks.choice, ("continuous",))
        self.check("battery", checks.integer, 1, MAX_BATTERY)
        self.check("harvest", checks.real, 1e-6, 1e3)
        self.check("max_wait", checks.real, 1e-3, 1e6)
        super().__post_init__()

    @property
    def control(self) -> spaces.Space:
        return spaces.Box(0, self.max_wait, (1,))

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1, normal=1)

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        return {**super().fields(agent), **({"charge": counter(1, self.battery)} if agent == "controller" else {})}

    def see(self, world: continuous.World, agent: str) -> Mapping[str, Array]:
        return {**super().see(world, agent), "charge": world.system}

    def first_system(self, noise: Noise) -> Array:
        return jnp.int32(0)

    def advance(self, world: continuous.World, control: Array, estimate: Array, noise: Noise) -> Passage:
        until_energy = -jnp.log(noise.uniform[0]) / self.harvest  # it has no memory, so it is drawn afresh
        sends = (world.system > 0) & (control[0] <= until_energy)
        duration = jnp.where(sends, control[0], until_energy)
        source, squared = self.drift(world.source, estimate, duration, noise.normal[0])
        charge = jnp.where(sends, world.system - 1, jnp.minimum(world.system + 1, self.battery))
        value, age = jnp.where(sends, source, world.value), jnp.where(sends, 0, world.value_age + duration)
        return Passage(duration, source, squared, charge, sends, value, age, sends)
