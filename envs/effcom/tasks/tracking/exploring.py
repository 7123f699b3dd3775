"""The Markov chain of a slotted tracking game and a team, found by playing the game's own slot with chosen noise."""

import collections
import itertools
import math
from typing import Any, NamedTuple, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom import channels
from effcom.channels.packets import PacketErasure
from effcom.checks import Unsupported
from effcom.game import Game, State
from effcom.interfaces import packing
from effcom.noise import Noise, Stream
from effcom.play import Play, play_phase, refuse_invalid
from effcom.tasks.tracking.base import LINK
from effcom.tasks.tracking.slotted import Slotted, World
from effcom.teams import Team

UNCAPPED = 2**24
MAX_STATES, MAX_EDGES = 2**19, 2**24
_CHUNK = 2048
_NORMALS = np.arange(-44, 45) / 8  # the grid that stands for a Gaussian variate
_SURE = 1 - 2.0**-24


class Caps(NamedTuple):
    """The values past which states are not told apart. An `error` of 0 forgets the source."""

    error: int = 0
    age: int = 1
    aoii: int = 0
    seen_age: int = 1
    seen_aoii: int = 0
    changed: int = 0
    ack: int = 0


class _Node(NamedTuple):
    world: World
    memories: Any
    acked: Array | None


class _Events(NamedTuple):
    """Each has a leading axis over states, and then one over events."""

    uniform: np.ndarray
    normal: np.ndarray
    link: np.ndarray  # the variates of the channel and of its acknowledgement


def channel_loss(game: Game) -> float:
    """Refuse a game whose chain has more to its state than the world and the team's memory."""
    channel = game.channel
    if game.task.event_driven:
        raise Unsupported("time is continuous")
    if game.terms.ack_delay or game.terms.budgets or game.terms.sending == "pull" or game.feedback == "output":
        raise Unsupported("a budget, a request, an echo or a late acknowledgement has a state of its own")
    if cast(Slotted, game.task).stamped:
        raise Unsupported("the monitor reads a clock")
    if channel == channels.perfect().dead() or isinstance(channel, channels.Perfect):
        return 0.0
    if not isinstance(channel, PacketErasure) or not isinstance(channel.channel, channels.Perfect):
        raise Unsupported(f"the channel must be perfect or packet(loss=...), and is {channel}")
    return channel.loss


def _capped(game: Game, caps: Caps, node: _Node) -> _Node:
    task: Any = game.task
    world = task.recentred(node.world, caps.error)
    world = world._replace(
        changed=world.changed & (caps.changed > 0),
        stored=world.stored
        and world.stored._replace(age=jnp.minimum(world.stored.age, jnp.maximum(caps.age, caps.seen_age))),
        believed=world.believed._replace(age=jnp.minimum(world.believed.age, caps.seen_age)),
        believed_aoii=jnp.minimum(world.believed_aoii, caps.seen_aoii),
        age=jnp.minimum(world.age, caps.age),
        aoii=jnp.minimum(world.aoii, caps.aoii),
        peak=None if world.peak is None else jnp.minimum(world.peak, caps.age),
        quiet=0 * world.quiet,
        clock=0 * world.clock,
    )
    return _Node(world, node.memories, None if node.acked is None else node.acked & (caps.ack > 0))


def _first(game: Game, team: Team, caps: Caps, uniform: Array, normal: Array) -> _Node:
    state = game.start_in(jax.tree.map(jnp.asarray, game.task.start(Noise(uniform, normal))), 0)
    memories = {agent: jax.tree.map(jnp.asarray, policy.start()) for agent, policy in team.items()}
    return _capped(game, caps, _Node(state.world, memories, state.reports[LINK].acked))


def _blank(game: Game, team: Team) -> _Node:
    return jax.eval_shape(_first, game, team, Caps(), *(np.zeros(count, np.float32) for count in game.task.draws))


def _state(game: Game, node: _Node) -> State:
    state = game.start_in(node.world, 0)
    link = state.links[LINK]
    return state._replace(links={LINK: link._replace(report=link.report._replace(acked=node.acked))})


@jax.jit
def _starts(game: Game, team: Team, caps: Caps, uniform: Array, normal: Array) -> Array:
    return jax.vmap(lambda *noise: packing.pack(_first(game, team, caps, *noise)))(uniform, normal)


@jax.jit
def _contents(game: Game, team: Team, words: Array) -> tuple[World, Array]:
    def read(row: Array) -> tuple[World, Array]:
        node = packing.unpack(row, _blank(game, team))
        return node.world, game.observe(_state(game, node), "controller")

    return jax.vmap(read)(words)


@jax.jit
def _successors(game: Game, team: Team, caps: Caps, words: Array, events: _Events) -> tuple[Array, ...]:
    """For each row and each of the controller's actions: the next state, its chance, the figures, and validity."""
    sender, none = team["controller"], jnp.zeros(0)

    def of_row(row: Array, event: _Events) -> tuple[Array, ...]:
        node = packing.unpack(row, _blank(game, team))
        given = collections.defaultdict(lambda: Noise(none, none))  # type: ignore[var-annotated]
        given[Stream.WORLD.number()] = Noise(*map(jnp.asarray, event[:2]))
        given[Stream.LINK.number()] = Noise(jnp.asarray(event.link[: game.channel.draws.uniform]), none)
        given[Stream.ACK.number()] = Noise(jnp.asarray(event.link[1:]), none)
        state = _state(game, node)._replace(given=given)
        seen, memory = game.observe(state, "controller"), node.memories["controller"]

        def of_action(action: Array, chance: Array) -> tuple[Array, ...]:
            memories = node.memories | {"controller": sender.after(seen, memory, action)}
            play, sent = play_phase(game, team, Play(state, memories), 0, {"controller": action})
            play, _ = play_phase(game, team, play, 1)
            after, slot = game.finish(play.state)
            memories = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), play.memories, node.memories)
            following = _capped(game, caps, _Node(after.world, memories, after.reports[LINK].acked))
            figures = [slot.reward, slot.uses, slot.energy, slot.metrics["peak_aoi"] > 0]
            figures += [slot.metrics[name] for name in game.task.metrics]
            valid = sent["controller"].valid | (chance == 0)
            return packing.pack(following), chance, jnp.array(figures, jnp.float32), valid

        return jax.vmap(of_action)(*sender.outcomes(seen, memory))

    return jax.vmap(of_row)(words, events)


def _in_chunks(function: Any, rows: Any) -> Any:
    """Of one size, so that they share a compilation."""
    count, parts = len(jax.tree.leaves(rows)[0]), []
    for first in range(0, count, _CHUNK):
        places = np.arange(first, first + _CHUNK).clip(max=count - 1)
        parts.append(jax.device_get(function(*jax.tree.map(lambda leaf, at=places: leaf[at], rows))))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves)[:count], *parts)


class Chain:
    """States are numbered as they are met. Once one is expanded, it has `following` states with their `chances`,
    both [actions, events], and `figures`, [actions, names], which are weighted by those chances.
    """

    def __init__(self, game: Game, team: Team, caps: Caps, most_states: int = MAX_STATES) -> None:
        self.game, self.team, self.caps, self._most = game, team, caps, most_states
        self.names = ["return", "uses", "energy", "peaks", *(f"metrics/{name}" for name in game.task.metrics)]
        loss, unheard = channel_loss(game), game.terms.ack_loss or 0.0
        fates = {(0.0, 0.0): loss, (_SURE, 0.0): (1 - loss) * unheard, (_SURE, _SURE): (1 - loss) * (1 - unheard)}
        self._fates = {variates: chance for variates, chance in fates.items() if chance}
        self._numbers: dict[int, int] = {}
        task: Any = game.task
        origin = task.start(Noise(*map(jnp.zeros, task.draws)))._replace(source=task.origin())
        events, chances = self._events(jax.tree.map(lambda leaf: np.asarray(leaf)[None], origin))
        words = np.asarray(_starts(game, team, caps, events.uniform[0], events.normal[0]))
        actions = jax.eval_shape(_successors, game, team, caps, words, jax.tree.map(lambda x: x[0], events))[1].shape[1]
        self._most = min(most_states, MAX_EDGES // (actions * chances.size))
        self.words = np.zeros((0, words.shape[1]), np.uint32)
        self.expanded = np.zeros(0, bool)
        self.following = np.zeros((0, actions, chances.size), np.int32)
        self.chances = np.zeros((0, actions, chances.size))
        self.figures = np.zeros((0, actions, len(self.names)))
        self.start = np.bincount(self._number(words[chances[0] > 0]), chances[chances > 0])

    def __len__(self) -> int:
        return len(self._numbers)

    def contents(self, states: np.ndarray) -> tuple[World, np.ndarray]:
        """Each state's world, and what the controller observes in it."""
        return _in_chunks(lambda words: _contents(self.game, self.team, words), (self.words[states],))

    def _events(self, worlds: World) -> tuple[_Events, np.ndarray]:
        task: Any = self.game.task
        count, edges = len(worlds.clock), []
        for cuts in task.cuts(worlds, bool(self.caps.error)):
            own = np.pad(np.clip(cuts, 0, 1), ((0, 0), (1, 1)), constant_values=((0, 0), (0, 1)))
            edges.append(np.broadcast_to(own, (count, own.shape[1])))
        grid = _NORMALS if self.caps.error else np.zeros(1)
        sizes = [edge.shape[1] - 1 for edge in edges] + [len(grid)] * task.draws.normal + [len(self._fates)]
        if math.prod(sizes) > 2**13:
            raise Unsupported("a slot has too many chance events")
        picks = np.array(list(itertools.product(*map(range, sizes)))).T
        uniform, chances = np.zeros((count, picks.shape[1], len(edges)), np.float32), np.ones((count, picks.shape[1]))
        for index, (edge, pick) in enumerate(zip(edges, picks, strict=False)):
            uniform[..., index] = np.clip((edge[:, pick] + edge[:, pick + 1]) / 2, 1e-10, _SURE)
            chances *= np.diff(edge)[:, pick]
        normal, density = picks[len(edges) : -1].T, np.exp(-(grid**2) / 2)
        chances *= (density / density.sum())[normal].prod(1) * np.array(list(self._fates.values()))[picks[-1]]
        shared = grid[normal], np.array(list(self._fates))[picks[-1]]
        return _Events(uniform, *(np.broadcast_to(x.astype(np.float32), (count, *x.shape)) for x in shared)), chances

    def _number(self, words: np.ndarray) -> np.ndarray:
        mixers = np.random.default_rng(0).integers(2**63, size=words.shape[1], dtype=np.uint64) * 2 + 1
        keys, first, places = np.unique((words ^ words >> 16) @ mixers, return_index=True, return_inverse=True)
        known = len(self)
        numbers = np.array([self._numbers.setdefault(key, len(self._numbers)) for key in keys.tolist()], np.int32)
        if len(self) > self._most:
            raise Unsupported(f"the chain has more than {self._most:,} states")
        if len(self) > len(self.words):
            for name in ("words", "expanded", "following", "chances", "figures"):
                old = getattr(self, name)
                setattr(self, name, np.zeros((min(2 * len(self), self._most), *old.shape[1:]), old.dtype))
                getattr(self, name)[: len(old)] = old
        self.words[numbers[numbers >= known]] = words[first[numbers >= known]]
        return numbers[places]

    def expand(self, states: np.ndarray) -> None:
        states = states[~self.expanded[states]]
        at_once = max(1, 2**18 // math.prod(self.chances.shape[1:]))
        for first in range(0, len(states), at_once):
            self._expand(states[first : first + at_once])

    def _expand(self, states: np.ndarray) -> None:
        events, odds = self._events(self.contents(states)[0])
        rows = np.repeat(self.words[states], odds.shape[1], 0), _Events(*(x.reshape(odds.size, -1) for x in events))
        found = _in_chunks(lambda *chunk: _successors(self.game, self.team, self.caps, *chunk), rows)
        words, chosen, figures, valid = (x.reshape(*odds.shape, *x.shape[1:]).swapaxes(1, 2) for x in found)
        refuse_invalid(self.game, {"controller": valid.all()})
        chances = chosen / chosen.sum(1, keepdims=True, dtype=float) * odds[:, None]
        following = np.zeros(chances.shape, np.int32)
        following[chances > 0] = self._number(words[chances > 0])
        self.following[states], self.chances[states], self.expanded[states] = following, chances, True
        self.figures[states] = np.einsum("sae,saen->san", chances, figures)

    def expand_all(self) -> None:
        while (waiting := np.flatnonzero(~self.expanded[: len(self)])).size:
            self.expand(waiting)
