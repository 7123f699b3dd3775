"""Teams planned from a finite task's table."""

import functools
from collections.abc import Mapping

import numpy as np
from gymnasium import spaces

from effcom import symbols
from effcom.actions import ActionLayout
from effcom.checks import Unsupported
from effcom.evaluation import exact
from effcom.evaluation.tables import MAX_TRANSITIONS, Table, WordLaw, check_task, parties, tabulate
from effcom.game import Game
from effcom.teams import Policy, Team
from effcom_agents.coding import schemes
from effcom_agents.coding.coded import Encoding, coded_team, columns
from effcom_agents.coding.decoders import OutputTable, Ties, likeliest
from effcom_agents.coding.plain import on_perfect_channel
from effcom_agents.coding.schemes import Scheme
from effcom_agents.planning import alternating, labelling, values
from effcom_agents.planning.policies import Contexts, DelayedStateTable, ReplyTable, StateTable

_SHAKEN_ENTRIES = 2**15  # states x output words, up to which fresh starts are cheap
_SHAKES = 4  # for each restart


def best_sender(game: Game, law: np.ndarray | None = None) -> tuple[Policy, bool]:
    """The best numbers to send under a `law` as in `values`; by default, each number is the move made.

    Also whether they are proved best.
    """
    check_task(game.task)
    table, horizon = tabulate(game.task) if law is None else _priced(game), game.task.horizon
    moves = table.reward.shape[1]
    if _is_delayed(game):
        if game.task.count() * moves**2 > MAX_TRANSITIONS // 4:
            raise Unsupported(f"planning for a delay allows {MAX_TRANSITIONS // 4 // moves**2:,} states at most")
        table = table._replace(discount=values.best_stationary(table, np.eye(moves), horizon).discount)
        worth = values.delayed_worth(table, np.eye(moves) if law is None else law, horizon).reshape(-1, moves)
        return DelayedStateTable(Ties.of(values.best_of(worth)), game.task, _fields(game), moves), False
    found = values.best_stationary(table, np.eye(moves) if law is None else law, horizon)
    return StateTable(Ties.of(found.best), game.task, _fields(game)), found.proved


def aware(game: Game, scheme: Scheme, plain: Mapping[str, Policy]) -> Team:
    """The receiver of this separate design, with the best use of its codewords."""
    sender, mover = parties(game.task)
    if len(scheme.books) != 1:
        raise Unsupported("it needs a payload that is one block of a code")
    receiver, (words,) = coded_team(game, plain, scheme)[mover], scheme.books
    law = WordLaw.of(game.channel).expect(_decoder(game, scheme, receiver))[_numbers(game, words)]
    table, proved = best_sender(
        game, law if scheme.sends in (None, "action") else law.reshape(len(law), -1, _moves(game))
    )
    return _team(
        game,
        {sender: _speaking(game, table, words), mover: receiver},
        "proved for this code" if proved else "best found",
    )


@functools.lru_cache(maxsize=8)
def tuned_scheme(game: Game, separate: Scheme, restarts: int) -> Scheme:
    """The separate design's code in the best order found, or if that is not for moves, the best code for them."""
    if _is_delayed(game):
        raise Unsupported('the search is for timing="turns"')
    scheme = separate if separate.sends in (None, "action") else schemes.for_digits(game.channel, [_moves(game)])
    confusion = WordLaw.of(game.channel).expect(_decoder(game, scheme))[_numbers(game, scheme.books[0])]
    order = labelling.search(_discounted(game, confusion), confusion, game.task.horizon, restarts)
    return scheme.replace(books=(scheme.books[0][order],), sends="action")


def planned(game: Game, starts: list[tuple[Scheme, Policy | None]], restarts: int, context: bool) -> Team:
    """Each start is a scheme, with its receiver unless that simply obeys."""
    law, (sender, mover), moves = WordLaw.of(game.channel), parties(game.task), _moves(game)
    horizon, words = game.task.horizon, _numbers(game, starts[0][0].books[0])
    table = _discounted(game, law.expect(_decoder(game, starts[0][0]))[words])
    sent = np.unique(np.concatenate([_numbers(game, scheme.books[0]) for scheme, _ in starts]))
    small = len(table.start) * law.outputs <= _SHAKEN_ENTRIES

    def optimised(table: Table, decoders: list[np.ndarray]) -> alternating.Design:
        found = [alternating.optimise(table, law, sent, decoder, horizon) for decoder in decoders]
        best = max(found, key=lambda design: design.plan.score)
        return alternating.shaken(table, law, best, horizon, _SHAKES * restarts * small)

    contexts = Contexts.of(game.task) if context and table.contexts.any() else None
    decoders = [_decoder(game, *start).reshape(law.outputs, -1, moves) for start in starts]
    blind = [decoder for decoder in decoders if decoder.shape[1] == 1]
    decoders = [decoder for decoder in decoders if decoder.shape[1] > 1]
    design = optimised(table._replace(contexts=np.zeros_like(table.contexts)), blind)
    if contexts is not None:
        count = len(contexts.views)
        if law.outputs * count * moves > MAX_TRANSITIONS // 8:
            raise Unsupported(f"output words x contexts x moves may be {MAX_TRANSITIONS // 8:,} at most")
        decoders.insert(0, design.decoder.repeat(count, axis=1))
        design = optimised(table, decoders)
    used, encoder = np.unique(design.encoder, return_inverse=True)
    speaker = StateTable(Ties.sure(encoder), game.task, _fields(game))
    replies = OutputTable.of(law.letters, Ties.of(design.decoder.reshape(-1, moves) > 0))
    policies = {
        sender: _speaking(game, speaker, symbols.word(game.channel.input_space, used)),
        mover: ReplyTable(replies, contexts, columns(game, mover, game.channel.fields)),
    }
    return _team(game, policies, "best found")


def check_plannable(game: Game) -> None:
    check_task(game.task)
    WordLaw.of(game.channel)
    if game.terms.optional or game.terms.budgets:
        raise Unsupported("plans are for a link that sends in every slot")


def _moves(game: Game) -> int:
    return symbols.count(game.task.moves[parties(game.task)[1]])


def _is_delayed(game: Game) -> bool:
    return game.timing == "simultaneous"


def _priced(game: Game) -> Table:
    """The table with each slot's talk paid for, which favours short episodes."""
    table, channel = tabulate(game.task), game.channel
    if not game.terms.priced:
        return table
    energy = float(channel.energy(symbols.zero(channel.input_space)))
    return table._replace(reward=table.reward - game.terms.cost(channel.uses, energy))


def _discounted(game: Game, confusion: np.ndarray) -> Table:
    table = _priced(game)
    return table._replace(discount=values.best_stationary(table, confusion, game.task.horizon).discount)


def _fields(game: Game) -> tuple[tuple[str, int, int], ...]:
    layout = on_perfect_channel(game).layout(parties(game.task)[0])
    return tuple((name, where.start, where.stop) for name, where in layout.items())


def _numbers(game: Game, words: np.ndarray) -> np.ndarray:
    space = game.channel.input_space
    return symbols.number(space, words.reshape(-1, *symbols.shape(space)))


def _decoder(game: Game, scheme: Scheme, receiver: Policy | None = None) -> np.ndarray:
    """P(move | output word): [outputs, A] where the receiver obeys, and else [outputs, contexts * A]."""
    if scheme.sends in (None, "action") or receiver is None:
        best = likeliest(WordLaw.of(game.channel).letters, scheme.books[0])
        return best / best.sum(1, keepdims=True)
    replies = exact.replies(game, receiver)(0)[:-1]
    return replies.reshape(len(replies), -1)


def _speaking(game: Game, table: Policy, words: np.ndarray) -> Policy:
    sender, _ = parties(game.task)
    numbers, seen = ActionLayout({"message": spaces.Discrete(len(words))}), game.task.fields(sender)
    return Encoding(
        table, Scheme.of_words(game.channel, words), columns(game, sender, seen), numbers, game.action_layout(sender)
    )


def _team(game: Game, policies: dict[str, Policy], note: str) -> Team:
    return Team(policies, note, {agent: game.signature(agent) for agent in policies}, game.task.count())
