"""Where learners start from, by kind of game. `PPOSettings` and `JointPPO` hold the values for short episodes."""

from typing import Any

from effcom.game import Game
from effcom.tasks.control.remote_control import RemoteControl
from effcom.tasks.tracking.base import Tracking

_LONG_EPISODES = {"num_envs": 128, "slots": 32, "minibatches": 4, "epochs": 2, "gamma": 0.99, "gae_lambda": 0.9}
_GENTLE = {"learning_rate": 3e-3, "entropy": 0.02, "variety": 0.1}
_HOSTED = {"num_envs": 32, "slots": 64, "minibatches": 8, "epochs": 5, "learning_rate": 1e-3, "gae_lambda": 0.95}
_TRACKING = {"num_envs": 256, "slots": 16, "gamma": 0.98, "gae_lambda": 0.7, "entropy": 0.05, "variety": 0.0}
_BY_ID: dict[str | None, dict[str, Any]] = {
    "RemoteLQG-v0": {"restart": 16, "gamma": 0.8, "gae_lambda": 0.5},
    "GuidedMaze-v0": {"entropy": 0.3, "variety": 1.0},
}


def ppo_settings(game: Game) -> dict[str, Any]:
    """Keywords for `PPOSettings`."""
    if isinstance(game.task, Tracking):
        return _LONG_EPISODES | _GENTLE | _TRACKING
    if not (game.task.host or isinstance(game.task, RemoteControl)):
        return {}
    return _LONG_EPISODES | _GENTLE | (_HOSTED if game.task.host else {}) | _BY_ID.get(game.id, {})
