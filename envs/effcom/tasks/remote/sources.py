"""Where a remote task gets its Gymnasium environments: an id, a factory or one instance."""

import copy
import json
import uuid
import weakref
from collections.abc import Iterator, Mapping
from typing import Any

import gymnasium
from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers import TimeLimit

from effcom.tasks.remote import codecs

_PROBE_STEPS = 20


def layers(env: Any) -> Iterator[Any]:
    """From the outermost wrapper to the bare environment."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


class Keyed:
    """Equal by `key`, so that it can be a static field of a task."""

    key: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Keyed) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Source(Keyed):
    """`learn` must see one environment before the source is used."""

    def __init__(self, env: Any, settings: Mapping[str, Any]) -> None:
        self._env, self.settings, self.key = env, dict(settings), uuid.uuid4()
        self._borrower: Any = None
        self._copy_differs = False
        self.portable = False  # its id and settings give it again, from a file

    def learn(self, env: Any, render_mode: str | None) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.observations, self.actions = codecs.Observations(env.observation_space), codecs.Actions(env.action_space)
        self.limit = min((x._max_episode_steps for x in layers(env) if isinstance(x, TimeLimit)), default=None)
        self.rendering = {
            "render_modes": list(env.metadata.get("render_modes") or ()),
            "render_fps": env.metadata.get("render_fps") or 30,
            "render_mode": render_mode or env.render_mode,
        }
        spec = env.unwrapped.spec
        name = type(env.unwrapped).__name__ if spec is None else spec.id
        self.name = name if isinstance(self._env, str) else f"remote({name})"
        if isinstance(self._env, str):
            try:
                facts = (spec.entry_point, self.observation_space, self.action_space, self.rendering)
                self.key, self.portable = (name, json.dumps(self.settings, sort_keys=True), repr(facts)), True
            except TypeError:
                pass
        # A copy of such an environment is made anew from its constructor's arguments, without later changes.
        if env is self._env and isinstance(env.unwrapped, EzPickle):
            self._copy_differs = not data_equivalence(_probe(copy.deepcopy(env)), _probe(env), exact=True)

    def open(self, borrower: Any, render_mode: str | None = None) -> Any:
        """An instance goes to one borrower at a time, until it is released or forgotten. Others get copies."""
        if isinstance(self._env, gymnasium.Env) and (self._borrower is None or self._borrower() is None):
            self._borrower = weakref.ref(borrower)
            return self._env
        return self.make(render_mode)

    def make(self, render_mode: str | None = None) -> Any:
        if isinstance(self._env, str):
            settings: dict[str, Any] = self.settings | ({"render_mode": render_mode} if render_mode else {})
            return gymnasium.make(self._env, **settings)
        if not isinstance(self._env, gymnasium.Env):
            env = self._env(**self.settings)
            if not isinstance(env, gymnasium.Env):
                raise TypeError(f"a factory must return a gymnasium.Env, got {env!r}")
            return env
        remedy = f"{self.name} is one instance, and more are needed here. Pass a function that makes one, since"
        if self._copy_differs:
            raise ValueError(f"{remedy} its copies do not behave as it does")
        try:
            return copy.deepcopy(self._env)
        except TypeError as error:
            raise ValueError(f"{remedy} it cannot be copied: {error}") from None

    def release(self, env: Any) -> None:
        """An instance is its owner's to close."""
        if env is self._env:
            self._borrower = None
        else:
            env.close()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_borrower": None}

    def __repr__(self) -> str:
        return self.name


def _probe(env: Any) -> list[Any]:
    actions = copy.deepcopy(env.action_space)
    actions.seed(0)
    seen = [env.reset(seed=0)[0]]
    for _ in range(_PROBE_STEPS):
        observation, reward, terminated, truncated, _ = env.step(actions.sample())
        seen += [observation, reward]
        if terminated or truncated:
            break
    return seen
