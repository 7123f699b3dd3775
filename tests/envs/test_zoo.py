"""PettingZoo environments with a network among their agents."""

import numpy as np
import pettingzoo
import pytest
from gymnasium import spaces
from gymnasium.utils.env_checker import check_env
from mpe2 import simple_spread_v4
from pettingzoo.test import api_test, parallel_api_test

import effcom
from effcom_agents import storage
from effcom_agents.learning.methods import joint_ppo

TIC_TAC_TOE = "classic/tictactoe-v3"


class Shifts(pettingzoo.ParallelEnv):
    """Agent 0 leaves after two steps and agent 2 comes then. The time limit is at four. Each sees the clock."""

    metadata = {"name": "shifts"}  # noqa: RUF012
    possible_agents = (0, 1, 2)

    def observation_space(self, agent):
        return spaces.Box(1, 5, (1,))

    def action_space(self, agent):
        return spaces.Discrete(3, start=-1)

    def reset(self, seed=None, options=None):
        self.agents, self.clock = [0, 1], 1
        return dict.fromkeys(self.agents, np.ones(1)), {agent: {"secret": 1} for agent in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        self.clock += 1
        shown = [0, 1, 2] if self.clock == 3 else self.agents
        self.agents = {2: [0, 1], 5: []}.get(self.clock, [1, 2])
        left, late = ({agent: flag and agent not in self.agents for agent in shown} for flag in (self.clock < 5, True))
        return dict.fromkeys(shown, np.full(1, self.clock)), actions, left, late, {a: {"secret": 1} for a in shown}


def field(game, observations, agent, name):
    return observations[agent][game.layout(agent)[name]].tolist()


def acts(game, moves, **messages):
    parts = {agent: {"move": moves.get(agent, 0), "message": messages.get(agent, 0)} for agent in game.agents}
    return {agent: np.asarray(game.action_layout(agent).join(parts[agent])) for agent in game.agents}


def test_a_parallel_game_repeats_the_bare_one_and_is_heard_a_slot_later():
    game, bare = effcom.remote(simple_spread_v4.parallel_env, "bsc(1, 0)"), simple_spread_v4.parallel_env()
    env, generator = game.parallel(), np.random.default_rng(0)
    for seed in (3, None):
        seen, expected = env.reset(seed=seed)[0], bare.reset(seed=seed)[0]
        while bare.agents:
            assert all(field(game, seen, agent, "seen") == expected[agent].tolist() for agent in game.agents)
            moves, bits = ({agent: generator.integers(top) for agent in game.agents} for top in (5, 2))
            (seen, *outcome, _), (expected, *true, _) = env.step(acts(game, moves, **bits)), bare.step(moves)
            assert outcome == true
            assert field(game, seen, "agent_1", "heard") == [bits["agent_0"], bits["agent_2"]]
        assert not env.agents


def test_a_turn_based_game_repeats_the_bare_one():
    game, bare = effcom.remote(TIC_TAC_TOE, "bsc(1, 0)"), pettingzoo.make("aec", TIC_TAC_TOE)
    env = game.parallel()
    (seen, infos), _ = env.reset(seed=0), bare.reset(seed=0)
    for square in (0, 3, 1, 4, 2):
        mover = bare.agent_selection
        assert [agent for agent in game.agents if infos[agent]["turn"]] == [mover]
        assert field(game, seen, mover, "action_mask") == bare.observe(mover)["action_mask"].tolist()
        seen, rewards, terminations, _, infos = env.step(acts(game, dict.fromkeys(game.agents, 8) | {mover: square}))
        bare.step(square)
        assert (rewards, terminations) == (bare.rewards, bare.terminations)
    assert rewards == {"player_1": 1, "player_2": -1}


def test_agents_enter_and_leave():
    game = effcom.remote(Shifts, "bsc(1, 0)")
    env, heard, paid = game.parallel(), [], []
    env.reset(seed=0)
    while env.agents:
        seen, rewards, terminations, truncations, infos = env.step(acts(game, {"0": 2, "1": 1}, **{"0": 1, "2": 1}))
        assert all(seen[agent] in env.observation_space(agent) and "secret" not in infos[agent] for agent in seen)
        heard.append(field(game, seen, "1", "heard"))
        paid.append(list(rewards.values()))
    assert heard == [[1, 0]] * 2 + [[0, 1]] * 2
    assert paid == [[1, 0, 0]] * 2 + [[0, 0, -1]] * 2
    assert (terminations["1"], truncations["1"], field(game, seen, "1", "seen")) == (False, True, [5])


def test_only_those_in_range_hear_and_each_link_has_its_channel():
    channels = {"0": "bsc(1, 0)", "1": "bsc(1, 1)", "2": "bsc(1, 0)"}
    game = effcom.remote(Shifts, channels, network="range(radius=2)", positions=lambda env: [[0], [env.clock + 1], [9]])
    env, got = game.parallel(), []
    env.reset(seed=0)
    for _ in range(2):
        seen = env.step(acts(game, {}, **{"0": 1}))[0]
        got.append([field(game, seen, agent, "heard")[0] for agent in "01"] + field(game, seen, "1", "arrived"))
    assert got == [[1, 1, 1, 0], [0, 0, 0, 0]]


def test_two_senders_collide_on_a_shared_medium():
    game = effcom.remote(Shifts, "collision(bsc(1, 0))", network="shared")
    env, arrived = game.parallel(), []
    env.reset(seed=0)
    for senders in ("0", "01"):
        sending = {a: np.asarray(game.action_layout(a).join({"send": int(a in senders)})) for a in game.agents}
        arrived += field(game, env.step(sending)[0], "2", "arrived")
    assert arrived == [1, 0]


@pytest.mark.parametrize("source", [simple_spread_v4.parallel_env(max_cycles=5), TIC_TAC_TOE], ids=["spread", "turns"])
def test_the_libraries_accept_it_and_nothing_leaks(source):
    game = effcom.remote(source, "bsc(2, 0.1)", network="ring")
    effcom.audit(game, steps=16)
    parallel_api_test(game.parallel(), 20)
    api_test(game.aec(), 20)
    check_env(game.gym(partner="random"), skip_render_check=True)


def test_the_score_is_the_mean_of_the_agents_returns():
    game = effcom.remote(Shifts, "bsc(1, 0.1)", max_steps=3)
    team = {agent: lambda seen, agent=agent: game.action_layout(agent).join({"move": 2}) for agent in game.agents}
    score = effcom.evaluate(game, team, 8)
    assert [score[name]["mean"] for name in ("return", "uses", "truncated")] == pytest.approx([2, 6, 1])


def test_it_is_learned_saved_and_loaded(tmp_path):
    game = effcom.remote(Shifts, "bsc(1, 0.1)")
    joint_ppo(game, 12_000).save(tmp_path)
    assert effcom.evaluate(game, storage.load(tmp_path, game), 8)["return"]["mean"] == pytest.approx(8 / 3)


def test_an_instance_that_a_copy_would_not_repeat_is_refused():
    env = simple_spread_v4.parallel_env()
    env.unwrapped.world.damping = 0.9
    with pytest.raises(ValueError, match="Pass a function"):
        effcom.remote(env).gym_vec(2, partner="random").reset(seed=0)


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [
        (Shifts, {"network": {"0": ["3"]}}, "unknown agent '3'"),
        (Shifts, {"network": "range"}, "positions"),
        (Shifts, {"network": "shared", "channel": "bsc(1, 0)"}, "takes one"),
        (Shifts, {"agent_sees": "everything"}, "agent_sees"),
        (Shifts, {"netwrok": "ring"}, "network"),
        ("CartPole-v1", {"network": "ring"}, "network"),
    ],
)
def test_bad_settings_are_refused_when_the_game_is_built(source, settings, cause):
    with pytest.raises((ValueError, TypeError), match=cause):
        effcom.remote(source, **settings)


@pytest.mark.parametrize("team", ["silent", "separate", "obey"])
def test_it_has_no_ladder(team):
    with pytest.raises(effcom.Unsupported, match="one sender"):
        effcom.team(effcom.remote(Shifts), team)
