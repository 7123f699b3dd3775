import numpy as np
import pytest

import effcom
from channel_cases import ONE_SENDER, SEVERAL_SENDERS
from sketches import Uplink


@pytest.mark.parametrize("spec", ONE_SENDER + SEVERAL_SENDERS)
def test_a_game_runs_and_nothing_gets_past_the_channel(spec):
    game = effcom.Game(Uplink(), spec) if spec in SEVERAL_SENDERS else effcom.make("GuidedRobot-v0", channel=spec)
    observations = effcom.rollout(game, "random", 0, num_envs=8, steps=8).observations
    for agent, seen in observations.items():
        space = game.wiring.observation_spaces[agent]
        assert (np.isfinite(seen) & (space.low <= seen) & (seen <= space.high)).all()
    receiver = game.agents[-1]
    assert np.ptp(observations[receiver][..., game.layout(receiver)["heard"]]) > 0
    effcom.audit(game, lanes=8, steps=8)


def test_a_sender_sees_the_snr_that_its_message_then_meets():
    game = effcom.make("GuidedRobot-v0", channel="snr_trace([1, 5, 9], n=2, csi=both)")
    seen = effcom.rollout(game, "random", 0, num_envs=8, steps=8).observations
    told = seen["controller"][..., game.layout("controller")["next_snr_db"]]
    assert set(np.unique(told)) == {1, 5, 9}
    np.testing.assert_array_equal(told, seen["agent"][..., game.layout("agent")["snr_db"]])
