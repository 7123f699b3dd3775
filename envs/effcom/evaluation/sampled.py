"""Evaluation by playing whole episodes, in memory that does not grow with their number or length."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from effcom import noise, symbols
from effcom.checks import OverBudget
from effcom.compiling import wide_jit
from effcom.evaluation.estimates import Estimate, of_share, student
from effcom.game import Game
from effcom.play import Play, begin, play_slot, refuse_invalid, restart_if, select, validity
from effcom.sums import Sum
from effcom.tally import Tally, figure_names
from effcom.teams import Team

Progress = Callable[[int, int], None]  # called with the work done and the work in all

_LANES = 1024
_ROUNDS = 64  # episodes that a lane plays in one compiled call
_NUMBERS_IN_FLIGHT = 2**22


class _Lane(NamedTuple):
    play: Play
    tally: Tally
    spent: dict[str, tuple[Sum, Sum]]  # energy and uses of each sender, on links that limit average power
    finished: Array  # episodes
    mean: dict[str, Array]  # Welford's running moments of each figure
    squares: dict[str, Array]
    truncated: Array
    valid: dict[str, Array]


def _metered(game: Game) -> list[tuple[str, str, int]]:
    return [
        (f"{sender!r} on link {link.name!r}", link.name, index)
        for link in game.task.links
        if "average-power" in game.channels[link.name].traits
        for index, sender in enumerate(link.senders)
    ]


@wide_jit("lanes")
def _play(game: Game, team: Team, seed: Array, first: Array, end: Array, lanes: int) -> tuple[Any, ...]:
    """Episodes `first` to `end` - 1. Each lane has a fixed share, so short episodes are not favoured."""
    unspent = {who: (Sum.zero(), Sum.zero()) for who, _, _ in _metered(game)}
    zeros = dict.fromkeys([*figure_names(game), *unspent], jnp.float32(0))

    def start(episode: Array) -> _Lane:
        valid, none = dict.fromkeys(game.agents, jnp.bool_(True)), jnp.int32(0)
        return _Lane(begin(game, team, seed, episode), Tally.zero(game), unspent, none, zeros, zeros, none, valid)

    def one_slot(lane: _Lane) -> _Lane:
        wanted = lane.play.state.episode < end
        play, turns, slot = play_slot(game, team, lane.play)
        tally, spent = lane.tally.add(game, slot), {}
        figures = tally.figures(game, play.state)
        for who, link, index in _metered(game):
            energy, uses = lane.spent[who]
            spent[who] = (
                energy.add(play.state.reports[link].energy[index]),
                uses.add(game.channels[link].uses),
            )
            figures[who] = spent[who][0].value - spent[who][1].value
        ended = slot.done & wanted
        count, mean, squares = lane.finished + ended, {}, {}
        for name, value in figures.items():
            step = jnp.where(ended, value - lane.mean[name], 0)
            mean[name] = lane.mean[name] + step / jnp.maximum(count, 1)
            squares[name] = lane.squares[name] + step * (step - (mean[name] - lane.mean[name]))
        tally, spent = select(slot.done, (Tally.zero(game), unspent), (tally, spent))
        valid = {agent: lane.valid[agent] & (ok | ~wanted) for agent, ok in validity(turns).items()}
        play = restart_if(slot.done, game, team, play, stride=jnp.uint32(lanes) * wanted)
        return _Lane(play, tally, spent, count, mean, squares, lane.truncated + (ended & slot.truncated), valid)

    done = lax.while_loop(
        lambda batch: (batch.play.state.episode < end).any(),
        jax.vmap(one_slot),
        jax.vmap(start)(first + jnp.arange(lanes, dtype=jnp.uint32)),
    )
    return (
        done.finished,
        done.mean,
        done.squares,
        done.truncated.sum(),
        {a: v.all() for a, v in done.valid.items()},
    )


def sample(game: Game, team: Team, episodes: int, seed: int, progress: Progress | None) -> dict[str, Estimate]:
    width = symbols.width(game.state_space())
    lanes = max(1, min(_LANES, _NUMBERS_IN_FLIGHT // width, 1 << (episodes - 1).bit_length()))
    words, truncated = noise.seed_words(seed), 0
    moments: dict[str, tuple[float, float]] = {}
    for first in range(0, episodes, lanes * _ROUNDS):
        end = min(episodes, first + lanes * _ROUNDS)
        played = _play(game, team, words, np.uint32(first), np.uint32(end), lanes)
        counts, means, squares, cut_short, valid = jax.device_get(played)
        refuse_invalid(game, valid)
        truncated += int(cut_short)
        for name in means:
            so_far = moments.get(name, (0.0, 0.0))
            centres, weights = np.append(means[name], np.float64(so_far[0])), np.append(counts, first)
            mean = float(np.average(centres, weights=weights))
            moments[name] = mean, so_far[1] + squares[name].sum(dtype=float) + weights @ (centres - mean) ** 2
        if progress is not None:
            progress(end, episodes)

    def estimate(name: str, level: float = 0.95) -> Estimate:
        return student(moments[name][0], moments[name][1] / (episodes - 1), episodes, level)

    for who, _, _ in _metered(game):
        # The slack is float32 rounding, for a team that meets the budget exactly.
        if estimate(who, 0.999)["low"] > 1e-5 * moments["uses"][0]:
            raise OverBudget(
                f"{who} exceeds the average power of 1: it spends {moments[who][0]:.4g} more energy "
                "an episode than it has channel uses, so the team is not scored"
            )
    return {name: estimate(name) for name in figure_names(game)} | {"truncated": of_share(truncated, episodes)}
