"""What learners return: separate networks, behind a code if they were trained on the perfect channel."""

import math
from collections.abc import Mapping
from os import PathLike
from typing import Any

import jax
import numpy as np

from effcom.game import Game
from effcom.teams import Team
from effcom_agents import designs, validation
from effcom_agents.coding.schemes import Scheme
from effcom_agents.learning.networks import Network

_EFFORT = 16


@jax.tree_util.register_pytree_node_class
class LearnedTeam(Team):
    """With a `scheme`, the networks are for the perfect channel, and agents without one obey."""

    def __init__(
        self,
        game: Game,
        networks: Mapping[str, Network],
        scheme: Scheme | None = None,
        training: Mapping[str, Any] | None = None,
    ) -> None:
        self.game, self.networks, self.scheme, self.training = game, dict(networks), scheme, dict(training or {})
        note = "greedy" if all(network.greedy for network in networks.values()) else "sampled"
        policies = (
            designs.scripted(game) | self.networks if scheme is None else designs.coded_team(game, networks, scheme)
        )
        super().__init__(policies, note, {agent: game.signature(agent) for agent in policies})

    def acting(self, greedy: bool | None) -> LearnedTeam:
        """This team taking its likeliest actions, or sampling them. None picks the better on held-out episodes.

        Under an average power, a sender that would overspend is scaled down.
        """
        if greedy is None:
            return max(map(self._tried, (True, False)), key=lambda pair: pair[0])[1]
        metered = any("average-power" in channel.traits for channel in self.game.channels.values())
        return self._tried(greedy)[1] if metered else self._variant(greedy, {})

    def _tried(self, greedy: bool) -> tuple[float, LearnedTeam]:
        factors, score = validation.within_power(self.game, lambda by: self._variant(greedy, by), _EFFORT, fill=False)
        return score, self._variant(greedy, factors)

    def _variant(self, greedy: bool, factors: Mapping[str, float]) -> LearnedTeam:
        networks, scheme = (
            {agent: network.replace(greedy=greedy) for agent, network in self.networks.items()},
            self.scheme,
        )
        for sender, factor in factors.items():
            if scheme is None:
                networks[sender] = self._quieter(networks[sender], sender, factor)
            else:
                scheme = scheme.scaled(factor)
        return LearnedTeam(self.game, networks, scheme, self.training)

    def _quieter(self, network: Network, sender: str, factor: float) -> Network:
        layout, spoken = self.game.action_layout(sender), np.zeros(len(network.log_std), np.float32)
        for name, where in layout.slices.items():
            spoken[where] = name.startswith("message")
        last = tuple(part * factor**spoken for part in network.layers[-1])
        return network.replace(layers=[*network.layers[:-1], last], log_std=network.log_std + math.log(factor) * spoken)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write team.json and weights.npz. Nothing is pickled."""
        from effcom_agents import storage

        storage.save(self, folder, overwrite)
