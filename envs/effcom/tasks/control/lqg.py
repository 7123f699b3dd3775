import dataclasses
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Outcome, Report
from effcom.tasks.control import matrices
from effcom.tasks.control.matrices import added, times
from effcom.tasks.control.remote_control import RemoteControl


class World(NamedTuple):
    x: Array  # f32[states]
    clock: Array  # i32[]: for the warm-up; no agent sees it


class RemoteLQG(RemoteControl):
    """A controller who sees a noisy linear plant tells a blind agent how to steer it.

    The state moves as x' = a x + b u + sigma w, where u is the agent's move in the same slot and w is standard
    Gaussian noise; it starts at sigma w. A step pays -(x'q x + u'r u), taken before the move. An episode never
    terminates, and is truncated after `max_steps`. Each of `a`, `b`, `q`, `r` and `sigma` is a matrix (a list of
    rows, 16 x 16 at most) or a number, which stands for that multiple of the identity. Entries are at most 1,000
    in size, `q` is positive semidefinite and `r` positive definite. Real-valued channels limit average power.

    The controller sees `x`. The agent has what it heard and what `agent_sees` gives it: "nothing", "everything",
    a list of positions in `x`, or a function of it. `sends` is what a plain design would send: the "action", or
    the "state" that the agent lacks.

    The metric `cost` is the long-run cost of a slot: its mean over the episode without the first tenth, which
    is a warm-up. (The return counts every slot.) A loop that takes longer to settle needs a larger `max_steps`.
    Each entry of x and u is clipped at `bound`, so that an unstable loop stays finite. The metric `clipped` is
    the share of slots in which x was; unless it is 0, `cost` understates that of the unclipped plant.

    Lost packets give the cost a heavy tail. From a loss of about 1/a^4 (0.482 by default) its variance is
    infinite but for the clipping, so sampled means and their intervals are useless, even where `clipped` is 0.
    From 1/a^2 (0.694) no team can keep the plant stable. The team `optimal` plays where theory gives one.
    """

    a: Any = traced(default=1.2)
    b: Any = traced(default=1.0)
    q: Any = traced(default=1.0)
    r: Any = traced(default=1.0)
    sigma: Any = traced(default=1.0)
    bound: float = 1000.0
    max_steps: int = 1000
    # Static, so that plants of different sizes never share a wiring.
    states: int = dataclasses.field(init=False)
    controls: int = dataclasses.field(init=False)

    power: ClassVar = "average"
    metrics: ClassVar = {"cost": "average", "clipped": "average"}
    hidden: ClassVar = ("x",)
    expert: ClassVar = "effcom_agents.control.lqg:regulate"
    floor: ClassVar = "uncoded"  # in silence an unstable plant's cost is set by `bound` alone
    drawing: ClassVar = {
        "rgb_array": "effcom.tasks.control.lqg_drawing:picture",
        "ansi": "effcom.tasks.control.lqg_drawing:text",
    }

    def __post_init__(self) -> None:
        for name in ("a", "b", "q", "r", "sigma"):
            self.check(name, matrices.number_or_matrix)
        n = matrices.first_side((self.a, self.b, self.q, self.sigma, self.r), axis=0, otherwise=1)
        m = matrices.first_side((self.b,), axis=1, otherwise=n)
        for name, shape in {"a": (n, n), "b": (n, m), "q": (n, n), "r": (m, m), "sigma": (n, n)}.items():
            self.check(name, matrices.fitting, *shape)
        vars(self).update(states=n, controls=m)
        self.check("q", matrices.weight, False)
        self.check("r", matrices.weight, True)
        self.check("bound", checks.real, 1, 1e5)
        self.check("max_steps", checks.integer, 1, 10**9)
        super().__post_init__()

    @property
    def state_fields(self) -> Mapping[str, spaces.Space]:
        return {"x": spaces.Box(-self.bound, self.bound, (self.states,))}

    @property
    def action(self) -> spaces.Space:
        return spaces.Box(-self.bound, self.bound, (self.controls,))

    @property
    def draws(self) -> Draws:
        return Draws(normal=self.states)

    @property
    def start_draws(self) -> Draws:
        return self.draws

    def start(self, noise: Noise) -> World:
        return World(times(self.sigma, noise.normal).clip(-self.bound, self.bound).astype(jnp.float32), jnp.int32(0))

    def look(self, world: World) -> Mapping[str, Array]:
        return {"x": world.x}

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        x, u = world.x, moves["agent"]
        cost = added(x * times(self.q, x)) + added(u * times(self.r, u))
        free = times(self.a, x) + times(self.b, u) + times(self.sigma, noise.normal)
        # The game averages over all slots, so those after the warm-up also stand in for it.
        warm_up = self.max_steps // 10
        counted = jnp.where(world.clock >= warm_up, self.max_steps / (self.max_steps - warm_up), 0)
        metrics = {"cost": counted * cost, "clipped": added(jnp.abs(free) > self.bound)}
        return Outcome(World(free.clip(-self.bound, self.bound), world.clock + 1), -cost, metrics=metrics)
