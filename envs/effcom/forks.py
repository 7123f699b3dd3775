"""JAX hangs in a process forked after its backend started. This turns the hang into an error."""

import os

# JAX has no public way to ask this without starting the backend. A test pins the behaviour.
from jax._src.xla_bridge import backends_are_initialized

_started_before_fork = False
unusable = False


def _before_fork() -> None:
    global _started_before_fork
    _started_before_fork = backends_are_initialized()


def _in_child() -> None:
    global unusable
    unusable = _started_before_fork


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_in_child)


def refuse_after_fork() -> None:
    if unusable:
        raise RuntimeError(
            "this process was forked after JAX started, and JAX would hang in it. Use the native vector "
            "environment (gym.make_vec with no vectorization_mode, or game.sb3_vec), which is also faster, "
            'or start workers with "spawn": vector_kwargs={"context": "spawn"}'
        )
