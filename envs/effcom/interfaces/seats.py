"""A game as seen from outside by some of its roles, while a partner team plays the others.

Every interface is this view: of one role for Gymnasium, of all roles for PettingZoo. A step runs from one
phase in which an outside role acts to the next such phase, so no interface adds a delay.
"""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from effcom import symbols
from effcom.actions import consecutive
from effcom.game import Game, State
from effcom.play import Play, Turn, begin, play_phase, validity
from effcom.settings import Settings, traced
from effcom.tally import Tally, figure_names
from effcom.teams import Team

# A report's status: a flag, or INVALID times (1 + the number of the agent whose action was refused).
TERMINATED, TRUNCATED, INVALID = 1, 2, 4


class Seated(NamedTuple):
    play: Play
    tally: Tally
    done: Array  # bool[]
    scene: tuple[Any, State] | None  # the world before the last move and the state after it, if rendering


class Seats(Settings):
    game: Game = traced()
    partner: Team = traced()
    roles: tuple[str, ...]
    rendering: bool = False

    @functools.cached_property
    def stops(self) -> list[int]:
        return sorted({phase for role in self.roles for phase in self.game.wiring.turns[role]})

    @functools.cached_property
    def action_slices(self) -> dict[str, slice]:
        return consecutive({role: symbols.width(self.game.action_layout(role).space) for role in self.roles})

    @functools.cached_property
    def observation_slices(self) -> dict[str, slice]:
        return consecutive({r: symbols.width(self.game.wiring.observation_spaces[r]) for r in self.roles})

    @functools.cached_property
    def report_slices(self) -> dict[str, slice]:
        """What a step reports, as rows of float32."""
        roles, figures = len(self.roles), len(figure_names(self.game))
        return consecutive(
            {"status": 1, "rewards": roles, "phase": 1, "turns": roles, "duration": 1, "figures": figures}
        )

    def observe(self, seated: Seated) -> Array:
        return jnp.concatenate([self.game.observe(seated.play.state, role) for role in self.roles])

    def enter(self, seed: Array, episode: Array) -> tuple[Seated, list[Array]]:
        """Begin an episode and play up to the first stop."""
        play = begin(self.game, self.partner, seed, episode)
        scene = (play.state.world, play.state) if self.rendering else None
        play, turns = self._partner_plays(play, range(self.stops[0]))
        seated = Seated(play, Tally.zero(self.game), jnp.bool_(False), scene)
        return seated, self._report(seated, turns)

    def step(self, seated: Seated, actions: Array) -> tuple[Seated, list[Array]]:
        """Take all roles' actions, end to end as float32, and play up to the next stop."""
        branches = [functools.partial(self._step_from, index) for index in range(len(self.stops))]
        index = sum(seated.play.state.phase >= stop for stop in self.stops[1:])
        return lax.switch(index, branches, seated, actions)

    def _step_from(self, index: int, seated: Seated, actions: Array) -> tuple[Seated, list[Array]]:
        game, stop = self.game, self.stops[index]
        given = {
            role: actions[where].reshape(symbols.shape(game.action_layout(role).space))
            for role, where in self.action_slices.items()
        }
        play, own = play_phase(game, self.partner, seated.play, stop, given)
        ends_slot = stop == self.stops[-1]
        play, turns = self._partner_plays(play, range(stop + 1, len(game.phases) if ends_slot else self.stops[index + 1]))
        if not ends_slot:
            seated = seated._replace(play=play)
            return seated, self._report(seated, [own, *turns])
        state, slot = game.finish(play.state)
        scene = (play.state.world, state) if self.rendering else None
        tally = seated.tally.add(game, slot)
        # Also after the last slot: a learner bootstraps from the observation that would have come next.
        play, opening = self._partner_plays(Play(state, play.memories), range(self.stops[0]))
        seated = Seated(play, tally, slot.done, scene)
        return seated, self._report(
            seated,
            [own, *turns, *opening],
            status=TERMINATED * slot.terminated + TRUNCATED * slot.truncated,
            rewards=[slot.rewards[role] for role in self.roles],
            duration=[slot.duration],
            figures=list(tally.figures(game, state).values()),
        )

    def _partner_plays(self, play: Play, phases: range) -> tuple[Play, list[dict[str, Turn]]]:
        turns = []
        for phase in phases:
            play, turn = play_phase(self.game, self.partner, play, phase)
            turns.append(turn)
        return play, turns

    def _report(self, seated: Seated, turns: list[dict[str, Turn]], status: Any = 0, **rows: Any) -> list[Array]:
        game, state = self.game, seated.play.state
        for agent, valid in validity(turns).items():
            status = jnp.where(valid, status, INVALID * (1 + game.agents.index(agent)))
        rows |= {
            "status": [status],
            "phase": [state.phase],
            "turns": [
                (state.phase == jnp.array(game.wiring.turns[role])).any() & game.task.active(state.world, role)
                for role in self.roles
            ],
        }
        return [
            jnp.asarray(value, jnp.float32)
            for name, where in self.report_slices.items()
            for value in rows.get(name, [0] * (where.stop - where.start))
        ]

    def blank(self) -> Seated:
        """The shapes and dtypes of a seated lane."""
        seed = jax.ShapeDtypeStruct((2,), jnp.uint32)
        return jax.eval_shape(lambda words: self.enter(words, words[0])[0], seed)
