"""Policies for the perfect channel, put behind a code. This is what makes a design separate."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom.actions import ActionLayout
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.registry import game_for
from effcom.rollouts import rollout
from effcom.settings import traced
from effcom.task import Link
from effcom.teams import Policy, Team
from effcom_agents.coding.decoders import Decision, maximum_likelihood

Columns = tuple[tuple[int, int], ...]


def on_perfect_channel(game: Game) -> Game:
    return game_for(game, "perfect")


def coded_link(game: Game) -> tuple[Link, int]:
    """The link that a code can serve, and how many payloads it has."""
    links = game.task.links
    if len(links) != 1 or len(links[0].senders) != 1 or links[0].senders[0] in links[0].receivers:
        raise Unsupported("a code needs one link with one sender")
    payload = game.task.payload(links[0])
    if not isinstance(payload, spaces.Discrete):
        raise Unsupported(f"a code needs a Discrete payload, got {payload}")
    return links[0], int(payload.n)


def _take(observation: Array, columns: Columns) -> Array:
    return jnp.concatenate([observation[:0], *(observation[start:stop] for start, stop in columns)])


class _Wrapped(Policy):
    inner: Policy = traced()

    @property
    def clocked(self) -> bool:
        return self.inner.clocked

    def start(self) -> Any:
        return self.inner.start()


class Encoding(_Wrapped):
    """Sends the codeword of the payload that the inner policy chose."""

    codebook: np.ndarray = traced()
    columns: Columns  # what the inner policy would have seen on the perfect channel
    plain: ActionLayout
    coded: ActionLayout

    @property
    def draws(self) -> Draws:
        return self.inner.draws

    def _encode(self, action: Array) -> Array:
        parts = self.plain.split(action)
        return self.coded.join(parts | {"message": jnp.asarray(self.codebook)[parts["message"]]})

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        action, memory = self.inner.act(_take(observation, self.columns), memory, noise)
        return self._encode(action), memory

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        actions, chances = self.inner.outcomes(_take(observation, self.columns), memory)
        return jax.vmap(self._encode)(actions), chances


class Decoding(_Wrapped):
    """Decides on a payload, then shows the inner policy what the perfect channel would have."""

    decision: Decision = traced()
    payloads: int
    output: Columns  # the channel's output
    arrival: Columns  # flags, of which any says that something arrived; none if something always does
    before: Columns  # the world's fields

    @property
    def draws(self) -> Draws:
        return self.inner.draws._replace(uniform=self.inner.draws.uniform + self.decision.random)

    def _shown(self, observation: Array, payload: Array) -> Array:
        heard = (jnp.arange(self.payloads) == payload).astype(jnp.float32)
        if self.arrival:
            heard = jnp.append(heard, 1) * _take(observation, self.arrival).max()
        return jnp.concatenate([_take(observation, self.before), heard])

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        own, rest = jnp.split(noise.uniform, [int(self.decision.random)])
        payload = self.decision.pick(_take(observation, self.output), own)
        if isinstance(self.inner, Obeying) and not self.arrival:
            return payload, memory  # the same move, without the trip through one-hot form
        return self.inner.act(self._shown(observation, payload), memory, Noise(rest, noise.normal))

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        payloads, weights = self.decision.outcomes(_take(observation, self.output))
        actions, chances = jax.vmap(lambda p: self.inner.outcomes(self._shown(observation, p), memory))(payloads)
        return actions.reshape(-1, *actions.shape[2:]), (weights[:, None] * chances).ravel()


class Obeying(Policy):
    """Makes the move that it hears on the perfect channel, and move 0 if it hears nothing."""

    heard: tuple[int, int]

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return jnp.argmax(observation[slice(*self.heard)]).astype(jnp.int32), memory


def obeying(game: Game, agent: str) -> Obeying:
    """For a receiver whose move is the payload."""
    link, _ = coded_link(game)
    if agent not in link.receivers or game.task.payload(link) != game.task.moves.get(agent):
        raise Unsupported("the payload must be the receiver's move")
    heard = on_perfect_channel(game).layout(agent)["heard"]
    return Obeying((heard.start, heard.stop))


def within_power(game: Game, plain: Mapping[str, Policy], codebook: np.ndarray) -> np.ndarray:
    """Under an average power, the codebook scaled so that this team, with its uneven payloads, just keeps to it."""
    if "average-power" in game.channel.traits and len(plain) == len(game.agents):
        for _ in range(3):  # the scale changes the mistakes, and so the payloads
            played = rollout(game, coded_team(game, plain, codebook, ""), 2**63, 2048, 128)
            codebook = codebook * math.sqrt(0.99 * float(played.uses.sum() / played.energy.sum()))
    return codebook


def coded_team(
    game: Game, plain: Mapping[str, Policy], codebook: np.ndarray, note: str, decision: Decision | None = None
) -> Team:
    """`plain` holds policies for the perfect channel. The default decision is maximum likelihood."""
    link, payloads = coded_link(game)
    perfect, policies = on_perfect_channel(game), dict(plain)

    def columns(agent: str, names: Any) -> Columns:
        return tuple((game.layout(agent)[name].start, game.layout(agent)[name].stop) for name in names)

    for agent, policy in plain.items():
        if agent in link.senders:
            seen = columns(agent, perfect.layout(agent))
            policies[agent] = Encoding(policy, codebook, seen, perfect.action_layout(agent), game.action_layout(agent))
        elif agent in link.receivers:
            policies[agent] = Decoding(
                inner=policy,
                decision=decision or maximum_likelihood(game.channel, codebook),
                payloads=payloads,
                output=columns(agent, game.channel.fields),
                arrival=columns(agent, perfect.layout(agent).keys() & {"arrived"}),
                before=columns(agent, game.task.fields(agent)),
            )
    return Team(policies, note, {agent: game.signature(agent) for agent in policies})
