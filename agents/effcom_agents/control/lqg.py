"""Linear policies for a linear plant: with the state at hand, through lost packets, and through Gaussian noise."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom.checks import Unsupported
from effcom.noise import Noise
from effcom.settings import Settings, traced
from effcom.tasks.control.lqg import RemoteLQG
from effcom.tasks.control.matrices import times
from effcom.teams import Policy, Team
from effcom_agents.control.riccati import Plant


def _read(matrix: np.ndarray, observation: Array, first: int) -> Array:
    return times(matrix, observation[first : first + matrix.shape[1]])


class Linear(Policy):
    """A matrix times the entries of the observation from `first` on, within a bound."""

    matrix: np.ndarray = traced()
    bound: float
    first: int = 0

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return _read(self.matrix, observation, self.first).clip(-self.bound, self.bound), memory


class Regulator(Settings):
    """Certainty equivalence: u = -gain (the agent's estimate of x)."""

    a: np.ndarray = traced()
    b: np.ndarray = traced()
    gain: np.ndarray = traced()
    delayed: bool  # each message is heard a slot late

    def steer(self, expected: Array, estimate: Array) -> tuple[Array, Array]:
        """The control and the next `expected`, from the estimates of a state before and after its message."""
        applied = -times(self.gain, expected if self.delayed else estimate)
        later = times(self.a, estimate) + times(self.b, applied)
        return -times(self.gain, later) if self.delayed else applied, later


class Predictor(Policy):
    """Reads the state from each packet, and runs the model on through the gaps."""

    regulator: Regulator = traced()
    decoder: np.ndarray = traced()
    heard: int  # places in the observation
    arrived: int

    def start(self) -> Any:
        return np.zeros(len(self.decoder), np.float32)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        estimate = jnp.where(observation[self.arrived] > 0, _read(self.decoder, observation, self.heard), memory)
        return self.regulator.steer(memory, estimate)


class Kalman(Policy):
    """Hears its own error about a scalar state, scaled to power 1. Its memory is its estimate and that variance."""

    regulator: Regulator = traced()
    w: np.ndarray = traced()  # f32[1]: the variance of the plant's noise
    kept: np.ndarray = traced()  # f32[]: 1 / (1 + SNR), the share of the variance that a message leaves
    heard: int  # the place of the channel's output in the observation
    late: bool  # the output is that of the slot before

    def start(self) -> Any:
        # Before the first slot the state is known to be zero, so an output from then has no weight.
        return jnp.zeros_like(self.w), self.w * (not self.late)

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        expected, variance = memory
        estimate = expected + (1 - self.kept) * jnp.sqrt(variance) * observation[self.heard]
        control, later = self.regulator.steer(expected, estimate)
        return control, (later, self.regulator.a[0] ** 2 * self.kept * variance + self.w)


class Innovation(Policy):
    """Runs a copy of the agent's filter on the echo, and sends that filter's error, scaled to power 1."""

    copy: Kalman = traced()

    def start(self) -> Any:
        return self.copy.start()

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        _, (expected, variance) = self.copy.act(observation, memory, noise)
        # A plant without noise has no error to send.
        return (observation[:1] - expected) / jnp.sqrt(jnp.where(variance > 0, variance, 1)), (expected, variance)


def regulate(task: RemoteLQG) -> Team:
    """The linear-quadratic regulator. It is proved best unless the task's clipping matters."""
    plant = Plant.of(task)
    gain, note = plant.gain(), "proved"
    try:
        plant.check_direct(gain)
    except Unsupported:
        note = "best found"
    return Team({"controller": Linear(-gain.astype(np.float32), task.bound)}, note)
