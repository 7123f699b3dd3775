import dataclasses
import functools
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.tasks.tracking import chains
from effcom.tasks.tracking.base import counter, setting
from effcom.tasks.tracking.slotted import Slotted, World


def _derived() -> Any:
    return dataclasses.field(default=None, init=False, metadata=traced().metadata)


class MarkovTracking(Slotted):
    """A sensor (the controller) keeps a monitor (the agent) told of the state of a Markov chain.

    The source has `states` states, and moves to each other one with probability `p`; or it follows any `transition`
    matrix, of up to 256 states. `absolute` and `squared` take states as their numbers. `actuation[x][y]` is the cost of
    acting on the estimate y when the state is x, and adds the metric `actuation`. `monitor` is "hold-last", "map"
    (the likeliest state, given the last sample and its age up to 4,096) or "learned".

    The controller sees `source` and the acknowledged `estimate`, each one-hot, and `error`: whether they differ.
    With the monitor "map" it also sees the sample behind that estimate, as `held`.
    """

    states: int | None = None
    p: Any = traced(default=None)
    transition: Any = traced(default=None)
    actuation: Any = traced(default=None)
    cost: str = setting("error")
    size: int = dataclasses.field(default=0, init=False)
    guesses: Any = _derived()  # [ages, states]: the estimate from a sample, where the monitor is "map"
    doubts: Any = _derived()  # f32[ages]: the chance that an estimate of this age is wrong

    monitors: ClassVar[tuple[str, ...]] = ("hold-last", "map")

    def __post_init__(self) -> None:
        if self.states is not None:
            self.check("states", checks.integer, 2, chains.MAX_STATES)
        if self.transition is None:
            vars(self)["size"] = self.states or 3
            vars(self)["p"] = min(0.1, 0.5 / (self.size - 1)) if self.p is None else self.p
            self.check("p", checks.probability)
            self.check("p", checks.real, 0, 1 / (self.size - 1))
        else:
            self.check("transition", chains.stochastic)
            vars(self)["size"] = len(self.transition)
            if self.p is not None or self.states not in (None, self.size):
                raise ValueError("give `transition`, or `states` and `p`, but not both")
        if self.actuation is not None:
            self.check("actuation", chains.square, self.size)
        elif self.cost == "actuation":
            raise ValueError('cost="actuation" needs the matrix `actuation`')
        super().__post_init__()
        if self.monitor == "map" or self.transition is not None:
            guesses, doubts = chains.predictions(self.matrix, hold=self.monitor != "map")
            vars(self).update(guesses=guesses if self.monitor == "map" else None, doubts=doubts)

    @functools.cached_property
    def matrix(self) -> np.ndarray:
        if self.transition is not None:
            return np.asarray(self.transition, float)
        return self.p + (1 - self.size * self.p) * np.eye(self.size)

    @property
    def costs(self) -> tuple[str, ...]:
        return super().costs + ("actuation",) * (self.actuation is not None)

    @property
    def floor(self) -> str:  # type: ignore[override]
        return "silent" if self.cost in (*self.distortion_names, "actuation") else super().floor

    @property
    def estimates(self) -> spaces.Space:
        return spaces.Discrete(self.size)

    @property
    def draws(self) -> Draws:
        return Draws(uniform=1)

    @property
    def start_draws(self) -> Draws:
        return self.draws

    def origin(self) -> Array:
        return jnp.int32(0)

    def move(self, source: Array, noise: Noise) -> Array:
        uniform = noise.uniform[: source.size].reshape(source.shape)
        if self.transition is not None:
            return chains.following(self.transition, source, uniform)
        jump = jnp.minimum(uniform / jnp.maximum(self.p, 1e-30) + 1, self.size).astype(jnp.int32)  # `size` is to stay
        return jnp.where(source + jump >= self.size, source + jump - self.size, source + jump)

    def predict(self, value: Array, age: Any) -> Array:
        if self.guesses is None:
            return value
        return jnp.asarray(self.guesses)[jnp.minimum(age, len(self.guesses) - 1), value].astype(jnp.int32)

    def distortions(self, value: Array, estimate: Array) -> dict[str, Array]:
        gap = jnp.abs(value - estimate)
        figures = {"error": gap > 0, "absolute": gap, "squared": gap * gap}
        return figures | ({} if self.actuation is None else {"actuation": jnp.asarray(self.actuation)[value, estimate]})

    def value_of_information(self, age: Array) -> Array:
        if self.doubts is not None:
            return jnp.asarray(self.doubts)[jnp.minimum(age, len(self.doubts) - 1)]
        return (1 - 1 / self.size) * chains.one_minus_power(self.size * self.p, age)

    def source_fields(self) -> dict[str, spaces.Box]:
        names = ["source", "estimate"] + ["held"] * (self.monitor == "map")
        return dict.fromkeys(names, self.estimate_box) | {"error": counter(1, 1)}

    def source_view(self, world: World, believed: Array) -> dict[str, Array]:
        values = {"source": world.source, "estimate": believed, "held": world.believed.value}
        return {name: self.features(value) for name, value in values.items()} | {"error": world.source != believed}

    def cuts(self, worlds: World, of_source: bool) -> list[np.ndarray]:
        sources = np.reshape(worlds.source, (len(worlds.clock), -1)).T
        if not of_source:
            return [np.zeros((1, 0))] * len(sources)
        if self.transition is None:
            return [np.arange(1, self.size)[None] * self.p] * len(sources)
        return [self.matrix.cumsum(1)[own, :-1] for own in sources]

    def recentred(self, world: World, cap: Array) -> World:
        def kept(value: Array) -> Array:
            return value * (cap > 0)

        return world._replace(
            source=kept(world.source),
            estimate=kept(world.estimate),
            stored=world.stored and world.stored._replace(value=kept(world.stored.value)),
            believed=world.believed._replace(value=kept(world.believed.value)),
        )
