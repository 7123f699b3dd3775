import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.settings import traced
from effcom.task import Outcome, Report
from effcom.tasks.control.angles import sin_cos, wrapped
from effcom.tasks.control.remote_control import RemoteControl

MAX_TORQUE, MAX_SPEED, SLOT = 2.0, 8.0, 0.05  # N m, radians/s, s


class World(NamedTuple):
    theta: Any  # f32[]: radians from -pi to pi, counter-clockwise from upright
    theta_dot: Any  # f32[]


def swing(world: World, torque: Any, g: float) -> tuple[World, Any]:
    """The next world and this step's cost. It takes NumPy arrays too, for planners."""
    # A rod of 1 kg and 1 m has a moment of inertia of 1/3 about its end, and its weight acts at 1/2.
    acceleration = 3 * (g / 2 * sin_cos(world.theta)[0] + torque)
    speed = (world.theta_dot + SLOT * acceleration).clip(-MAX_SPEED, MAX_SPEED)
    cost = world.theta**2 + 0.1 * world.theta_dot**2 + 0.001 * torque**2
    return World(wrapped(world.theta + SLOT * speed), speed), cost


class RemotePendulum(RemoteControl):
    """A controller who sees a pendulum tells a blind agent how to swing it up and hold it there.

    The world is Gymnasium's `Pendulum-v1`, step for step, in float32. The move is a torque from -2 to 2 N m,
    applied for 0.05 s to a rod of 1 kg and 1 m under gravity `g`; by default it is too weak to lift the rod in
    one swing. The angle theta, from upright, starts uniformly on the circle, and its rate uniformly within 1
    of zero; the rate is clipped at 8 radians a second. A step pays -(theta^2 + 0.1 theta_dot^2 + 0.001
    torque^2), with theta from -pi to pi, taken before the move. An episode never terminates, and is truncated
    after `max_steps`. The return is the only score.

    The controller sees `cos_theta`, `sin_theta` and `theta_dot`. The agent has what it heard and what
    `agent_sees` gives it: "nothing", "everything", a list of those fields, or a function of the controller's
    view. `sends` is what a plain design would send: the "action", or the "state" that the agent lacks.

    Most of a good team's cost is set by where the rod starts, so compare teams on the same seed.
    """

    g: float = traced(default=10.0)
    max_steps: int = 200

    hidden: ClassVar = World._fields
    expert: ClassVar = "effcom_agents.control.pendulum:swing_up"
    drawing: ClassVar = {
        "rgb_array": "effcom.tasks.control.pendulum_drawing:picture",
        "ansi": "effcom.tasks.control.pendulum_drawing:text",
    }

    def __post_init__(self) -> None:
        self.check("g", checks.real, 0, 100)
        self.check("max_steps", checks.integer, 1, 10**9)
        super().__post_init__()

    @property
    def state_fields(self) -> Mapping[str, spaces.Space]:
        bounds = {"cos_theta": 1.0, "sin_theta": 1.0, "theta_dot": MAX_SPEED}
        return {name: spaces.Box(-bound, bound, (1,)) for name, bound in bounds.items()}

    @property
    def action(self) -> spaces.Space:
        return spaces.Box(-MAX_TORQUE, MAX_TORQUE, (1,))

    @property
    def start_draws(self) -> Draws:
        return Draws(uniform=2)

    def start(self, noise: Noise) -> World:
        return World(math.pi * (2 * noise.uniform[0] - 1), 2 * noise.uniform[1] - 1)

    def look(self, world: World) -> Mapping[str, Array]:
        # Rounding can land just outside the bounds.
        sin, cos = (value.clip(-1, 1) for value in sin_cos(world.theta))
        return {"cos_theta": cos, "sin_theta": sin, "theta_dot": world.theta_dot}

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        world, cost = swing(world, moves["agent"][0], self.g)
        return Outcome(world, -cost)
