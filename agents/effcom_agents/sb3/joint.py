"""SB3's PPO for a whole team. The channel stays in the environment, between one agent's step and the next."""

from typing import Any

import jax
import numpy as np
from stable_baselines3 import PPO
from stable_baselines3.common.callbacks import BaseCallback, CallbackList
from stable_baselines3.common.type_aliases import MaybeCallback
from stable_baselines3.common.utils import FloatSchedule, LinearSchedule

from effcom import checks
from effcom.evaluation.sampled import Progress
from effcom.game import Game
from effcom_agents.learning import power
from effcom_agents.learning.defaults import ppo_settings
from effcom_agents.learning.teams import LearnedTeam
from effcom_agents.sb3.policy import TeamPolicy
from effcom_agents.sb3.vec_envs import JointVecEnv, learners

_PPO_KEYWORDS = [name for name in checks.parameters(PPO) if name != "policy_kwargs"]


def default_settings(game: Game) -> dict[str, Any]:
    """Those of the JAX learner for this kind of game, in SB3's words."""
    own = {"num_envs": 512, "slots": 8, "minibatches": 4, "epochs": 1, "gamma": 0.9, "gae_lambda": 0.3}
    own |= {"learning_rate": 1e-2, "entropy": 0.15} | ppo_settings(game)
    return {name: own[name] for name in ("num_envs", "gamma", "gae_lambda")} | {
        "hidden": (64, 64),
        "learning_rate": LinearSchedule(own["learning_rate"], 0, 1),
        "ent_coef": LinearSchedule(own["entropy"], 0, 1),
        "n_steps": own["slots"],
        "batch_size": own["num_envs"] * own["slots"] // own["minibatches"],
        "n_epochs": own["epochs"],
    }


class _EachSlot(CallbackList):
    """SB3 steps once a phase. This makes `num_timesteps`, and what callbacks see, count slots."""

    def _on_step(self) -> bool:
        lanes: Any = self.training_env.unwrapped
        if lanes.phase == 0:
            return super()._on_step()
        self.model.num_timesteps -= lanes.num_envs
        return True


class JointPPO(PPO):
    """`JointPPO(game, seed=0).learn(1_000_000).team()`. Other keywords are PPO's.

    Steps, `n_steps`, `batch_size`, `gamma` and `gae_lambda` all count slots. `ent_coef` may be a schedule.
    """

    policy: TeamPolicy  # type: ignore[assignment]

    def __init__(self, game: Game | None = None, **settings: Any) -> None:
        checks.keywords("JointPPO", settings, [*_PPO_KEYWORDS, "num_envs", "hidden"])
        settings = {"policy": TeamPolicy, "env": None, "device": "cpu", "max_grad_norm": 1e3} | settings
        if game is None and settings.get("_init_setup_model") is False:
            super().__init__(**settings)  # `load` fills in the rest
            return
        if not isinstance(game, Game):
            raise TypeError(f"JointPPO takes a game, as from effcom.make(...), got {game!r}")
        if game.task.event_driven:
            raise checks.Unsupported("SB3 discounts by steps, not by elapsed time: use joint-ppo on this task")
        settings, phases = default_settings(game) | settings, len(learners(game)[1])
        self.game, self.entropy_schedule = game, FloatSchedule(settings.pop("ent_coef"))
        self.prices: dict[str, Any] = dict.fromkeys(power.metered(game), 0.0)
        num_envs, hidden = settings.pop("num_envs"), tuple(settings.pop("hidden"))
        by_phase = {
            "n_steps": checks.integer("n_steps", settings["n_steps"], 1, 2**20) * phases,
            "batch_size": checks.integer("batch_size", settings["batch_size"], 2, 2**30) * phases,
            "n_epochs": checks.integer("n_epochs", settings["n_epochs"], 1, 100),
            **{name: checks.real(name, settings[name], 0, 1) ** (1 / phases) for name in ("gamma", "gae_lambda")},
        }
        settings["env"] = settings["env"] or JointVecEnv(game, num_envs)
        super().__init__(policy_kwargs={"game": game, "hidden": hidden}, **settings | by_phase)

    def _init_callback(self, callback: MaybeCallback, progress_bar: bool = False) -> BaseCallback:
        each_slot = _EachSlot([super()._init_callback(callback, progress_bar)])
        each_slot.model = self
        return each_slot

    def train(self) -> None:
        self.ent_coef = self.entropy_schedule(max(self._current_progress_remaining, 0))
        self.logger.record("train/ent_coef", self.ent_coef)
        self._charge_for_energy()
        super().train()
        self.policy.limit_spread()

    def _charge_for_energy(self) -> None:
        buffer, spread = self.rollout_buffer, self.rollout_buffer.advantages.std()
        for sender, price in self.prices.items():
            rows = buffer.observations[..., -self.policy.phases :][..., self.policy.turns[sender]].any(-1)
            powers = jax.jit(power.spent, static_argnums=1)(
                self.game, sender, buffer.actions[rows][:, self.policy.given[sender]]
            )
            self.prices[sender], charged = map(np.asarray, power.charge(price, powers))
            buffer.advantages[rows] -= spread * charged
            self.logger.record(f"train/power/{sender}", float(powers.mean()))

    def team(self, greedy: bool | None = None) -> LearnedTeam:
        """The agents as separate policies. By default greedy or sampled, whichever does better held out."""
        if self.get_vec_normalize_env() is not None:
            raise checks.Unsupported("a team reads raw observations, so it cannot come from a VecNormalize run")
        game = self.game if self.env is None else self.env.get_attr("game", 0)[0]
        training = {"method": "joint-sb3", "steps": self.num_timesteps, "seed": self.seed}
        return LearnedTeam(game, self.policy.networks(), None, training).acting(greedy)


def joint_sb3(game: Game, steps: int, seed: int = 0, progress: Progress | None = None, **settings: Any) -> LearnedTeam:
    """`JointPPO` as a method of the command. As in `joint_ppo`, `learning_rate` and `ent_coef` fall to zero."""
    steps = checks.integer("steps", steps, 1, 10**12)
    falling: dict[str, Any] = {
        name: LinearSchedule(checks.real(name, settings[name], 0, 100), 0, 1)
        for name in settings.keys() & {"learning_rate", "ent_coef"}
    }
    model = JointPPO(game, seed=checks.integer("seed", seed, 0, 2**32 - 1), **settings | falling)

    def report(*_: Any) -> bool:
        if progress is not None:
            progress(min(model.num_timesteps, steps), steps)
        return True

    report()
    team = model.learn(steps, callback=report).team()
    team.training["settings"] = settings
    return team
