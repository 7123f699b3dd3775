"""The price of talking."""

import jax.numpy as jnp
import numpy as np
import pytest

import effcom


def plant(**settings):
    return effcom.make("RemoteLQG-v0", a=0.5, max_steps=10, **settings)


def saying(game, **parts):
    """A controller and an agent that always do the same."""
    actions = {a: game.action_layout(a).join({k: jnp.array(v) for k, v in parts.items()}) for a in game.agents}
    return {agent: lambda _, action=action: action for agent, action in actions.items()}


def test_the_cost_is_reported_apart_from_the_task():
    free, priced = (
        plant(channel="awgn(2, 5, power=block)", **prices) for prices in ({}, {"use_cost": 0.5, "energy_cost": 2})
    )
    plain, score = (effcom.evaluate(game, saying(game, message=[0.5, 0.5]), 100) for game in (free, priced))
    assert score["talk_cost"]["mean"] == pytest.approx(10 * (0.5 * 2 + 2 * 0.5))
    assert score["task_return"]["mean"] == pytest.approx(plain["return"]["mean"], rel=1e-5)
    assert score["return"]["mean"] == pytest.approx(plain["return"]["mean"] - 20, rel=1e-5)


def test_a_price_is_solved_exactly():
    score = effcom.evaluate(effcom.make("GuidedRobot-v0", use_cost=0.1), "separate", exact=True)
    assert score["talk_cost"]["mean"] == pytest.approx(0.7 * 2.91061, abs=1e-4)
    assert score["task_return"]["mean"] == pytest.approx(11 - 2.91061, abs=1e-4)


def test_silence_costs_nothing_and_looks_like_loss():
    quiet, lossy = plant(channel="packet(0)", sending="push", use_cost=1), plant(channel="packet(1)", sending="push")
    silent, lost = (effcom.rollout(g, saying(g, message=[3.0], send=s), 0, 4, 10) for g, s in ((quiet, 0), (lossy, 1)))
    np.testing.assert_array_equal(silent.observations["agent"], lost.observations["agent"])
    assert (silent.talk_cost.sum(), silent.uses.sum(), lost.uses.sum()) == (0, 0, 40)


@pytest.mark.parametrize(
    ("budget", "sent"), [({"use_budget": 7}, 3), ({"energy_budget": 2}, 4), ({"use_budget": 0}, 0)]
)
def test_a_budget_is_hard_and_starts_afresh_with_each_episode(budget, sent):
    game = plant(channel="awgn(2, 100, power=block)", **budget)
    record = effcom.rollout(game, saying(game, message=[0.5, 0.5]), 0, 1, 20)
    expected = np.tile(np.arange(10) < sent, 2)
    np.testing.assert_array_equal(record.uses[:, 0], 2 * expected)
    np.testing.assert_allclose(record.observations["agent"][:, 0, 0], 0.5 * expected, atol=1e-3)


@pytest.mark.parametrize("request_", [0, 1])
def test_under_pull_a_message_goes_only_when_asked_for(request_):
    game = plant(channel="perfect", sending="pull")
    assert game.phases == [("agent",), ("controller",), ("agent",)]
    record = effcom.rollout(game, saying(game, message=[3.0], request=request_), 0, 1, 10)
    assert record.uses.sum() == 10 * request_
    assert (record.observations["agent"][:, 0, 1, game.layout("agent")["heard"]] == 3 * request_).all()


def test_the_sender_does_not_hear_the_request_for_free():
    assert effcom.audit(plant(channel="packet(0.1)", sending="pull", use_budget=4))
    assert list(plant(channel="packet(0.1)", sending="pull", use_budget=4).layout("controller")) == ["x"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"channel": "bsc(3, 0.1)", "sending": "push"}, "no idle symbol"),
        ({"channel": "bsc(3, 0.1)", "use_budget": 5}, "falls silent when its budget is spent"),
        ({"use_cost": -1}, "use_cost must be a number from 0"),
        ({"sending": "poll"}, "Did you mean 'pull'"),
    ],
)
def test_bad_terms_are_refused(settings, message):
    with pytest.raises(ValueError, match=message):
        plant(**settings)
