"""One lane, stepped from Python. A step is one compiled call with one array in and one out."""

import functools
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from effcom import forks, noise
from effcom.actions import consecutive
from effcom.interfaces import packing
from effcom.interfaces.runner import Runner
from effcom.interfaces.seats import INVALID, Seated, Seats


class _Program(NamedTuple):
    reset: Callable[[np.ndarray], Array]
    step: Callable[[np.ndarray], Array]
    read: Callable[[np.ndarray], Seated]
    given: dict[str, slice]  # the parts of the input
    gotten: dict[str, slice]  # the parts of the output


@functools.lru_cache(maxsize=64)
def _compile(template: Seats) -> _Program:
    like = template.blank()
    words = packing.word_count(like)

    def total(slices: Mapping[str, slice]) -> int:
        return max(where.stop for where in slices.values())

    floats = len(packing.floats_of(template))
    given = consecutive({"actions": total(template.action_slices), "floats": floats, "start": 3, "seated": words})
    gotten = consecutive(
        {"report": total(template.report_slices), "observations": total(template.observation_slices), "seated": words}
    )

    def read(buffer: Any) -> Seated:
        return packing.unpack(buffer[given["seated"]], like)

    def compiled(function: Callable[..., tuple[Seated, list[Array]]]) -> Callable[[np.ndarray], Array]:
        def call(buffer: Array) -> Array:
            reals = lax.bitcast_convert_type(buffer, jnp.float32)
            seats = packing.with_floats(template, reals[given["floats"]])
            seated, report = function(seats, buffer, reals)
            return packing.pack((report, seats.observe(seated), seated))

        # One lane is far too little work to pay for a trip to an accelerator.
        return jax.jit(call, out_shardings=jax.sharding.SingleDeviceSharding(jax.local_devices(backend="cpu")[0]))

    return _Program(
        reset=compiled(lambda seats, buffer, _: seats.enter(buffer[given["start"]][:2], buffer[given["start"]][2])),
        step=compiled(lambda seats, buffer, reals: seats.step(read(buffer), reals[given["actions"]])),
        read=jax.jit(read),
        given=given,
        gotten=gotten,
    )


class SingleRunner(Runner):
    running = False
    _words: Any = None

    def _load(self) -> _Program:
        fresh = self._program is None
        program = self.program(_compile)
        if fresh:
            if self._words is None:
                self._words = np.zeros(program.given["seated"].stop, np.uint32)
            self._reals = self._words.view(np.float32)
            self._reals[program.given["floats"]] = self.floats
            self._seated = self._reals[program.given["seated"]]
            self._actions = {
                role: self._reals[where].reshape(self.shapes[role]) for role, where in self.seats.action_slices.items()
            }
        return program

    def reset(self, seed: int | None, generator: Callable[[], np.random.Generator]) -> tuple[list[float], np.ndarray]:
        """A seed starts at its episode 0. No seed continues with the next episode of the last one."""
        program = self._load()
        start = self._words[program.given["start"]]
        if seed is not None or not self.started:
            start[:] = (*noise.seed_words(int(generator().integers(2**63)) if seed is None else seed), 0)
        else:
            start[2:] += 1
        self.started = True
        return self._run(program.reset, program, {})

    def step(self, actions: Mapping[str, Any]) -> tuple[list[float], np.ndarray]:
        """The report, and all roles' observations as a read-only array. A refused action changes nothing."""
        program = self._program
        if program is None or forks.unusable:
            program = self._load()
        if not self.running:
            raise self.need_reset()
        for role, action in actions.items():
            self._actions[role][...] = self.as_array(role, action)
        return self._run(program.step, program, actions)

    def try_actions(self, actions: Mapping[str, Any]) -> None:
        """Raise what `step` would raise for some roles' actions, without stepping."""
        self._load()
        before = self._words.copy()
        self._words[self._program.given["actions"]] = 0
        try:
            self.step(actions)
        finally:
            self._words[:], self.running = before, True

    def _run(
        self, function: Callable[[np.ndarray], Array], program: _Program, actions: Mapping[str, Any]
    ) -> tuple[list[float], np.ndarray]:
        output, gotten = np.frombuffer(function(self._words), np.float32), program.gotten  # type: ignore[call-overload]
        report = output[gotten["report"]].tolist()
        if report[0] >= INVALID:
            self.refuse(report[0], actions)
        self._seated[...] = output[gotten["seated"]]
        self.running = not report[0]
        return report, output[gotten["observations"]]

    def figures(self, report: list[float]) -> dict[str, float]:
        return dict(zip(self.figure_names, report[self.seats.report_slices["figures"]], strict=True))

    def render(self) -> Any:
        if self.renderer.mode is None:
            return self.renderer.warn()
        if not self.started:
            raise self.need_reset()
        return self.renderer.render(self.game, jax.device_get(self._load().read(self._words).scene))
