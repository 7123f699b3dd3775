"""A check that nothing gets past the channel."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from effcom import checks, noise, registry
from effcom.game import Game, State
from effcom.hosting import taped
from effcom.play import Play, begin_lanes, play_slot, restart_if, select
from effcom.teams import Team


class LeakError(AssertionError):
    """An agent can learn something that only the channel should have told it."""


class Audit(NamedTuple):
    """What a passed audit varied."""

    senders: tuple[str, ...]
    secrets: tuple[str, ...]
    slots: int


def audit(game: Game, lanes: int | None = None, steps: int = 64, seed: int = 0) -> Audit:
    """Raise `LeakError` unless, with every channel dead and all else fixed, in random play:

    - changing what a sender transmits changes no other agent's observation, and
    - changing a secret changes only the fields declared to show it, then or later in the episode.
    """
    lanes = (16 if game.task.host else 256) if lanes is None else lanes
    lanes, steps = checks.integer("lanes", lanes, 2, 2**16), checks.integer("steps", steps, 1, 2**16)
    game = game.muted()
    team, seeds = registry.team(game, "random"), noise.lane_seeds(seed, lanes)
    changed, varied = jax.device_get(_probe(game, team, seeds, steps, *taped(game, team, seeds, steps)))
    leaks = []
    for (kind, name), by_agent in changed.items():
        for agent, differs in by_agent.items():
            allowed = game.task.secrets[name].get(agent, ()) if kind == "secret" else ()
            fields = [f for f, where in game.layout(agent).items() if differs[where].any() and f not in allowed]
            if fields and (kind, name) != ("sender", agent):
                cause = f"the secret {name!r}" if kind == "secret" else f"what {name!r} transmits"
                leaks.append(f"{agent!r} learns of {cause} through {', '.join(map(repr, fields))}")
    if leaks:
        raise LeakError("with the channel dead, " + "; ".join(leaks))
    if constant := [name for name, did in varied.items() if not did]:
        raise ValueError(f"the secrets {constant} never differed between lanes, so they could not be audited")
    return Audit(game.senders, tuple(game.task.secrets), lanes * steps)


def _replay(game: Game, state: State, actions: list[dict[str, Array]]) -> tuple[State, dict[str, Array]]:
    """One slot with these actions, and all that each agent could observe on the way."""
    states = [state]
    for phase, chosen in enumerate(actions):
        states.append(game.act(states[-1], phase, chosen)[0])
    states.append(game.finish(states[-1])[0])
    return states[-1], {agent: jnp.stack([game.observe(s, agent) for s in states]) for agent in game.agents}


def _with_messages_of(game: Game, sender: str, own: dict[str, Array], other: dict[str, Array]) -> dict[str, Array]:
    if sender not in own:
        return own
    layout = game.action_layout(sender)
    moves = {name: part for name, part in layout.split(own[sender]).items() if name.startswith(("move", "request"))}
    return own | {sender: layout.join(layout.split(other[sender]) | moves)}


@functools.partial(jax.jit, static_argnames="steps")
def _probe(game: Game, team: Team, seeds: Array, steps: int, first: Any, tape: Any) -> tuple[Any, dict[str, Array]]:
    """Which observed numbers ever changed. Each lane borrows other messages and secrets from its neighbour."""

    def compare(after: Play, done: Array, state: State, twins: Any, actions: Any, other: Any, rows: Any) -> Any:
        (other_actions, other_world), fed = other, game.fed(rows)
        _, seen = _replay(fed, state, actions)
        play, sights, varied, later = restart_if(done, fed, team, after), {}, {}, {}
        # A twin lives for the whole episode, so a leak that takes several slots shows too.
        for (kind, name), twin in twins.items():
            chosen = actions
            if kind == "sender":
                chosen = [_with_messages_of(game, name, *pair) for pair in zip(actions, other_actions, strict=True)]
            else:
                own, borrowed = getattr(state.world, name), getattr(other_world, name)
                twin = twin._replace(world=twin.world._replace(**{name: borrowed}))
                varied[name] = jnp.array(
                    jax.tree.leaves(jax.tree.map(lambda a, b: (a != b).any(), own, borrowed))
                ).any()
            twin, sights[kind, name] = _replay(fed, twin, chosen)
            later[kind, name] = select(done, play.state, twin)
        changed = {key: {a: (sight[a] != seen[a]).any(0) for a in seen} for key, sight in sights.items()}
        return (play, later), (changed, varied)

    def one_slot(carry: tuple[Play, Any], rows: Any) -> tuple[Any, Any]:
        play, twins = carry
        after, turns, slot = jax.vmap(lambda lane, own: play_slot(game.fed(own), team, lane))(play, rows)
        actions = [{agent: turn.action for agent, turn in phase.items()} for phase in turns]
        other = jax.tree.map(lambda leaf: jnp.roll(leaf, 1, axis=0), (actions, play.state.world))
        carry, found = jax.vmap(compare)(after, slot.done, play.state, twins, actions, other, rows)
        return carry, jax.tree.map(lambda leaf: leaf.any(0), found)

    plays = begin_lanes(game, team, seeds, first)
    causes = [("sender", name) for name in game.senders] + [("secret", name) for name in game.task.secrets]
    _, found = lax.scan(one_slot, (plays, dict.fromkeys(causes, plays.state)), tape, steps)
    return jax.tree.map(lambda leaf: leaf.any(0), found)
