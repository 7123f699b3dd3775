"""Learning methods by name. Like teams, they take arguments: "joint-ppo(entropy=0.1)"."""

from typing import NamedTuple

import effcom
from effcom import checks, registry, specs
from effcom.evaluation.sampled import Progress
from effcom_agents.learning.teams import LearnedTeam


class Method(NamedTuple):
    trainer: str
    steps: int  # the default budget, in slots
    summary: str


HOST_STEPS = 500_000  # the default budget where the world moves outside JAX
METHODS = {
    "joint-ppo": Method(
        "effcom_agents.learning.methods:joint_ppo",
        20_000_000,
        "all agents learn on the noisy channel, in JAX",
    ),
    "separate-ppo": Method(
        "effcom_agents.learning.methods:separate_ppo",
        20_000_000,
        "learns on a perfect channel, then gets the code",
    ),
    "joint-sb3": Method("effcom_agents.sb3:joint_sb3", 4_000_000, "all agents learn on the noisy channel, in SB3"),
}


class _Started(Exception):
    """The arguments were accepted."""


def train(
    method: str, game: effcom.Game, steps: int | None, seed: int, progress: Progress | None = None
) -> LearnedTeam:
    spec = specs.parse(method)
    known = METHODS[checks.choice("method", spec.name, METHODS)]
    if spec.args:
        raise ValueError(f"name each setting of {spec.name}, as in {spec.name}(gamma=0.9)")
    if steps is None:
        steps = HOST_STEPS if game.task.host else known.steps
    return registry.load(known.trainer)(game, steps, seed, progress, **spec.settings)


def check(method: str, game: effcom.Game, steps: int | None, seed: int = 0) -> None:
    """Raise what `train` would raise of bad arguments. Each trainer reports progress before it starts."""

    def stop(done: int, total: int) -> None:
        raise _Started

    try:
        train(method, game, steps, seed, stop)
    except _Started:
        return
