"""What is fixed about a game: who acts when, and the layout of each observation and action."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

import jax
from gymnasium import spaces

from effcom import checks, symbols
from effcom.actions import ActionLayout, concatenated, consecutive
from effcom.channels import Channel
from effcom.task import Link, Phase, Task
from effcom.terms import Terms

MAX_WIDTH = 2**20  # numbers in one link's output


class Source(NamedTuple):
    """Where one piece of an observation field comes from."""

    kind: str  # "world", "turn", or a link's "output", "arrived", "ack", "tell", "asked", "uses" or "energy"
    box: spaces.Box
    link: str = ""
    row: int = 0  # the receiver's place on the link, or the sender's for "ack" and budgets
    columns: slice = slice(None)


class Wiring:
    """Built once, without JAX arrays. Games that differ only in traced numbers have equal wirings."""

    def __init__(
        self, task: Task, channels: Mapping[str, Channel], terms: Terms, timing: str, feedback: str, messages: str
    ) -> None:
        self._key = (jax.tree.structure((task, dict(channels), terms)), timing, feedback, messages)
        self.agents, self.pull, self.budgets = task.agents, terms.sending == "pull", tuple(terms.budgets)
        silence = {"push": True, "always": False}
        self.links = {k.name: k._replace(silence=silence.get(str(terms.sending), k.silence)) for k in task.links}
        self.phases = tuple(
            part
            for phase in task.phases(timing)
            for part in (Phase(requests=phase.links * self.pull), phase)
            if part != Phase()
        )
        self._check_phases(task)
        for link in self.links.values():
            task.check_input(link, channels[link.name].input_space)
            _check_link(link, channels[link.name], feedback)
            _check_terms(link, channels[link.name], terms)
        if (terms.ack_delay or terms.ack_loss is not None) and feedback != "ack":
            raise ValueError(f'ack_delay and ack_loss need feedback="ack", got {feedback!r}')
        self.actors = [self._actors(phase) for phase in self.phases]
        self.turns = {
            agent: [index for index, actors in enumerate(self.actors) if agent in actors] for agent in self.agents
        }
        self.actions = {agent: self._action_layout(task, channels, agent, messages) for agent in self.agents}
        self.sources = {agent: self._sources(task, channels, agent, feedback) for agent in self.agents}
        self.layouts = {
            agent: consecutive({name: sum(symbols.width(s.box) for s in parts) for name, parts in fields.items()})
            for agent, fields in self.sources.items()
        }
        self.observation_spaces = {
            agent: concatenated([source.box for parts in fields.values() for source in parts])
            for agent, fields in self.sources.items()
        }

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Wiring) and self._key == other._key

    def __hash__(self) -> int:
        return hash(self._key[1:])

    def part(self, kind: str, link: Link, agent: str) -> str:
        """The name of an agent's "message", "send" or "request" part. It names the link only if there are several."""
        ends = [other.receivers if kind == "request" else other.senders for other in self.links.values()]
        return f"{kind}/{link.name}" if sum(agent in end for end in ends) > 1 else kind

    def is_read_next_slot(self, link: str, agent: str) -> bool:
        """Whether an agent has a turn before the link has delivered in the same slot."""
        return any(link in phase.links for phase in self.phases[self.turns[agent][0] :])

    def may_be_idle(self, link: Link) -> bool:
        return link.silence or link.gated or self.pull or bool(self.budgets)

    def _check_phases(self, task: Task) -> None:
        delivering = [name for phase in self.phases for name in phase.links]
        moving = [agent for phase in self.phases for agent in phase.movers]
        if sorted(delivering) != sorted(link.name for link in task.links) or sorted(moving) != sorted(task.moves):
            raise ValueError(f"each link and each mover must be in exactly one phase, got {self.phases}")

    def _actors(self, phase: Phase) -> tuple[str, ...]:
        acting = set(phase.movers).union(*(self.links[name].senders for name in phase.links))
        acting.update(self.links[name].receivers[0] for name in phase.requests)
        return tuple(agent for agent in self.agents if agent in acting)

    def _action_layout(self, task: Task, channels: Mapping[str, Channel], agent: str, messages: str) -> ActionLayout:
        parts = {"move": task.moves[agent]} if agent in task.moves else {}
        sending = [link for link in self.links.values() if agent in link.senders]
        for link in sending:
            if not link.written:
                parts[self.part("message", link, agent)] = channels[link.name].input_space
            if link.silence:
                parts[self.part("send", link, agent)] = spaces.Discrete(2)
        asking = [link for link in self.links.values() if self.pull and agent in link.receivers]
        for link in asking:
            senders = len(link.senders)
            request = spaces.Discrete(2) if senders == 1 else spaces.MultiBinary(senders)
            parts[self.part("request", link, agent)] = request
        if not parts:
            raise ValueError(f"agent {agent!r} neither moves nor sends")
        return ActionLayout(parts, discrete=bool(sending or asking) and messages == "discrete")

    def _sources(
        self, task: Task, channels: Mapping[str, Channel], agent: str, feedback: str
    ) -> dict[str, list[Source]]:
        seen = {name: [Source("world", box)] for name, box in task.fields(agent).items()}
        told: dict[str, list[Source]] = {}
        for link in self.links.values():
            channel = channels[link.name]
            if agent in link.receivers:
                unsure = self.may_be_idle(link) or self.is_read_next_slot(link.name, agent)
                for name, source in _output_sources(link, channel, link.receivers.index(agent), unsure):
                    told.setdefault(name, []).append(source)
            for name, source in self._link_state_sources(link, channel, agent):
                told.setdefault(name, []).append(source)
            if agent in link.senders and feedback == "ack":
                box = spaces.Box(0, 1, (len(link.receivers),))
                told.setdefault("ack", []).append(Source("ack", box, link.name, link.senders.index(agent)))
            if agent in link.senders and feedback == "output":
                for row in range(len(link.receivers)):
                    for name, source in _output_sources(link, channel, row, unsure=True):
                        told.setdefault("echo" if name == "heard" else f"echo_{name}", []).append(source)
        if len(self.turns[agent]) > 1:
            told["turn"] = [Source("turn", spaces.Box(0, 1, (len(self.turns[agent]),)))]
        if clash := seen.keys() & told.keys():
            raise ValueError(f"the task's fields {sorted(clash)} have names that the game uses")
        if not seen and not told:
            raise ValueError(f"agent {agent!r} sees and hears nothing: give it at least a constant field")
        return seen | told

    def _link_state_sources(self, link: Link, channel: Channel, agent: str) -> Iterator[tuple[str, Source]]:
        """A budget is shown only to one whose own choices spend it, or it would carry the other's choices."""
        share = spaces.Box(0, 1, (1,))
        if agent in link.senders:
            columns = consecutive({name: symbols.width(box) for name, box in channel.sender_fields.items()})
            for row in range(len(link.receivers)):
                for name, box in channel.sender_fields.items():
                    yield name, Source("tell", box, link.name, row, columns[name])
            for name in () if self.pull else self.budgets:
                yield f"{name}_left", Source(name, share, link.name, link.senders.index(agent))
        if self.pull and agent in link.receivers:
            yield "asked", Source("asked", spaces.Box(0, 1, (len(link.senders),)), link.name)
            if self.budgets == ("uses",) and not (link.gated or link.silence):
                yield from (("uses_left", Source("uses", share, link.name, row)) for row in range(len(link.senders)))


def check_agents(task: Task) -> None:
    named = [agent for link in task.links for agent in (*link.senders, *link.receivers)]
    for agent in (*named, *task.moves, *(agent for shown in task.secrets.values() for agent in shown)):
        checks.choice("agent", agent, task.agents)


def _output_sources(link: Link, channel: Channel, row: int, unsure: bool) -> list[tuple[str, Source]]:
    fields = channel.fields
    columns = consecutive({name: symbols.width(box) for name, box in fields.items()})
    # An output that has not arrived is all zeros, so zero must be inside the bounds.
    boxes = {name: spaces.Box(box.low.clip(max=0), box.high.clip(min=0)) for name, box in fields.items()}
    sources = [(name, Source("output", box, link.name, row, columns[name])) for name, box in boxes.items()]
    if unsure and "arrived" not in fields:
        sources.append(("arrived", Source("arrived", spaces.Box(0, 1, (1,)), link.name, row)))
    return sources


def _check_terms(link: Link, channel: Channel, terms: Terms) -> None:
    if terms.sending == "pull" and len(link.receivers) > 1:
        raise ValueError(f'sending="pull" needs one receiver on each link, and {link.name!r} has {len(link.receivers)}')
    # A receiver that did the asking knows why nothing came. Otherwise running out would be a noiseless signal.
    asked_for = terms.sending == "pull" and "energy" not in terms.budgets
    if (link.silence or (terms.budgets and not asked_for)) and "idle" not in channel.traits:
        cause = "allows silence" if link.silence else "falls silent when its budget is spent"
        raise ValueError(
            f"link {link.name!r} {cause}, but {channel} has no idle symbol: "
            f"send it in packets, as in packet(loss=0, channel={channel})"
        )


def _check_link(link: Link, channel: Channel, feedback: str) -> None:
    if channel.uses * len(link.receivers) > MAX_WIDTH:
        raise ValueError(f"a link may carry {MAX_WIDTH:,} symbols a slot at most, got {channel}")
    if len(link.senders) > 1 and "multiple-access" not in channel.traits:
        raise ValueError(f"link {link.name!r} has {len(link.senders)} senders, but {channel} takes one")
    if feedback == "ack" and "ack" not in channel.traits:
        raise ValueError(f'{channel} never delivers a message unchanged: use feedback="output", not "ack"')
