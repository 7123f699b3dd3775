"""What learners return: separate networks, behind a code if they were trained on the perfect channel."""

from collections.abc import Mapping
from os import PathLike
from typing import Any

import jax
import numpy as np

import effcom
from effcom.game import Game
from effcom.teams import Team
from effcom_agents.coding.coded import coded_team, obeying
from effcom_agents.learning.networks import Network

# Past 64 bits seeds are hashed, so these episodes are none that a user's seed would score.
_VALIDATION_SEED = 2**100
_VALIDATION_EPISODES = 2**14


@jax.tree_util.register_pytree_node_class
class LearnedTeam(Team):
    """With a `codebook`, the networks are for the perfect channel, and agents without one obey."""

    def __init__(
        self,
        game: Game,
        networks: Mapping[str, Network],
        codebook: np.ndarray | None = None,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        self.game, self.networks, self.codebook, self.training = (
            game,
            dict(networks),
            codebook,
            dict(training or {}),
        )
        note = "greedy" if all(network.greedy for network in networks.values()) else "sampled"
        policies: Mapping[str, Any] = networks
        if codebook is not None:
            plain = {agent: networks.get(agent) or obeying(game, agent) for agent in game.agents}
            policies = coded_team(game, plain, codebook, note)
        super().__init__(policies, note, {agent: game.signature(agent) for agent in policies})

    def acting(self, greedy: bool | None) -> "LearnedTeam":
        """This team taking its likeliest actions, or sampling them. None picks the better on held-out episodes."""
        if greedy is None:
            return max(map(self.acting, (True, False)), key=self._held_out_return)
        networks = {agent: network.replace(greedy=greedy) for agent, network in self.networks.items()}
        return LearnedTeam(self.game, networks, self.codebook, self.training)

    def _held_out_return(self, team: Team) -> float:
        try:
            return effcom.evaluate(self.game, team, _VALIDATION_EPISODES, _VALIDATION_SEED)["return"]["mean"]
        except effcom.OverBudget:
            return -np.inf

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write team.json and weights.npz. Nothing is pickled."""
        from effcom_agents import storage

        storage.save(self, folder, overwrite)
