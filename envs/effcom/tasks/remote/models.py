"""Finite MDPs as sparse tables, from arrays or from a toy-text environment's published table."""

import hashlib
from typing import Any

import numpy as np
from gymnasium import spaces

from effcom.task import Transitions
from effcom.tasks.remote import codecs
from effcom.tasks.remote.sources import Keyed

MAX_ENTRIES = 2**24  # states x actions x the most outcomes of one pair
MAX_STATES = 2**14  # a state is seen one-hot
_TOLERANCE = 1e-5  # on a sum of probabilities, for float32 input


class Model(Keyed):
    """`start` is f64[states]. In `transitions` the events that can happen come first."""

    def __init__(self, transitions: Transitions, start: np.ndarray) -> None:
        self.transitions, self.start = transitions, start
        digest = hashlib.sha256()
        for array in (*transitions, start):
            digest.update(array.tobytes())
        self.key = (transitions.chances.shape, digest.hexdigest())


class ArraySource(Keyed):
    portable, limit, key = False, 200, "arrays"
    name = "remote(P, R)"

    def __init__(self, model: Model) -> None:
        states, actions, _ = model.transitions.chances.shape
        self.observation_space, self.rendering = spaces.Discrete(states), {"render_modes": ["ansi"], "render_fps": 2}
        self.observations = codecs.Observations(self.observation_space)
        self.actions = codecs.Actions(spaces.Discrete(actions))

    def __repr__(self) -> str:
        return self.name


def _numbers(name: str, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value, float)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{name} must be an array of numbers: {error}") from None
    if not np.isfinite(array).all():
        raise ValueError(f"{name}{np.argwhere(~np.isfinite(array))[0].tolist()} is not finite")
    return array


def _law(name: str, chances: np.ndarray) -> np.ndarray:
    """Probabilities along the last axis, with their rounding removed."""
    if (chances < 0).any():
        raise ValueError(f"{name}{np.argwhere(chances < 0)[0].tolist()} is negative, so it is no probability")
    sums = chances.sum(-1, keepdims=True)
    if (wrong := np.abs(sums - 1) > _TOLERANCE).any():
        *row, _ = np.argwhere(wrong)[0].tolist()
        raise ValueError(f"each row of {name} must sum to 1, and {name}{row or ''} sums to {sums[tuple(row)][0]:.6g}")
    return chances / sums


def _check_size(states: int, actions: int, events: int) -> None:
    if states > MAX_STATES or states * actions * events > MAX_ENTRIES:
        raise ValueError(
            f"a table may have {MAX_STATES:,} states and {MAX_ENTRIES:,} states x actions x outcomes at most, "
            f"got {states:,} x {actions:,} x {events:,}"
        )


def _states(name: str, chosen: Any, count: int) -> np.ndarray:
    """bool[count], from a mask, a state or a list of states."""
    picks, mask = np.atleast_1d(chosen), np.zeros(count, bool)
    if picks.dtype == bool and picks.shape == (count,):
        return picks
    if picks.size and (picks.dtype.kind not in "iu" or picks.min() < 0 or picks.max() >= count):
        raise ValueError(f"{name} must name states from 0 to {count - 1}, got {chosen!r}")
    mask[picks.astype(int)] = True
    return mask


def from_arrays(chances: Any, rewards: Any, start: Any = None, terminal: Any = ()) -> Model:
    """P is [state, action, next state]. R is [state], [state, action] or [state, action, next state]."""
    chances, rewards = _numbers("P", chances), _numbers("R", rewards)
    if chances.ndim != 3 or chances.shape[0] != chances.shape[2] or not chances.size:
        hint = ". For [actions, states, states], pass P.swapaxes(0, 1)" * (chances.ndim == 3)
        raise ValueError(f"P must have shape [states, actions, states], got {chances.shape}{hint}")
    if not rewards.ndim or rewards.shape != chances.shape[: rewards.ndim]:
        shapes = ", ".join(str(chances.shape[:axes]) for axes in (1, 2, 3))
        raise ValueError(f"R must have one of the shapes {shapes}, got {rewards.shape}")
    count = len(chances)
    ends = _states("terminal", terminal, count)
    chances = _law("P", np.where(ends[:, None, None], np.arange(count) == ends.argmax(), chances))
    events = int((chances > 0).sum(-1).max())
    _check_size(count, chances.shape[1], events)
    following = np.argsort(chances == 0, axis=-1, kind="stable")[..., :events]
    rewards = np.broadcast_to(rewards.reshape(rewards.shape + (1,) * (3 - rewards.ndim)), chances.shape)
    chances, rewards = (np.take_along_axis(array, following, -1) for array in (chances, rewards))
    if np.ndim(start):
        if (start := _numbers("start", start)).shape != (count,):
            raise ValueError(f"start is one state or {count} probabilities, got shape {start.shape}")
    else:
        first = ~ends if start is None else _states("start", start, count)
        start = first / max(first.sum(), 1)
    if start[ends].any() or ends.all():
        raise ValueError("an episode cannot start in a terminal state")
    return Model(Transitions(following.astype(np.int32), chances, rewards, ends[following]), _law("start", start))


def publishes_table(env: Any) -> bool:
    finite = all(isinstance(s, spaces.Discrete) and not s.start for s in (env.observation_space, env.action_space))
    return finite and hasattr(env.unwrapped, "P") and hasattr(env.unwrapped, "initial_state_distrib")


def from_published(env: Any) -> Model:
    """`P[state][action]` lists (probability, next state, reward, terminated)."""
    states, actions = int(env.observation_space.n), int(env.action_space.n)
    rows = [[e for e in env.unwrapped.P[s][a] if e[0]] for s in range(states) for a in range(actions)]
    events = max(map(len, rows))
    _check_size(states, actions, events)
    table = _numbers("P", [row + [(0, 0, 0, 0)] * (events - len(row)) for row in rows])
    chances, following, rewards, terminated = np.moveaxis(table.reshape(states, actions, events, 4), -1, 0)
    transitions = Transitions(following.astype(np.int32), _law("P", chances), rewards, terminated != 0)
    return Model(transitions, _law("initial_state_distrib", _numbers("start", env.unwrapped.initial_state_distrib)))
