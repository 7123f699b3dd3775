"""A game as seen from outside by some of its roles, while a partner team plays the others.

Every interface is this view: of one role for Gymnasium, of all roles for PettingZoo. A step runs from one
phase in which an outside role acts to the next such phase, so no interface adds a delay.
"""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from effcom import symbols
from effcom.actions import consecutive
from effcom.game import Game
from effcom.hosting import host_task
from effcom.interfaces import packing
from effcom.play import Play, begin, play_phase, play_phases, select, validity
from effcom.rendering import Shot
from effcom.settings import Settings, traced
from effcom.tally import Tally, figure_names
from effcom.teams import Team

# A report's status: a flag, or INVALID times (1 + the number of the agent whose action was refused).
TERMINATED, TRUNCATED, INVALID = 1, 2, 4


class Seated(NamedTuple):
    play: Play
    tally: Tally
    done: Array  # bool[]
    scene: Shot | None  # if rendering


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

    def given(self, floats: Array, rows: Array | None) -> Seats:
        """With these numbers, in the order of `packing.floats_of`, and a host's rows."""
        seats = packing.with_floats(self, floats)
        return seats.replace(game=seats.game.fed(rows)) if self.game.task.host else seats

    def enter(self, seed: Array, episode: Array, previous: Any = None) -> tuple[Seated, list[Array]]:
        """Begin an episode and play up to the first stop."""
        return self._open_slot(self._begin(seed, episode, previous), {}, {})

    def step(self, seated: Seated, actions: Array, restart: bool = False) -> tuple[Seated, list[Array]]:
        """Take all roles' actions, end to end, and play up to the next stop.

        With `restart`, a lane whose episode has ended ignores them and enters its next episode.
        """
        return self._at_stop(functools.partial(self.step_from, restart=restart), seated, actions, restart)

    def peek(self, seated: Seated, actions: Array, restart: bool = False) -> Array:
        """For a host: the status that `step` would refuse with, whether it ends the slot, and the command then."""
        return self._at_stop(functools.partial(self.peek_from, restart=restart), seated, actions, restart)

    def _at_stop(self, function: Callable[..., Any], seated: Seated, actions: Array, restart: bool) -> Any:
        index = sum((seated.play.state.phase >= stop) | (restart & seated.done) for stop in self.stops[1:])
        return lax.switch(index, [functools.partial(function, i) for i in range(len(self.stops))], seated, actions)

    def _begin(self, seed: Array, episode: Array, previous: Any) -> Seated:
        play = begin(self.game, self.partner, seed, episode, previous)
        scene = Shot.first(self.game, play.state) if self.rendering else None
        return Seated(play, Tally.zero(self.game), jnp.bool_(False), scene)

    def _play_from(self, index: int, before: Seated, actions: Array) -> tuple[Play, dict[str, Array]]:
        game, stop = self.game, self.stops[index]
        given = {
            role: actions[where].reshape(symbols.shape(game.action_layout(role).space))
            for role, where in self.action_slices.items()
        }
        play, own = play_phase(game, self.partner, before.play, stop, given)
        next_stop = (*self.stops, len(game.phases))[index + 1]
        play, turns = play_phases(game, self.partner, play, range(stop + 1, next_stop))
        return play, validity([own, *turns])

    def peek_from(self, index: int, before: Seated, actions: Array, restart: bool = False) -> Array:
        play, valid = self._play_from(index, before, actions)
        status = self._refusal(0, {agent: ok | (restart & before.done) for agent, ok in valid.items()})
        head = jnp.array([status, index + 1 == len(self.stops)], jnp.float32)
        return jnp.concatenate([head, host_task(self.game).command(play.state.moves)])

    def step_from(
        self, index: int, before: Seated, actions: Array, restart: bool = False
    ) -> tuple[Seated, list[Array]]:
        """`step`, for a lane that is known to be at `stops[index]`."""
        game, (play, valid) = self.game, self._play_from(index, before, actions)
        if index + 1 < len(self.stops):
            seated = before._replace(play=play)
            return seated, self._report(seated, valid, {})
        state, slot = game.finish(play.state)
        tally = before.tally.add(game, state, slot)
        seated = Seated(
            Play(state, play.memories),
            tally,
            slot.done,
            before.scene and before.scene.next(game, state, slot),
        )
        rows = {
            "status": [TERMINATED * slot.terminated + TRUNCATED * slot.truncated],
            "rewards": [slot.rewards[role] for role in self.roles],
            "duration": [slot.duration],
            "figures": list(tally.figures(game, state).values()),
        }
        if restart:
            seated = select(before.done, self._begin(state.seed, state.episode + 1, before.play.state.world), seated)
            rows = jax.tree.map(lambda value: jnp.where(before.done, 0, value), rows)
            valid = {agent: ok | before.done for agent, ok in valid.items()}
        # Also after the last slot: a learner bootstraps from the observation that would have come next.
        return self._open_slot(seated, valid, rows)

    def _open_slot(self, seated: Seated, valid: dict[str, Array], rows: dict[str, Any]) -> tuple[Seated, list[Array]]:
        play, turns = play_phases(self.game, self.partner, seated.play, range(self.stops[0]))
        seated = seated._replace(play=play)
        return seated, self._report(seated, validity(turns, valid), rows)

    def _refusal(self, status: Any, valid: dict[str, Array]) -> Any:
        for agent, ok in valid.items():
            status = jnp.where(ok, status, INVALID * (1 + self.game.agents.index(agent)))
        return status

    def _report(self, seated: Seated, valid: dict[str, Array], rows: dict[str, Any]) -> list[Array]:
        game, state = self.game, seated.play.state
        rows = rows | {
            "status": [self._refusal(rows.get("status", [0])[0], valid)],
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

        def enter(floats: Array, seed: Array) -> Seated:
            return self.given(floats, jnp.zeros((2, self.game.task.row_width), jnp.float32)).enter(seed, seed[0])[0]

        return jax.eval_shape(enter, packing.floats_of(self), jax.ShapeDtypeStruct((2,), jnp.uint32))
