"""What sources on the real line share."""

from typing import Any

import jax.numpy as jnp
from gymnasium import spaces
from jax import Array

from effcom.noise import Draws
from effcom.tasks.control.matrices import added
from effcom.tasks.tracking.base import LARGEST
from effcom.tasks.tracking.slotted import Slotted, World


class RealTracking(Slotted):
    """With ideal packets the controller sees only offsets from the acknowledged estimate, since no more matters."""

    @property
    def wrong_from(self) -> Any:
        """The distance past which an estimate counts as an error."""
        raise NotImplementedError

    @property
    def grain(self) -> float:
        """The grid on which the chain is solved."""
        raise NotImplementedError

    @property
    def start_draws(self) -> Draws:
        return self.draws

    def distortions(self, value: Array, estimate: Array) -> dict[str, Array]:
        gap = value - estimate
        squared = added(gap * gap)
        distance = jnp.abs(gap[0]) if len(gap) == 1 else jnp.sqrt(squared)
        return {"error": distance > self.wrong_from, "absolute": distance, "squared": squared}

    def source_fields(self) -> dict[str, spaces.Box]:
        names = ["error"] if self.ideal else ["source", "estimate", "error"]
        return dict.fromkeys(names, spaces.Box(-LARGEST, LARGEST, self.estimates.shape))

    def source_view(self, world: World, believed: Array) -> dict[str, Array]:
        sensed = self.sensed(world.source)
        values = {"source": sensed, "estimate": believed, "error": sensed - believed}
        return {name: value.clip(-LARGEST, LARGEST) for name, value in values.items()}

    def stored_view(self, world: Any, believed: Array) -> Array:
        return (self.predict(*world.stored) - believed).clip(-LARGEST, LARGEST)

    def recentred(self, world: World, cap: Array) -> World:
        centre, zero = self.predict(*world.believed), jnp.zeros_like(world.estimate)

        def snapped(value: Array) -> Array:
            return jnp.rint((value - centre) / self.grain).clip(-cap, cap) * self.grain + 0.0

        return world._replace(
            source=snapped(world.source),
            stored=world.stored and world.stored._replace(value=snapped(world.stored.value)),
            believed=world.believed._replace(value=zero),
            estimate=snapped(world.estimate) if self.rule != "kalman" else zero,
        )
