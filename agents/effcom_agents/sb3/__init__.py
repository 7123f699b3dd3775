"""Stable-Baselines3: native vector environments, and PPO for a whole team."""

from effcom.checks import optional_module

optional_module("stable_baselines3", "sb3")

from effcom_agents.sb3.joint import JointPPO, joint_sb3  # noqa: E402
from effcom_agents.sb3.vec_envs import GameVecEnv, JointVecEnv  # noqa: E402

__all__ = ["GameVecEnv", "JointPPO", "JointVecEnv", "joint_sb3"]
