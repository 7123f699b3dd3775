"""Tracking a Wiener process in continuous time. A slot runs from one event to the next."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.task import Gate, Link, Outcome, Report
from effcom.tasks.tracking import ages
from effcom.tasks.tracking.base import AGE_METRICS, LARGEST, LINK, Tracking, counter, number, setting

REAL = spaces.Box(-LARGEST, LARGEST, (1,))
ENDLESS = spaces.Box(0, float("inf"), (1,))


class World(NamedTuple):
    source: Array  # f32[]
    leaving: Array  # bool[]: a packet has just been served, and goes over the link in this slot
    value: Array  # f32[]: the sample in the newest packet that has left, or is leaving
    value_age: Array  # f32[]
    age: Array  # f32[]: of the last sample that got through
    peak: Array  # f32[]: the last peak of that age
    estimate: Array  # f32[1]: the monitor's last move
    system: Any  # a queue, a battery or a count of events


class Passage(NamedTuple):
    """What happens from one event to the next."""

    duration: Array
    source: Array  # where the source ends
    squared: Array  # the expected integral of the squared error, given the points of the path that were drawn
    system: Any
    leaving: Any
    value: Array
    value_age: Array  # at the end
    sampled: Any
    stalled: Any = False
    metrics: Mapping[str, Array] = {}


class Continuous(Tracking):
    """Subclasses define the controller's `control`, `first_system` and `advance`."""

    sigma: float = number(1.0)
    max_steps: int = setting(1000)

    event_driven: ClassVar = True

    def __post_init__(self) -> None:
        self.check("sigma", checks.real, 1e-6, 1e3)
        super().__post_init__()

    @property
    def control(self) -> spaces.Space:
        raise NotImplementedError

    def first_system(self, noise: Noise) -> Any:
        raise NotImplementedError

    def advance(self, world: World, control: Array, estimate: Array, noise: Noise) -> Passage:
        raise NotImplementedError

    @property
    def costs(self) -> tuple[str, ...]:
        return (*AGE_METRICS, "squared")

    @property
    def links(self) -> tuple[Link, ...]:
        return (Link(LINK, ("controller",), ("agent",), gated=True, written=self.ideal),)

    @property
    def moves(self) -> Mapping[str, spaces.Space]:
        return {"controller": self.control, "agent": self.estimates}

    @property
    def start_draws(self) -> Draws:
        return Draws(uniform=1)

    def check_input(self, link: Link, space: spaces.Space) -> None:
        if "delay" in self.channel_traits:
            raise ValueError("a channel's delay counts slots, which are events here: use the task's `service` instead")
        if "idle" not in self.channel_traits:
            raise ValueError(
                "this task is silent between packets, but its channel has no idle symbol: "
                "send it in packets, as in packet(loss=0, channel=bsc(n=7))"
            )

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        if agent == "agent":
            return {"estimate": REAL}
        return {"age": ENDLESS, "error": REAL} | ({} if self.ideal else {"source": REAL, "leaving": counter(1, 1)})

    def see(self, world: World, agent: str) -> Mapping[str, Array]:
        if agent == "agent":
            return {"estimate": world.estimate}
        error = world.source - world.value
        return {"age": world.value_age, "error": error, "source": world.value, "leaving": world.leaving}

    def start(self, noise: Noise) -> World:
        zero = jnp.float32(0)
        return World(zero, jnp.bool_(False), zero, zero, zero, zero, zero[None], self.first_system(noise))

    def gate(self, world: World, link: Link, moves: Any, reports: Any, noise: Noise) -> Gate:
        return Gate(on=world.leaving, message=world.value[None])

    def drift(self, start: Array, estimate: Array, duration: Array, normal: Array) -> tuple[Array, Array]:
        """Where the source is after a fixed time, and the squared error's integral over the Brownian bridge."""
        end = start + self.sigma * jnp.sqrt(duration) * normal
        first, last = start - estimate, end - estimate
        return end, duration * ((first * first + first * last + last * last) / 3 + self.sigma**2 * duration / 6)

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        report, estimate = reports[LINK], moves["agent"]
        got = report.delivered[0, 0]
        age, peak = jnp.where(got, world.value_age, world.age), jnp.where(got, world.age, world.peak)
        passage = self.advance(world, moves["controller"], estimate[0], noise)
        duration = passage.duration
        area = duration * (age + duration / 2)
        metrics = {
            "aoi": area,
            "peak_aoi": got * jnp.maximum(peak, 1e-30),  # 0 would say that there was no peak
            "nonlinear_aoi": ages.integral(self.age_penalty, self.age_scale, age, duration),
            "voi": self.sigma**2 * area,
            "squared": passage.squared,
            "send_rate": report.sent[0],
            "sample_rate": passage.sampled,
            "energy": report.energy[0],
            **passage.metrics,
        }
        below = jnp.clip(peak - age, 0, duration)  # the time for which the last peak is the larger
        cost = area + below * (peak - age - below / 2) if self.cost == "peak_aoi" else metrics[self.cost]
        following = World(
            source=passage.source,
            leaving=passage.leaving,
            value=passage.value,
            value_age=passage.value_age,
            age=age + duration,
            peak=peak,
            estimate=estimate,
            system=passage.system,
        )
        reward = -cost - self.sample_cost * passage.sampled
        return Outcome(following, reward, metrics=metrics, duration=duration, truncated=passage.stalled)

    def charted(self, before: World, after: World) -> list[Array]:
        return [after.source, after.estimate[0], after.age]
