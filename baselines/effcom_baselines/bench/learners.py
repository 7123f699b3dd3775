"""Both learners as tuned, with the same networks, batches and epochs. SB3 keeps its larger, cheaper minibatches."""

import effcom
from effcom_agents.learning import ppo
from effcom_baselines.bench.environments import ROBOT
from effcom_baselines.bench.timing import Contender

_UPDATES = 50


def jax_learner() -> Contender:
    game, settings = effcom.make(ROBOT), ppo.PPOSettings()
    steps = _UPDATES * settings.batch
    return Contender(lambda: ppo.train(game, steps, 0, settings), steps)


def sb3_learner(threads: int) -> Contender:
    import torch

    from effcom_agents.sb3 import JointPPO

    shared = ppo.PPOSettings()
    model = JointPPO(
        effcom.make(ROBOT),
        num_envs=shared.num_envs,
        hidden=shared.hidden,
        n_steps=shared.slots,
        n_epochs=shared.epochs,
        seed=0,
    )
    steps = _UPDATES // 5 * shared.batch

    def call() -> None:
        torch.set_num_threads(threads)
        model.learn(steps)

    return Contender(call, steps)
