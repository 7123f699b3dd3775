"""Evaluation by playing whole episodes, in memory that does not grow with their number or length."""

import contextlib
import numbers
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from effcom import noise, symbols
from effcom.checks import OverBudget, Unsupported
from effcom.compiling import wide_jit
from effcom.evaluation.estimates import Estimate, of_sample, of_share, student
from effcom.game import Game
from effcom.hosting import EpisodeRecorder
from effcom.play import Play, begin, play_slot, refuse_invalid, restart_if, select, validity
from effcom.sums import Sum
from effcom.tally import Tally, figure_names
from effcom.task import NO_LIMIT
from effcom.teams import Team

Progress = Callable[[int, int], None]  # called with the work done and the work in all

_LANES = 1024
_ROUNDS = 64  # episodes that a lane plays in one compiled call
_NUMBERS_IN_FLIGHT = 2**22
_HOST_LANES, _HOST_ROUNDS, _TAPE_SLOTS = 32, 8, 32
_POWER = ("excess", "budget")
_RATIO = ("sum", "count", "both")
_ENDLESS = 50_000  # slots, past which an episode with no time limit is given up


class _Lane(NamedTuple):
    play: Play
    tally: Tally
    spent: dict[str, tuple[Sum, Sum]]  # energy and uses of each sender, on links that limit average power
    finished: Array  # episodes
    mean: dict[str, Array]  # Welford's running moments of each figure
    squares: dict[str, Array]
    truncated: Array
    valid: dict[str, Array]


class Measured(NamedTuple):
    figures: dict[str, Estimate]
    powers: dict[str, Estimate]  # of each sender under an average power, on its busiest link, with 99.9% intervals


def _metered(game: Game) -> list[tuple[str, str, int]]:
    return [
        (f"{link.name}/{sender}", link.name, index)
        for link in game.wiring.links.values()
        if "average-power" in game.channels[link.name].traits
        for index, sender in enumerate(link.senders)
    ]


def _peaks(game: Game) -> list[str]:
    return [name for name, kind in game.task.metrics.items() if kind == "peak"]


def _unspent(game: Game) -> dict[str, tuple[Sum, Sum]]:
    return {who: (Sum.zero(), Sum.zero()) for who, _, _ in _metered(game)}


def _start(game: Game, team: Team, seed: Array, episodes: Array, rows: Any) -> _Lane:
    parts = [f"{who}/{x}" for who in _unspent(game) for x in _POWER] + [
        f"{p}/{x}" for p in _peaks(game) for x in _RATIO
    ]
    zeros = dict.fromkeys([*figure_names(game), *parts], jnp.float32(0))

    def start(episode: Array, own: Any) -> _Lane:
        valid, none = dict.fromkeys(game.agents, jnp.bool_(True)), jnp.int32(0)
        play = begin(game.fed(own), team, seed, episode)
        return _Lane(play, Tally.zero(game), _unspent(game), none, zeros, zeros, none, valid)

    return jax.vmap(start)(episodes, rows)


def _one_slot(game: Game, team: Team, end: Array, batch: _Lane, rows: Any) -> _Lane:
    """Each lane has a fixed share of the episodes below `end`, so short episodes are not favoured."""

    def one_lane(lane: _Lane, own: Any) -> _Lane:
        wanted = lane.play.state.episode < end
        play, turns, slot = play_slot(game.fed(own), team, lane.play)
        tally, spent = lane.tally.add(game, play.state, slot), {}
        figures = tally.figures(game, play.state)
        for who, link, index in _metered(game):
            energy, uses = lane.spent[who]
            spent[who] = energy.add(play.state.reports[link].energy[index]), uses.add(game.channels[link].uses)
            figures[f"{who}/excess"], figures[f"{who}/budget"] = (
                spent[who][0].value - spent[who][1].value,
                spent[who][1].value,
            )
        for name in _peaks(game):
            total, count = tally.metrics[name].value, tally.weights[name].value
            figures |= {f"{name}/{x}": value for x, value in zip(_RATIO, (total, count, total + count), strict=True)}
        ended = slot.done & wanted
        count, mean, squares = lane.finished + ended, {}, {}
        for name, value in figures.items():
            step = jnp.where(ended, value - lane.mean[name], 0)
            mean[name] = lane.mean[name] + step / jnp.maximum(count, 1)
            squares[name] = lane.squares[name] + step * (step - (mean[name] - lane.mean[name]))
        tally, spent = select(slot.done, (Tally.zero(game), _unspent(game)), (tally, spent))
        valid = {agent: lane.valid[agent] & (ok | ~wanted) for agent, ok in validity(turns).items()}
        play = restart_if(slot.done, game.fed(own), team, play, stride=jnp.uint32(len(batch.finished)) * wanted)
        return _Lane(play, tally, spent, count, mean, squares, lane.truncated + (ended & slot.truncated), valid)

    return jax.vmap(one_lane)(batch, rows)


def _progress(game: Game, batch: _Lane, end: Any) -> tuple[Any, Any]:
    """Whether episodes are left to play, and whether one of them seems endless."""
    wanted = batch.play.state.episode < end
    return wanted.any(), game.task.horizon == NO_LIMIT and (wanted & (batch.play.state.slot > _ENDLESS)).any()


@wide_jit("lanes")
def _play(game: Game, team: Team, seed: Array, first: Array, end: Array, lanes: int) -> _Lane:
    return lax.while_loop(
        lambda batch: jnp.greater(*_progress(game, batch, end)),
        lambda batch: _one_slot(game, team, end, batch, None),
        _start(game, team, seed, first + jnp.arange(lanes, dtype=jnp.uint32), None),
    )


@jax.jit
def _replay(game: Game, team: Team, end: Array, batch: _Lane, tape: Array) -> _Lane:
    return lax.scan(lambda batch, rows: (_one_slot(game, team, end, batch, rows), None), batch, tape)[0]


def _rounds(game: Game, team: Team, episodes: int, seed: int, infos: list[Any]) -> Iterator[tuple[int, int, _Lane]]:
    """The first episode, the end and the finished lanes of each round. A host's last infos go into `infos`."""
    most, rounds = (_HOST_LANES, _HOST_ROUNDS) if game.task.host else (_LANES, _ROUNDS)
    width = symbols.width(game.state_space()) * (_TAPE_SLOTS // 4 if game.task.host else 1)
    lanes = max(1, min(most, _NUMBERS_IN_FLIGHT // width, 1 << (episodes - 1).bit_length()))
    words = noise.seed_words(seed)
    with contextlib.ExitStack() as stack:
        recorder = stack.enter_context(contextlib.closing(EpisodeRecorder(game, lanes))) if game.task.host else None
        for first in range(0, episodes, lanes * rounds):
            end = np.uint32(min(episodes, first + lanes * rounds))
            if recorder is None:
                batch = _play(game, team, words, np.uint32(first), end, lanes)
            else:
                order = first + np.arange(lanes, dtype=np.uint32)
                batch = jax.jit(_start)(game, team, words, order, recorder.share_out(words, first, int(end)))
                while np.greater(*_progress(game, jax.device_get(batch), end)):
                    batch = _replay(game, team, end, batch, recorder.record(game, team, batch.play, _TAPE_SLOTS))
                infos += recorder.last_infos
            yield first, int(end), jax.device_get(batch)


def _host_metrics(infos: list[dict[str, Any]]) -> dict[str, Estimate]:
    """The numbers that a host's `info` held at the end of every episode."""
    columns: dict[Any, list[Any]] = {name: [info.get(name) for info in infos] for info in infos[:1] for name in info}
    return {
        name: of_sample([float(value) for value in values])
        for name, values in columns.items()
        if isinstance(name, str) and all(isinstance(value, numbers.Real | np.bool_) for value in values)
    }


def sample(game: Game, team: Team, episodes: int, seed: int, progress: Progress | None) -> dict[str, Estimate]:
    figures, powers = measure(game, team, episodes, seed, progress)
    for sender, power in powers.items():
        # The slack is float32 rounding, for a team that meets the budget exactly.
        if power["low"] > 1 + 1e-5:
            raise OverBudget(
                f"{sender!r} exceeds the average power of 1: it spends {power['mean']:.5g} a use, "
                "so the team is not scored"
            )
    return figures


def measure(game: Game, team: Team, episodes: int, seed: int, progress: Progress | None = None) -> Measured:
    moments: dict[str, tuple[float, float]] = {}
    truncated, infos = 0, []  # type: ignore[var-annotated]
    for first, end, batch in _rounds(game, team, episodes, seed, infos):
        refuse_invalid(game, {agent: valid.all() for agent, valid in batch.valid.items()})
        if _progress(game, batch, end)[1]:
            raise Unsupported(f"an episode ran past {_ENDLESS:,} slots, and {game.id} has no time limit: set max_steps")
        truncated += int(batch.truncated.sum())
        for name, means in batch.mean.items():
            so_far = moments.get(name, (0.0, 0.0))
            centres, weights = np.append(means, np.float64(so_far[0])), np.append(batch.finished, first)
            mean = float(np.average(centres, weights=weights))
            moments[name] = mean, so_far[1] + batch.squares[name].sum(dtype=float) + weights @ (centres - mean) ** 2
        if progress is not None:
            progress(end, episodes)

    def estimate(name: str, level: float = 0.95) -> Estimate:
        return student(moments[name][0], moments[name][1] / (episodes - 1), episodes, level)

    powers: dict[str, Estimate] = {}
    for who, link, index in _metered(game):
        excess, sender = estimate(f"{who}/excess", 0.999), game.wiring.links[link].senders[index]
        mean, low, high = 1 + np.array([excess["mean"], excess["low"], excess["high"]]) / moments[f"{who}/budget"][0]
        power = Estimate(mean=mean, low=low, high=high)
        powers[sender] = max(power, powers.get(sender, power), key=lambda estimate: estimate["low"])
    figures = {name: estimate(name) for name in figure_names(game)} | {"truncated": of_share(truncated, episodes)}
    for name in _peaks(game):
        # A ratio of means, by the delta method: a mean of each episode's ratio would be biased.
        (total, of_total), (count, of_count), (_, of_both) = (moments[f"{name}/{x}"] for x in _RATIO)
        if count > 0:
            ratio = total / count
            squares = of_total + ratio**2 * of_count - ratio * (of_both - of_total - of_count)
            figures[name] = student(ratio, max(squares, 0) / count**2 / (episodes - 1), episodes)
    return Measured(figures | {name: x for name, x in _host_metrics(infos).items() if name not in figures}, powers)
