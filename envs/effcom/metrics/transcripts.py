"""What a team says in play, and what its listeners then do."""

import functools
from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from effcom import checks, noise, registry, symbols
from effcom.forks import refuse_after_fork
from effcom.game import Game
from effcom.hosting import taped
from effcom.metrics.information import entropy, mutual_information
from effcom.play import Play, begin_lanes, play_slot, refuse_invalid, restart_if, select, validity
from effcom.rollouts import MAX_NUMBERS
from effcom.task import Link
from effcom.teams import Team

SLOTS = 64


class Said(NamedTuple):
    """By one sender on one link. Leading axes count samples."""

    sent: Any
    message: Any  # all zeros unless it was sent

    def rows(self) -> np.ndarray:
        return np.column_stack([self.sent, self.message.reshape(len(self.sent), -1)])

    def take(self, index: Any) -> Said:
        return Said(self.sent[index], self.message[index])


class Transcript(NamedTuple):
    """Arrays of shape [slots, lanes, ...]."""

    said: dict[tuple[str, str], Said]  # by link and sender
    moves: dict[str, Any]
    active: dict[str, Any]
    done: Any

    def pool(self, link: str, sender: str) -> Said:
        """All that a sender said while it took part."""
        if not self.active[sender].any():
            raise checks.Unsupported(f"{sender!r} never took part: play more slots or lanes")
        return self.said[link, sender].take(self.active[sender])


class Exchange(NamedTuple):
    """A sender and a listener on one link, with a row for each slot in which both took part."""

    link: str
    sender: str
    listener: str
    sent: np.ndarray  # False for silence
    messages: np.ndarray  # as offered to the channel, and all zeros for silence
    moves: np.ndarray | None  # the sender's own in that slot, if it makes any
    replies: np.ndarray  # the listener's first move after the link has delivered

    @property
    def said(self) -> np.ndarray:
        """`sent` and the message as one row, so that silence is a word of its own."""
        return Said(self.sent, self.messages).rows()

    def message_entropy(self) -> float:
        return entropy(self.said)

    def speaker_consistency(self) -> float:
        """The mutual information of the message with the sender's own move (Jaques et al., 2019)."""
        if self.moves is None:
            raise checks.Unsupported(f"{self.sender!r} makes no move for its message to be consistent with")
        return mutual_information(self.said, self.moves)

    def instantaneous_coordination(self) -> float:
        """The mutual information of the message with the listener's next move. A common cause raises it too."""
        return mutual_information(self.said, self.replies)


def seated(game: Game, team: Any) -> tuple[Game, Team]:
    """The game on which a team is scored, and its policies."""
    refuse_after_fork()
    game = registry.game_for(game, team)
    return game, registry.team(game, team)


def phase_of(game: Game, link: str) -> int:
    return next(index for index, phase in enumerate(game.wiring.phases) if link in phase.links)


def reply_phase(game: Game, link: str, listener: str) -> int:
    """When a listener first moves after a link has delivered. The next slot's phases are counted on."""
    moving = next(index for index, phase in enumerate(game.wiring.phases) if listener in phase.movers)
    return moving if moving > phase_of(game, link) else moving + len(game.phases)


def pairs(game: Game) -> list[tuple[Link, str, str]]:
    """Each link, sender and receiver that makes moves."""
    return [
        (link, sender, listener)
        for link in game.wiring.links.values()
        for sender in link.senders
        for listener in link.receivers
        if listener in game.task.moves and listener != sender
    ]


def saying(game: Game, link: Link, sender: str, action: Array, said: Said) -> Array:
    """An action with what it says on one link replaced."""
    if link.written:
        raise checks.Unsupported(f"the task writes the messages of link {link.name!r}, so they cannot be replaced")
    layout = game.action_layout(sender)
    parts = {game.wiring.part(kind, link, sender): x for kind, x in (("message", said.message), ("send", said.sent))}
    return layout.join(layout.split(layout.admit(action)[0]) | parts)


def transcribe(game: Game, team: Team, seed: int, lanes: int | None, slots: int = SLOTS) -> tuple[Transcript, Play]:
    """Also each lane as it stood before one of its slots, chosen at random."""
    lanes = checks.integer("lanes", (32 if game.task.host else 1024) if lanes is None else lanes, 1, 2**20)
    width = sum(symbols.width(game.action_layout(agent).space) + 2 for agent in game.agents)
    slots = checks.integer("slots", slots, 2, max(2, MAX_NUMBERS // 8 // lanes // width))
    seeds, stops = noise.lane_seeds(seed, lanes), np.random.default_rng(seed).integers(slots, size=lanes, dtype="int32")
    transcript, valid, stopped = _play(game, team, seeds, stops, slots, *taped(game, team, seeds, slots))
    refuse_invalid(game, {agent: ok.all() for agent, ok in valid.items()})
    return jax.device_get(transcript), stopped


@functools.partial(jax.jit, static_argnames="slots")
def _play(
    game: Game, team: Team, seeds: Array, stops: Array, slots: int, first: Any, tape: Any
) -> tuple[Transcript, Mapping[str, Array], Play]:
    def one_slot(carry: tuple[Play, Play, Array], rows: Any) -> tuple[Any, Any]:
        before, stopped, wait = carry
        play, turns, slot = play_slot(game.fed(rows), team, before)
        said = {}
        for name, record in play.state.links.items():
            for sender, sent, message in zip(
                game.wiring.links[name].senders, record.report.sent, record.messages, strict=True
            ):
                said[name, sender] = Said(sent, jnp.where(sent, message, jnp.zeros_like(message)))
        active = {agent: turn.active for phase in turns for agent, turn in phase.items()}
        carry = restart_if(slot.done, game.fed(rows), team, play), select(wait == 0, before, stopped), wait - 1
        return carry, (Transcript(said, play.state.moves, active, slot.done), validity(turns))

    begun = begin_lanes(game, team, seeds, first)
    (_, stopped, _), (transcript, valid) = lax.scan(jax.vmap(one_slot), (begun, begun, stops), tape, slots)
    return transcript, valid, stopped


def exchanges(game: Game, team: Any, seed: int = 0, lanes: int | None = None, slots: int = SLOTS) -> list[Exchange]:
    """Play the first `slots` slots of each lane, across episodes. There are 1,024 lanes, or 32 outside JAX."""
    game, team = seated(game, team)
    transcript, found = transcribe(game, team, seed, lanes, slots)[0], []
    for link, sender, listener in pairs(game):
        late = reply_phase(game, link.name, listener) // len(game.phases)
        kept = transcript.active[sender][: slots - late] & transcript.active[listener][late:]
        now = np.nonzero(kept & ~transcript.done[:-1] if late else kept)
        own, replies = transcript.moves.get(sender), transcript.moves[listener][late:][now]
        said = transcript.said[link.name, sender].take(now)
        found.append(Exchange(link.name, sender, listener, *said, None if own is None else own[now], replies))
    return found
