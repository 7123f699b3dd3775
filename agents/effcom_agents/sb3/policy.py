"""A team as one SB3 policy. Each agent's network reads only that agent's observation."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.policies import BasePolicy
from stable_baselines3.common.type_aliases import Schedule
from torch import Tensor, nn
from torch.nn import functional

from effcom import symbols
from effcom.actions import consecutive
from effcom.game import Game
from effcom_agents.learning.networks import (
    LAST_GAIN,
    WIDEST_LOG_STD,
    Head,
    Network,
    absorb_scaling,
    input_scaling,
)
from effcom_agents.sb3.vec_envs import learners


def _mlp(sizes: Sequence[int]) -> nn.Sequential:
    linears = [nn.Linear(*shape) for shape in itertools.pairwise(sizes)]
    for linear in linears:
        nn.init.normal_(linear.weight, std=(LAST_GAIN if linear is linears[-1] else 1) / math.sqrt(linear.in_features))
        nn.init.zeros_(linear.bias)
    return nn.Sequential(*[module for linear in linears for module in (linear, nn.Tanh())][:-1])


class _Actor(nn.Module):
    """`Network` in torch. Its closed forms are several times faster than `torch.distributions`."""

    def __init__(self, inputs: int, hidden: Sequence[int], head: Head) -> None:
        super().__init__()
        self.head, self.mlp = head, _mlp([inputs, *hidden, sum(head.sizes)])
        self.log_std = nn.Parameter(torch.full((len(head.sizes) if head.kind == "reals" else 0,), WIDEST_LOG_STD))

    def choose(self, outputs: Tensor, greedy: bool) -> Tensor:
        if self.head.kind == "reals":
            return outputs if greedy else outputs + self.log_std.exp() * torch.randn_like(outputs)
        if self.head.kind == "bits":
            return (outputs.sigmoid() > (0.5 if greedy else torch.rand_like(outputs))).float()
        if not greedy:
            outputs = outputs - (-torch.rand_like(outputs).log()).log()  # Gumbel noise
        return torch.stack([part.argmax(1) for part in outputs.split(list(self.head.sizes), 1)], 1).float()

    def assess(self, outputs: Tensor, action: Tensor) -> tuple[Tensor, Tensor]:
        """The action's log-probability, and the distribution's entropy."""
        if self.head.kind == "reals":
            normal = torch.distributions.Normal(outputs, self.log_std.exp(), validate_args=False)
            return normal.log_prob(action).sum(1), normal.entropy().sum(1)
        if self.head.kind == "bits":
            total = functional.softplus(outputs)
            return (action * outputs - total).sum(1), (total - outputs.sigmoid() * outputs).sum(1)
        logs = torch.cat([part.log_softmax(1) for part in outputs.split(list(self.head.sizes), 1)], 1)
        places = action.long() + action.new_tensor(np.cumsum([0, *self.head.sizes[:-1]]), dtype=torch.long)
        return logs.gather(1, places).sum(1), -(logs.exp() * logs).sum(1)


class TeamPolicy(BasePolicy):
    """For `JointVecEnv`. In each row only the agents whose phase it is act; the critic reads the whole row."""

    shift: Tensor
    scale: Tensor

    def __init__(
        self,
        observation_space: spaces.Box,
        action_space: spaces.Box,
        lr_schedule: Schedule,
        game: Game,
        hidden: Sequence[int],
        use_sde: bool = False,
    ) -> None:
        if use_sde:
            raise ValueError("JointPPO does not support use_sde")
        super().__init__(observation_space, action_space)
        self.agents, stops = learners(game)
        self.phases = len(stops)
        self.turns = {agent: list(map(stops.index, game.wiring.turns[agent])) for agent in self.agents}
        self.seen = consecutive({agent: symbols.width(game.observation_space(agent)) for agent in self.agents})
        self.given = consecutive({agent: symbols.width(game.action_space(agent)) for agent in self.agents})
        for name, values, of_phase in zip(("shift", "scale"), input_scaling(game, self.agents), (0.5, 6), strict=True):
            self.register_buffer(name, torch.from_numpy(np.pad(values, (0, self.phases), constant_values=of_phase)))
        self.team = [
            _Actor(where.stop - where.start, hidden, Head.of(game.action_space(agent)))
            for agent, where in self.seen.items()
        ]
        self.actors = nn.ModuleList(self.team)
        self.critic = _mlp([symbols.width(observation_space), *hidden, 1])
        self.optimizer = torch.optim.Adam(self.parameters(), lr=lr_schedule(1), eps=1e-6, fused=True)

    def _play(self, observations: Tensor, actions: Tensor | None, greedy: bool) -> tuple[Tensor, ...]:
        scaled, count = (observations - self.shift) * self.scale, len(observations)
        chosen = scaled.new_zeros(count, symbols.width(self.action_space)) if actions is None else actions
        log_chance, entropy = scaled.new_zeros(count), scaled.new_zeros(count)
        for agent, actor in zip(self.agents, self.team, strict=True):
            (rows,) = observations[:, -self.phases :][:, self.turns[agent]].sum(1).nonzero(as_tuple=True)
            if not len(rows):
                continue
            outputs = actor.mlp(scaled[:, self.seen[agent]].index_select(0, rows))
            if actions is None:
                chosen[rows, self.given[agent]] = actor.choose(outputs, greedy)
            own_chance, own_entropy = actor.assess(outputs, chosen[:, self.given[agent]].index_select(0, rows))
            log_chance, entropy = (
                log_chance.index_add(0, rows, own_chance),
                entropy.index_add(0, rows, own_entropy),
            )
        return chosen, self.critic(scaled), log_chance, entropy

    def forward(self, observations: Tensor, deterministic: bool = False) -> tuple[Tensor, ...]:
        return self._play(observations, None, deterministic)[:3]

    def evaluate_actions(self, observations: Tensor, actions: Tensor) -> tuple[Tensor, ...]:
        return self._play(observations, actions, False)[1:]

    def predict_values(self, observations: Tensor) -> Tensor:
        return self.critic((observations - self.shift) * self.scale)

    def _predict(self, observation: Any, deterministic: bool = False) -> Tensor:
        return self._play(observation, None, deterministic)[0]

    def limit_spread(self) -> None:
        for actor in self.team:
            actor.log_std.data.clamp_(max=WIDEST_LOG_STD)

    def networks(self) -> dict[str, Network]:
        """Each actor as a JAX policy of its own, with copied weights."""

        def array(tensor: Tensor) -> np.ndarray:
            return tensor.detach().cpu().numpy().copy()

        networks = {}
        for (agent, where), actor in zip(self.seen.items(), self.team, strict=True):
            layers = [(array(m.weight.T), array(m.bias)) for m in actor.mlp if isinstance(m, nn.Linear)]
            layers = absorb_scaling(layers, array(self.shift[where]), array(self.scale[where]))
            networks[agent] = Network(layers, array(actor.log_std), actor.head)
        return networks
