"""Small tasks and channels of other kinds than the guided robot, written against the public API alone."""

from typing import ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces

import effcom
from effcom import Draws, Gate, Link, Outcome, Phase, Task, channels, traced
from effcom.channels import Channel, Letters, Reception
from effcom.noise import below

UNIT = spaces.Box(0, 1, (1,))


class Typewriter(Channel):
    """Each of `n` letters out of 3 slips to the next with probability `p`."""

    name: ClassVar = "typewriter"
    n: int = 1
    p: float = traced(default=0.1)

    @property
    def input_space(self):
        return spaces.MultiDiscrete([3] * self.n)

    @property
    def draws(self):
        return Draws(uniform=self.n)

    def transmit(self, state, signal, noise):
        letters = (signal.message + (noise.uniform < self.p)) % 3
        return state, Reception(effcom.symbols.features(self.input_space, letters), signal.on, signal.on)

    def letters(self):
        return Letters((1 - self.p) * np.eye(3) + self.p * np.roll(np.eye(3), 1, axis=1), np.eye(3)[:, None])


class Source(NamedTuple):
    bit: jnp.ndarray
    age: jnp.ndarray


class Tracking(Task):
    """A bit is redrawn at exponential intervals. The sender may stay silent, and the monitor guesses it."""

    max_steps: int = 12
    event_driven: ClassVar = True
    metrics: ClassVar = {"error": "average", "age": "average", "events": "total"}
    secrets: ClassVar = {"bit": {"controller": ("bit",)}}
    links = (Link("update", ("controller",), ("agent",), silence=True),)
    moves: ClassVar = {"agent": spaces.Discrete(2)}
    start_draws = Draws(uniform=1)
    draws = Draws(uniform=2)

    def fields(self, agent):
        return {"bit": UNIT} if agent == "controller" else {}

    def start(self, noise):
        return Source(below(noise.uniform[0], 2), jnp.float32(0))

    def see(self, world, agent):
        return {"bit": world.bit}

    def step(self, world, moves, reports, noise):
        duration = -jnp.log(noise.uniform[0])
        age = jnp.where(reports["update"].delivered[0, 0], 0, world.age)
        error = moves["agent"] != world.bit
        metrics = {"error": error, "age": age + duration / 2, "events": 1}
        following = Source(below(noise.uniform[1], 2), age + duration)
        return Outcome(following, -duration * error, metrics=metrics, duration=duration)


class Bits(NamedTuple):
    bits: jnp.ndarray


class Parity(Task):
    """Three agents each hold a bit, broadcast at once, and are each paid for guessing the parity."""

    max_steps: int = 4
    timing: ClassVar = "simultaneous"
    agents = ("a", "b", "c")
    links = tuple(Link(name, (name,), tuple("abc".replace(name, ""))) for name in "abc")
    moves: ClassVar = dict.fromkeys("abc", spaces.Discrete(2))
    start_draws = Draws(uniform=3)

    def fields(self, agent):
        return {"bit": UNIT}

    def start(self, noise):
        return Bits(below(noise.uniform, 2))

    def see(self, world, agent):
        return {"bit": world.bits[self.agents.index(agent)]}

    def step(self, world, moves, reports, noise):
        return Outcome(world, jnp.stack([moves[agent] == world.bits.sum() % 2 for agent in self.agents]))


class Uplink(Task):
    """Two senders share a channel to a base that guesses the first one's bit. It is paid for each delivery."""

    max_steps: int = 5
    agents = ("left", "right", "base")
    links = (Link("uplink", ("left", "right"), ("base",), silence=True),)
    moves: ClassVar = {"base": spaces.Discrete(2)}
    secrets: ClassVar = {"bits": {"left": ("bit",), "right": ("bit",)}}
    start_draws = Draws(uniform=2)

    def fields(self, agent):
        return {} if agent == "base" else {"bit": UNIT}

    def start(self, noise):
        return Bits(below(noise.uniform, 2))

    def see(self, world, agent):
        return {"bit": world.bits[int(agent == "right")]}

    def step(self, world, moves, reports, noise):
        return Outcome(world, reports["uplink"].delivered.sum())


class Value(NamedTuple):
    value: jnp.ndarray


class Pull(Task):
    """A one-shot game: the agent asks, the controller answers only if asked, and the agent estimates a real."""

    max_steps: int = 3
    power: ClassVar = "average"
    secrets: ClassVar = {"value": {"controller": ("value",)}}
    links = (
        Link("request", ("agent",), ("controller",), silence=True),
        Link("reply", ("controller",), ("agent",), gated=True),
    )
    moves: ClassVar = {"agent": spaces.Box(-9, 9, (1,))}
    start_draws = Draws(normal=1)

    def payload(self, link):
        return spaces.MultiBinary(1) if link.name == "request" else self.moves["agent"]

    def phases(self, timing):
        return Phase(links=("request",)), Phase(links=("reply",)), Phase(movers=("agent",))

    def fields(self, agent):
        return {"value": spaces.Box(-9, 9, (1,))} if agent == "controller" else {}

    def start(self, noise):
        return Value(noise.normal)

    def see(self, world, agent):
        return {"value": world.value}

    def gate(self, world, link, moves, reports, noise):
        return Gate(on=reports["request"].delivered[0, 0])

    def step(self, world, moves, reports, noise):
        return Outcome(world, -((moves["agent"] - world.value) ** 2).sum(), terminated=True)


channels.register(Typewriter)

SKETCHES = {
    "tracking": effcom.Game(Tracking(), "bec(n=1, p=0.25)", feedback="ack"),
    "parity": effcom.Game(Parity(), "bsc(n=1, p=0.1)"),
    "uplink": effcom.Game(Uplink(), "collision(bsc(n=1, p=0))", feedback="ack"),
    "pull": effcom.Game(Pull(), {"request": "perfect", "reply": "awgn(n=1, snr_db=10)"}),
}
