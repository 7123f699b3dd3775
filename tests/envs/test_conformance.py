"""Every registered task and channel, and the sketches of other kinds, under the shipped checks."""

import numpy as np
import pytest
from gymnasium import spaces

import effcom
from effcom import channels
from effcom.conformance import CHANNEL_CHECKS, GAME_CHECKS, check_channel
from mdps import PICTURED, Drift, Echo
from sketches import SKETCHES, Typewriter

GAMES = {id: effcom.make(id, max_steps=9) for id in effcom.ids()} | SKETCHES
GAMES["WienerSampling-v0"] = effcom.make("WienerSampling-v0", max_steps=9, max_wait=1, max_threshold=1)
GAMES["robot, late and bursty"] = effcom.make(
    "GuidedRobot-v0",
    size=3,
    slip=0.3,
    max_steps=7,
    channel="gilbert_elliott(n=4)",
    timing="simultaneous",
    feedback="output",
    messages="discrete",
)
GAMES |= {
    "maze, pushed on a budget": effcom.make(
        "GuidedMaze-v0", max_steps=9, channel="bec(2, 0.2)", sending="push", use_budget=6, use_cost=0.1
    ),
    "plant, pulled": effcom.make("RemoteLQG-v0", max_steps=9, channel="random_delay()", sending="pull"),
    "a pulled, stamped vector": effcom.make(
        "GaussMarkovTracking-v0",
        a=[[0.9, 0.3], [0, 0.5]],
        measurement_noise=0.5,
        sampling="separate",
        sending="pull",
        channel="random_delay(queue=2)",
        ack_delay=2,
        ack_loss=0.2,
        max_steps=9,
    ),
    "a published table": effcom.remote("FrozenLake-v1", "bsc(3, 0.1)", max_steps=9),
    "arrays": effcom.remote((np.full((3, 2, 3), 1 / 3), np.eye(3, 2)), "z(2, 0.1)", terminal=[2], max_steps=4),
    "a JAX environment": effcom.remote(Drift(), "awgn(2, 5)", agent_sees=[0]),
    "a Python environment": effcom.remote("CartPole-v1", "bsc(3, 0.1)", max_steps=12, agent_sees=[0, 1]),
    "images": effcom.remote(lambda: Echo(PICTURED, spaces.Discrete(3, start=-1)), "bsc(2, 0.1)", max_steps=9),
}
# The kinds that need a payload or an argument are checked inside others, in test_channel_kinds.py.
NEED_MORE = {"perfect", "dead", "packet", "dmc", "cascade", "collision"}
NEED_MORE |= {"loss_trace", "snr_trace", "delay", "random_delay"}
CHANNELS = {name: kind() for name, kind in channels.KINDS.items() if name not in NEED_MORE}
for spec in (
    "bsc(5, 0.3)",
    "bec(3, 0.4)",
    "awgn(4, -20)",
    "awgn(2, 3, bpsk)",
    "dead(bec(2, 0.5))",
    "packet(0.3, bsc(3, 0.2))",
    "packet(0.3, bec(1, 0.2))",
    "packet(0.3, awgn(2))",
    "typewriter(2)",
):
    CHANNELS[spec] = channels.parse(spec)


@pytest.mark.parametrize("check", GAME_CHECKS)
@pytest.mark.parametrize("name", GAMES)
def test_game(name, check):
    check(GAMES[name])


@pytest.mark.parametrize("check", CHANNEL_CHECKS)
@pytest.mark.parametrize("name", CHANNELS)
def test_channel(name, check):
    check(CHANNELS[name])


@pytest.mark.parametrize("channel", ["awgn(n=3, snr_db=-20)", "bec(n=5, p=1)"])
@pytest.mark.parametrize("id", effcom.ids())
def test_observations_stay_in_their_spaces_on_extreme_channels(id, channel):
    game = effcom.make(id, channel=channel)
    for agent, seen in effcom.rollout(game, "random", 0, 4, 100).observations.items():
        assert all(row in game.observation_space(agent) for row in np.reshape(seen, (400, -1)))


def test_a_channel_whose_stated_law_is_wrong_fails():
    class Boastful(Typewriter):
        name = "boastful"

        def letters(self):
            return super().letters()._replace(matrix=np.eye(3))

    with pytest.raises(AssertionError, match="`letters` says"):
        CHANNEL_CHECKS[-1](Boastful())
    with pytest.raises(ValueError, match="unknown channel 'boastful'"):
        check_channel(Boastful())
