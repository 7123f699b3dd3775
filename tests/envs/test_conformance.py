"""Every registered task and channel, and the sketches of other kinds, under the shipped checks."""

import numpy as np
import pytest

import effcom
from effcom import channels
from effcom.conformance import CHANNEL_CHECKS, GAME_CHECKS, check_channel, game_checks
from sketches import SKETCHES, Typewriter

GAMES = {id: effcom.make(id, max_steps=9) for id in effcom.ids()} | SKETCHES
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
CHANNELS = {name: kind() for name, kind in channels.KINDS.items() if name not in ("perfect", "dead", "packet")}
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


@pytest.mark.parametrize("channel", ["perfect", "awgn(n=3, snr_db=-20)", "bec(n=5, p=1)", "bsc(n=1, p=1)"])
@pytest.mark.parametrize("id", effcom.ids())
def test_observations_stay_in_their_spaces_on_extreme_channels(id, channel):
    game_checks.results_are_plain_fresh_and_in_their_spaces(effcom.make(id, channel=channel))


def test_a_channel_whose_stated_law_is_wrong_fails():
    class Boastful(Typewriter):
        name = "boastful"

        def letters(self):
            return super().letters()._replace(matrix=np.eye(3))

    with pytest.raises(AssertionError, match="`letters` says"):
        CHANNEL_CHECKS[-1](Boastful())
    with pytest.raises(ValueError, match="unknown channel 'boastful'"):
        check_channel(Boastful())
