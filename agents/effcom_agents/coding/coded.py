"""Policies for the perfect channel, put behind a code. This is what makes a design separate."""

from collections.abc import Iterable, Mapping
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from effcom import symbols
from effcom.actions import ActionLayout
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.teams import Policy, Team
from effcom_agents.coding.decoders import Decision, maximum_likelihood
from effcom_agents.coding.plain import Obeying, coded_link, on_perfect_channel, plain_team
from effcom_agents.coding.schemes import Scheme

Columns = tuple[tuple[int, int], ...]


def columns(game: Game, agent: str, names: Iterable[str]) -> Columns:
    layout = game.layout(agent)
    return tuple((layout[name].start, layout[name].stop) for name in names if name in layout)


def take(observation: Array, columns: Columns) -> Array:
    return jnp.concatenate([observation[:0], *(observation[start:stop] for start, stop in columns)])


def _is_due(slot: Any, period: Any) -> Array:
    return (period > 0) & (slot % jnp.maximum(period, 1) == 0)


class Encoding(Policy):
    """Sends the codeword of the payload that the inner policy chose."""

    inner: Policy = traced()
    scheme: Scheme = traced()
    columns: Columns  # what the inner policy would have seen on the perfect channel
    plain: ActionLayout
    coded: ActionLayout

    @property
    def draws(self) -> Draws:
        return self.inner.draws

    def start(self) -> Any:
        """The inner memory, and a clock if it is left to this policy when to send."""
        return self.inner.start(), jnp.int32(0) if "send" in self.coded.parts.keys() - self.plain.parts else None

    def _encode(self, action: Array, slot: Array | None = None) -> Array:
        parts = {} if slot is None else {"send": _is_due(slot, self.scheme.period)}
        parts |= self.plain.split(action)
        return self.coded.join(parts | {"message": self.scheme.encode(parts["message"])})

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        action, inner = self.inner.act(take(observation, self.columns), memory[0], noise)
        return self._encode(action, memory[1]), (inner, None if memory[1] is None else memory[1] + 1)

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        actions, chances = self.inner.outcomes(take(observation, self.columns), memory[0])
        return jax.vmap(self._encode)(actions), chances


class Decoding(Policy):
    """Decides on a payload, then shows the inner policy what the perfect channel would have."""

    inner: Policy = traced()
    scheme: Scheme = traced()
    decisions: tuple[Decision, ...] = traced()  # one for each block
    payload: ActionLayout
    plain: ActionLayout
    coded: ActionLayout
    output: Columns  # the channel's output
    arrival: Columns  # flags, of which any says that something arrived; none if something always does
    before: Columns  # the world's fields
    flagged: bool  # the inner policy is told whether something arrived
    lag: int | None  # slots from sending to hearing, where only the schedule tells a message from silence

    @property
    def _own_draws(self) -> int:
        return sum(decision.random for decision in self.decisions)

    @property
    def draws(self) -> Draws:
        return self.inner.draws._replace(uniform=self.inner.draws.uniform + self._own_draws)

    @property
    def _asks(self) -> bool:
        return "request" in self.coded.parts

    def start(self) -> Any:
        """The inner memory, a count of turns and the last payload, the last two only where they are needed."""
        width = symbols.width(symbols.feature_space(self.payload.space))
        held = jnp.zeros(width + 1, jnp.float32) if self.scheme.on_loss == "hold" else None
        return self.inner.start(), jnp.int32(0) if self._asks or self.lag is not None else None, held

    def _heard(self, observation: Array, numbers: list[Array], slot: Any, held: Any) -> Array:
        """The payload's features, followed by whether there is one."""
        features = take(observation, self.output)[: symbols.width(symbols.feature_space(self.payload.space))]
        if numbers:
            features = symbols.features(self.payload.space, self.scheme.payload(numbers))
        heard = jnp.append(features, jnp.float32(1))
        if self.scheme.on_loss == "guess" and not self.flagged:
            return heard
        arrived = take(observation, self.arrival).any() if self.arrival else jnp.bool_(True)
        if self.lag is not None:
            arrived &= _is_due(slot - self.lag, self.scheme.period)
        return jnp.where(arrived, heard, 0 if held is None else held)

    def _shown(self, observation: Array, heard: Array) -> Array:
        return jnp.concatenate([take(observation, self.before), heard if self.flagged else heard[:-1]])

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        inner, turn, held = memory
        slot = None if turn is None else turn // (1 + self._asks)
        output, numbers, rest = take(observation, self.output), [], noise.uniform
        for decision in self.decisions:
            own, rest = jnp.split(rest, [int(decision.random)])
            numbers.append(decision.pick(output, own))
        if isinstance(self.inner, Obeying) and numbers and self.scheme.on_loss == "guess" and not self.flagged:
            # The same move, without the trip through one-hot form.
            action = self.plain.join({"move": self.scheme.payload(numbers)})
        else:
            heard = self._heard(observation, numbers, slot, held)
            action, inner = self.inner.act(self._shown(observation, heard), inner, Noise(rest, noise.normal))
            held = None if held is None else heard
        if self._asks:
            action = self.coded.join(self.plain.split(action) | {"request": _is_due(slot, self.scheme.period)})
            # The turn in which it asks brings nothing new.
            inner, held = jax.tree.map(lambda *pair: jnp.where(turn % 2, *pair), (inner, held), (memory[0], memory[2]))
        return action, (inner, None if turn is None else turn + 1, held)

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        if len(self.decisions) != 1:
            raise Unsupported("no exact evaluation: the payload is not one block of a code. Sample it instead")

        def given(number: Array) -> tuple[Array, Array]:
            heard = self._heard(observation, [number], None, None)
            return self.inner.outcomes(self._shown(observation, heard), memory[0])

        numbers, weights = self.decisions[0].outcomes(take(observation, self.output))
        actions, chances = jax.vmap(given)(numbers)
        return actions.reshape(-1, *actions.shape[2:]), (weights[:, None] * chances).ravel()


def coded_team(game: Game, policies: Mapping[str, Policy], scheme: Scheme, note: str = "") -> Team:
    """`policies` are for the perfect channel, with the action as payload where the task offers a choice."""
    link, perfect, channel = coded_link(game), on_perfect_channel(game, scheme.sends), game.channel
    team = plain_team(game, policies, scheme.sends)
    flags_silence = "arrived" in channel.fields or "payload" in channel.traits
    for agent, policy in team.items():
        layouts = perfect.action_layout(agent), game.action_layout(agent)
        if agent in link.senders:
            team[agent] = Encoding(policy, scheme, columns(game, agent, perfect.layout(agent)), *layouts)
        elif agent in link.receivers:
            decisions = [maximum_likelihood(channel, book, scheme.uses_of(at)) for at, book in enumerate(scheme.books)]
            team[agent] = Decoding(
                policy,
                scheme,
                tuple(decisions),
                ActionLayout({"payload": perfect.task.payload(link)}),
                *layouts,
                output=columns(game, agent, channel.fields),
                arrival=columns(game, agent, ["arrived"]),
                before=columns(game, agent, game.task.fields(agent)),
                flagged="arrived" in perfect.layout(agent),
                lag=None if not game.terms.optional or flags_silence else int(game.timing == "simultaneous"),
            )
    return Team(team, note, {agent: game.signature(agent) for agent in team})
