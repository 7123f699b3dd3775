"""Tasks and teams by name. Entry points are "module:attribute" strings, imported when first used."""

import functools
import importlib
import os
from collections.abc import Callable, Collection, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import jax
import pettingzoo
from gymnasium.envs.registration import load_env_creator

from effcom import checks, specs
from effcom.game import Game
from effcom.task import Task
from effcom.teams import Policy, Reactive, Team, random_policy
from effcom.terms import Terms

GAME_SETTINGS = ("channel", "timing", "feedback", "messages", *Terms.setting_names())


class Entry(NamedTuple):
    task: str | type[Task]
    channel: Any


TASKS: dict[str, Entry] = {}
TEAMS: dict[str, str | Callable[..., Team]] = {}
_OWN_CHANNELS: dict[str, str] = {}


def load(entry_point: Any) -> Any:
    return load_env_creator(entry_point) if isinstance(entry_point, str) else entry_point


def register(id: str, task: str | type[Task], channel: Any) -> None:
    """Add a task with its default channel, here and as "effcom/<id>" in Gymnasium and PettingZoo."""
    if id in TASKS:
        raise ValueError(f"a task named {id!r} is already registered")
    TASKS[id] = Entry(task, channel)
    name, views = f"effcom/{id}", "effcom.interfaces"
    gymnasium.register(
        name,
        entry_point=f"{views}.gym_env:GymEnv",
        vector_entry_point=f"{views}.gym_vector:GymVectorEnv",
        kwargs={"game": id},
    )
    pettingzoo.register("aec", name, f"{views}.pettingzoo_envs:AECGame", kwargs={"game": id})
    pettingzoo.register("parallel", name, f"{views}.pettingzoo_envs:ParallelGame", kwargs={"game": id})


def register_team(name: str, builder: str | Callable[..., Team], channel: str | None = None) -> None:
    """Add a team. Its builder takes a game, then the team's own settings.

    A team with a `channel` is always scored on that one, free of charge, as the ceiling is on the perfect one.
    """
    if TEAMS.setdefault(name, builder) != builder:
        raise ValueError(f"a team named {name!r} is already registered")
    if channel is not None:
        _OWN_CHANNELS[name] = channel


def game_for(game: Game, team: Any) -> Game:
    """The game on which a team is scored."""
    channel = _OWN_CHANNELS.get(_name(team)) if isinstance(team, str) else None
    return game if channel is None else game.replace(channel=channel, feedback=None, messages="native", terms=Terms())


def ids() -> list[str]:
    return list(TASKS)


def imported(id: str) -> str:
    """An id in its plain spelling. As in Gymnasium, "module:id" imports the module first."""
    module, _, name = id.rpartition(":")
    if module:
        importlib.import_module(module)
    return name.removeprefix("effcom/")


def make(id: str, **settings: Any) -> Game:
    """A registered task on a channel. Takes the task's settings and those in `GAME_SETTINGS`."""
    return make_for_interface(id, settings, ())


def make_for_interface(game: str | Game, settings: Mapping[str, Any], own: Collection[str]) -> Game:
    """A game from an id, or with changed settings. `own` names an interface's other keywords, for hints."""
    if isinstance(game, str):
        id = checks.choice("task", imported(game), TASKS)
        kind, task, options = load(TASKS[id].task).variant(settings), {}, {"channel": TASKS[id].channel, "id": id}
    elif not settings:
        return game
    else:
        kind, task, options = type(game.task), game.task.settings(), game.settings()
    checks.keywords(options["id"] or kind.__name__, settings, [*kind.setting_names(), *GAME_SETTINGS, *own])
    task |= {name: value for name, value in settings.items() if name not in GAME_SETTINGS}
    return assemble(options | {"task": kind(**task)}, settings)


def assemble(options: Mapping[str, Any], settings: Mapping[str, Any]) -> Game:
    """A game from `Game`'s own arguments, changed by those of `settings` that are in `GAME_SETTINGS`."""
    given = {name: value for name, value in settings.items() if name in GAME_SETTINGS}
    terms = {name: given.pop(name) for name in Terms.setting_names() if name in given}
    return Game(**{**options, **given, "terms": options.get("terms", Terms()).replace(**terms)})


def game_settings(game: Game) -> dict[str, Any]:
    """The values of `GAME_SETTINGS`."""
    return {name: (game.settings() | game.terms.settings())[name] for name in GAME_SETTINGS}


def team(game: Game, team: Any, agents: Collection[str] | None = None) -> Team:
    """The team that a name, a saved folder or a mapping of policies stands for, checked against a game.

    With `agents`, only those must be covered, and only their policies are kept.
    """
    if isinstance(team, os.PathLike) or (isinstance(team, str) and is_folder(team)):
        team = load("effcom_agents.storage:load")(team, game)
    elif isinstance(team, str):
        team = _named_team(game, team)
    elif not isinstance(team, Mapping):
        raise TypeError(f"a team is a name, a folder or a mapping from agents to policies, got {team!r}")
    found = team if isinstance(team, Team) else Team(team)
    for agent in found:
        checks.choice("agent", agent, game.agents)
    agents = game.agents if agents is None else agents
    for agent in agents:
        if agent not in found:
            raise ValueError(f"the team has no policy for {agent!r}, only for {list(found)}")
        here = game.signature(agent)
        if found.signatures.get(agent, here) != here:
            raise ValueError(f"the policy of {agent!r} is for ({found.signatures[agent]}), but this game has ({here})")
    if found.states is not None and found.states != game.task.count():
        raise ValueError(f"the team was planned for {found.states:,} states, but this game has {game.task.count():,}")
    return Team({agent: _retraced(found[agent]) for agent in agents}, found.note, found.signatures, found.states)


def _retraced(policy: Policy) -> Policy:
    """A compiled function keeps the values that it closed over, so a bare function is compiled anew each time."""
    return Reactive(functools.partial(policy.function)) if isinstance(policy, Reactive) else policy


def team_builder(game: Game, name: str) -> tuple[Callable[..., Team], specs.Spec]:
    """The builder for a string such as "tuned(restarts=4)", without running it."""
    spec = specs.parse(name)
    builder = load(game.task.teams.get(spec.name) or TEAMS[checks.choice("team", spec.name, TEAMS)])
    checks.keywords(spec.name, spec.settings, checks.parameters(builder)[1:])
    return builder, spec


def _name(team: str) -> str:
    return team.partition("(")[0].strip()


def is_folder(team: str) -> bool:
    # A registered name wins over a folder of that name; "./silent" reaches the folder.
    name = _name(team)
    return name not in TEAMS and (os.sep in name or "/" in name or Path(name).is_dir())


def _named_team(game: Game, name: str) -> Team:
    if not any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree.leaves(game)):
        with jax.core.eval_context():  # plans are made now, even inside a user's jit
            return _built_team(game, name)
    try:
        return _built_team.__wrapped__(game, name)
    except jax.errors.JAXTypeError:
        raise ValueError(
            f"{name!r} is planned from the game's numbers, which are traced here: "
            "build it outside jit or vmap, with effcom.team(game, name), and pass that"
        ) from None


@functools.lru_cache(maxsize=32)
def _built_team(game: Game, name: str) -> Team:
    builder, spec = team_builder(game, name)
    return builder(game, *spec.args, **spec.settings)


def random_team(game: Game) -> Team:
    """Every agent picks uniformly from its action space."""
    return Team({agent: random_policy(game.action_space(agent)) for agent in game.agents}, "scripted")
