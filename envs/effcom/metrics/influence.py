"""What a message causes, found by putting other messages in its place."""

import functools
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from effcom import checks, symbols
from effcom.evaluation.estimates import Estimate, of_sample
from effcom.game import Game
from effcom.metrics.information import bits, distinct
from effcom.metrics.transcripts import Said, pairs, phase_of, reply_phase, saying, seated, transcribe
from effcom.play import Play, play_phase
from effcom.teams import Team

MAX_MOVES = 2**12
_MOST_WORDS = 256


def causal_influence(
    game: Game, team: Any, seed: int = 0, situations: int = 256, replays: int = 512
) -> dict[tuple[str, str, str], Estimate]:
    """For each (link, sender, listener), the bits that a message set from outside tells of the listener's next move.

    Each situation is replayed with every word that the sender uses, weighted by how often it does. All words meet the
    same noise, so a listener that ignores them scores exactly 0. The interval is over situations.
    """
    game, team = seated(game, team)
    situations = checks.integer("situations", situations, 2, 2**16)
    replays = checks.integer("replays", replays, 1, 2**14)
    if game.task.host:
        raise checks.Unsupported("causal influence replays slots, which a world outside JAX cannot do")
    for _, _, listener in pairs(game):
        if not symbols.is_finite(space := game.task.moves[listener]) or symbols.count(space) > MAX_MOVES:
            raise checks.Unsupported(f"causal influence needs up to {MAX_MOVES:,} moves, and {listener!r} has {space}")
    transcript, stopped = transcribe(game, team, seed, situations)
    generator, found = np.random.default_rng(seed), {}
    for link, sender, listener in pairs(game):
        words, shares = _words(transcript.pool(link.name, sender), generator)
        seeds = generator.integers(2**32, size=(replays, 2), dtype=np.uint32)
        values = []
        for index in range(situations):
            counts = np.asarray(_replies(game, team, stopped, index, words, seeds, link.name, sender, listener), float)
            same = (counts == counts[0]).all()
            values.append(0.0 if same else float(bits(shares @ counts) - shares @ bits(counts)))
        found[link.name, sender, listener] = of_sample(values)
    return found


def _words(pool: Said, generator: np.random.Generator) -> tuple[Said, np.ndarray]:
    """The distinct words and their shares. Where they are too many, those of a sample."""
    _, numbers, counts = distinct(pool.rows())
    if len(counts) > _MOST_WORDS:
        return _words(pool.take(generator.integers(len(numbers), size=_MOST_WORDS)), generator)
    return pool.take(np.unique(numbers, return_index=True)[1]), counts / counts.sum()


@functools.partial(jax.jit, static_argnames=("link", "sender", "listener"))
def _replies(
    game: Game, team: Team, plays: Play, index: int, words: Said, seeds: Array, link: str, sender: str, listener: str
) -> Array:
    """[words, moves + 1]: how often the listener makes each move, and how often the episode ends first."""
    start, space = jax.tree.map(lambda leaf: leaf[index], plays), game.task.moves[listener]

    def reply(said: Said, seed: Array) -> Array:
        play, ended = start._replace(state=start.state._replace(seed=seed)), jnp.bool_(False)
        for phase in range(reply_phase(game, link, listener) + 1):
            if phase == len(game.phases):
                state, slot = game.finish(play.state)
                play, ended = play._replace(state=state), slot.done
            after, turns = play_phase(game, team, play, phase % len(game.phases))
            if phase == phase_of(game, link):
                actions = {agent: turn.action for agent, turn in turns.items()}
                actions[sender] = saying(game, game.wiring.links[link], sender, actions[sender], said)
                after = after._replace(state=game.act(play.state, phase, actions)[0])
            play = after
        return jnp.where(ended, symbols.count(space), symbols.number(space, play.state.moves[listener]))

    def counted(said: Said) -> Array:
        return jnp.bincount(jax.vmap(reply, (None, 0))(said, seeds), length=symbols.count(space) + 1)

    return lax.map(counted, words)
