import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import effcom
from effcom import Unsupported
from effcom.evaluation import estimates
from effcom.evaluation.tables import WordLaw

ROBOT = effcom.make("GuidedRobot-v0", channel="bsc(n=7, p=0.2)", max_steps=6)


def test_the_score_is_that_of_the_episodes_that_gymnasium_plays():
    env, policy, infos = ROBOT.gym("agent"), effcom.team(ROBOT, "separate")["agent"], []
    act = jax.jit(lambda seen: policy.outcomes(seen, policy.start())[0][0])
    for episode in range(300):
        seen, info = env.reset(seed=None if episode else 5)
        while not info:
            seen, _, _, truncated, info = env.step(act(seen))
        infos.append(info | {"truncated": truncated})
    score = effcom.evaluate(ROBOT, "separate", episodes=300, seed=5)
    for name in ("return", "steps", "uses", "energy"):
        values = [info[name] for info in infos]
        interval = stats.ttest_1samp(values, 0).confidence_interval()
        expected = {"mean": np.mean(values), "low": interval.low, "high": interval.high}
        assert (score | score["metrics"])[name] == pytest.approx(expected, rel=1e-5)
    interval = stats.binomtest(sum(info["truncated"] for info in infos), 300).proportion_ci()
    assert (score["truncated"]["low"], score["truncated"]["high"]) == pytest.approx(tuple(interval))


def test_intervals_cover_the_exact_value_as_often_as_they_claim():
    truth = effcom.evaluate(ROBOT, "separate", exact=True)["return"]["mean"]
    scores = [effcom.evaluate(ROBOT, "separate", 500, seed)["return"] for seed in range(400)]
    assert stats.binomtest(sum(s["low"] <= truth <= s["high"] for s in scores), 400, 0.95).pvalue > 1e-3


def test_many_episodes_are_pooled_across_calls():
    seen = []
    score = effcom.evaluate(ROBOT, "separate", 200_001, progress=lambda done, total: seen.append(done))
    exact, few = effcom.evaluate(ROBOT, "separate", exact=True), effcom.evaluate(ROBOT, "separate", 20_000)
    assert len(seen) > 1
    assert seen[-1] == 200_001
    for name in ("return", "uses", "truncated"):
        width = score[name]["high"] - score[name]["low"]
        assert abs(score[name]["mean"] - exact[name]["mean"]) < width
        assert width == pytest.approx((few[name]["high"] - few[name]["low"]) / 10**0.5, rel=0.03)


def test_the_world_is_the_same_on_every_channel():
    games = [ROBOT.with_channel(channel) for channel in ("perfect", "awgn(n=3)", "gilbert_elliott(n=5)")]
    team = {"agent": lambda seen: jnp.int32(1)}
    first, *others = (
        effcom.rollout(game, {**effcom.team(game, "random"), **team}, 3, 8, 20).observations["controller"]
        for game in (effcom.Game(game.task.replace(slip=0.5), game.channel) for game in games)
    )
    for other in others:
        np.testing.assert_array_equal(first, other)


def test_a_rollout_keeps_the_last_observation_of_an_episode():
    record = effcom.rollout(ROBOT, "separate", jax.random.key(0), 64, 30, next_observations=True)
    now, after = (np.asarray(seen["controller"]) for seen in (record.observations, record.next_observations))
    ended = np.asarray(record.terminated | record.truncated)
    np.testing.assert_array_equal(after[:-1][~ended[:-1]], now[1:][~ended[:-1]])
    np.testing.assert_array_equal(~after[..., 4:].any(-1), record.terminated)
    assert record.truncated.any()


def test_a_rollout_works_inside_jit_and_vmap():
    def mean_reward(p):
        game = ROBOT.with_channel(effcom.channels.bsc(7, p))
        return effcom.rollout(game, team, jax.random.key(0), 16, 20).rewards["agent"].mean()

    team = effcom.team(ROBOT, "separate")
    swept = jax.jit(jax.vmap(mean_reward))(jnp.array([0.0, 0.3]))
    assert swept.tolist() == pytest.approx([float(mean_reward(p)) for p in (0.0, 0.3)])
    assert swept[0] > swept[1]


def test_word_law_is_the_kronecker_power():
    law = WordLaw.of(effcom.channels.bec(3, 0.2))
    matrix = np.kron(np.kron(law.letters.matrix, law.letters.matrix), law.letters.matrix)
    np.testing.assert_allclose(law.expect(np.eye(27)), matrix)
    np.testing.assert_allclose(law.push(np.eye(8)), matrix.T)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"size": 128}, "too large for memory: the limit is 134,217,728"),
        ({"size": 32, "slip": 0.1}, "9 chance events is too large"),
        ({"channel": "bsc(n=64)"}, r"2\*\*64 words, too many for memory"),
        ({"channel": "bsc(n=20)"}, "1,048,576 actions in each of"),
        ({"channel": "awgn(n=4)"}, "finitely many"),
        ({"channel": "gilbert_elliott(n=7)"}, "has memory"),
        ({"feedback": "ack"}, "feedback"),
    ],
)
def test_exact_evaluation_says_why_it_cannot(settings, reason):
    with pytest.raises(Unsupported, match=reason):
        effcom.evaluate(effcom.make("GuidedRobot-v0", **settings), "random", exact=True)


@pytest.mark.parametrize("move", [16, -1, 0.5, np.nan])
def test_an_invalid_policy_is_never_scored(move):
    team = {"controller": lambda seen: jnp.zeros(7), "agent": lambda seen: jnp.where(seen[0] > 0, move, 0)}
    for run in (lambda: effcom.evaluate(ROBOT, team, exact=True), lambda: effcom.evaluate(ROBOT, team, 64)):
        with pytest.raises(ValueError, match="the policy of 'agent' gave a NaN or a symbol outside"):
            run()
    with pytest.raises(ValueError, match="the policy of 'agent'"):
        effcom.rollout(ROBOT, team, 0, 8, 8)


@pytest.mark.parametrize(
    ("team", "complaint"),
    [
        ("seperate", "Did you mean 'separate'"),
        ("tuned(restart=2)", "Did you mean 'restarts'"),
        ("obey", "no policy for 'controller'"),
        ("runs/none", "holds no saved team"),
        ({"guide": jnp.sin}, "unknown agent 'guide'"),
        (None, "a team is a name"),
    ],
)
def test_bad_teams(team, complaint):
    with pytest.raises((ValueError, TypeError, FileNotFoundError), match=complaint):
        effcom.evaluate(ROBOT, team)


def test_a_team_refuses_a_game_that_it_cannot_read():
    with pytest.raises(ValueError, match=r"heard\[7\] from 0 to 1.*heard\[7\] from -inf to inf"):
        effcom.evaluate(ROBOT.with_channel("awgn(n=7, input=bpsk)"), effcom.team(ROBOT, "separate"))


def test_a_planned_team_refuses_another_grid():
    with pytest.raises(ValueError, match="planned for 4,096 states, but this game has 20,736"):
        effcom.evaluate(effcom.make("GuidedRobot-v0", size=12), effcom.team(ROBOT, "separate"))


def test_a_function_is_scored_with_what_it_closes_over_now():
    moves = [0]
    team = effcom.Team({"controller": lambda seen: jnp.zeros(7), "agent": lambda seen: moves[0]})
    for moves[0] in (1, 9):
        assert effcom.rollout(ROBOT, team, 0, 2, 1).actions["agent"].tolist() == [moves * 2]


def test_named_teams_work_under_jit_and_vmap_or_say_what_to_do():
    game = effcom.make("GuidedRobot-v0", size=3, slip=0.125, channel="awgn(n=9)")

    def reward(team, key, snr_db=10.0):
        return (
            effcom.rollout(game.with_channel(effcom.channels.awgn(9, snr_db)), team, key, 8, 4).rewards["agent"].sum()
        )

    key, levels = jax.random.key(0), jnp.zeros(2)
    assert jax.jit(lambda key: reward("separate", key))(key) == reward("separate", key)
    assert jax.vmap(lambda snr_db: reward("random", key, snr_db))(levels).tolist() == [reward("random", key)] * 2
    with pytest.raises(ValueError, match=r"outside jit or vmap, with effcom\.team"):
        jax.vmap(lambda p: effcom.rollout(game.with_channel(effcom.channels.bsc(7, p)), "aware", key))(levels)


def test_an_oversized_rollout_is_refused():
    with pytest.raises(ValueError, match="2,147,483,648 numbers at most"):
        effcom.rollout(ROBOT, "random", 0, 10**6, 10**6)


def test_effectiveness_needs_a_gap():
    def around(mean, half=0.0):
        return {"mean": mean, "low": mean - half, "high": mean + half}

    assert effcom.effectiveness(around(3), around(1, 0.1), around(5)) == 0.5
    assert effcom.effectiveness(around(3), around(5), around(5)) is None
    assert effcom.effectiveness(around(8.629), around(8.622, 0.006), around(8.625)) is None
    assert estimates.of_share(0, 1000)["high"] == pytest.approx(1 - 0.025**0.001)
