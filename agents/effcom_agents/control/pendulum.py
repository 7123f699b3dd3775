"""The pendulum's best known policy: value iteration on a grid of angles and speeds."""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from scipy import sparse

from effcom.noise import Noise
from effcom.settings import traced
from effcom.tasks.control.pendulum import MAX_SPEED, MAX_TORQUE, RemotePendulum, World, swing
from effcom.teams import Policy, Team

_SIDE = 501  # odd, so that upright and at rest is a grid point; 901 gains 0.2 in return for 8 times the work
_SWEEPS = 100  # slots of lookahead; a swing up takes about 60
_PLANNED, _PLAYED = 7, 41  # torques tried while the values settle, and then for the table


def _corners(world: World) -> list[tuple[Any, Any]]:
    """The four grid points around a world, and their weights in a bilinear interpolation."""
    sides = []
    for share in (world.theta / math.pi, world.theta_dot / MAX_SPEED):
        place = (share.clip(-1, 1) + 1) * (_SIDE // 2)
        below = place.astype(np.int32).clip(max=_SIDE - 2)
        sides.append([(below, below + 1 - place), (below + 1, place - below)])
    return [(row * _SIDE + column, high * wide) for row, high in sides[0] for column, wide in sides[1]]


class TorqueTable(Policy):
    torques: np.ndarray = traced()  # f32[grid points]

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        world = World(jnp.arctan2(observation[1], observation[0]), observation[2])
        torque = sum(weight * jnp.asarray(self.torques)[point] for point, weight in _corners(world))
        return jnp.clip(torque, -MAX_TORQUE, MAX_TORQUE)[None], memory


@functools.lru_cache(maxsize=8)
def _plan(g: float) -> np.ndarray:
    shares = np.linspace(-1, 1, _SIDE, dtype=np.float32)
    grid = World(np.repeat(math.pi * shares, _SIDE), np.tile(MAX_SPEED * shares, _SIDE))

    def model(torque: float) -> tuple[np.ndarray, Any]:
        later, cost = swing(grid, torque, g)
        points, weights = (np.stack(part, axis=1).ravel() for part in zip(*_corners(later), strict=True))
        rows = np.arange(0, points.size + 1, 4, dtype=np.int32)
        return cost, sparse.csr_array((weights.astype(np.float32), points, rows), shape=(cost.size,) * 2)

    models = [model(torque) for torque in np.linspace(-MAX_TORQUE, MAX_TORQUE, _PLANNED).tolist()]
    values = np.zeros(_SIDE**2, np.float32)
    for _ in range(_SWEEPS):
        values = np.min([cost + moves @ values for cost, moves in models], axis=0)
    torques = np.linspace(-MAX_TORQUE, MAX_TORQUE, _PLAYED, dtype=np.float32)
    return torques[np.argmin([cost + moves @ values for cost, moves in map(model, torques.tolist())], axis=0)]


def swing_up(task: RemotePendulum) -> Team:
    return Team({"controller": TorqueTable(_plan(task.g))}, "best found")
