"""What a task is: the pure, unbatched rules of a world. It knows no channel and no interface."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import numpy as np
from gymnasium import spaces
from jax import Array

from effcom.checks import Unsupported
from effcom.noise import Draws, Noise
from effcom.settings import Settings

NO_LIMIT = 2**31 - 1  # the horizon of a task whose `max_steps` is None


class Link(NamedTuple):
    """Senders joined to receivers. Each receiver has its own copy of the channel, with its own noise."""

    name: str
    senders: tuple[str, ...]
    receivers: tuple[str, ...]
    silence: bool = False  # each sender chooses whether to send
    gated: bool = False  # `Task.gate` or `Task.active` may cut it
    written: bool = False  # its one sender writes no message: `Task.gate` gives the payload
    tag: int = 0  # how many numbers `Task.gate` attaches to its one sender's message


class Phase(NamedTuple):
    """The movers choose their moves and the links' senders their messages, at once. Then the links deliver."""

    movers: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()  # links whose receiver says if it wants a message; the game adds these for pull


class Gate(NamedTuple):
    """A task's hold on a gated link for one slot. Each field broadcasts to the shape beside it."""

    on: Any = True  # bool[senders]: may transmit
    power: Any = 1.0  # f32[senders]: transmit power, which costs energy
    gain: Any = 1.0  # f32[receivers, senders]: path gain; 0 is out of range
    message: Any = None  # the payload, on a `written` link
    tag: Any = None  # f32[link.tag]: never heard, but reported with the message when that is delivered


class Report(NamedTuple):
    """What a link did in a slot. It is for dynamics and reward, never for a receiver's observation."""

    sent: Array  # bool[senders]
    energy: Array  # f32[senders]
    delivered: Array  # bool[receivers, senders]
    sent_at: Array  # f32[receivers, senders]: when the delivered message was sent
    arrived: Array  # bool[receivers]: this alone the receivers do see
    tag: Array | None  # f32[receivers, senders, link.tag]: of the delivered message
    acked: Array | None  # bool[receivers, senders]: the sender learns of a delivery now; None with no feedback
    acked_tag: Array | None  # of that delivery


class Outcome(NamedTuple):
    world: Any
    reward: Any  # f32[] shared by all agents, or f32[agents]
    terminated: Any = False
    metrics: Any = None  # a value for each name in `Task.metrics`
    duration: Any = 1.0  # read only if the task is `event_driven`
    truncated: Any = False  # a time limit of the world's own, besides `max_steps`


class Origin(NamedTuple):
    """Which episode is starting."""

    seed: Array  # u32[2]
    episode: Array  # u32[]
    previous: Any  # the world in which the last episode ended, if known; meaningless in episode 0


class Transitions(NamedTuple):
    """Arrays of shape [states, moves, chance events]."""

    following: np.ndarray
    chances: np.ndarray
    rewards: np.ndarray
    terminated: np.ndarray


class Enumeration(NamedTuple):
    """A finite task's states and chance events. Its table follows from these and `step`, unless it is `listed`."""

    worlds: Any  # every world along a leading axis, in the order of `Task.index`
    start: np.ndarray  # f64[worlds]: where episodes begin
    uniforms: np.ndarray = np.zeros((1, 0), np.float32)  # [events, draws.uniform]: the noise of each chance event
    chances: np.ndarray = np.ones(1)  # f64[events]
    listed: Transitions | None = None


class Task(Settings):
    """Subclass this with settings as fields, then pass the class to `effcom.register`.

    The defaults describe two parties: a controller that talks to an agent that moves.
    """

    timing: ClassVar[str] = "turns"
    power: ClassVar[str] = "block"  # for real-valued channels that name no rule
    feedback: ClassVar[str] = "none"
    event_driven: ClassVar[bool] = False
    host: ClassVar[bool] = False  # the world moves outside JAX: see `effcom.hosting`
    # Each metric is reported as its "total" over an episode, its "average" over elapsed time or its "final" value.
    # A "long-run" metric is an amount for each slot, reported for each unit of time with the episode's ends tapered
    # away. A "peak" is a mean over the slots in which it is above 0, tapered likewise.
    metrics: ClassVar[Mapping[str, str]] = {}
    # World field -> agent -> the only observation fields that may depend on it. `effcom.audit` checks this.
    secrets: ClassVar[Mapping[str, Mapping[str, tuple[str, ...]]]] = {}
    # Role -> the team that plays the others in Gymnasium when no partner is given.
    partners: ClassVar[Mapping[str, str]] = {"controller": "obey", "agent": "separate"}
    # "module:function" from the task to a `Team` of its best known sender on the perfect channel.
    # Finite tasks need none, since theirs is planned.
    expert: ClassVar[str | None] = None
    floor: ClassVar[str] = "silent"  # the team whose effectiveness is 0
    ladder: ClassVar[tuple[str, ...]] = ("silent", "separate", "aware", "tuned", "planned", "perfect")
    teams: ClassVar[Mapping[str, str]] = {}  # the task's own builders, as "module:function", for registered names
    scripted: ClassVar[Mapping[str, str]] = {}  # role -> the team that plays it while the others learn
    solver: ClassVar[str] = "effcom.evaluation.exact"  # a module with `check_game` and `solve`
    # "module:function" strings, from a `Scene` to a picture or to text, imported when first used.
    drawing: ClassVar[Mapping[str, str]] = {}

    @classmethod
    def variant(cls, settings: Mapping[str, Any]) -> type[Task]:
        """The class that takes these settings, where one id has several."""
        return cls

    def bind(self, traits: frozenset[str]) -> Task:
        """This task for channels with these traits, if its spaces depend on them."""
        return self

    @property
    def horizon(self) -> float:
        """The elapsed time at which an episode is truncated. Tasks call this setting `max_steps`."""
        return self.settings()["max_steps"] or NO_LIMIT

    @property
    def agents(self) -> tuple[str, ...]:
        return ("controller", "agent")

    @property
    def links(self) -> tuple[Link, ...]:
        return (Link("command", senders=("controller",), receivers=("agent",)),)

    @property
    def moves(self) -> Mapping[str, spaces.Space]:
        """The move space of each agent that acts on the world."""
        raise NotImplementedError

    @property
    def draws(self) -> Draws:
        return Draws()

    @property
    def start_draws(self) -> Draws:
        return Draws()

    def payload(self, link: Link) -> spaces.Space:
        """What a plain design would send: by default, the receiver's move."""
        if link.receivers[0] not in self.moves:
            raise ValueError(f"{link.receivers[0]!r} makes no move, so define `payload` for link {link.name!r}")
        return self.moves[link.receivers[0]]

    def phases(self, timing: str) -> tuple[Phase, ...]:
        movers, links = tuple(self.moves), tuple(link.name for link in self.links)
        return (Phase(links=links), Phase(movers=movers)) if timing == "turns" else (Phase(movers, links),)

    def fields(self, agent: str) -> Mapping[str, spaces.Box]:
        """What an agent sees of the world, by name."""
        raise NotImplementedError

    def start(self, noise: Noise) -> Any:
        """A new world: a NamedTuple of arrays."""
        raise NotImplementedError

    def start_at(self, origin: Origin, noise: Noise) -> Any:
        """`start`, for a world that keeps a random generator of its own."""
        return self.start(noise)

    def see(self, world: Any, agent: str) -> Mapping[str, Array]:
        """The values of `fields(agent)`."""
        raise NotImplementedError

    def step(self, world: Any, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        raise NotImplementedError

    @property
    def row_width(self) -> int:
        """How many numbers a host writes for each step."""
        return 0

    def outcome(self, row: Array) -> Outcome:
        """What a host's row stands for."""
        raise NotImplementedError

    def active(self, world: Any, agent: str) -> Any:
        """Whether an agent takes part in this slot. If not, its move is zero and it is off gated links."""
        return True

    def gate(
        self, world: Any, link: Link, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise
    ) -> Gate:
        """Called for gated links, with the latest moves and reports, and the noise that `step` will get."""
        return Gate()

    def charted(self, before: Any, after: Any) -> list[Array]:
        """Numbers about a slot, of which drawings get a history."""
        return []

    def check_input(self, link: Link, space: spaces.Space) -> None:
        """Raise if the task cannot be played over a channel that takes this input."""

    @property
    def images(self) -> Mapping[str, tuple[int, ...]]:
        """The shape of each field that holds an image's bytes."""
        return {}

    @property
    def rendering(self) -> Mapping[str, Any]:
        """Gymnasium's `render_modes` and `render_fps`, and the default `render_mode`."""
        return {"render_modes": ["human"] * ("rgb_array" in self.drawing) + list(self.drawing), "render_fps": 2}

    def recipe(self) -> dict[str, Any] | None:
        """The keywords from which the task's id gives it again, if a file can hold them."""
        return None if any(map(callable, self.settings().values())) else self.settings()

    def enumerate(self) -> Enumeration:
        """Finite tasks define this, `count` and `index`, and so get exact evaluation and planned teams."""
        raise NotImplementedError

    def count(self) -> int:
        """How many worlds there are."""
        raise Unsupported(f"{type(self).__name__} does not list its states")

    def index(self, seen: Mapping[str, Array]) -> Array:
        """The number of the world in which the sender sees these fields."""
        raise NotImplementedError
