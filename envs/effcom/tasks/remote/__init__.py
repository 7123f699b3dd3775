"""Any MDP as a controller, a channel and an agent."""

import inspect
from collections.abc import Mapping
from typing import Any

import gymnasium
from gymnasium import wrappers

from effcom import checks, registry
from effcom.game import Game
from effcom.tasks.remote import models, pure
from effcom.tasks.remote.hosted import HostedEnv
from effcom.tasks.remote.sources import ENVS, Source, layers, zoo_interface
from effcom.tasks.remote.tabular import Tabular
from effcom.tasks.remote.zoo import ZOO_SETTINGS, ZooEnv
from effcom.tasks.remote.zoo_players import ZOO_ENVS

OWN_SETTINGS = ("agent_sees", "sends", "max_steps", "must_fit", "track")
_PLAIN_WRAPPERS = (wrappers.TimeLimit, wrappers.OrderEnforcing, wrappers.PassiveEnvChecker)


def remote(mdp: Any, channel: Any = "perfect", **settings: Any) -> Game:
    """A game in which a controller sees `mdp` and talks over `channel` to an agent that acts on it.

    `mdp` is a Gymnasium id, factory or instance, `(P, R)` arrays, or a pure JAX environment with gymnax's
    protocol, alone or as `(env, params)`. Settings are those of any game, and `agent_sees`, `sends`,
    `max_steps`, `must_fit` and `track`. Other keywords go to the id or the factory.

    A PettingZoo id, factory or instance keeps its agents, who gain messages. It takes `network`, `positions`, `words`
    and `max_steps`.
    """
    own = {name: settings.pop(name) for name in (*OWN_SETTINGS, *ZOO_SETTINGS) if name in settings}
    of_game = {name: settings.pop(name) for name in registry.GAME_SETTINGS if name in settings}
    first, second = mdp if isinstance(mdp, tuple | list) and len(mdp) == 2 else (mdp, None)
    task: Any
    if isinstance(mdp, (str, *ENVS)) or inspect.isclass(mdp) or (callable(mdp) and not pure.follows_protocol(mdp)):
        task = _from_python(mdp, own, settings)
    elif pure.follows_protocol(first):
        _check_keywords("a JAX environment", settings, ["params"])
        source = pure.PureSource(first, settings.get("params", second))
        own.setdefault("track", dict.fromkeys(source.info_keys, "final"))
        task = pure.PureEnv(source, **own)
    elif second is not None:
        _check_keywords("(P, R)", settings, ["start", "terminal"])
        model = models.from_arrays(first, second, **settings)
        task = Tabular(models.ArraySource(model), model=model, **own)
    else:
        raise TypeError(
            "remote takes a Gymnasium id, factory or environment, (P, R) arrays, or a JAX environment with "
            f"gymnax's protocol, got {mdp!r}"
        )
    return registry.assemble({"task": task, "channel": channel, "id": task.source.name}, of_game)


def make_any(id: str, **settings: Any) -> Game:
    """One of our tasks, or else the Gymnasium or PettingZoo environment of that id."""
    name = registry.imported(id)
    if name in registry.TASKS:
        return registry.make(name, **settings)
    versions = [spec.name if spec.namespace is None else spec.id for spec in gymnasium.registry.values()]
    if name not in gymnasium.registry and name not in versions and not zoo_interface(name):
        near = checks.nearest(name, [*registry.TASKS, *gymnasium.registry])
        valid = f"{', '.join(registry.TASKS)}, or any Gymnasium or PettingZoo id"
        raise ValueError(f"unknown task {name!r}.{near} Valid: {valid}")
    return remote(name, **settings)


def _check_keywords(owner: str, given: Mapping[str, Any], known: list[str]) -> None:
    checks.keywords(owner, given, [*known, *OWN_SETTINGS, *ZOO_SETTINGS, *registry.GAME_SETTINGS])


def _from_python(mdp: Any, own: dict[str, Any], settings: dict[str, Any]) -> Any:
    compiled, render_mode = settings.pop("compiled", None), settings.pop("render_mode", None)
    if "max_episode_steps" in settings:
        own = {"max_steps": settings.pop("max_episode_steps")} | own
    settings = dict(settings.pop("env", {})) | settings
    source = Source(mdp, settings)
    env = _open(source, mdp, settings)
    try:
        if isinstance(env, ZOO_ENVS):
            if compiled:
                raise ValueError("compiled=True is for tabular Gymnasium environments, not for PettingZoo's")
            source.learn_agents(env, render_mode)
            return ZooEnv(source, **own)
        source.learn(env, render_mode)
        if compiled is None:
            compiled = _table_tells_all(env) and "track" not in own
        if not checks.flag("compiled", compiled):
            return HostedEnv(source, **own)
        if not models.publishes_table(env):
            raise ValueError(f"compiled=True needs Discrete spaces, `P` and `initial_state_distrib`: {source} has not")
        return Tabular(source, model=models.from_published(env), **own)
    finally:
        source.release(env)


def _open(source: Source, mdp: Any, settings: Mapping[str, Any]) -> Any:
    known = ["compiled", "render_mode", "env"]
    if isinstance(mdp, ENVS):
        _check_keywords("an environment that is already made", settings, known)
    try:
        return source.open(source)
    except gymnasium.error.DependencyNotInstalled as error:
        raise ModuleNotFoundError(str(error)) from None
    except gymnasium.error.Error as error:
        raise ValueError(str(error)) from None
    except TypeError as error:
        if "argument" in str(error) and not (isinstance(mdp, str) and zoo_interface(mdp)):
            maker = registry.load(gymnasium.spec(mdp.rpartition(":")[2]).entry_point) if isinstance(mdp, str) else mdp
            _check_keywords(str(mdp), settings, [*checks.parameters(maker), *known])
        raise


def _table_tells_all(env: Any) -> bool:
    """A wrapper, a subclass or a fickle passenger can do what the published table does not say."""
    *around, bare = layers(env)
    rules = [getattr(getattr(bare, name), "__module__", "") for name in ("step", "reset")]
    return (
        models.publishes_table(env)
        and all(type(layer) in _PLAIN_WRAPPERS for layer in around)
        and all(module.startswith("gymnasium.envs.toy_text.") for module in rules)
        and not getattr(bare, "fickle_passenger", False)
    )
