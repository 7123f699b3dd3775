"""PettingZoo's two interfaces as one: a step takes the actions of those whose turn it is."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from pettingzoo import AECEnv, ParallelEnv

ZOO_ENVS = (AECEnv, ParallelEnv)


class View(NamedTuple):
    observations: Mapping[Any, Any]  # of the agents that are present, or that left in this step
    acting: list[Any]  # who acts next; at the end, who would have
    rewards: Mapping[Any, float]
    terminated: bool = False
    truncated: bool = False  # one of the last agents to leave met a time limit


def reset(env: Any, seed: int | None, options: Any) -> View:
    observed = env.reset(seed=seed, options=options)
    if isinstance(env, ParallelEnv):
        return View(observed[0], list(env.agents), {})
    return View({agent: env.observe(agent) for agent in env.agents}, [env.agent_selection], {})


def step(env: Any, actions: Mapping[Any, Any]) -> View:
    if isinstance(env, ParallelEnv):
        observations, rewards, terminations, truncations, _ = env.step(actions)
        acting = list(env.agents or observations)
    else:
        env.step(*actions.values())
        # Stepping those who have left clears all of this.
        observations, rewards = {agent: env.observe(agent) for agent in env.agents}, dict(env.rewards)
        terminations, truncations, acting = dict(env.terminations), dict(env.truncations), [env.agent_selection]
        while env.agents and (env.terminations[env.agent_selection] or env.truncations[env.agent_selection]):
            env.step(None)
        acting = [env.agent_selection] if env.agents else acting
    late = any(flag and not terminations[agent] for agent, flag in truncations.items())
    return View(observations, acting, rewards, not env.agents and not late, not env.agents and late)
