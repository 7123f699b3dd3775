"""Who can talk to whom, among any number of agents."""

from collections.abc import Mapping, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom import checks, specs
from effcom.settings import Settings
from effcom.task import Gate, Link

MAX_AGENTS = 128
MAX_PAIRS = 4096  # of a link and one of its receivers
_SHAPES = ("broadcast", "ring", "star", "range", "shared")


class Network(Settings):
    """The links of a task. Build it with `Network.of`."""

    agents: tuple[str, ...]
    links: tuple[Link, ...]
    radius: float | None = None  # only where reach depends on positions
    path_loss: float = 0.0
    near: float = 1.0

    @staticmethod
    def of(network: Any, agents: Sequence[str]) -> Network:
        """From a shape such as "ring", a mapping from senders to their receivers, or (sender, receiver) pairs."""
        agents = tuple(agents)
        checks.integer("the number of agents in a network", len(agents), 2, MAX_AGENTS)
        reach: dict[str, float] = {}
        if isinstance(network, str):
            links, reach = _shaped(specs.parse(network), agents)
        elif isinstance(network, Mapping):
            links = [_link(sender, sender, heard_by, agents) for sender, heard_by in network.items()]
        elif isinstance(network, list | tuple) and all(np.shape(edge) == (2,) for edge in network):
            links = [_link(f"{sender}>{receiver}", sender, [receiver], agents) for sender, receiver in network]
        else:
            raise TypeError(
                f"network is one of {', '.join(_SHAPES)}, a mapping from senders to lists of receivers, "
                f"or a list of (sender, receiver) pairs, got {network!r}"
            )
        if len({link.name for link in links}) < len(links):
            raise ValueError(f"the network names a pair twice: {network!r}")
        pairs = sum(len(link.receivers) for link in links)
        checks.integer("the number of receivers over all of a network's links", pairs, 1, MAX_PAIRS)
        return Network(agents, tuple(links), **reach)

    def gate(self, link: Link, positions: Array | None = None) -> Gate:
        """`positions` is f32[agents, dimensions], and is read only by a range-limited network."""
        if self.radius is None:
            return Gate()
        if positions is None:
            raise ValueError("a range-limited network needs the agents' positions")
        ends = link.senders, link.receivers
        senders, receivers = (positions[np.array([self.agents.index(agent) for agent in end])] for end in ends)
        distances = jnp.linalg.norm(receivers[:, None] - senders, axis=-1)
        gains = jnp.maximum(distances / self.near, 1) ** -self.path_loss
        return Gate(gain=jnp.where(distances <= self.radius, gains, 0))


def _link(name: str, sender: str, receivers: Any, agents: tuple[str, ...]) -> Link:
    receivers = [receivers] if isinstance(receivers, str) else list(receivers)
    for agent in (sender, *receivers):
        checks.choice("agent", agent, agents)
    if not receivers or sender in receivers or len(set(receivers)) < len(receivers):
        raise ValueError(f"{sender!r} must send to one or more other agents, each named once, got {receivers}")
    return Link(str(name), (str(sender),), tuple(agent for agent in agents if agent in receivers), gated=True)


def _shaped(spec: specs.Spec, agents: tuple[str, ...]) -> tuple[list[Link], dict[str, float]]:
    shape = checks.choice("network", spec.name, _SHAPES)
    known = {"star": ["hub"], "range": ["radius", "path_loss", "near"]}.get(shape, [])
    checks.keywords(shape, spec.settings, known)
    if spec.args:
        raise ValueError(f"give the settings of {shape} by name, got {spec.args}")
    if shape == "shared":
        return [Link("medium", agents, agents, silence=True, gated=True)], {}
    hub = checks.choice("hub", spec.settings.get("hub", agents[0]), agents)

    def hears(sender: int, receiver: int) -> bool:
        if shape == "ring":
            return (sender - receiver) % len(agents) in (1, len(agents) - 1)
        return sender != receiver and (shape != "star" or hub in (agents[sender], agents[receiver]))

    links = [
        _link(sender, sender, [agent for other, agent in enumerate(agents) if hears(own, other)], agents)
        for own, sender in enumerate(agents)
    ]
    if shape != "range":
        return links, {}
    return links, {
        "radius": checks.real("radius", spec.settings.get("radius", 1), 0, 1e9),
        "path_loss": checks.real("path_loss", spec.settings.get("path_loss", 0), 0, 10),
        "near": checks.real("near", spec.settings.get("near", 1), 1e-9, 1e9),
    }
