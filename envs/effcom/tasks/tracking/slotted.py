"""Tracking in slots. The rules work entry by entry, so they serve one source or many."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks, symbols
from effcom.noise import Noise
from effcom.task import Gate, Link, Outcome, Report
from effcom.tasks.tracking.base import AGE_METRICS, LARGEST, LINK, Tracking, counter, setting


class Sample(NamedTuple):
    value: Array
    age: Array  # i32: moves of the source since it was taken


class World(NamedTuple):
    source: Any
    changed: Array  # bool: the source's last move
    stored: Sample | None  # the last sample taken, where sampling is a decision of its own
    believed: Sample  # what the controller takes the monitor to hold
    believed_aoii: Array  # i32
    age: Array  # i32: of the last sample that got through
    aoii: Array  # i32
    peak: Array | None  # i32: the last peak of the age, where that is the cost
    estimate: Array  # the monitor's last move
    quiet: Array  # i32[]: slots since anything arrived
    clock: Array  # i32[]
    resource: Any  # a fade, a battery or nothing


class Slotted(Tracking):
    """Subclasses define the source: `origin`, `move`, `distortions` and `value_of_information`."""

    order: str = setting("move-first")
    sampling: str = setting("on-send")

    distortion_names: ClassVar[tuple[str, ...]] = ("error", "absolute", "squared")
    needs_silence: ClassVar[bool] = False

    def __post_init__(self) -> None:
        self.check("order", checks.choice, ("move-first", "send-first"))
        self.check("sampling", checks.choice, ("on-send", "separate"))
        super().__post_init__()

    # The source

    def origin(self) -> Any:
        """Where the source was one move before the episode. Both sides know it."""
        raise NotImplementedError

    def move(self, source: Any, noise: Noise) -> Any:
        raise NotImplementedError

    def sensed(self, source: Any) -> Array:
        """What a sample of it holds."""
        return source

    def true(self, source: Any) -> Array:
        return source

    def distortions(self, value: Array, estimate: Array) -> dict[str, Array]:
        raise NotImplementedError

    def value_of_information(self, age: Array) -> Array:
        raise NotImplementedError

    def source_fields(self) -> dict[str, spaces.Box]:
        raise NotImplementedError

    def source_view(self, world: World, believed: Array) -> dict[str, Array]:
        raise NotImplementedError

    # The controller's choices

    @property
    def choices(self) -> int:
        """Ways to send, such as powers or sources, where the controller's move picks one. Its 0 is silence."""
        return 0

    @property
    def sources(self) -> int:
        return 1

    @property
    def late(self) -> int:
        return int(self.order == "send-first")

    @property
    def stamped(self) -> bool:
        """An ideal packet ends with its sample's slot if the monitor has a use for that, and could not tell."""
        uncertain = self.sampling == "separate" or "delay" in self.channel_traits
        return self.ideal and uncertain and self.monitor != "hold-last"

    @property
    def costs(self) -> tuple[str, ...]:
        return (*self.distortion_names, "aoii", *AGE_METRICS)

    @property
    def links(self) -> tuple[Link, ...]:
        silence = not self.choices and (self.needs_silence or "idle" in self.channel_traits)
        tag = 2 + symbols.width(self.estimates) // self.sources
        return (Link(LINK, ("controller",), ("agent",), silence, gated=True, written=self.ideal, tag=tag),)

    @property
    def moves(self) -> Mapping[str, spaces.Space]:
        sizes = [2] * (self.sampling == "separate") + [1 + self.choices] * bool(self.choices)
        own = spaces.MultiDiscrete(sizes) if len(sizes) > 1 else spaces.Discrete(max(sizes, default=1))
        return ({"controller": own} if sizes else {}) | {"agent": self.estimates}

    def payload(self, link: Link) -> spaces.Space:
        if not self.stamped:
            return self.estimates
        box = symbols.feature_space(self.estimates)
        return spaces.Box(np.append(box.low, np.float32(-1)), np.append(box.high, np.float32(LARGEST)))

    def check_input(self, link: Link, space: spaces.Space) -> None:
        if self.sampling == "separate" and not self.ideal:
            raise ValueError(
                'sampling="separate" needs ideal packets, such as packet(loss=0.1): '
                "a controller that writes symbols could describe the source without sampling it"
            )
        if self.choices and "idle" not in self.channel_traits:
            raise ValueError(
                "this task allows silence, but its channel has no idle symbol: "
                "send it in packets, as in packet(loss=0, channel=bsc(n=7))"
            )

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        if agent == "agent":
            return {"estimate": self.estimate_box, "quiet": counter()}
        each = self.sources
        fields = self.source_fields() | {"changed": counter(each, 1), "age": counter(each), "aoii": counter(each)}
        if self.sampling == "separate":
            fields |= {"sample": self.estimate_box, "sample_age": counter()}
        return fields

    @property
    def estimate_box(self) -> spaces.Box:
        return symbols.feature_space(self.estimates)

    def features(self, value: Array) -> Array:
        return symbols.features(self.estimates, value)

    def see(self, world: World, agent: str) -> Mapping[str, Array]:
        if agent == "agent":
            return {"estimate": self.features(world.estimate), "quiet": world.quiet}
        believed = self.predict(*world.believed)
        # What the age of incorrect information will be if nothing gets through, as far as that is known by now.
        aoii = world.believed_aoii if self.late else self._wrong_for(world.believed_aoii, world.source, believed)
        seen = self.source_view(world, believed) | {"changed": world.changed, "age": world.believed.age, "aoii": aoii}
        if world.stored is not None:
            seen |= {"sample": self.stored_view(world, believed), "sample_age": world.stored.age}
        return seen

    def stored_view(self, world: Any, believed: Array) -> Array:
        return self.features(world.stored.value)

    def _wrong_for(self, slots: Array, source: Any, estimate: Array) -> Array:
        return (slots + 1) * self.distortions(self.sensed(source), estimate)["error"]

    # A slot

    def start(self, noise: Noise) -> World:
        origin = self.origin()
        source, known = self.move(origin, noise), self.sensed(origin)
        changed = self.distortions(self.sensed(source), known)["error"]
        one = jnp.ones(changed.shape, jnp.int32)
        wrong = self._wrong_for(0 * one, source, self.predict(known, one)) * self.late
        return World(
            source=source,
            changed=changed,
            stored=Sample(known, one) if self.sampling == "separate" else None,
            believed=Sample(known, one),
            believed_aoii=wrong,
            age=one,
            aoii=wrong,
            peak=one if self.cost == "peak_aoi" else None,
            estimate=known,
            quiet=jnp.int32(0),
            clock=jnp.int32(0),
            resource=self.first_resource(noise),
        )

    def first_resource(self, noise: Noise) -> Any:
        return None

    def next_resource(self, resource: Any, sent: Array, noise: Noise) -> Any:
        return None

    def access(self, world: World, choice: Any, noise: Noise) -> Gate:
        """Whether the packet may go, and how it fares before the channel."""
        return Gate()

    def addressed(self, choice: Any) -> Any:
        """Which sources a packet is about."""
        return True

    def packet(self, value: Array, choice: Any) -> tuple[Array, Array]:
        """The payload, and the part of it that is the sample."""
        return value, value

    def _offer(self, world: World, moves: Mapping[str, Array]) -> tuple[Sample, Any, Any]:
        """The sample that a packet would carry, the way chosen to send it, and whether a sample was asked for."""
        own = jnp.ravel(moves.get("controller", jnp.zeros(0)))
        choice, fresh = own[-1] if self.choices else 1, Sample(self.sensed(world.source), jnp.int32(0))
        if world.stored is None:
            return fresh, choice, None
        taken = own[0] != 0
        return Sample(*(jnp.where(taken, *pair) for pair in zip(fresh, world.stored, strict=True))), choice, taken

    def _tag(self, world: World, sample: Sample, choice: Any) -> Array:
        head = jnp.stack([world.clock - sample.age, choice]).astype(jnp.float32)
        return jnp.concatenate([head, jnp.ravel(self.packet(sample.value, choice)[1]).astype(jnp.float32)])

    def gate(self, world: World, link: Link, moves: Mapping[str, Array], reports: Any, noise: Noise) -> Gate:
        sample, choice, _ = self._offer(world, moves)
        tag, (message, _) = self._tag(world, sample, choice), self.packet(sample.value, choice)
        if self.stamped:
            message = jnp.append(self.features(message), tag[0])
        return self.access(world, choice, noise)._replace(message=message, tag=tag)

    def _updated(self, held: Sample, got: Array, tag: Array, clock: Array) -> Sample:
        """No channel reorders packets, so what gets through is never older than what is held."""
        mine = got & self.addressed(tag[1])
        value = tag[2:].astype(held.value.dtype) if jnp.ndim(held.value) else tag[2].astype(held.value.dtype)
        return Sample(jnp.where(mine, value, held.value), jnp.where(mine, clock - tag[0].astype(jnp.int32), held.age))

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        report, estimate = reports[LINK], moves["agent"]
        assert report.tag is not None
        sample, choice, taken = self._offer(world, moves)
        sent, sampled = report.sent[0], report.sent[0] if taken is None else taken
        age = self._updated(Sample(estimate, world.age), report.delivered[0, 0], report.tag[0, 0], world.clock).age
        if report.acked is None or report.acked_tag is None:  # the controller takes what it sends to arrive
            believed = self._updated(world.believed, sent, self._tag(world, sample, choice), world.clock)
        else:
            believed = self._updated(world.believed, report.acked[0, 0], report.acked_tag[0, 0], world.clock)

        source = self.move(world.source, noise)
        scored, scored_age = source if self.late else world.source, age + self.late
        figures = self.distortions(self.true(scored), estimate)
        peak = jnp.where(age < world.age, world.age, 0)
        figures |= {
            "aoii": (world.aoii + 1) * figures["error"],
            "aoi": scored_age,
            "nonlinear_aoi": self.penalty(scored_age),
            "voi": self.value_of_information(scored_age),
        }
        last_peak = None if world.peak is None else jnp.where(peak > 0, peak, world.peak)
        cost = figures[self.cost] if last_peak is None else jnp.maximum(last_peak, scored_age)
        following = World(
            source=source,
            changed=self.distortions(self.sensed(source), self.sensed(world.source))["error"],
            stored=None if taken is None else sample._replace(age=sample.age + 1),
            believed=believed._replace(age=believed.age + 1),
            believed_aoii=self._wrong_for(
                world.believed_aoii, scored, self.predict(believed.value, believed.age + self.late)
            ),
            age=age + 1,
            aoii=figures["aoii"],
            peak=last_peak,
            estimate=estimate,
            quiet=jnp.where(report.arrived[0], 0, world.quiet + 1),
            clock=world.clock + 1,
            resource=self.next_resource(world.resource, sent, noise),
        )
        metrics = {name: self.pooled(value) for name, value in figures.items()}
        metrics |= {"peak_aoi": peak.max(), "send_rate": sent, "sample_rate": sampled, "energy": report.energy[0]}
        return self.ending(Outcome(following, -self.pooled(cost) - self.sample_cost * sampled, metrics=metrics))

    def pooled(self, figure: Array) -> Array:
        """One number for all sources."""
        return figure.astype(jnp.float32)

    def ending(self, outcome: Outcome) -> Outcome:
        return outcome

    def charted(self, before: World, after: World) -> list[Array]:
        source = self.true((after if self.late else before).source)
        return [jnp.ravel(value)[0] for value in (source, after.estimate, after.age - 1 + self.late)]

    # For solving the chain

    def cuts(self, worlds: World, of_source: bool) -> list[np.ndarray]:
        """For each uniform variate, f64[worlds or 1, cuts]: the values at which what it leads to changes.

        Unless `of_source`, the source's own moves need not be told apart.
        """
        raise NotImplementedError

    def recentred(self, world: World, cap: Array) -> World:
        """A world with the same future errors, up to `cap`. At 0 the source is forgotten."""
        raise NotImplementedError
