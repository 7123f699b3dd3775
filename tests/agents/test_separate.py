"""Separate designs for payloads other than one small symbol."""

import jax.numpy as jnp
import numpy as np
import pytest

import effcom
from effcom import Unsupported
from effcom_agents import ladder


def plant(**settings):
    return effcom.make("RemoteLQG-v0", **{"max_steps": 200} | settings)


def cost(game, team, episodes=1000):
    return effcom.evaluate(game, team, episodes)["metrics"]["cost"]["mean"]


def test_a_fine_quantiser_on_a_clean_channel_costs_next_to_nothing():
    team = "separate(levels=128, quantiser=uniform, stretch=1.3, code=hamming)"
    assert cost(plant(channel="bsc(11, 0)"), team) == pytest.approx(1.952234, abs=0.02)


def test_lost_packets_give_the_textbook_cost_when_the_agent_idles():
    # With the gain for a perfect channel, the state's variance is 1 / (1 - mean squared growth).
    gain, loss = 1.2 * 1.952234 / 2.952234, 0.1
    expected = (1 + (1 - loss) * gain**2) / (1 - (1 - loss) * (1.2 - gain) ** 2 - loss * 1.2**2)
    game = plant(channel=f"packet({loss})")
    assert cost(game, "separate(on_loss=idle)") == pytest.approx(expected, rel=0.02)
    assert cost(game, "separate") < cost(game, "separate(on_loss=hold)")


def test_the_search_beats_fixed_designs_and_not_the_optimum():
    game = plant(channel="awgn(1, 10)")
    found = cost(game, "separate")
    assert 2.146688 < found < cost(game, "separate(levels=4, quantiser=lloyd_max)")
    assert effcom.evaluate(game, "separate", 1000)["energy"]["mean"] == pytest.approx(0.98 * 200, rel=0.02)


def test_the_state_can_be_sent_in_place_of_the_action():
    game = effcom.make("RemoteCartPole-v0", channel="bsc(16, 0)", agent_sees=["x", "x_dot"], max_steps=200)
    team = "separate(sends=state, levels=64, quantiser=uniform, stretch=2, code=uncoded)"
    assert effcom.evaluate(game, team, 100)["return"]["mean"] == 200


def test_the_code_is_chosen_for_the_game():
    game = effcom.remote("FrozenLake-v1", "bsc(3, 0.1)", is_slippery=False)
    found, parity = (
        effcom.evaluate(game, t, exact=True)["return"]["mean"] for t in ("separate", "separate(code=linear)")
    )
    assert found > parity + 0.05


def test_where_waiting_is_free_the_plan_still_goes_straight():
    score = effcom.evaluate(effcom.remote("FrozenLake-v1", is_slippery=False, max_steps=10**4), "perfect", exact=True)
    assert (score["return"]["mean"], score["uses"]["mean"], score["policy"]) == (
        pytest.approx(1),
        pytest.approx(6),
        "proved",
    )


@pytest.mark.parametrize("sending", ["push", "pull"])
@pytest.mark.parametrize("channel", ["perfect", "awgn(1, 60, power=block)"])
@pytest.mark.parametrize("timing", ["turns", "simultaneous"])
def test_a_period_is_kept_and_the_agent_holds_between_messages(sending, channel, timing):
    game = effcom.make("RemotePendulum-v0", channel=channel, sending=sending, timing=timing)
    sizes = {} if channel == "perfect" else {"sends": "action", "levels": 16, "quantiser": "uniform", "stretch": 1}
    team = ladder.separate(game, period=3, on_loss="hold", policy=lambda seen: 2 * seen[:1], **sizes)
    record, late = effcom.rollout(game, team, 0, 4, 13), timing == "simultaneous"
    np.testing.assert_array_equal(record.uses[:, 0], np.arange(13) % 3 == 0)
    actions = record.actions["agent"][:, :, -1] if sending == "pull" else record.actions["agent"]
    wanted = np.repeat(2 * record.observations["controller"][:12:3, :, 0], 3, axis=0)
    np.testing.assert_allclose(actions[late : 12 + late, :, 0], wanted, atol=0.2)


def test_dear_talk_is_used_sparingly():
    cheap, dear = (plant(a=0.95, channel="perfect", sending="push", use_cost=price) for price in (0.01, 4.0))
    assert effcom.evaluate(cheap, "separate", 10)["uses"]["mean"] == 200
    assert 10 < effcom.evaluate(dear, "separate", 10)["uses"]["mean"] <= 100


@pytest.mark.parametrize(("channel", "word"), [("awgn(1, 60)", [0.5]), ("awgn(3, 60)", [0.5] * 3)])
def test_the_default_agent_reads_an_amplitude_as_a_share_of_the_range(channel, word):
    game = effcom.remote("Pendulum-v1", channel)
    team = {"controller": lambda _: jnp.array(word), **effcom.team(game, "obey", ["agent"])}
    np.testing.assert_allclose(effcom.rollout(game, team, 0, 1, 3).actions["agent"], 1, atol=0.04)


def test_silence_is_searched_where_there_is_no_table():
    game = effcom.make("RemoteCartPole-v0")
    blind = effcom.evaluate(game, "silent", 2000)["return"]["mean"]
    assert blind > 1.7 * effcom.evaluate(game, "random", 2000)["return"]["mean"]
    # Two positions in a row give the speeds.
    sighted = effcom.make("RemoteCartPole-v0", agent_sees=["x", "theta"])
    assert effcom.evaluate(sighted, "silent", 200)["return"]["mean"] > 450


@pytest.mark.parametrize(
    ("game", "team", "reason"),
    [
        (lambda: effcom.remote("Acrobot-v1", "bsc(3, 0.1)"), "separate", "train separate-ppo"),
        (lambda: plant(channel="perfect"), "separate(sends=state)", "make the game with sends='state'"),
        (lambda: effcom.make("GuidedRobot-v0"), "separate(levels=4)", "levels plays no part"),
        (plant, "aware", "no 'aware' team"),
    ],
)
def test_what_cannot_be_had_gives_its_reason(game, team, reason):
    with pytest.raises(Unsupported, match=reason):
        effcom.team(game(), team)
