"""A team playing a game: one lane, one phase or slot at a time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from effcom.game import Game, Slot, State
from effcom.noise import Stream
from effcom.teams import Team


class Play(NamedTuple):
    state: State
    memories: dict[str, Any]


class Turn(NamedTuple):
    """One agent's part in one phase."""

    observation: Array
    action: Array  # as the policy gave it, before clipping
    valid: Array  # bool[]
    active: Array  # bool[]: the action counted


def begin(game: Game, team: Team, seed: Any, episode: Any = 0, previous: Any = None) -> Play:
    memories = {agent: jax.tree.map(jnp.asarray, policy.start()) for agent, policy in team.items()}
    return Play(game.start(seed, episode, previous), memories)


def begin_lanes(game: Game, team: Team, seeds: Array, rows: Array | None = None) -> Play:
    """Episode 0 of each seed. `rows` are a host's, for each lane."""
    return jax.vmap(lambda seed, own: begin(game.fed(own), team, seed))(seeds, rows)


def play_phase(
    game: Game, team: Team, play: Play, phase: int, given: Mapping[str, Array] | None = None
) -> tuple[Play, dict[str, Turn]]:
    """The team chooses the actions that are not `given`."""
    state, memories = play.state, dict(play.memories)
    observations = {agent: game.observe(state, agent) for agent in game.phases[phase]}
    actions = dict(given or {})
    for agent in game.phases[phase]:
        if agent not in actions:
            stream = Stream.POLICY.number(game.agents.index(agent) * len(game.phases) + phase)
            noise = state.draw(stream, team[agent].draws)
            actions[agent], memories[agent] = team[agent].act(observations[agent], memories[agent], noise)
    after, valid = game.act(state, phase, actions)
    turns = {
        agent: Turn(seen, jnp.asarray(actions[agent]), valid[agent], jnp.asarray(game.task.active(state.world, agent)))
        for agent, seen in observations.items()
    }
    return Play(after, memories), turns


def play_phases(game: Game, team: Team, play: Play, phases: range) -> tuple[Play, list[dict[str, Turn]]]:
    """The turns come as one mapping for each phase."""
    turns = []
    for phase in phases:
        play, turn = play_phase(game, team, play, phase)
        turns.append(turn)
    return play, turns


def play_slot(game: Game, team: Team, play: Play) -> tuple[Play, list[dict[str, Turn]], Slot]:
    """Every phase, then the world's move."""
    play, turns = play_phases(game, team, play, range(len(game.phases)))
    state, slot = game.finish(play.state)
    return Play(state, play.memories), turns, slot


def restart_if(done: Array, game: Game, team: Team, play: Play, stride: Any = None) -> Play:
    """Where `done`, the start of the next episode, or of the one `stride` later. Else `play` as it is."""
    state = play.state
    later = (state.episode + 1, state.world) if stride is None else (state.episode + stride, None)
    return select(done, begin(game, team, state.seed, *later), play)


def select(condition: Array, chosen: Any, otherwise: Any) -> Any:
    return jax.tree.map(lambda a, b: a if a is b else jnp.where(condition, a, b), chosen, otherwise)


def validity(turns: list[dict[str, Turn]], so_far: Mapping[str, Array] | None = None) -> dict[str, Array]:
    """For each agent that acted, whether all its actions were valid."""
    valid = dict(so_far or {})
    for phase in turns:
        for agent, turn in phase.items():
            valid[agent] = valid[agent] & turn.valid if agent in valid else turn.valid
    return valid


def refuse_invalid(game: Game, valid: Mapping[str, Any]) -> None:
    for agent, ok in valid.items():
        if not isinstance(ok, jax.core.Tracer) and not ok:
            raise ValueError(
                f"the policy of {agent!r} gave a NaN or a symbol outside {game.action_layout(agent).space}"
            )
