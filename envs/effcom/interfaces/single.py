"""One lane, stepped from Python. A step is one compiled call with one array in and one out."""

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from effcom import forks, noise
from effcom.actions import consecutive
from effcom.interfaces import dispatch, packing
from effcom.interfaces.runner import Runner
from effcom.interfaces.seats import INVALID, Seated, Seats


class _Program(NamedTuple):
    reset: Callable[[Any], Any]
    steps: dict[float, Callable[[Any], Any]]  # by phase
    peek: Callable[[Any], Any]  # at the last stop, for a host
    read: Callable[[np.ndarray], Seated]
    given: dict[str, slice]  # the parts of the input
    gotten: tuple[slice, ...]  # the output's report, observations and lane


def _total(slices: Mapping[str, slice]) -> int:
    return max(where.stop for where in slices.values())


@functools.lru_cache(maxsize=64)
def _compile(template: Seats) -> _Program:
    like = template.blank()
    words, floats = packing.word_count(like), len(packing.floats_of(template))
    actions, row = _total(template.action_slices), template.game.task.row_width
    given = consecutive({"actions": actions, "floats": floats, "start": 3, "seated": words, "row": row})
    gotten = consecutive(
        {
            "report": _total(template.report_slices),
            "observations": _total(template.observation_slices),
            "seated": words,
        }
    )

    def read(buffer: Any) -> Seated:
        return packing.unpack(buffer[given["seated"]], like)

    def unpacked(buffer: Array) -> tuple[Seats, Seated, Array]:
        reals = lax.bitcast_convert_type(buffer, jnp.float32)
        seats = template.given(reals[given["floats"]], jnp.stack([reals[given["row"]]] * 2))
        return seats, read(buffer), reals[given["actions"]]

    def call(stop: int | None, buffer: Array) -> Array:
        (seats, before, actions), start = unpacked(buffer), buffer[given["start"]]
        if stop is None:
            seated, report = seats.enter(start[:2], start[2], before.play.state.world)
        else:
            seated, report = seats.step_from(stop, before, actions)
        return packing.pack((report, seats.observe(seated), seated))

    def peek(buffer: Array) -> Array:
        seats, before, actions = unpacked(buffer)
        return seats.peek_from(len(template.stops) - 1, before, actions)

    def compiled(stop: int | None) -> Callable[[Any], Any]:
        return dispatch.compiled(functools.partial(call, stop), lanes=1)

    steps = {float(phase): compiled(stop) for stop, phase in enumerate(template.stops)}
    return _Program(
        compiled(None), steps, dispatch.compiled(peek, lanes=1), jax.jit(read), given, tuple(gotten.values())
    )


class SingleRunner(Runner):
    phase: float | None = None  # the next one to play, while an episode runs
    _words: Any = None

    def _load(self) -> _Program:
        fresh = self._program is None
        program = self.program(_compile)
        if fresh:
            kept, (self._words, self._argument) = self._words, dispatch.shared_words(_total(program.given))
            self._words[:] = 0 if kept is None else kept
            reals = self._words.view(np.float32)
            reals[program.given["floats"]] = self.floats
            self._seated, self._phase_row = (
                reals[program.given["seated"]],
                self.seats.report_slices["phase"].start,
            )
            self._row = reals[program.given["row"]]
            self._actions = {r: reals[at].reshape(self.shapes[r]) for r, at in self.seats.action_slices.items()}
        return program

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_argument": None}

    def reset(
        self, seed: int | None, generator: Callable[[], np.random.Generator], options: Any = None
    ) -> tuple[list[float], np.ndarray]:
        """A seed starts at its episode 0. No seed continues with the next episode of the last one."""
        program = self._load()
        start = self._words[program.given["start"]]
        if seed is None and not self.started:
            seed = int(generator().integers(2**32 if self.game.task.host else 2**63))  # some hosts take no more
        if seed is not None:
            start[:] = (*noise.seed_words(seed), 0)
        else:
            start[2] = (int(start[2]) + 1) % 2**32
        self._reset_world(seed, options)
        self.started = True
        return self._run(program.reset, {})

    def _reset_world(self, seed: int | None, options: Any) -> None:
        """A compiled world is reset with the rest."""

    def _step(self, actions: Mapping[str, Any]) -> tuple[list[float], np.ndarray]:
        return self._run(self._program.steps[self.phase], actions)

    def step(self, roles: Iterable[str], actions: Mapping[str, Any]) -> tuple[list[float], np.ndarray]:
        """The report, and all roles' observations as a read-only array. A refused action changes nothing."""
        if self._program is None or forks.unusable:
            self._load()
        if self.phase is None:
            raise self.need_reset()
        for role in roles:
            self._actions[role][...] = self.as_array(role, actions[role])
        return self._step(actions)

    def try_actions(self, actions: Mapping[str, Any]) -> None:
        """Raise what `step` would raise for some roles' actions, without stepping."""
        program = self._load()
        before, phase = self._words.copy(), self.phase
        self._words[program.given["actions"]] = 0
        try:
            for role, action in actions.items():
                self._actions[role][...] = action
            self._run(program.steps[phase], actions)  # type: ignore[index]
        finally:
            self._words[:], self.phase = before, phase

    def _run(self, function: Callable[[Any], Any], actions: Mapping[str, Any]) -> tuple[list[float], np.ndarray]:
        output = np.frombuffer(function(self._argument), np.float32)
        reported, observed, seated = self._program.gotten
        report = output[reported].tolist()
        if report[0] >= INVALID:
            self.refuse(report[0], actions)
        self._seated[...] = output[seated]
        self.phase = None if report[0] else report[self._phase_row]
        return report, output[observed]

    def figures(self, report: list[float]) -> dict[str, float]:
        return dict(zip(self.figure_names, report[self.seats.report_slices["figures"]], strict=True))

    def render(self) -> Any:
        if self.renderer.mode is None:
            return self.renderer.warn()
        if not self.started:
            raise self.need_reset()
        return self.renderer.render(self.game, jax.device_get(self._load().read(self._words.copy()).scene))
