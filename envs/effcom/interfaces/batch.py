"""Many lanes, stepped from Python. A step is one compiled call, and the lanes' state stays on the device."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector import AutoresetMode
from jax import Array

from effcom import checks, noise
from effcom.game import Game
from effcom.interfaces import dispatch, packing
from effcom.interfaces.runner import Runner
from effcom.interfaces.seats import INVALID, Seated, Seats
from effcom.play import select
from effcom.rollouts import MAX_LANES


class Stepped(NamedTuple):
    report: np.ndarray  # f32[rows, lanes], as in `Seats.report_slices`; read-only
    observations: np.ndarray  # f32[lanes, width]; read-only
    final_observations: Any  # before a same-step reset; still on the device


class _Program(NamedTuple):
    reset: Callable[..., Any]
    step: Callable[..., Any]
    peek: Callable[..., Any]
    read: Callable[[Any], Seated]
    words: int  # in the state of all lanes


@functools.lru_cache(maxsize=64)
def _compile(template: Seats, mode: AutoresetMode, lanes: int) -> _Program:
    restart = mode is AutoresetMode.NEXT_STEP
    like = jax.tree.map(lambda leaf: jax.ShapeDtypeStruct((lanes, *leaf.shape), leaf.dtype), template.blank())
    read = functools.partial(packing.unpack, like=like)

    def reset(floats: Array, seated: Seated, chosen: Array, reseeded: Array, seed: Array, rows: Any) -> tuple[Any, ...]:
        seats, state = template.given(floats, rows), seated.play.state
        seed, episode = select(reseeded, (seed, jnp.uint32(0)), (state.seed, state.episode + 1))
        fresh, report = seats.enter(seed, episode, state.world)
        seated = select(chosen, fresh, seated)
        return seated, report, seats.observe(seated), None

    def step(floats: Array, before: Seated, actions: Array, rows: Any) -> tuple[Any, ...]:
        seats, state = template.given(floats, rows), before.play.state
        seated, report = seats.step(before, actions, restart)
        final = None
        if mode is AutoresetMode.SAME_STEP:
            fresh, fresh_report = seats.enter(state.seed, state.episode + 1, seated.play.state.world)
            final = seats.observe(seated)
            report[0] = jnp.maximum(report[0], seated.done * fresh_report[0])
            seated = select(seated.done, fresh, seated)
        return seated, report, seats.observe(seated), final

    def batched(function: Callable[..., tuple[Any, ...]]) -> Callable[..., Any]:
        def call(floats: Array, words: Array, *batch: Any) -> tuple[Any, ...]:
            seated, report, *observations = jax.vmap(functools.partial(function, floats))(read(words), *batch)
            return packing.pack(seated), jnp.stack(report), *observations

        return dispatch.compiled_on_trees(call, lanes)

    def peek(floats: Array, words: Array, actions: Array) -> Array:
        return jax.vmap(functools.partial(template.given(floats, None).peek, restart=restart))(read(words), actions)

    return _Program(
        batched(reset), batched(step), dispatch.compiled_on_trees(peek, lanes), jax.jit(read), packing.word_count(like)
    )


class BatchRunner(Runner):
    def __init__(
        self, game: Game, roles: tuple[str, ...], partner: Any, render_mode: str | None, lanes: int, mode: Any
    ) -> None:
        super().__init__(game, roles, partner, render_mode)
        self.lanes = checks.integer("num_envs", lanes, 1, MAX_LANES)
        self.mode = mode
        self._seated: Any = None
        self.ended = np.zeros(self.lanes, bool)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_seated": jax.device_get(self._seated)}

    def reset(
        self, seed: int | Sequence[int | None] | None, chosen: np.ndarray | None = None, options: Any = None
    ) -> Stepped:
        """Restart the chosen lanes. Lane i gets seed + i or seed[i]; one without continues its own stream."""
        program = self.program(_compile, self.mode, self.lanes)
        if chosen is None:
            chosen = np.ones(self.lanes, bool)
        elif not self.started:
            raise self.need_reset()
        seeds, reseeded = self._seeds(seed)
        if not self.started:
            self._seated = np.zeros(program.words, np.uint32)
        rows = self._reset_worlds(chosen, reseeded, seeds, options)
        stepped = self._commit(program.reset(self.floats, self._seated, chosen, reseeded, seeds, rows), {})
        self.started = True
        self.ended &= ~chosen
        return stepped

    def _reset_worlds(self, chosen: np.ndarray, reseeded: np.ndarray, seeds: np.ndarray, options: Any) -> Any:
        """The rows of host worlds. Compiled ones have none."""

    def _step_worlds(self, joined: np.ndarray, actions: Mapping[str, np.ndarray]) -> Any:
        """The same, for a step."""

    def _seeds(self, seed: Any) -> tuple[np.ndarray, np.ndarray]:
        if isinstance(seed, int | np.integer):
            return noise.lane_seeds(int(seed), self.lanes), np.ones(self.lanes, bool)
        seeds = np.random.default_rng().integers(2**32, size=(self.lanes, 2), dtype=np.uint32)
        seeds[:, 1] *= not self.game.task.host  # some hosts take no more than 32 bits
        reseeded = np.full(self.lanes, not self.started)
        if seed is not None:
            if np.ndim(seed) != 1 or len(seed) != self.lanes:
                raise ValueError(f"seed must be a whole number or a list of {self.lanes} of them, got {seed!r}")
            for lane, own in enumerate(seed):
                if own is not None:
                    seeds[lane], reseeded[lane] = noise.seed_words(own), True
        return seeds, reseeded

    def step(self, actions: Mapping[str, Any]) -> Stepped:
        """Takes every role's actions. A refused one changes no lane."""
        program = self.program(_compile, self.mode, self.lanes)
        if not self.started or (self.mode is AutoresetMode.DISABLED and self.ended.any()):
            raise self.need_reset()
        arrays = {role: self.as_array(role, actions[role], (self.lanes,)) for role in self.seats.roles}
        columns = [array.reshape(self.lanes, -1) for array in arrays.values()]
        # Bits cross as they are. All else becomes float32, so that other dtypes need no compilation of their own.
        as_is = len(columns) == 1 and columns[0].dtype == np.int8
        joined = columns[0] if as_is else np.concatenate(columns, axis=1, dtype=np.float32)
        stepped = self._commit(
            program.step(self.floats, self._seated, joined, self._step_worlds(joined, arrays)), arrays
        )
        if self.mode is not AutoresetMode.SAME_STEP:
            self.ended = stepped.report[0] > 0
        return stepped

    def _commit(self, output: tuple[Any, ...], actions: Mapping[str, np.ndarray]) -> Stepped:
        seated, report, observations, final = output
        report = np.asarray(report)
        self._check(report[0], actions)
        self._seated = seated
        return Stepped(report, np.asarray(observations), final)

    def _check(self, status: np.ndarray, actions: Mapping[str, np.ndarray]) -> None:
        if status.max() >= INVALID:
            lane = int(np.argmax(status >= INVALID))
            self.refuse(status[lane], {role: array[lane] for role, array in actions.items()}, f" in lane {lane}")

    def rows(self, stepped: Stepped, name: str) -> np.ndarray:
        return stepped.report[self.seats.report_slices[name]]

    def render(self) -> list[Any]:
        if self.renderer.mode is None:
            return [self.renderer.warn()] * self.lanes
        if not self.started:
            raise self.need_reset()
        scenes = jax.device_get(self.program(_compile, self.mode, self.lanes).read(np.asarray(self._seated)).scene)
        return [
            self.renderer.render(self.game, jax.tree.map(lambda leaf, lane=lane: leaf[lane], scenes))
            for lane in range(self.lanes)
        ]
