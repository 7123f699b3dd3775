import contextlib
import copy
import functools
import pickle
import warnings
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np
from gymnasium.utils.env_checker import check_env, data_equivalence
from gymnasium.vector import AutoresetMode, SyncVectorEnv
from numpy.testing import assert_allclose, assert_array_equal

from effcom import symbols
from effcom.auditing import audit
from effcom.game import Game
from effcom.interfaces.pictures import Presenter
from effcom.rollouts import rollout

_STEPS, _LANES = 60, 3


def _actions(space: Any, seed: int = 0) -> list[Any]:
    space.seed(seed)
    return [space.sample() for _ in range(_STEPS)]


def _play(env: Any, actions: list[Any]) -> list[Any]:
    results = []
    for action in actions:
        results.append(env.step(action))
        if results[-1][2] or results[-1][3]:
            results.append(env.reset())
    return results


def _close(actual: Any, expected: Any) -> None:
    """Equal but for rounding, through tuples, dicts and arrays of objects."""
    if isinstance(expected, dict):
        assert actual.keys() == expected.keys(), f"{list(actual)} are not {list(expected)}"
        _close([actual[key] for key in expected], list(expected.values()))
    elif isinstance(expected, tuple | list) or getattr(expected, "dtype", None) == np.dtype(object):
        for pair in zip(actual, expected, strict=True):
            _close(*pair)
    elif expected is None or isinstance(expected, str):
        assert actual == expected
    else:
        assert np.asarray(actual).dtype == np.asarray(expected).dtype
        assert_allclose(np.asarray(actual, float), np.asarray(expected, float), rtol=1e-4, atol=1e-4)


@contextlib.contextmanager
def _refused(what: str, error: type[Exception] = ValueError) -> Iterator[None]:
    try:
        yield
    except error:
        return
    raise AssertionError(f"{what} was accepted")


def nothing_leaks(game: Game) -> None:
    audit(game, lanes=64, steps=32)


def libraries_accept_it(game: Game) -> None:
    from pettingzoo.test import api_test, parallel_api_test, parallel_seed_test, seed_test

    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # advice on names and on unequal spaces
        for role in game.agents:
            check_env(game.gym(role, "random"), skip_render_check=True)
        # This checker fails by itself if one agent sees a Dict and another an array.
        if len({type(Presenter(game, agent).space) for agent in game.agents}) == 1:
            api_test(game.aec(), _STEPS)
        parallel_api_test(game.parallel(), _STEPS)
        seed_test(game.aec, _STEPS)
        parallel_seed_test(game.parallel, _STEPS)


def results_are_plain_fresh_and_in_their_spaces(game: Game) -> None:
    for role in game.agents:
        env = game.gym(role, "random")
        results = [env.reset(seed=0), *_play(env, _actions(env.action_space))]
        for (observation, *flags, info), (later, *_) in zip(results, results[1:], strict=False):  # noqa: RUF007
            assert observation in env.observation_space, f"{role!r} saw {observation}"
            for part, next_part in zip(jax.tree.leaves(observation), jax.tree.leaves(later), strict=True):
                assert part.flags.writeable
                assert not np.shares_memory(part, next_part)
            assert [type(flag) for flag in flags] in ([], [float, bool, bool])
            if role not in getattr(game.task, "informed", ()):
                assert all(type(value) is float for value in info.values())
                assert any(flags[1:]) or info.keys() <= {"duration"}, "info may speak only when an episode ends"


def copies_continue_identically(game: Game) -> None:
    role = game.agents[-1]
    for env in (game.gym(role, "random"), game.gym_vec(_LANES, role, "random")):
        actions = _actions(env.action_space)
        play = _play if not hasattr(env, "num_envs") else lambda env, actions: [env.step(a) for a in actions]
        env.reset(seed=0)
        play(env, actions[:3])
        if game.task.host:
            with _refused("a copy of a world outside JAX", TypeError):
                copy.deepcopy(env)
            continue
        copies = [copy.deepcopy(env), pickle.loads(pickle.dumps(env))]
        expected = play(env, actions)
        assert all(data_equivalence(play(twin, actions), expected, exact=True) for twin in copies)


def vector_lanes_match_single_environments(game: Game) -> None:
    for role, mode in zip(game.agents * 3, AutoresetMode, strict=False):
        native = game.gym_vec(_LANES, role, "random", autoreset_mode=mode)
        looped = SyncVectorEnv([functools.partial(game.gym, role, "random")] * _LANES, autoreset_mode=mode)
        _close(native.reset(seed=2**40), looped.reset(seed=2**40))
        for step, action in enumerate(_actions(native.action_space)):
            _close(native.step(action), result := looped.step(action))
            ended = result[2] | result[3]
            # Now and then by hand as well, which must cancel a pending autoreset.
            if ended.any() and (mode is AutoresetMode.DISABLED or step % 2):
                _close(*(envs.reset(options={"reset_mask": ended}) for envs in (native, looped)))


def all_roles_match_a_rollout(game: Game) -> None:
    """Replaying a rollout's actions through PettingZoo gives its observations, rewards and endings."""
    record = jax.tree.map(lambda leaf: np.asarray(leaf)[:, 1], rollout(game, "random", 6, 2, _STEPS))
    parallel, aec = game.parallel(), game.aec()
    observations, _ = parallel.reset(seed=7)
    aec.reset(seed=7)

    def at(field: dict[str, np.ndarray], agent: str, slot: int, phase: int) -> Any:
        turns = game.wiring.turns[agent]
        return field[agent][slot] if len(turns) == 1 else field[agent][slot, turns.index(phase)]

    for slot in range(_STEPS):
        paid = dict.fromkeys(game.agents, 0.0)
        for phase, actors in enumerate(game.phases):
            actions = {agent: at(record.actions, agent, slot, phase) for agent in actors}
            for agent in actors:
                assert aec.agent_selection == agent
                seen = Presenter(game, agent).show(at(record.observations, agent, slot, phase))
                _close([observations[agent], aec.observe(agent)], [seen] * 2)
                aec.step(actions[agent])
            observations, rewards, terminations, truncations, _ = parallel.step(actions)
            assert (aec.rewards, aec.terminations, aec.truncations) == (rewards, terminations, truncations)
            paid = {agent: paid[agent] + rewards[agent] for agent in paid}
        _close(paid, {agent: float(record.rewards[agent][slot]) for agent in paid})
        assert set(terminations.values()) == {record.terminated[slot]}
        assert set(truncations.values()) == {record.truncated[slot]}
        if not parallel.agents:
            observations, _ = parallel.reset()
            aec.reset()


def one_role_matches_a_rollout(game: Game) -> None:
    record = jax.tree.map(lambda leaf: np.asarray(leaf)[:, 0], rollout(game, "random", 5, 2, _STEPS))
    for role in game.agents:
        env, turns = game.gym(role, "random"), len(game.wiring.turns[role])
        observation, _ = env.reset(seed=5)
        seen = record.observations[role].reshape(_STEPS * turns, -1)
        for step, action in enumerate(record.actions[role].reshape(-1, *symbols.shape(env.action_space))):
            _close(observation, Presenter(game, role).show(seen[step]))
            observation, reward, terminated, truncated, _ = env.step(action)
            slot, last = step // turns, step % turns == turns - 1
            _close(reward, float(record.rewards[role][slot] * last))
            assert (terminated, truncated) == (
                last and record.terminated[slot],
                last and record.truncated[slot],
            )
            if terminated or truncated:
                observation, _ = env.reset()


def lanes_do_not_affect_each_other(game: Game) -> None:
    first, second = (game.gym_vec(_LANES, game.agents[0], "random") for _ in range(2))
    first.reset(seed=0)
    second.reset(seed=0)
    for action, other in zip(_actions(first.action_space), _actions(first.action_space, 1), strict=True):
        other[0] = action[0]
        for mine, theirs in zip(first.step(action)[:4], second.step(other)[:4], strict=True):
            jax.tree.map(lambda own, other: assert_array_equal(own[0], other[0]), mine, theirs)


def bad_actions_are_refused_and_change_nothing(game: Game) -> None:
    role = game.agents[0]
    for make in (game.gym, functools.partial(game.gym_vec, _LANES)):
        env, untouched = make(role, "random"), make(role, "random")
        env.reset(seed=0)
        untouched.reset(seed=0)
        shape = np.shape(good := _actions(env.action_space)[0])
        bad = {
            "NaN": np.full(shape, np.nan),
            "infinity": np.full(shape, np.inf),
            "a wrong shape": np.zeros((*shape, 2)),
        }
        if symbols.is_finite(game.action_space(role)):
            top = max(symbols.radices(game.action_space(role)))
            bad |= {f"the symbol {value}": np.full(shape, value) for value in (-1, 0.5, top, 2**32)}
        for what, action in bad.items():
            with _refused(what):
                env.step(action)
        # SB3 sends float32 arrays, even for one symbol.
        assert data_equivalence(env.step(np.asarray(good, np.float32)), untouched.step(good), exact=True)


GAME_CHECKS = (
    nothing_leaks,
    libraries_accept_it,
    results_are_plain_fresh_and_in_their_spaces,
    copies_continue_identically,
    vector_lanes_match_single_environments,
    all_roles_match_a_rollout,
    one_role_matches_a_rollout,
    lanes_do_not_affect_each_other,
    bad_actions_are_refused_and_change_nothing,
)
