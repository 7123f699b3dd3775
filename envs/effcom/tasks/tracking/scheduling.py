import dataclasses
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Gate, Link
from effcom.tasks.tracking.base import counter, setting
from effcom.tasks.tracking.markov import MarkovTracking
from effcom.tasks.tracking.slotted import World

MAX_SOURCES = 10_000


class SensorScheduling(MarkovTracking):
    """A scheduler (the controller) picks which of many sensors updates a monitor (the agent) in each slot.

    After Kadota and others. Move 0 is silence, and move i sends a fresh sample of source i, counting from 1. Before
    the channel, it gets through with probability `success`: one number, or one for each source. By default those fall
    evenly from 2/3 to 0.1 over the `sources`, of which there are 2, and may be 10,000. Each source is a chain of its
    own, as in MarkovTracking-v0. A packet holds the source's number from 0 and its state. Costs and metrics are means
    over the sources, with `weights` if given, but `peak_aoi` is a mean over all deliveries. `monitor` is "hold-last"
    or "learned".

    The controller sees each source's acknowledged `age`, and its `error`, `changed` and `aoii`. States and estimates
    are shown as numbers here, and not one-hot.
    """

    sources: Any = None
    success: Any = traced(default=None)
    weights: Any = traced(default=None)
    cost: str = setting("aoi")
    order: str = setting("send-first")
    chances: Any = dataclasses.field(default=None, init=False, metadata=traced().metadata)

    monitors: ClassVar = ("hold-last",)

    def __post_init__(self) -> None:
        listed = [np.size(value) for value in (self.success, self.weights) if np.ndim(value)]
        vars(self)["sources"] = (*listed, 2)[0] if self.sources is None else self.sources
        self.check("sources", checks.integer, 1, MAX_SOURCES)
        for name, rule in (("success", checks.probability), ("weights", lambda n, x: checks.real(n, x, 0, 1e6))):
            if (value := getattr(self, name)) is not None:
                if np.shape(value) not in ((), (self.sources,)):
                    raise ValueError(f"{name} is one number, or one for each of {self.sources} sources, got {value!r}")
                vars(self)[name] = np.array([rule(name, x) for x in value]) if np.ndim(value) else rule(name, value)
        spread = np.linspace(2 / 3, 0.1, self.sources)
        vars(self)["chances"] = spread if self.success is None else self.success * np.ones_like(spread)
        self.check("sampling", checks.choice, ("on-send",))
        super().__post_init__()

    @property
    def choices(self) -> int:
        return self.sources

    @property
    def stamped(self) -> bool:
        return False

    @property
    def estimates(self) -> spaces.Space:
        return spaces.MultiDiscrete([self.size] * self.choices)

    @property
    def estimate_box(self) -> spaces.Box:
        return counter(self.choices, self.size - 1)

    def features(self, value: Array) -> Array:
        return value

    def payload(self, link: Link) -> spaces.Space:
        return spaces.MultiDiscrete([self.choices, self.size])

    @property
    def draws(self) -> Draws:
        return Draws(uniform=self.choices + 1)

    def origin(self) -> Array:
        return jnp.zeros(self.choices, jnp.int32)

    def source_fields(self) -> dict[str, spaces.Box]:
        return ({} if self.ideal else {"source": self.estimate_box}) | {"error": counter(self.choices, 1)}

    def source_view(self, world: World, believed: Array) -> dict[str, Array]:
        return {"source": world.source, "error": world.source != believed}

    def access(self, world: World, choice: Array, noise: Noise) -> Gate:
        return Gate(on=choice > 0, gain=noise.uniform[-1] < jnp.asarray(self.chances)[choice - 1])

    def addressed(self, choice: Array) -> Array:
        return choice == np.arange(1, self.choices + 1, dtype=np.int32)

    def packet(self, value: Array, choice: Array) -> tuple[Array, Array]:
        index = jnp.maximum(choice - 1, 0)
        return jnp.stack([index, value[index]]), value[index]

    def pooled(self, figure: Array) -> Array:
        return (figure.astype(jnp.float32) * (1 if self.weights is None else self.weights)).mean()

    def cuts(self, worlds: World, of_source: bool) -> list[np.ndarray]:
        return [*super().cuts(worlds, of_source), np.unique(self.chances)[None]]
