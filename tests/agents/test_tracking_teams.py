"""Planned, coded and learned teams of the tracking tasks."""

import numpy as np
import pytest

import effcom
from effcom_agents import storage
from effcom_agents.learning.methods import joint_ppo, separate_ppo
from effcom_agents.tracking import iteration


def score(game, team, name="return", episodes=512):
    found = effcom.evaluate(game, team, episodes)
    return (found | found["metrics"])[name]["mean"]


def test_value_iteration_under_a_budget_agrees_with_a_linear_programme():
    from scipy import optimize, sparse

    generator = np.random.default_rng(0)
    moves, sends = generator.dirichlet(np.full(12, 0.3), 24), np.tile([0.0, 1], (12, 1))
    costs = generator.random((12, 2)) - sends
    balance = np.vstack([moves.T - np.eye(12).repeat(2, 1), np.ones(24)])
    best = optimize.linprog(costs.ravel(), sends.reshape(1, -1), [0.3], balance, np.eye(13)[-1])
    found = iteration.solve(iteration.Problem(sparse.csr_array(moves), costs, sends, np.eye(12)[0]), 0.3)
    assert (found.cost, found.rate) == pytest.approx((best.fun, 0.3), abs=1e-7)


@pytest.mark.parametrize(
    ("id", "settings", "rivals"),
    [
        ("GaussMarkovTracking-v0", {"use_cost": 3, "measurement_noise": 1}, [f"threshold({k})" for k in (1, 1.5, 2)]),
        ("FadingPowerControl-v0", {"energy_cost": 1, "csi": "late"}, [f"threshold(1.5, {x})" for x in (1, 2, 4)]),
        ("EnergyHarvesting-v0", {"cost": "error", "harvest": 0.15}, ["semantics-aware", "threshold(2)"]),
    ],
)
def test_optimal_beats_the_scripted_and_the_source_blind(id, settings, rivals):
    game = effcom.make(id, max_steps=500, **settings)
    best = score(game, "optimal")
    assert best > max(score(game, team) for team in rivals) - 0.002 * abs(best)
    assert best > 0.95 * score(game, "separate")


def test_separate_ignores_the_source_and_beats_every_period():
    game = effcom.make("MarkovTracking-v0", use_cost=0.3, channel="packet(0.4)", max_steps=500)
    assert score(game, "separate") > max(score(game, f"uniform({period})") for period in range(1, 9))
    others = game.replace(task=game.task.replace(p=0.45))
    sent = [effcom.rollout(one, effcom.team(game, "separate"), 0, 8, 100).uses for one in (game, others)]
    np.testing.assert_array_equal(*sent)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"feedback": "none"}, "sure acknowledgement"),
        ({"channel": "bec(2)"}, "ideal packets"),
        ({"ack_delay": 1}, "late"),
    ],
)
def test_optimal_says_where_none_is_known(settings, message):
    with pytest.raises(effcom.Unsupported, match=message):
        effcom.team(effcom.make("MarkovTracking-v0", **settings), "optimal")


def filtering_error(p, n, flip):
    """Of the best causal estimate of a binary chain under a repetition code, from 400,000 slots."""
    rng, doubt, errors = np.random.default_rng(0), np.full(2000, 0.5), []  # the chance given to the wrong state
    for _ in range(220):
        doubt = np.where(rng.random(2000) < p, 1 - doubt, doubt) * (1 - 2 * p) + p
        odds = doubt / (1 - doubt) * (flip / (1 - flip)) ** (n - 2 * rng.binomial(n, flip, 2000))
        doubt = odds / (1 + odds)
        errors.append(np.minimum(doubt, 1 - doubt).mean())
    return np.mean(errors[20:])


def test_symbols_carry_a_chain_as_the_code_allows():
    game = effcom.make("MarkovTracking-v0", states=2, p=0.1, channel="bsc(3, 0.2)", max_steps=500)
    assert score(game, "separate", "error") == pytest.approx(3 * 0.2**2 * 0.8 + 0.2**3, abs=0.003)
    assert score(game, "aware", "error") == pytest.approx(filtering_error(0.1, 3, 0.2), abs=0.003)
    with pytest.raises(effcom.Unsupported, match="falls silent"):
        effcom.team(game, "semantics-aware")


def test_a_quantiser_codes_the_change_where_that_pays():
    game = effcom.make("GaussMarkovTracking-v0", channel="bsc(2, 0)", max_steps=300)
    # Between the zero-delay bound at two bits, and Lloyd-Max on the source itself.
    assert 1 / (16 - 0.81) < score(game, "separate", "squared") < 0.3 * 0.11748 / (1 - 0.81)


def test_pull_changes_nothing_for_a_monitor_that_always_asks():
    settings = {"monitor": "map", "sampling": "separate", "transition": [[0.1, 0.9], [0.8, 0.2]], "max_steps": 100}
    push, pull = (effcom.make("MarkovTracking-v0", sending=sending, **settings) for sending in ("push", "pull"))
    assert score(pull, "age-aware(3)") == score(push, "age-aware(3)")


@pytest.mark.parametrize("learner", [joint_ppo, separate_ppo])
def test_a_learner_keeps_the_stated_monitor_and_nears_the_optimum(learner, tmp_path):
    game = effcom.make("RandomWalkTracking-v0", use_cost=5, max_steps=500)
    learner(game, 1_000_000).save(tmp_path)
    team = storage.load(tmp_path)
    assert list(team.networks) == ["controller"]
    assert score(game, team) > 1.03 * score(game, "optimal")


def test_the_monitor_learns_too_when_asked():
    game = effcom.make("MarkovTracking-v0", monitor="learned", transition=np.roll(np.eye(3), 1, 1), order="send-first")
    assert score(game, joint_ppo(game, 300_000), "error", 8) < 0.01  # a held sample is always wrong on this cycle
