import math
from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import checks
from effcom.noise import Draws, Noise
from effcom.task import Outcome, Report
from effcom.tasks.control.angles import sin_cos
from effcom.tasks.control.remote_control import RemoteControl

CART, POLE = 1.0, 0.1  # kg
HALF_POLE, HALF_TRACK = 0.5, 2.4  # m
FORCE, GRAVITY, SLOT = 10.0, 9.8, 0.02  # N, m/s^2, s
FALLEN = math.radians(12)


class World(NamedTuple):
    x: Array  # f32[]: m, to the right
    x_dot: Array  # f32[]
    theta: Array  # f32[]: radians, clockwise from upright
    theta_dot: Array  # f32[]


def has_failed(world: World) -> Any:
    return (abs(world.x) > HALF_TRACK) | (abs(world.theta) > FALLEN)


class RemoteCartPole(RemoteControl):
    """A controller who sees a pole on a cart tells a blind agent which way to push.

    The world is Gymnasium's `CartPole-v1`, step for step, in float32. Move 0 pushes the cart left and move 1
    right, with 10 N for 0.02 s. The four numbers of the state start uniformly within 0.05 of zero. Every step
    pays +1, the last included. The episode ends when the pole leans more than 12 degrees or the cart is more
    than 2.4 m from the centre, and is truncated after `max_steps`. The metric `steps` is its length.

    The controller sees `x` (m), `x_dot`, `theta` (radians, clockwise from upright) and `theta_dot`. The agent
    has what it heard and what `agent_sees` gives it: "nothing", "everything", a list of those fields, or a
    function of the controller's view. `sends` is what a plain design would send: the "action", or the "state"
    that the agent lacks.

    The return cannot pass `max_steps`, so on a good channel it does not tell designs apart.
    """

    max_steps: int = 500

    metrics: ClassVar = {"steps": "total"}
    hidden: ClassVar = World._fields
    expert: ClassVar = "effcom_agents.control.cart_pole:balance"
    drawing: ClassVar = {
        "rgb_array": "effcom.tasks.control.cart_pole_drawing:picture",
        "ansi": "effcom.tasks.control.cart_pole_drawing:text",
    }

    def __post_init__(self) -> None:
        self.check("max_steps", checks.integer, 1, 10**9)
        super().__post_init__()

    @property
    def state_fields(self) -> Mapping[str, spaces.Space]:
        # Twice the limits, so that the state in which an episode ends is inside too.
        bounds = {"x": 2 * HALF_TRACK, "x_dot": np.inf, "theta": 2 * FALLEN, "theta_dot": np.inf}
        return {name: spaces.Box(-bound, bound, (1,)) for name, bound in bounds.items()}

    @property
    def action(self) -> spaces.Space:
        return spaces.Discrete(2)

    @property
    def start_draws(self) -> Draws:
        return Draws(uniform=4)

    def start(self, noise: Noise) -> World:
        return World(*(0.1 * uniform - 0.05 for uniform in noise.uniform))

    def look(self, world: World) -> Mapping[str, Array]:
        return world._asdict()

    def step(self, world: World, moves: Mapping[str, Array], reports: Mapping[str, Report], noise: Noise) -> Outcome:
        # With m the pole's mass, l half its length and M the mass of both, Lagrange's equations are
        #   M x'' + m l cos(theta) theta'' = force + m l theta'^2 sin(theta)
        #   cos(theta) x'' + 4/3 l theta'' = g sin(theta)
        sin, cos = sin_cos(world.theta)
        along = jnp.where(moves["agent"] == 1, FORCE, -FORCE) + POLE * HALF_POLE * world.theta_dot**2 * sin
        about = GRAVITY * sin
        determinant = HALF_POLE * (4 / 3 * (CART + POLE) - POLE * cos * cos)
        x_ddot = HALF_POLE * (4 / 3 * along - POLE * cos * about) / determinant
        theta_ddot = ((CART + POLE) * about - cos * along) / determinant
        rates = (world.x_dot, x_ddot, world.theta_dot, theta_ddot)
        world = World(*(value + SLOT * rate for value, rate in zip(world, rates, strict=True)))
        return Outcome(world, 1.0, has_failed(world), {"steps": 1.0})
