"""One PPO for every game, with play and updates fused in a compiled scan.

Each agent has its own network, which reads its own observation. A central critic, used only in training,
reads them all. The channel is part of the game, so no gradient passes through it.
"""

import contextlib
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from effcom import checks, noise, symbols
from effcom.evaluation.sampled import Progress
from effcom.forks import refuse_after_fork
from effcom.game import Game
from effcom.hosting import Recorder
from effcom.play import Play, Turn, begin_lanes, play_slot, restart_if
from effcom.settings import Settings, traced
from effcom.teams import Policy, Team
from effcom_agents.learning import power
from effcom_agents.learning.networks import (
    WIDEST_LOG_STD,
    Head,
    Layers,
    Network,
    absorb_scaling,
    forward,
    input_scaling,
    new_layers,
)

_UPDATES_PER_CALL = 50


class PPOSettings(Settings):
    """The learning rate and both bonuses, `entropy` and `variety`, fall linearly to zero over the run."""

    num_envs: int = 512
    slots: int = 8  # in each lane, between updates
    minibatches: int = 8
    epochs: int = 1
    hidden: tuple[int, ...] = (64, 64)
    restart: int | None = None  # slots after which a lane starts afresh, so that an unstable plant cannot run away
    learning_rate: float = traced(default=1e-2)
    entropy: float = traced(default=0.15)
    variety: float = traced(default=1.0)  # keeps a listener from dropping moves that have no word yet
    gamma: float = traced(default=0.9)  # for each unit of elapsed time
    gae_lambda: float = traced(default=0.0)
    clip: float = traced(default=0.2)

    def __post_init__(self) -> None:
        for name, most in (("num_envs", 2**16), ("slots", 2**12), ("minibatches", 2**12), ("epochs", 100)):
            self.check(name, checks.integer, 1, most)
        self.check(
            "hidden",
            lambda name, sizes: tuple(checks.integer(name, n, 1, 4096) for n in np.atleast_1d(sizes)),
        )
        for name in ("learning_rate", "gamma", "gae_lambda", "clip"):
            self.check(name, checks.real, 0, 1)
        for name in ("entropy", "variety"):
            self.check(name, checks.real, 0, 100)
        if self.restart is not None:
            self.check("restart", checks.integer, 1, 10**9)
        if self.num_envs % self.minibatches:
            raise ValueError(f"minibatches={self.minibatches} must divide num_envs={self.num_envs}")

    @property
    def batch(self) -> int:
        return self.num_envs * self.slots


class _Weights(NamedTuple):
    actors: dict[str, tuple[Layers, Array]]  # layers on scaled inputs, and log standard deviations
    critic: Layers


class _Learner(NamedTuple):
    weights: _Weights
    optimiser: Any
    returns: tuple[Array, Array]  # their running mean and deviation, in which units the critic works
    plays: Play
    prices: dict[str, Array]  # on energy, for each sender under an average power


class _Samples(NamedTuple):
    turns: list[dict[str, Turn]]
    states: Array
    advantages: Array
    targets: Array
    log_chances: list[dict[str, Array]]


_OPTIMISER = optax.flatten(optax.scale_by_adam(eps=1e-6))


def _team(game: Game, weights: _Weights) -> Team:
    return Team(
        {
            agent: Network(
                absorb_scaling(layers, *input_scaling(game, [agent])),
                log_std,
                Head.of(game.action_space(agent)),
            )
            for agent, (layers, log_std) in weights.actors.items()
        }
    )


def critic_columns(game: Game) -> np.ndarray:
    """The part of `game.state` that matters at a slot's start: not what will be overwritten before it is read."""
    fresh = [
        source.kind not in ("output", "arrived")
        or name.startswith("echo")
        or game.wiring.is_read_next_slot(source.link, agent)
        for agent in game.agents
        for name, sources in game.wiring.sources[agent].items()
        for source in sources
        for _ in range(symbols.width(source.box))
    ]
    return np.flatnonzero(fresh) if any(fresh) else np.arange(1)


def _first_weights(game: Game, fixed: Team, hidden: tuple[int, ...], generator: np.random.Generator) -> _Weights:
    actors: dict[str, Any] = {}
    for agent in (agent for agent in game.agents if agent not in fixed):
        head = Head.of(game.action_space(agent))
        layers = new_layers(generator, (symbols.width(game.observation_space(agent)), *hidden, sum(head.sizes)))
        actors[agent] = layers, np.full(len(head.sizes) if head.kind == "reals" else 0, WIDEST_LOG_STD, np.float32)
    return _Weights(actors, new_layers(generator, (len(critic_columns(game)), *hidden, 1)))


@jax.jit
def _start(game: Game, fixed: Team, weights: _Weights, seeds: Array, rows: Any) -> _Learner:
    plays = begin_lanes(game, Team({**fixed, **_team(game, weights)}), seeds, rows)
    prices = {sender: jnp.float32(0) for sender in power.metered(game) if sender not in fixed}
    return _Learner(weights, _OPTIMISER.init(weights), (jnp.float32(0), jnp.float32(1)), plays, prices)


def _log_chance(policy: Any, turn: Turn) -> Array:
    return policy.head.assess(forward(policy.layers, turn.observation), policy.log_std, turn.action)[0]


def _gather(game: Game, fixed: Team, settings: PPOSettings, learner: _Learner, tape: Any) -> tuple[_Learner, _Samples]:
    team, columns = Team({**fixed, **_team(game, learner.weights)}), critic_columns(game)
    shift, scale = (part[columns] for part in input_scaling(game, game.agents))

    def one_slot(play: Play, rows: Any) -> tuple[Play, Any]:
        after, turns, slot = play_slot(game.fed(rows), team, play)
        if settings.restart is not None:
            slot = slot._replace(truncated=slot.truncated | ((after.state.slot >= settings.restart) & ~slot.terminated))
        turns = [{agent: turn for agent, turn in phase.items() if agent not in fixed} for phase in turns]
        # Here the compiler shares each network's pass with the one that chose the action.
        log_chances = [{agent: _log_chance(team[agent], turn) for agent, turn in phase.items()} for phase in turns]
        states = [(game.state(p.state)[columns] - shift) * scale for p in (play, after)]
        return restart_if(slot.done, game.fed(rows), team, after), (turns, log_chances, *states, slot)

    def value(states: Array) -> Array:
        return learner.returns[0] + learner.returns[1] * forward(learner.weights.critic, states)[..., 0]

    plays, (turns, log_chances, states, next_states, slot) = lax.scan(
        jax.vmap(one_slot), learner.plays, tape, settings.slots
    )
    values = value(states)
    # The next slot's value serves, unless a time limit put a new episode there.
    next_values = lax.cond(
        slot.truncated.any(), lambda: value(next_states), lambda: jnp.vstack([values[1:], value(next_states[-1])])
    )
    discount = settings.gamma**slot.duration
    errors = slot.reward + discount * ~slot.terminated * next_values - values

    def back(later: Array, step: tuple[Array, Array]) -> tuple[Array, Array]:
        advantage = step[0] + step[1] * later
        return advantage, advantage

    carried = discount * settings.gae_lambda * ~slot.done
    _, advantages = lax.scan(back, jnp.zeros_like(errors[0]), (errors, carried), reverse=True)
    learner, targets = _rescale_critic(learner._replace(plays=plays), values + advantages)
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    prices = dict(learner.prices)
    for sender in prices:
        actions = jnp.stack([phase[sender].action for phase in turns if sender in phase])
        prices[sender], charged = power.charge(prices[sender], power.spent(game, sender, actions).mean(0))
        advantages -= charged
    return learner._replace(prices=prices), _Samples(turns, states, advantages, targets, log_chances)


def _rescale_critic(learner: _Learner, returns: Array) -> tuple[_Learner, Array]:
    """Track the scale of returns without changing what the critic predicts (PopArt; van Hasselt et al., 2016)."""
    old_mean, old_deviation = learner.returns
    mean = old_mean + 0.1 * (returns.mean() - old_mean)
    deviation = jnp.sqrt(0.9 * old_deviation**2 + 0.1 * ((returns - mean) ** 2).mean()).clip(min=1e-6)
    *body, (weights, bias) = learner.weights.critic
    last = weights * old_deviation / deviation, (bias * old_deviation + old_mean - mean) / deviation
    rescaled = learner.weights._replace(critic=[*body, last])
    return learner._replace(weights=rescaled, returns=(mean, deviation)), (returns - mean) / deviation


def _loss(weights: _Weights, game: Game, settings: PPOSettings, samples: _Samples, remaining: Array) -> Array:
    loss = ((forward(weights.critic, samples.states)[..., 0] - samples.targets) ** 2).mean()
    team: Any = _team(game, weights)
    for turns, log_chances in zip(samples.turns, samples.log_chances, strict=True):
        for agent, turn in turns.items():
            head, outputs = team[agent].head, forward(team[agent].layers, turn.observation)
            log_chance, entropy = head.assess(outputs, team[agent].log_std, turn.action)
            ratio = jnp.exp(log_chance - log_chances[agent])
            clipped = ratio.clip(1 - settings.clip, 1 + settings.clip)
            gain = jnp.minimum(ratio * samples.advantages, clipped * samples.advantages)
            loss -= (turn.active * (gain + settings.entropy * remaining * entropy)).mean()
            loss -= settings.variety * remaining * head.variety(outputs)
    return loss


def _update(game: Game, fixed: Team, settings: PPOSettings, learner: _Learner, remaining: Array, tape: Any) -> _Learner:
    learner, samples = _gather(game, fixed, settings, learner, tape)

    def by_minibatch(leaf: Array) -> Array:
        # Lanes are independent, so groups of them are random minibatches and nothing needs shuffling.
        groups = leaf.reshape(settings.slots, settings.minibatches, -1, *leaf.shape[2:]).swapaxes(0, 1)
        return groups.reshape(settings.minibatches, -1, *leaf.shape[2:])

    def descend(carry: tuple[_Weights, Any], minibatch: _Samples) -> tuple[tuple[_Weights, Any], None]:
        weights, optimiser = carry
        gradient = jax.grad(_loss)(weights, game, settings, minibatch, remaining)
        change, optimiser = _OPTIMISER.update(gradient, optimiser)
        rate = settings.learning_rate * remaining
        weights = jax.tree.map(lambda w, c: w - rate * c, weights, change)
        actors = {a: (layers, log_std.clip(max=WIDEST_LOG_STD)) for a, (layers, log_std) in weights.actors.items()}
        return (weights._replace(actors=actors), optimiser), None

    minibatches = jax.tree.map(by_minibatch, samples)
    weights, optimiser = lax.fori_loop(
        0,
        settings.epochs,
        lambda _, carry: lax.scan(descend, carry, minibatches)[0],
        (learner.weights, learner.optimiser),
    )
    return learner._replace(weights=weights, optimiser=optimiser)


@jax.jit
def _advance(
    game: Game, fixed: Team, settings: PPOSettings, learner: _Learner, first: int, end: int, total: int, tape: Any
) -> _Learner:
    def one_update(number: Array, learner: _Learner) -> _Learner:
        return _update(game, fixed, settings, learner, (1 - number / total).astype(jnp.float32), tape)

    return lax.fori_loop(first, end, one_update, learner)


def train(
    game: Game,
    steps: int,
    seed: int,
    settings: PPOSettings,
    fixed: Mapping[str, Policy] | None = None,
    progress: Progress | None = None,
) -> dict[str, Network]:
    """Train for at least `steps` slots, in whole updates. Agents with a `fixed` policy do not learn."""
    refuse_after_fork()
    if game.task.host and settings.restart is not None:
        raise checks.Unsupported("restart needs a compiled task: shorten max_steps instead")
    updates = math.ceil(checks.integer("steps", steps, 1, 10**12) / settings.batch)
    words, partner, report = noise.seed_words(seed), Team(fixed or {}), progress or (lambda done, total: None)
    report(0, updates)
    generator = np.random.default_rng(words)
    seeds = generator.integers(2**32, size=(settings.num_envs, 2), dtype=np.uint32)
    weights = _first_weights(game, partner, settings.hidden, generator)
    with contextlib.ExitStack() as stack:
        # Outside JAX the lanes are played first, and the compiled update replays what they did.
        host = stack.enter_context(contextlib.closing(Recorder(game, len(seeds)))) if game.task.host else None
        learner, tape = _start(game, partner, weights, seeds, host and host.begin(seeds)), None
        for first in range(0, updates, per_call := 1 if host else _UPDATES_PER_CALL):
            if host:
                team = Team({**partner, **jax.jit(_team)(game, learner.weights)})
                tape = host.record(game, team, learner.plays, settings.slots)
            end = min(first + per_call, updates)
            learner = jax.block_until_ready(_advance(game, partner, settings, learner, first, end, updates, tape))
            report(end, updates)
    return dict(jax.device_get(_team(game, learner.weights)))
