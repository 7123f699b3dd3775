"""Policies for the perfect channel: what a separate design has before it meets a code."""

from collections.abc import Mapping
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from effcom import symbols
from effcom.actions import ActionLayout
from effcom.checks import Unsupported
from effcom.game import Game
from effcom.noise import Draws, Noise
from effcom.registry import game_for
from effcom.settings import traced
from effcom.task import Link
from effcom.tasks.control.remote_control import RemoteControl
from effcom.teams import Policy


def on_perfect_channel(game: Game, sends: str | None = "action") -> Game:
    """`sends` applies where the task offers that choice; None keeps the task's own."""
    game = game_for(game, "perfect")
    if sends is None or not isinstance(game.task, RemoteControl):
        return game
    sends = "state" if sends == "state" else "action"
    return game if game.task.sends == sends else game.replace(task=game.task.replace(sends=sends), channel="perfect")


def coded_link(game: Game) -> Link:
    """The link that a code can serve."""
    links = game.task.links
    if len(links) != 1 or len(links[0].senders) != 1 or links[0].senders[0] in links[0].receivers:
        raise Unsupported("a code needs one link with one sender")
    return links[0]


class Obeying(Policy):
    """Makes the move that it hears. If it hears nothing, its move is zero."""

    heard: tuple[int, int]
    layout: ActionLayout

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        move = symbols.element(self.layout.parts["move"], observation[slice(*self.heard)])
        return self.layout.join({"move": move}), memory


class Reporting(Policy):
    """Sends the part of its view that the agent lacks."""

    lacking: np.ndarray = traced()  # i32[]: places in the observation
    layout: ActionLayout

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return symbols.element(self.layout.space, observation[self.lacking]), memory


class Deciding(Policy):
    """Puts the controller's view together from what it sees and hears, and does what the controller would ask."""

    controller: Policy = traced()
    places: np.ndarray = traced()  # i32[]: where each entry of that view is in its own observation

    @property
    def draws(self) -> Draws:
        return self.controller.draws

    def start(self) -> Any:
        return self.controller.start()

    def act(self, observation: Array, memory: Any, noise: Noise) -> tuple[Any, Any]:
        return self.controller.act(jnp.asarray(observation)[self.places], memory, noise)

    def outcomes(self, observation: Array, memory: Any) -> tuple[Array, Array]:
        return self.controller.outcomes(jnp.asarray(observation)[self.places], memory)


def obeying(game: Game, agent: str) -> Obeying:
    """For a receiver whose move is the payload."""
    perfect, link = on_perfect_channel(game), coded_link(game)
    if agent not in link.receivers or perfect.task.payload(link) != game.task.moves.get(agent):
        raise Unsupported("the payload must be the receiver's move")
    heard = perfect.layout(agent)["heard"]
    return Obeying((heard.start, heard.stop), perfect.action_layout(agent))


def plain_team(game: Game, policies: Mapping[str, Policy], sends: str | None) -> dict[str, Policy]:
    """The policies for what is sent, from those for sending the action. A receiver that has none obeys."""
    if sends not in ("state", "nothing"):
        unplayed = [agent for agent in coded_link(game).receivers if agent not in policies]
        return dict(policies) | {agent: obeying(game, agent) for agent in unplayed}
    task, perfect = game.task, on_perfect_channel(game, sends)
    assert isinstance(task, RemoteControl)
    lacking, places = task.unshared, np.zeros(len(task.unshared), np.int32)
    places[~lacking] = np.arange((~lacking).sum())
    places[lacking] = perfect.layout("agent")["heard"].start + np.arange(lacking.sum())
    controller = policies["controller"]
    reporting = Reporting(np.flatnonzero(lacking).astype(np.int32), perfect.action_layout("controller"))
    return {"controller": reporting if sends == "state" else controller, "agent": Deciding(controller, places)}
