"""Where a remote task gets its Gymnasium or PettingZoo environments: an id, a factory or one instance."""

import copy
import json
import uuid
import weakref
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import gymnasium
import pettingzoo
from gymnasium.utils import EzPickle
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.wrappers import TimeLimit

from effcom.tasks.remote import codecs, zoo_players

ENVS = (gymnasium.Env, *zoo_players.ZOO_ENVS)
_PROBE_STEPS = 20


def layers(env: Any) -> Iterator[Any]:
    """From the outermost wrapper to the bare environment."""
    yield env
    if isinstance(env, gymnasium.Wrapper):
        yield from layers(env.env)


def zoo_interface(id: str) -> Any:
    """The interface through which PettingZoo makes an id, unless it is Gymnasium's."""
    if id in gymnasium.registry or id not in pettingzoo.aec_registry | pettingzoo.parallel_registry:
        return None
    return "parallel" if id in pettingzoo.parallel_registry else "aec"


class Keyed:
    """Equal by `key`, so that it can be a static field of a task."""

    key: Any

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Keyed) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


class Source(Keyed):
    """`learn` or `learn_agents` must see one environment before the source is used."""

    observations: Any
    actions: Any

    def __init__(self, env: Any, settings: Mapping[str, Any]) -> None:
        self._env, self.settings, self.key = env, dict(settings), uuid.uuid4()
        self._borrower: Any = None
        self._copy_differs = False
        self.portable = False  # its id and settings give it again, from a file

    def learn(self, env: Any, render_mode: str | None) -> None:
        self.observation_space, self.action_space = env.observation_space, env.action_space
        self.observations, self.actions = codecs.Observations(env.observation_space), codecs.Actions(env.action_space)
        self.limit = min((x._max_episode_steps for x in layers(env) if isinstance(x, TimeLimit)), default=None)
        self.rendering = _rendering(env, render_mode)
        spec = env.unwrapped.spec
        name = type(env.unwrapped).__name__ if spec is None else spec.id
        self.name = name if isinstance(self._env, str) else f"remote({name})"
        if isinstance(self._env, str):
            try:
                facts = (spec.entry_point, self.observation_space, self.action_space, self.rendering)
                self.key, self.portable = (name, json.dumps(self.settings, sort_keys=True), repr(facts)), True
            except TypeError:
                pass
        self._try_copy(env, _probe)

    def learn_agents(self, env: Any, render_mode: str | None) -> None:
        """`learn`, for PettingZoo. There is a codec for each agent."""
        agents = getattr(env, "possible_agents", None)
        if not agents:
            raise ValueError(f"{env} must list its possible_agents, since a game's agents are fixed")
        self.observations = {str(agent): codecs.Observations(env.observation_space(agent)) for agent in agents}
        self.actions = {str(agent): codecs.Actions(env.action_space(agent)) for agent in agents}
        self.rendering = _rendering(env, render_mode)
        own = env.metadata.get("name", type(env.unwrapped).__name__)
        self.name = self._env if isinstance(self._env, str) else f"remote({own})"
        self._try_copy(env, _probe_agents)

    def _try_copy(self, env: Any, probe: Callable[[Any], list[Any]]) -> None:
        # A copy of such an environment is made anew from its constructor's arguments, without later changes.
        if env is self._env and isinstance(env.unwrapped, EzPickle):
            self._copy_differs = not data_equivalence(probe(copy.deepcopy(env)), probe(env), exact=True)

    def open(self, borrower: Any, render_mode: str | None = None) -> Any:
        """An instance goes to one borrower at a time, until it is released or forgotten. Others get copies."""
        if isinstance(self._env, ENVS) and (self._borrower is None or self._borrower() is None):
            self._borrower = weakref.ref(borrower)
            return self._env
        return self.make(render_mode)

    def make(self, render_mode: str | None = None) -> Any:
        if isinstance(self._env, str):
            settings: dict[str, Any] = self.settings | ({"render_mode": render_mode} if render_mode else {})
            if interface := zoo_interface(self._env):
                return pettingzoo.make(interface, self._env, **settings)
            return gymnasium.make(self._env, **settings)
        if not isinstance(self._env, ENVS):
            env = self._env(**self.settings)
            if not isinstance(env, ENVS):
                raise TypeError(f"a factory must return a gymnasium.Env or a PettingZoo environment, got {env!r}")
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


def _rendering(env: Any, render_mode: str | None) -> dict[str, Any]:
    return {
        "render_modes": list(env.metadata.get("render_modes") or ()),
        "render_fps": env.metadata.get("render_fps") or 30,
        "render_mode": render_mode or getattr(env, "render_mode", None),
    }


def _probe_agents(env: Any) -> list[Any]:
    actions = {agent: codecs.example(env.action_space(agent)) for agent in env.possible_agents}
    views = [zoo_players.reset(env, 0, None)]
    while env.agents and len(views) <= _PROBE_STEPS:
        views.append(zoo_players.step(env, {agent: actions[agent] for agent in views[-1].acting}))
    return [(dict(view.observations), dict(view.rewards)) for view in views]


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
