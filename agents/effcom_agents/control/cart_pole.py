"""The cart-pole's best known policy: push towards the side to which a weighted sum of the state leans."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom.noise import Noise
from effcom.settings import traced
from effcom.tasks.control.cart_pole import RemoteCartPole
from effcom.tasks.control.matrices import times
from effcom.teams import Policy, Team

# Many gains balance a noiseless cart. These came from a cross-entropy search for the longest episodes
# with 15%, 21.6% and 30% of the moves flipped, on seeds from 1000. Adding cubic terms gained nothing.
_GAINS = (0.016, 0.036, 1.0, 0.204)


class Switch(Policy):
    gains: np.ndarray = traced()  # f32[1, 4]

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return (times(self.gains, observation[:4])[0] > 0).astype(jnp.int32), memory


def balance(task: RemoteCartPole) -> Team:
    return Team({"controller": Switch(np.array([_GAINS], np.float32))}, "best found")
