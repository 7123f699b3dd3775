"""Many lanes for many slots in one compiled scan."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from effcom import checks, noise, registry, symbols
from effcom.compiling import wide_jit
from effcom.forks import refuse_after_fork
from effcom.game import Game
from effcom.hosting import taped
from effcom.play import Play, begin_lanes, play_slot, refuse_invalid, restart_if, validity
from effcom.teams import Team

MAX_LANES = 2**22
MAX_NUMBERS = 2**31  # 8 GB of float32


class Rollout(NamedTuple):
    """Arrays of shape [steps, num_envs, ...]. An agent with several turns a slot has a turn axis next."""

    observations: dict[str, Array]  # what each agent acted on
    actions: dict[str, Array]
    rewards: dict[str, Array]
    terminated: Array
    truncated: Array
    duration: Array
    metrics: dict[str, Array]
    uses: Array
    energy: Array
    talk_cost: Array | None  # already taken from the rewards
    next_observations: dict[str, Array] | None  # after the world's move, before any reset


def rollout(
    game: Game,
    team: Any,
    key: int | Array,
    num_envs: int = 1,
    steps: int = 128,
    next_observations: bool = False,
) -> Rollout:
    """Play `steps` slots in each lane, starting a new episode whenever one ends.

    `key` is a JAX key, or a whole number that seeds lane i with key + i as the vector environments do.
    """
    refuse_after_fork()
    num_envs = checks.integer("num_envs", num_envs, 1, MAX_LANES)
    steps = checks.integer("steps", steps, 1, 2**31 - 1)
    per_slot = sum(
        symbols.width(game.wiring.observation_spaces[agent]) + symbols.width(game.action_layout(agent).space)
        for actors in game.phases
        for agent in actors
    )
    if num_envs * steps * per_slot > MAX_NUMBERS:
        raise ValueError(
            f"a rollout may return {MAX_NUMBERS:,} numbers at most, and {num_envs:,} lanes of {steps:,} steps "
            f"with {per_slot} each are more: split it, or use effcom.evaluate, which keeps none"
        )
    seeds, team = noise.lane_seeds(key, num_envs), registry.team(game, team)
    record, valid = _rollout(game, team, seeds, steps, bool(next_observations), *taped(game, team, seeds, steps))
    refuse_invalid(game, valid)
    return record


@wide_jit("steps", "keep_next")
def _rollout(
    game: Game, team: Team, seeds: Array, steps: int, keep_next: bool, first: Any, tape: Any
) -> tuple[Rollout, dict[str, Array]]:
    def one_slot(carry: tuple[Play, dict[str, Array]], rows: Any) -> tuple[tuple[Play, dict[str, Array]], Rollout]:
        play, turns, slot = play_slot(game.fed(rows), team, carry[0])
        own = {agent: [phase[agent] for phase in turns if agent in phase] for agent in game.agents}
        stacked = {a: t[0] if len(t) == 1 else jax.tree.map(lambda *x: jnp.stack(x), *t) for a, t in own.items()}
        record = Rollout(
            observations={agent: turn.observation for agent, turn in stacked.items()},
            actions={a: t.action.astype(symbols.dtype(game.action_layout(a).space)) for a, t in stacked.items()},
            next_observations={a: game.observe(play.state, a) for a in game.agents} if keep_next else None,
            **slot._asdict(),
        )
        return (restart_if(slot.done, game.fed(rows), team, play), validity(turns, carry[1])), record

    valid = dict.fromkeys(game.agents, jnp.ones(len(seeds), bool))
    (_, valid), record = lax.scan(jax.vmap(one_slot), (begin_lanes(game, team, seeds, first), valid), tape, steps)
    return record, {agent: ok.all() for agent, ok in valid.items()}
