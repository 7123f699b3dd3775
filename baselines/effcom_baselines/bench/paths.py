"""What is timed, against what, and the ratio that is aimed for."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from effcom_baselines.bench import environments, learners, links
from effcom_baselines.bench.environments import ROBOT
from effcom_baselines.bench.timing import Contender
from effcom_baselines.comparison.workers import usable_cores

Builders = dict[str, Callable[[], Contender]]


class Path(NamedTuple):
    unit: str
    target: float  # each of ours over the fastest peer
    ours: Builders
    peers: Builders
    needs: tuple[str, ...] = ()  # modules that may be missing
    beside: Builders | None = None  # reported, but not what the target is set against


def _against_gymnax(target: float, name: str, ours: str, theirs: str) -> Path:
    peer = f"gymnax {theirs.partition('-')[0]}"
    return Path(
        "slots",
        target,
        {f"{name}, 4,096 envs": partial(environments.our_rollout, ours)},
        {peer: partial(environments.gymnax_rollout, theirs, None)},
        needs=("gymnax",),
        beside={f"{peer}, Philox keys": partial(environments.gymnax_rollout, theirs, "philox4x32")},
    )


_CART_POLE = _against_gymnax(2, "RemoteCartPole rollout", "RemoteCartPole-v0", "CartPole-v1")
_SCHEDULING = "SensorScheduling-v0"
PATHS = {
    "bsc": Path(
        "bits",
        10,
        {f"bsc, words of {n}": partial(links.our_bsc, n) for n in (7, 1024)},
        {"komm": links.komm_bsc, "Sionna": links.sionna_bsc},
        needs=("komm", "sionna"),
    ),
    "awgn": Path(
        "reals",
        2,
        {f"awgn, words of {n}": partial(links.our_awgn, n) for n in (7, 1024)},
        {"komm": links.komm_awgn, "Sionna": links.sionna_awgn},
        needs=("komm", "sionna"),
    ),
    **{
        name: Path(
            "reals",
            2,
            {f"rayleigh, words of {n}, fades of {span}": partial(links.our_rayleigh, n, span) for n in (8, 1024)},
            {f"Sionna, fades of {span}": partial(links.sionna_rayleigh, span)},
            needs=("sionna",),
        )
        for name, span in (("rayleigh", 1), ("rayleigh-block", 8))
    },
    "rollout": _against_gymnax(3, "rollout", ROBOT, "FourRooms-misc"),
    "cartpole": _CART_POLE,
    "tracking": _CART_POLE._replace(
        target=4,
        ours={
            f"{name}, {kept}": partial(timed, f"{name}-v0")
            for name in ("MarkovTracking", "RandomWalkTracking", "GaussMarkovTracking")
            for kept, timed in (
                ("all outputs", environments.our_rollout),
                ("one role's", environments.controller_rollout),
            )
        },
        beside=None,
    ),
    # Counted for each source, so a ratio of 1 is a cost that grows linearly.
    "scheduling": Path(
        "source-slots",
        1,
        {f"{n:,} sources": partial(environments.our_rollout, _SCHEDULING, 64, sources=n) for n in (100, 1000)},
        {"10 sources": partial(environments.our_rollout, _SCHEDULING, 64, sources=10)},
    ),
    "gym": Path(
        "steps",
        0.3,
        {f"gym.make, {role}": partial(environments.single, ROBOT, role=role) for role in ("controller", "agent")},
        {"CartPole-v1": partial(environments.single, "CartPole-v1")},
    ),
    "vector": Path(
        "steps",
        0.5,
        {f"make_vec, {role}": partial(environments.vector, ROBOT, role=role) for role in ("controller", "agent")},
        {"NumPy CartPole": partial(environments.vector, "CartPole-v1")},
    ),
    # Adding k bare steps' time to a step is a ratio of 1 / (1 + k).
    **{
        name: Path(
            "steps",
            target,
            {f"remote CartPole-v1, {lanes or 1} at once": partial(environments.wrapped, lanes)},
            {"bare CartPole-v1": partial(environments.single, "CartPole-v1")},
        )
        for name, lanes, target in (("remote", None, 1 / 5), ("remote-vector", 64, 1 / 2))
    },
    "sb3": Path(
        "steps",
        10,
        {"sb3_vec, 256 envs": environments.our_sb3},
        {"DummyVecEnv of CartPole": environments.dummy_sb3},
        needs=("stable_baselines3",),
    ),
    "pettingzoo": Path(
        "slots",
        4,
        {"PettingZoo parallel": environments.our_parallel},
        {"mpe2 speaker-listener": environments.mpe2_parallel},
        needs=("mpe2",),
    ),
    "ppo": Path(
        "slots",
        4,
        {"joint-ppo": learners.jax_learner},
        {f"joint-sb3, threads={n}": partial(learners.sb3_learner, n) for n in {1, len(usable_cores())}},
        needs=("stable_baselines3",),
    ),
}
