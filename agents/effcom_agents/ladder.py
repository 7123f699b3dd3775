"""The reference teams against which a gain is measured. Each is computed for the game at hand."""

import functools
from collections.abc import Callable
from typing import Concatenate, ParamSpec

import numpy as np

from effcom import channels, checks, symbols
from effcom.checks import Unsupported
from effcom.evaluation.tables import MAX_TRANSITIONS, WordLaw, check_task, parties, tabulate
from effcom.game import Game
from effcom.task import Task
from effcom.teams import Policy, Team
from effcom_agents.coding import codebooks
from effcom_agents.coding.coded import coded_link, coded_team, obeying, on_perfect_channel, within_power
from effcom_agents.coding.decoders import Decision, OutputTable, Ties, likeliest
from effcom_agents.planning import alternating, labelling, sweeps, values
from effcom_agents.planning.policies import Constant, DelayedStateTable, Schedule, StateTable

_RESTARTS = 8
_Settings = ParamSpec("_Settings")


def _rung(
    build: Callable[Concatenate[Game, _Settings], Team],
) -> Callable[Concatenate[Game, _Settings], Team]:
    @functools.wraps(build)
    def explained(game: Game, /, *args: _Settings.args, **settings: _Settings.kwargs) -> Team:
        try:
            return build(game, *args, **settings)
        except Unsupported as reason:
            raise Unsupported(f"this game has no {build.__name__!r} team: {reason}") from None

    return explained


@_rung
def obey(game: Game) -> Team:
    """The mover alone: it decodes the best code by maximum likelihood and makes that move."""
    return _team(game, None, _best_code(game), "scripted")


@_rung
def silent(game: Game) -> Team:
    """The mover ignores the channel and follows the best sequence of moves found."""
    sender, mover = parties(game.task)
    space = game.action_layout(sender).space
    nothing = Constant(np.zeros(symbols.shape(space), symbols.dtype(space)))
    return Team({sender: nothing, mover: Schedule(_sweep(game.task))}, "best found", states=game.task.count())


@_rung
def uncoded(game: Game) -> Team:
    """The best moves for a perfect channel, sent as plain digits."""
    return _team(game, _sender(game)[0], codebooks.uncoded(game.channel, coded_link(game)[1]), "scripted")


@_rung
def separate(game: Game) -> Team:
    """The best moves for a perfect channel, ties split evenly, under the best task-blind code."""
    return _team(game, _sender(game)[0], _best_code(game), "best found")


@_rung
def aware(game: Game) -> Team:
    """The same code and receiver, with a sender that plans for the receiver's mistakes."""
    codebook = _best_code(game)
    sender, proved = _sender(game, _confusion(game, codebook))
    return _team(game, sender, codebook, "proved for this code" if proved else "best found")


@_rung
def tuned(game: Game, restarts: int = _RESTARTS) -> Team:
    """`aware`, with the assignment of codewords to moves searched too."""
    codebook = _tuned_code(game, checks.integer("restarts", restarts, 0, 10_000))
    return _team(game, _sender(game, _confusion(game, codebook))[0], codebook, "best found")


@_rung
def planned(game: Game, restarts: int = _RESTARTS) -> Team:
    """Encoder and decoder optimised together over all words, without memory, starting from `tuned`."""
    codebook = _tuned_code(game, checks.integer("restarts", restarts, 0, 10_000))
    law, space = WordLaw.of(game.channel), game.channel.input_space
    numbers, decoder = symbols.number(space, codebook), _decoder(law, codebook)
    design = alternating.optimise(tabulate(game.task), law, numbers, decoder, game.task.horizon)
    used, encoder = np.unique(design.encoder, return_inverse=True)
    decision = OutputTable.of(law.letters, Ties.of(design.decoder > 0))
    return _team(game, _table(game, Ties.sure(encoder)), symbols.word(space, used), "best found", decision)


@_rung
def perfect(game: Game) -> Team:
    """The best moves on the perfect channel: the ceiling."""
    if not isinstance(game.channel, channels.Perfect):
        raise Unsupported(f'it plays on channel="perfect", not {game.channel}; there, its moves are "separate"')
    sender, proved = _sender(game)
    return _team(game, sender, _best_code(game), "proved" if proved else "best found")


def _best_code(game: Game) -> np.ndarray:
    return codebooks.best(game.channel, coded_link(game)[1])


def _is_delayed(game: Game) -> bool:
    return game.wiring.is_read_next_slot(game.task.links[0].name, parties(game.task)[1])


def _team(game: Game, sender: Policy | None, codebook: np.ndarray, note: str, decision: Decision | None = None) -> Team:
    guide, mover = parties(game.task)
    plain = {mover: obeying(game, mover)} | ({} if sender is None else {guide: sender})
    team = coded_team(game, plain, within_power(game, plain, codebook), note, decision)
    team.states = None if sender is None else game.task.count()
    return team


def _table(game: Game, ties: Ties, delayed: bool = False) -> Policy:
    layout = on_perfect_channel(game).layout(parties(game.task)[0])
    fields = tuple((name, where.start, where.stop) for name, where in layout.items())
    if delayed:
        return DelayedStateTable(ties, game.task, fields, coded_link(game)[1])
    return StateTable(ties, game.task, fields)


def _sender(game: Game, confusion: np.ndarray | None = None) -> tuple[Policy, bool]:
    """The best payloads if payload m leads to move a with probability confusion[m, a]; by default, always m.

    Also whether they are proved best: they are if the values settled, so that the time limit plays no part.
    """
    check_task(game.task)
    moves, horizon = coded_link(game)[1], game.task.horizon
    law = np.eye(moves) if confusion is None else confusion
    if _is_delayed(game):
        if game.task.count() * moves**2 > MAX_TRANSITIONS // 4:
            raise Unsupported(f"planning for a delay allows {MAX_TRANSITIONS // 4 // moves**2:,} states at most")
        worth = values.delayed_worth(tabulate(game.task), law, horizon).reshape(-1, moves)
        return _table(game, Ties.of(values.best_of(worth)), delayed=True), False
    table = tabulate(game.task)
    found = values.optimal_values(table, law, horizon)
    worth = table.backup(found) @ law.T
    return _table(game, Ties.of(values.best_of(worth))), bool(np.abs(worth.max(1) - found).max() < 1e-9)


def _decoder(law: WordLaw, codebook: np.ndarray) -> np.ndarray:
    best = likeliest(law.letters, codebook)
    return best / best.sum(1, keepdims=True)


def _confusion(game: Game, codebook: np.ndarray) -> np.ndarray:
    law = WordLaw.of(game.channel)
    return law.expect(_decoder(law, codebook))[symbols.number(game.channel.input_space, codebook)]


@functools.lru_cache(maxsize=8)
def _tuned_code(game: Game, restarts: int) -> np.ndarray:
    if _is_delayed(game):
        raise Unsupported('the search is for timing="turns"')
    codebook = _best_code(game)
    confusion = _confusion(game, codebook)
    return codebook[labelling.search(tabulate(game.task), confusion, game.task.horizon, restarts)]


@functools.lru_cache(maxsize=8)
def _sweep(task: Task) -> np.ndarray:
    return sweeps.search(tabulate(task), task.horizon).astype(np.int32)
