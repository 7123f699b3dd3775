"""A price on energy, which holds a learner to an average power.

The price is in units of the advantages' spread, and rises while a sender overspends (dual ascent).
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from effcom.game import Game

_RATE = 0.02


def metered(game: Game) -> list[str]:
    """The senders that have a link with an average power."""
    limited = [link for link in game.wiring.links.values() if "average-power" in game.channels[link.name].traits]
    return [agent for agent in game.agents if any(agent in link.senders for link in limited)]


def spent(game: Game, sender: str, actions: Array) -> Array:
    """The energy for each use that each action asks for, on the sender's links with an average power."""
    layout = game.action_layout(sender)

    def of(action: Array) -> Array:
        parts: dict[str, Any] = layout.split(action)
        powers = []
        for link in game.wiring.links.values():
            channel = game.channels[link.name]
            if sender in link.senders and "average-power" in channel.traits:
                message, on = (parts.get(game.wiring.part(kind, link, sender), 1) for kind in ("message", "send"))
                powers.append(on * channel.energy(message) / channel.uses)
        return jnp.mean(jnp.stack(powers))

    batch = actions.shape[: actions.ndim - len(layout.space.shape or ())]
    return jax.vmap(of)(actions.reshape(-1, *(layout.space.shape or ()))).reshape(batch)


def charge(price: Any, powers: Array) -> tuple[Array, Array]:
    """The next price, and what to take from each action's advantage."""
    excess = jnp.clip(powers.mean() - 1, -1, 1)
    # The second term acts at once, and damps the swings of the first.
    return jnp.maximum(price + _RATE * excess, 0), jnp.maximum(price + 10 * _RATE * excess, 0) * (
        powers - powers.mean()
    )
