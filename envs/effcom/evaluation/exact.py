"""Exact evaluation: the distribution over states, carried forward slot by slot in float64."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from effcom import symbols
from effcom.checks import Unsupported
from effcom.evaluation.tables import WordLaw, check_task, in_chunks, parties, tabulate
from effcom.game import Game, State
from effcom.play import refuse_invalid
from effcom.tally import with_talk_cost
from effcom.teams import Policy, Team

MAX_CHOICES = 2**27  # situations x actions that one policy can take in them
MAX_SLOTS = 100_000
_NEGLIGIBLE = 1e-15  # the chance that an episode is still running


def check_game(game: Game) -> None:
    """Refuse, before any work, a game that cannot be solved."""
    try:
        check_task(game.task)
        WordLaw.of(game.channel)
        if game.feedback != "none" or game.channel.sender_fields:
            raise Unsupported("feedback or news of the channel gives the sender a state of its own")
        if game.terms.optional or game.terms.budgets:
            raise Unsupported("the link does not send in every slot")
        if game.task.fields(parties(game.task)[1]) and _is_late(game):
            raise Unsupported("the mover sees part of the world, and hears a slot late")
        if set(game.task.metrics.values()) - {"total", "average"}:
            raise Unsupported("a metric is neither a total nor a plain average")
    except Unsupported as reason:
        raise Unsupported(f"no exact evaluation: {reason}. Sample it instead") from None


def is_solvable(game: Game) -> bool:
    try:
        check_game(game)
    except Unsupported:
        return False
    return True


def _is_late(game: Game) -> bool:
    return game.wiring.is_read_next_slot(game.task.links[0].name, parties(game.task)[1])


def replies(game: Game, policy: Policy) -> Callable[[int], np.ndarray]:
    """For a slot's number, the mover's P(move | output word, context), of shape [outputs + 1, contexts, moves].

    One number past the last output stands for the first slot, when nothing has arrived yet.
    """
    table, law = tabulate(game.task), WordLaw.of(game.channel)
    link, blank, witnesses = game.task.links[0].name, game.start(0), table.witnesses
    contexts = int(table.contexts.max()) + 1
    if max(law.inputs, law.outputs) * contexts * table.reward.shape[1] > MAX_CHOICES:
        raise Unsupported(f"no exact evaluation: words x contexts x moves may be {MAX_CHOICES:,} at most")

    def hearing(situation: Array) -> State:
        number, context = jnp.divmod(situation, contexts)
        arrived = number < law.outputs
        report = blank.reports[link]._replace(arrived=arrived[None])
        record = blank.links[link]._replace(output=(law.output(number) * arrived)[None], report=report)
        return blank._replace(
            world=jax.tree.map(lambda leaf: jnp.asarray(leaf)[context], witnesses), links={link: record}
        )

    situations = np.arange((law.outputs + 1) * contexts, dtype=np.int32)
    chosen = _choices(game, policy, parties(game.task)[1], "move", hearing, situations)
    return lambda slot: chosen(slot).toarray().reshape(law.outputs + 1, contexts, -1)


def solve(game: Game, team: Team) -> dict[str, float]:
    table, law = tabulate(game.task), WordLaw.of(game.channel)
    sender, mover = parties(game.task)
    for agent, policy in team.items():
        if jax.tree.leaves(policy.start()) and not (policy.clocked and agent == mover):
            raise Unsupported(f"no exact evaluation: the policy of {agent!r} has memory. Sample it instead")
    moves, contexts, blank = table.reward.shape[1], int(table.contexts.max()) + 1, game.start(0)
    reply_at = replies(game, team[mover])
    words = _choices(game, team[sender], sender, "message", lambda world: blank._replace(world=world), table.worlds)(0)
    # P(input word and context | state)
    columns = words.indices * contexts + np.repeat(table.contexts, np.diff(words.indptr))
    said = sparse.csr_array((words.data, columns, words.indptr), (len(table.start), law.inputs * contexts))

    def decoders() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For each slot: P(move | input word and context), and P(move) before anything has arrived."""
        for slot in range(MAX_SLOTS):
            if slot == 0 or team[mover].clocked:
                reply = reply_at(slot)
                decoder = law.expect(reply[:-1].reshape(law.outputs, -1)).reshape(-1, moves), reply[-1, 0]
            yield decoder
        raise Unsupported(f"no exact evaluation: episodes run past {MAX_SLOTS:,} slots. Lower max_steps")

    late = _is_late(game)
    totals = dict.fromkeys(["return", "slots", *game.task.metrics], 0.0)
    running, last, known = table.start, None, None
    for _, decoder in zip(range(math.ceil(game.task.horizon)), decoders(), strict=False):
        if decoder is not known:
            known, guided = decoder, said @ decoder[0]
        if not late:
            pairs = running[:, None] * guided
        elif last is None:
            pairs = running[:, None] * decoder[1]
        else:
            # The move answers the word that was sent from the previous state.
            pairs = np.stack([table.going_on.T @ (last * guided[:, [move]]).ravel() for move in range(moves)], 1)
        totals["return"] += np.vdot(pairs, table.reward)
        totals["slots"] += pairs.sum()
        for name, values in table.metrics.items():
            totals[name] += np.vdot(pairs, values)
        running, last = table.going_on.T @ pairs.ravel(), pairs
        if running.sum() < _NEGLIGIBLE:
            break
    return _figures(game, totals, float(running.sum()))


def _figures(game: Game, totals: dict[str, Any], unfinished: float) -> dict[str, float]:
    slots = totals.pop("slots")
    for name, kind in game.task.metrics.items():
        if kind == "average":
            if not math.isclose(slots, game.task.horizon):
                raise Unsupported(f"no exact evaluation: {name!r} is an average over episodes of varying length")
            totals[name] /= slots
    energies = np.asarray(jax.vmap(game.channel.energy)(symbols.words(game.channel.input_space)))
    if np.ptp(energies):
        raise Unsupported(f"no exact evaluation: the words of {game.channel} differ in energy")
    totals |= {"uses": slots * game.channel.uses, "energy": slots * float(energies[0])}
    totals["return"] -= game.terms.cost(totals["uses"], totals["energy"])
    return {name: float(value) for name, value in with_talk_cost(game, totals).items()} | {
        "truncated": 0.0 if unfinished < _NEGLIGIBLE else min(unfinished, 1.0)
    }


def _choices(
    game: Game, policy: Policy, agent: str, part: str, state_of: Callable[[Any], State], situations: Any
) -> Callable[[int], sparse.csr_array]:
    """For a slot's number, P(part of the action | situation), with the policy shown what the game shows it."""
    layout = game.action_layout(agent)

    def choose(situation: Any, slot: Array) -> tuple[Array, ...]:
        observation = game.observe(state_of(situation), agent)
        actions, chances = policy.outcomes(observation, slot if policy.clocked else policy.start())
        actions, valid = jax.vmap(layout.admit)(actions)
        numbers = symbols.number(layout.parts[part], jax.vmap(layout.split)(actions)[part])
        return numbers, chances, (valid | (chances == 0)).all() & jnp.isfinite(chances).all()

    count = len(jax.tree.leaves(situations)[0])
    options = jax.eval_shape(choose, jax.tree.map(lambda leaf: leaf[0], situations), np.int32(0))[0].size
    if count * options > MAX_CHOICES:
        raise Unsupported(
            f"no exact evaluation: {agent!r} has {options:,} actions in each of {count:,} situations, "
            f"too many for memory: the limit is {MAX_CHOICES:,} pairs. Sample it instead"
        )
    over_situations = in_chunks(choose, 2**18 // max(options, 16))

    def at(slot: int) -> sparse.csr_array:
        numbers, chances, valid = over_situations(situations, np.int32(slot))
        refuse_invalid(game, {agent: valid.all()})
        chances = chances / chances.sum(-1, keepdims=True, dtype=float)
        bounds = np.arange(0, numbers.size + 1, options)
        return sparse.csr_array((chances.ravel(), numbers.ravel(), bounds), (count, symbols.count(layout.parts[part])))

    return at
