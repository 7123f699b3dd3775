"""A task plus links. The game alone defines a slot; everything else calls `start`, `act` and `finish`."""

import copy
import dataclasses
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import load_env_creator
from jax import Array

from effcom import checks, links, noise, symbols
from effcom.actions import ActionLayout, concatenated
from effcom.channels import Channel, parse
from effcom.links import LinkState
from effcom.noise import Draws, Noise, Stream
from effcom.settings import Settings, traced
from effcom.sums import Sum
from effcom.task import Gate, Link, Origin, Outcome, Report, Task
from effcom.terms import Spent, Terms
from effcom.wiring import Source, Wiring, check_agents

if TYPE_CHECKING:
    from effcom.interfaces.gym_env import GymEnv
    from effcom.interfaces.gym_vector import GymVectorEnv
    from effcom.interfaces.pettingzoo_envs import AECGame, ParallelGame


class State(NamedTuple):
    seed: Array  # u32[2]
    episode: Array  # u32[]
    slot: Array  # i32[]: slots finished in this episode
    phase: Array  # i32[]: the next phase to play
    elapsed: Sum | None  # only where the task is event-driven
    world: Any
    links: dict[str, LinkState]
    moves: dict[str, Array]
    requests: dict[str, Array]  # bool[senders] for each link, under pull
    spent: dict[str, Spent]  # for each link
    given: Mapping[int, Noise] | None = None  # by stream, in place of the seed's noise; for solvers

    @property
    def time(self) -> Array:
        return self.slot.astype(jnp.float32) if self.elapsed is None else self.elapsed.value

    @property
    def reports(self) -> dict[str, Report]:
        return {name: link.report for name, link in self.links.items()}

    def draw(self, stream: int, draws: Draws) -> Noise:
        if self.given is not None:
            return self.given[stream]
        return noise.draw(self.seed, self.episode, self.slot, stream, draws)


class Slot(NamedTuple):
    """What one slot paid and cost."""

    rewards: dict[str, Array]  # f32[] for each agent, after `talk_cost`
    terminated: Array  # bool[]
    truncated: Array  # bool[]: the time limit came first
    duration: Array  # f32[]
    metrics: dict[str, Array]  # f32[] each
    uses: Array  # f32[]: channel uses, over all senders
    energy: Array  # f32[]
    talk_cost: Array | None  # f32[], where talking has a price

    @property
    def done(self) -> Array:
        return self.terminated | self.truncated

    @property
    def reward(self) -> Array:
        """The team's reward: the mean over agents."""
        return sum(self.rewards.values(), jnp.float32(0)) / len(self.rewards)


class Game(Settings):
    """A task on channels. It is a pytree, so it can be an argument of `jit` and `vmap`.

    `channel` serves every link, or is a mapping from link names to channels.
    """

    task: Task = traced()
    channel: Any = traced()
    timing: str | None = None
    feedback: str | None = None
    messages: str = "native"
    id: str | None = None
    terms: Terms = traced(default=Terms())
    wiring: Wiring = dataclasses.field(init=False)
    rows: Array | None = dataclasses.field(default=None, init=False, metadata={"traced": True})

    def __post_init__(self) -> None:
        names = [link.name for link in self.task.links]
        given = self.channel if isinstance(self.channel, Mapping) else dict.fromkeys(names, self.channel)
        if sorted(given) != sorted(names):
            raise ValueError(f"give one channel, or one for each of the links {names}, got {list(given)}")
        given = {name: parse(channel) for name, channel in given.items()}
        vars(self)["task"] = self.task.bind(frozenset().union(*(channel.traits for channel in given.values())))
        for name in ("timing", "feedback"):
            vars(self)[name] = getattr(self.task if getattr(self, name) is None else self, name)
        self.check("timing", checks.choice, ("turns", "simultaneous"))
        self.check("feedback", checks.choice, ("none", "ack", "output"))
        self.check("messages", checks.choice, ("native", "discrete"))
        check_agents(self.task)
        bound = {link.name: given[link.name].bind(self.task.payload(link), self.task.power) for link in self.task.links}
        vars(self)["channel"] = bound[names[0]] if len(names) == 1 else bound
        vars(self)["wiring"] = Wiring(self.task, bound, self.terms, str(self.timing), str(self.feedback), self.messages)

    def __reduce__(self) -> tuple[Any, ...]:
        return Game, tuple(self.settings().values())

    # What the game looks like from outside

    @property
    def agents(self) -> tuple[str, ...]:
        return self.wiring.agents

    @property
    def senders(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(sender for link in self.wiring.links.values() for sender in link.senders))

    @property
    def channels(self) -> dict[str, Channel]:
        """The channel of each link."""
        return self.channel if isinstance(self.channel, dict) else dict.fromkeys(self.wiring.links, self.channel)

    @property
    def phases(self) -> list[tuple[str, ...]]:
        """Who acts in each phase of a slot."""
        return self.wiring.actors

    def layout(self, agent: str) -> dict[str, slice]:
        """Where each field lies in an agent's observation."""
        return dict(self.wiring.layouts[checks.choice("agent", agent, self.agents)])

    def action_layout(self, agent: str) -> ActionLayout:
        return self.wiring.actions[checks.choice("agent", agent, self.agents)]

    # Spaces are copied because each holds a random generator that its user may seed.
    def observation_space(self, agent: str) -> spaces.Box:
        return copy.deepcopy(self.wiring.observation_spaces[checks.choice("agent", agent, self.agents)])

    def action_space(self, agent: str) -> spaces.Space:
        return copy.deepcopy(self.action_layout(agent).space)

    def state_space(self) -> spaces.Box:
        return concatenated([self.wiring.observation_spaces[agent] for agent in self.agents])

    def signature(self, agent: str) -> str:
        """What an agent reads and gives, as text. A policy fits any game with the same signature."""
        seen, action = self.wiring.observation_spaces[agent], self.action_layout(agent).space
        fields = [
            f"{name}[{where.stop - where.start}] from {seen.low[where].min():g} to {seen.high[where].max():g}"
            for name, where in self.layout(agent).items()
        ]
        kind = f"symbols below {max(symbols.radices(action))}" if symbols.is_finite(action) else "reals"
        return f"{', '.join(fields)} -> {kind}, shape {symbols.shape(action)}"

    def with_channel(self, channel: Any) -> Game:
        return self.replace(channel=channel)

    def fed(self, rows: Array | None) -> Game:
        """This game with `finish` and `start` decided by the two rows that a host world wrote."""
        if rows is None:
            return self
        game = object.__new__(Game)
        vars(game).update(vars(self), rows=rows)
        return game

    def _hosted(self, row: int) -> Outcome:
        if self.rows is None:
            raise checks.Unsupported(f"the world of {self.id} moves outside JAX: use start_in and finish_with")
        return self.task.outcome(self.rows[row])

    def muted(self) -> Game:
        """This game with every channel dead."""
        return self.with_channel({name: channel.dead() for name, channel in self.channels.items()})

    # One slot, as pure functions of one lane

    def start(self, seed: int | Array, episode: int | Array = 0, previous: Any = None) -> State:
        """The state at which an episode begins. `seed` is a whole number, a JAX key or u32[2].

        `previous` is the last episode's world, from which one with a generator of its own carries on.
        """
        state = self.start_in(None, seed, episode)
        origin = Origin(state.seed, state.episode, previous)
        drawn = state.draw(Stream.WORLD_START.number(), self.task.start_draws)
        world = self._hosted(1).world if self.task.host else self.task.start_at(origin, drawn)
        return state._replace(world=jax.tree.map(jnp.asarray, world))

    def start_in(self, world: Any, seed: int | Array, episode: int | Array = 0) -> State:
        """`start`, for a world that was made elsewhere."""
        zero = jnp.int32(0)
        state = State(
            seed=noise.as_seed(seed),
            episode=jnp.asarray(episode, jnp.uint32),
            slot=zero,
            phase=zero,
            elapsed=Sum.zero() if self.task.event_driven else None,
            world=world,
            links={},
            moves={agent: symbols.zero(space) for agent, space in self.task.moves.items()},
            requests={link.name: jnp.zeros(len(link.senders), bool) for link in self.task.links if self.wiring.pull},
            spent={link.name: self.terms.unspent(len(link.senders)) for link in self.task.links},
        )
        for number, link in enumerate(self.wiring.links.values()):
            channel = self.channels[link.name]
            acknowledged = self.feedback != "none" and "ack" in channel.traits
            drawn = state.draw(Stream.LINK_START.number(number), links.for_receivers(link, channel.start_draws))
            state.links[link.name] = links.start(link, channel, drawn, acknowledged, self.terms)
        return state

    def observe(self, state: State, agent: str) -> Array:
        """What an agent sees, hears and is told by feedback, flat as in `layout`."""
        seen = self.task.see(state.world, agent)

        def read(name: str, source: Source) -> Array:
            match source.kind:
                case "world":
                    return seen[name]
                case "turn":
                    return state.phase == np.array(self.wiring.turns[agent], np.int32)
                case "ack":
                    return state.links[source.link].report.acked[:, source.row]  # type: ignore[index]
                case "tell":
                    return jax.vmap(self.channels[source.link].tell)(state.links[source.link].channel)[
                        source.row, source.columns
                    ]
                case "uses" | "energy":
                    return self.terms.left(state.spent[source.link], source.kind)[source.row]
                case "asked":
                    return state.requests[source.link]
                case "arrived":
                    return state.links[source.link].report.arrived[source.row]
            return state.links[source.link].output[source.row, source.columns]

        return jnp.concatenate(
            [
                jnp.asarray(read(name, source), jnp.float32).reshape(symbols.width(source.box))
                for name, sources in self.wiring.sources[agent].items()
                for source in sources
            ]
        )

    def state(self, state: State) -> Array:
        """All agents' observations, end to end: for a critic while training, never for a policy."""
        return jnp.concatenate([self.observe(state, agent) for agent in self.agents])

    def act(self, state: State, phase: int, actions: Mapping[str, Any]) -> tuple[State, dict[str, Array]]:
        """Play one phase, given the action of each agent in `phases[phase]`.

        Also returns whether each action was valid. An invalid one is replaced by one inside its space.
        """
        parts, valid = {}, {}
        for agent in self.phases[phase]:
            action, valid[agent] = self.action_layout(agent).admit(actions[agent])
            parts[agent] = self.action_layout(agent).split(action)
        moves = dict(state.moves)
        for agent in self.wiring.phases[phase].movers:
            move = parts[agent]["move"]
            moves[agent] = jnp.where(self.task.active(state.world, agent), move, jnp.zeros_like(move))
        requests = dict(state.requests)
        for link in map(self.wiring.links.__getitem__, self.wiring.phases[phase].requests):
            (asker,) = link.receivers
            requests[link.name] = jnp.ravel(parts[asker][self.wiring.part("request", link, asker)]) != 0
        state = state._replace(moves=moves, requests=requests, phase=jnp.int32(phase + 1))
        delivered, spent = dict(state.links), dict(state.spent)
        for name in self.wiring.phases[phase].links:
            delivered[name], spent[name] = self._deliver(state, self.wiring.links[name], parts)
        return state._replace(links=delivered, spent=spent), valid

    def _deliver(self, state: State, link: Link, parts: Mapping[str, Mapping[str, Array]]) -> tuple[LinkState, Spent]:
        def of_senders(kind: str) -> Array:
            return jnp.stack([parts[sender][self.wiring.part(kind, link, sender)] for sender in link.senders])

        gate = Gate()
        if link.gated:
            gate = self.task.gate(state.world, link, state.moves, state.reports, self._world_noise(state))
            active = jnp.array([self.task.active(state.world, sender) for sender in link.senders])
            gate = gate._replace(on=gate.on & active)
        if link.silence:
            gate = gate._replace(on=gate.on & (of_senders("send") != 0))
        if self.wiring.pull:
            gate = gate._replace(on=gate.on & state.requests[link.name])
        channel, spent = self.channels[link.name], state.spent[link.name]
        messages = (
            gate.message[None].astype(symbols.dtype(channel.input_space)) if link.written else of_senders("message")
        )
        if spent:
            needs = {"uses": channel.uses, "energy": gate.power * jax.vmap(channel.energy)(messages)}
            spent, affordable = self.terms.spend(spent, jnp.broadcast_to(gate.on, len(link.senders)), needs)
            gate = gate._replace(on=affordable)
        number = list(self.wiring.links).index(link.name)
        drawn = state.draw(Stream.LINK.number(number), links.for_receivers(link, channel.draws))
        after = links.deliver(link, channel, state.links[link.name], messages, gate, state.time, drawn)
        drawn = state.draw(Stream.ACK.number(number), links.ack_draws(link, self.terms))
        return links.acknowledge(after, self.terms, drawn), spent

    def _world_noise(self, state: State) -> Noise:
        return state.draw(Stream.WORLD.number(), self.task.draws)

    def finish(self, state: State) -> tuple[State, Slot]:
        """End the slot with the world's move."""
        if self.task.host:
            return self.finish_with(state, self._hosted(0))
        return self.finish_with(
            state, self.task.step(state.world, state.moves, state.reports, self._world_noise(state))
        )

    def finish_with(self, state: State, outcome: Outcome) -> tuple[State, Slot]:
        """`finish`, for a world that moved elsewhere."""
        world = jax.tree.map(lambda new, old: jnp.asarray(new, old.dtype), outcome.world, state.world)
        state = state._replace(world=world, slot=state.slot + 1, phase=jnp.int32(0))
        duration, late = jnp.float32(1), state.slot >= self.task.horizon
        if state.elapsed is not None:
            duration = jnp.asarray(outcome.duration, jnp.float32)
            state = state._replace(elapsed=state.elapsed.add(duration))
            late = state.time >= self.task.horizon
        terminated = jnp.asarray(outcome.terminated, bool)
        reward, reports, cost = jnp.asarray(outcome.reward, jnp.float32), state.reports.items(), None
        uses = sum((r.sent.sum(dtype=jnp.float32) * self.channels[n].uses for n, r in reports), jnp.float32(0))
        energy = sum((report.energy.sum() for _, report in reports), jnp.float32(0))
        if self.terms.priced:
            cost = jnp.asarray(self.terms.cost(uses, energy), jnp.float32)
            reward -= cost
        return state, Slot(
            rewards={agent: reward[index] if reward.ndim else reward for index, agent in enumerate(self.agents)},
            terminated=terminated,
            truncated=(late | outcome.truncated) & ~terminated,
            duration=duration,
            metrics={name: jnp.asarray(outcome.metrics[name], jnp.float32) for name in self.task.metrics},
            uses=uses,
            energy=energy,
            talk_cost=cost,
        )

    # Interfaces

    def gym(self, role: str | None = None, partner: Any = None, **options: Any) -> GymEnv:
        from effcom.interfaces.gym_env import GymEnv

        return GymEnv(self, role=role, partner=partner, **options)

    def gym_vec(self, num_envs: int, role: str | None = None, partner: Any = None, **options: Any) -> GymVectorEnv:
        from effcom.interfaces.gym_vector import GymVectorEnv

        return GymVectorEnv(self, num_envs=num_envs, role=role, partner=partner, **options)

    def sb3_vec(self, num_envs: int, role: str | None = None, partner: Any = None, **options: Any) -> Any:
        vec_env: Any = load_env_creator("effcom_agents.sb3:GameVecEnv")
        return vec_env(self, num_envs, role=role, partner=partner, **options)

    def aec(self, **options: Any) -> AECGame:
        from effcom.interfaces.pettingzoo_envs import AECGame

        return AECGame(self, **options)

    def parallel(self, **options: Any) -> ParallelGame:
        from effcom.interfaces.pettingzoo_envs import ParallelGame

        return ParallelGame(self, **options)
