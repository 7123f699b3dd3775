"""The best controller of a slotted task for its stated monitor, by value iteration on the game's own chain."""

import math
from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from effcom import symbols
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.tasks.tracking import exploring, solving
from effcom.tasks.tracking.base import AGE_METRICS
from effcom.tasks.tracking.exploring import Caps, Chain
from effcom.teams import Policy, Team, random_policy
from effcom_agents.tracking import iteration
from effcom_agents.tracking.monitors import Monitor

_MOST_CELLS = 2**24
_FIRST_CAP, _LAST_CAP = 16, 4096
_ONE_HOT = ("source", "estimate", "held", "fade")


class Lookup(Policy):
    """A table of actions, by digits that are linear in the observation."""

    readout: np.ndarray = traced()  # f32[features, digits]
    low: np.ndarray = traced()
    tables: np.ndarray = traced()  # [1 or 2, cells]: the number of an action
    actions: np.ndarray = traced()
    weight: float = traced()  # of the last table
    sizes: tuple[int, ...]
    caps: tuple[tuple[str, int], ...]

    @property
    def draws(self) -> Draws:
        return Draws(uniform=len(self.tables) - 1)

    @property
    def reads(self) -> Mapping[str, int]:
        return dict(self.caps)

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        digits = jnp.rint((observation[:, None] * self.readout).sum(0)) - self.low
        cell = jnp.ravel_multi_index(tuple(digits.clip(0, _MOST_CELLS).astype(jnp.int32)), self.sizes, mode="clip")
        chances = jnp.stack([1 - self.weight, self.weight])[: len(self.tables)]
        return jnp.asarray(self.actions)[jnp.asarray(self.tables)[:, cell]], chances

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        actions, _ = self.outcomes(observation, memory)
        return jnp.where(noise.uniform[0] < self.weight, *actions[::-1]) if len(actions) > 1 else actions[0], memory


def _model(game: Game) -> Game:
    """The game that is solved, if there is one."""
    task: Any = game.task
    loss, blind = exploring.channel_loss(game), task.cost in AGE_METRICS
    if game.terms.ack_loss or (game.feedback != "ack" and (loss or task.choices)):
        raise Unsupported("without a sure acknowledgement the controller does not know the state")
    if task.cost == "peak_aoi":
        raise Unsupported("the controller does not see the last peak")
    if task.draws.normal and not blind:
        if task.size > 1 or task.sampling == "separate" or (task.rule != "kalman" and task.a != 1):
            raise Unsupported("of Gaussian sources, it solves a scalar one with the Kalman monitor, sampled on sending")
        if task.filter is not None:
            if task.cost != "squared":
                raise Unsupported("with noisy measurements it solves the squared error only")
            # The rest of the error is the sensor's own, whatever it sends.
            game = game.replace(task=task.replace(sigma=math.sqrt(task.filter[1].item()), measurement_noise=0))
    return game.replace(messages="native")


def _caps(game: Game, cap: int) -> tuple[Caps, dict[str, int]]:
    """The caps, and the fields that matter under them."""
    task: Any = game.task
    if task.cost in AGE_METRICS:
        caps, fields = Caps(age=cap, seen_age=cap), {"age": cap, "sample_age": cap}
    else:
        wrong = cap * (task.cost == "aoii")
        caps = solving.with_source(game, Caps(error=cap * (4 if task.draws.normal else 1), aoii=wrong, seen_aoii=wrong))
        names = ("source", "held", "sample") if task.rule == "map" else ("source", "estimate", "error", "sample")
        fields = dict.fromkeys(names, 1) | {"age": caps.seen_age, "aoii": wrong}
    layout = game.layout("controller")
    return caps, {name: most for name, most in (fields | {"fade": 1, "charge": 1}).items() if name in layout and most}


def _readout(game: Game, fields: Mapping[str, int]) -> np.ndarray:
    task: Any = game.task
    identity, finite, parts = (
        np.eye(symbols.width(game.observation_space("controller"))),
        not hasattr(task, "grain"),
        [],
    )
    for name in fields:
        part = identity[:, game.layout("controller")[name]]
        if name in _ONE_HOT or (name == "sample" and finite):
            part = part @ np.arange(part.shape[1])[:, None]
        parts.append(part / (task.grain if name in ("error", "sample") and not finite else 1))
    return np.hstack(parts).astype(np.float32)


def _problem(chain: Chain) -> iteration.Problem:
    chain.expand_all()
    count, (_, actions, events) = len(chain), chain.chances.shape
    edges = chain.chances[:count].ravel() * actions, chain.following[:count].ravel()
    moves = sparse.csr_array((*edges, np.arange(count * actions + 1) * events), (count * actions, count), copy=True)
    moves.sum_duplicates()
    moves.eliminate_zeros()
    rewards, sends = (chain.figures[:count, :, chain.names.index(name)] * actions for name in ("return", "uses"))
    return iteration.Problem(moves, -rewards, sends, np.pad(chain.start, (0, count - len(chain.start))))


def _lookup(chain: Chain, fields: Mapping[str, int], solution: iteration.Solution) -> Lookup:
    game = chain.game
    readout = _readout(game, fields)
    digits = np.rint(chain.contents(np.arange(len(chain)))[1] @ readout).astype(int)
    low, sizes = digits.min(0), tuple((np.ptp(digits, axis=0) + 1).tolist())
    if math.prod(sizes) > _MOST_CELLS:
        raise Unsupported(f"the plan has more than {_MOST_CELLS:,} entries")
    cells, places = np.unique(np.ravel_multi_index(tuple((digits - low).T), sizes), return_inverse=True)
    tables = np.full((1 + (solution.weight > 0), math.prod(sizes)), solution.first.shape[1] - 1, np.int16)
    for table, regrets in zip(tables, (solution.first, solution.second), strict=False):
        worst = np.zeros((len(cells), regrets.shape[1]))
        np.maximum.at(worst, places, regrets)
        table[cells] = worst.argmin(1)
        if solution.occupancy @ regrets[np.arange(len(chain)), table[cells][places]] > 1e-4 * abs(solution.cost) + 1e-9:
            raise Unsupported("the controller does not see all of the state")
    actions = symbols.words(game.action_space("controller"))
    return Lookup(readout, low.astype(np.float32), tables, actions, solution.weight, sizes, tuple(fields.items()))


def _share_at_cap(chain: Chain, occupancy: np.ndarray) -> float:
    task: Any = chain.game.task
    world, caps = chain.contents(np.arange(len(chain)))[0], chain.caps
    edges = [(world.age, caps.age * (caps.age > 1)), (world.aoii, caps.aoii)]
    edges += [(np.abs(world.source) / task.grain + 0.5, caps.error)] if hasattr(task, "grain") else []
    return sum(occupancy @ (value >= cap).reshape(len(occupancy), -1).any(1) for value, cap in edges if cap)


def best_sender(game: Game, rate: float | None = None) -> tuple[Lookup, str]:
    """For ideal packets, with a note on how sure it is. Caps on ages and errors double until they do not matter."""
    game = _model(game)
    team = Team({"controller": random_policy(game.action_space("controller")), "agent": Monitor.of(game)})
    sources, found, cap = getattr(game.task, "sources", 1), None, _FIRST_CAP
    while cap <= _LAST_CAP:
        caps, fields = _caps(game, cap)
        try:
            if max(caps.age, caps.aoii + 1, 2) ** sources > exploring.MAX_STATES:
                raise Unsupported(f"the chain has more than {exploring.MAX_STATES:,} states")
            chain = Chain(game, team, caps)
            solution = iteration.solve(_problem(chain), rate)
            sender, share = _lookup(chain, fields, solution), _share_at_cap(chain, solution.occupancy)
        except Unsupported:
            if found is None or found[1] > 1e-3:
                raise
            break
        if share < 1e-8 or (found is not None and math.isclose(solution.cost, found[2], rel_tol=1e-7)):
            return sender, "best found, on a grid" if game.task.draws.normal and caps.error else "proved"
        found, cap = (sender, share, solution.cost), 2 * cap
    if found is None or found[1] > 1e-3:
        raise Unsupported(f"ages or errors often pass {_LAST_CAP:,}")
    return found[0], "best found"
