"""The rules of the tracking tasks, and their reference values by simulation and by solving."""

import math

import gymnasium as gym
import jax
import numpy as np
import pytest

import effcom
from effcom.theory import tracking

INCORRECT = {"states": 8, "channel": "packet(0.2)", "order": "send-first", "cost": "aoii"}


def covers(estimate, value):
    """Within 4 standard errors, so that some 300 such checks all hold with a chance of 98%."""
    return abs(estimate["mean"] - value) <= 4 / 1.96 * (estimate["high"] - estimate["mean"]) + 2e-5 * abs(value)


def check(game, team, cost, rate=None, exact=True, episodes=1024):
    scores = [effcom.evaluate(game, team, episodes)] + [effcom.evaluate(game, team, exact=True) for _ in range(exact)]
    for name, value in {game.task.cost: cost, "send_rate": rate}.items():
        if value is not None:
            assert covers(scores[0]["metrics"][name], value), (name, scores[0]["metrics"][name])
            assert not exact or scores[1]["metrics"][name]["mean"] == pytest.approx(value, rel=3e-5, abs=1e-5)
    return scores


def field(game, record, name, agent="controller"):
    return np.asarray(record.observations[agent])[..., game.layout(agent)[name]]


@pytest.mark.parametrize("team", ["semantics-aware", "source-aware", "uniform"])
def test_the_symmetric_source(team):
    for p, loss in ((0.1, 0.078), (0.3, 0.555)):
        game = effcom.make("MarkovTracking-v0", states=3, p=p, channel=f"packet({loss})")
        sampled, exact = check(game, team, tracking.markov_error(3, p, loss, team, period=5))
        assert exact["metrics"].keys() == sampled["metrics"].keys()
        for name, estimate in (sampled["metrics"] | {"return": sampled["return"]}).items():
            assert covers(estimate, (exact["metrics"] | {"return": exact["return"]})[name]["mean"]), name


@pytest.mark.parametrize(("stay", "figures"), [(0.8, (0.36624, 30.625, 2.80332)), (0.4, (1.89903, 10.20833, 5.45342))])
def test_the_age_of_incorrect_information(stay, figures):
    game = effcom.make("MarkovTracking-v0", p=(1 - stay) / 7, **INCORRECT)
    check(game, "always", figures[0], 1)
    check(game, "randomised(rate=0)", figures[1], 0)
    check(game, "optimal(rate=0.1)", figures[2], 0.1)


@pytest.mark.parametrize(("loss", "best"), [(0, 0.73333), (0.3, 0.91836)])
def test_the_random_walk(loss, best):
    game = effcom.make("RandomWalkTracking-v0", p=0.3, channel=f"packet({loss})")
    for k in (1, 2, 3):
        check(game, f"threshold(k={k})", *tracking.random_walk(0.3, loss, k))
    check(game, "optimal(rate=0.1)", best, 0.1)


@pytest.mark.parametrize(
    ("team", "age"), [("optimal", 7.95113), ("whittle", 8.02852), ("max-weight", 8.10729), ("oldest-first", 10.19564)]
)
def test_scheduling(team, age):
    check(effcom.make("SensorScheduling-v0", success=(2 / 3, 0.1)), team, age)


AT_WILL = {"arrivals": "at-will"}


@pytest.mark.parametrize(
    ("id", "settings", "teams"),
    [
        ("AgeQueue-v0", {}, {"always": 3.5}),
        ("AgeQueue-v0", {"service": "deterministic"}, {"always": 3.14872}),
        ("AgeQueue-v0", {"arrivals": "periodic"}, {"always": 2.25500}),
        ("AgeQueue-v0", {"discipline": "lcfs", "preempt": True, "queue": 0}, {"always": 3}),
        # Costa, Codreanu and Ephremides: no waiting room, and one place in which the newest replaces the oldest.
        ("AgeQueue-v0", {"queue": 0}, {"always": 2 + 2 - 1 / 1.5}),
        ("AgeQueue-v0", {"queue": 1, "drop": "oldest", "arrival_rate": 1}, {"always": 29 / 12}),
        ("AgeQueue-v0", AT_WILL, {"always": 2, "optimal": 1.901201}),
        (
            "AgeQueue-v0",
            AT_WILL | {"service": [0, 0, 2, 2]},
            {"always": 2, "age-aware(0.5)": 1.85, "optimal": 32**0.5 - 4},
        ),
        ("WienerSampling-v0", {"service_time": 0}, {"uniform(0.5)": 1 / 4, "optimal(rate=2)": 1 / 12}),
        ("WienerSampling-v0", {}, {"optimal": 1.63271, "separate": 1.9012}),
        ("WienerSampling-v0", {"sigma": 2}, {"optimal": 4 * 1.63271}),
        ("EnergyHarvesting-v0", {"time": "continuous"}, {"always": 1, "optimal": 0.901201}),
        ("EnergyHarvesting-v0", {"time": "continuous", "battery": 3}, {"optimal": tracking.battery_thresholds(3)[1]}),
    ],
)
def test_continuous_time(id, settings, teams):
    for team, cost in teams.items():
        check(effcom.make(id, **settings), team, cost, exact=False)


def test_peak_age_and_rates_go_by_elapsed_time_even_in_short_episodes():
    metrics = effcom.evaluate(effcom.make("AgeQueue-v0", max_steps=200), "always", 8192)["metrics"]
    assert covers(metrics["peak_aoi"], 4)
    assert covers(metrics["send_rate"], 0.5)
    assert covers(metrics["squared"], 3.5)


def test_a_period_that_does_not_divide_the_episode_has_no_bias():
    game = effcom.make("MarkovTracking-v0", channel="perfect", cost="aoi", max_steps=300)
    check(game, "age-aware(threshold=7)", 3, 1 / 7)


def test_minimising_age_is_worse_for_the_task_than_minimising_its_own_cost():
    game = effcom.make("RandomWalkTracking-v0", channel="packet(0.3)")
    freshest = effcom.team(effcom.make("RandomWalkTracking-v0", channel="packet(0.3)", cost="aoi"), "optimal(rate=0.1)")
    fresh, own = (effcom.evaluate(game, team, 1024)["metrics"] for team in (freshest, "optimal(rate=0.1)"))
    assert covers(fresh["send_rate"], 0.1)
    assert fresh["aoi"]["high"] < own["aoi"]["low"]
    assert fresh["absolute"]["low"] > 1.3 * own["absolute"]["high"]


@pytest.mark.parametrize("order", ["move-first", "send-first"])
def test_the_kalman_monitor_has_the_error_that_theory_gives(order):
    a, sigma, late = np.array([[0.9, 0.4], [-0.2, 0.7]]), np.array([[1, 0], [0.5, 0.5]]), order == "send-first"
    settings = {"a": a, "sigma": sigma, "measurement_noise": 1, "order": order, "max_steps": 300}
    game, error = effcom.make("GaussMarkovTracking-v0", channel="delay(2, packet(0.4))", **settings), np.eye(2)
    for _ in range(200):
        error = np.linalg.inv(np.linalg.inv(a @ error @ a.T + sigma @ sigma.T) + np.eye(2))
    own, expected = np.trace(error), 0
    for age in range(60):
        expected += 0.6 * 0.4 ** (age - 2 - late) * np.trace(error) * (age >= 2 + late)
        error = a @ error @ a.T + sigma @ sigma.T
    (score,) = check(game, "always", expected, exact=False)
    assert covers(score["metrics"]["aoi"], 2 + late + 0.4 / 0.6)
    assert covers(score["metrics"]["voi"], expected - own)


def test_the_map_monitor_follows_a_cycle_that_holding_cannot():
    settings = {"transition": 0.9 * np.roll(np.eye(3), 1, 1) + 0.1 * np.eye(3), "channel": "perfect"}
    for monitor, error in (("map", 0.1 / 2), ("hold-last", 0.9 / 2)):
        score, _ = check(effcom.make("MarkovTracking-v0", monitor=monitor, **settings), "uniform(period=2)", error)
        assert covers(score["metrics"]["voi"], error)


def test_actuation_costs_tell_the_two_mistakes_apart():
    settings = {"transition": [[0.9, 0.1], [0.3, 0.7]], "actuation": [[0, 1], [10, 0]], "cost": "actuation"}
    check(effcom.make("MarkovTracking-v0", **settings), "silent", 10 * 0.25)


def test_a_dear_sample_is_sent_again_and_not_taken_again():
    def best(sampling):
        game = effcom.make("MarkovTracking-v0", sampling=sampling, sample_cost=0.5, channel="packet(0.5)")
        return effcom.evaluate(game, "optimal", exact=True)

    apart, together = best("separate"), best("on-send")
    assert apart["metrics"]["sample_rate"]["mean"] < 0.7 * apart["metrics"]["send_rate"]["mean"]
    assert apart["return"]["mean"] > 0.9 * together["return"]["mean"]


@pytest.mark.parametrize(
    ("settings", "ages"),
    [
        ({}, [1, 1, 1, 1, 1]),
        ({"ack_delay": 2}, [1, 2, 3, 3, 3]),
        ({"ack_loss": 1}, [1, 2, 3, 4, 5]),
        ({"channel": "delay(1)", "ack_delay": 1}, [1, 2, 3, 3, 3]),
        ({"channel": "packet(1)", "feedback": "none"}, [1, 1, 1, 1, 1]),
    ],
)
def test_the_controller_knows_only_what_was_acknowledged(settings, ages):
    game = effcom.make("MarkovTracking-v0", **{"channel": "perfect", "p": 0.3} | settings)
    record = effcom.rollout(game, "always", 0, 64, 5)
    assert field(game, record, "age")[:, 0, 0].tolist() == ages
    sources = np.pad(field(game, record, "source").argmax(-1), ((1, 0), (0, 0)))
    np.testing.assert_array_equal(field(game, record, "estimate").argmax(-1), sources[np.arange(1, 6) - ages])


@pytest.mark.parametrize("csi", ["instant", "late"])
def test_loss_follows_the_fade_and_the_power(csi):
    fading, losses = np.array([[0.7, 0.3], [0.1, 0.9]]), np.array([[0.9, 0.6], [0.4, 0.1]])
    game = effcom.make("FadingPowerControl-v0", fading=fading, losses=losses, powers=(1, 3), csi=csi)
    record = effcom.rollout(game, "random", 0, 512, 200)
    fades, moves = field(game, record, "fade").argmax(-1), np.asarray(record.actions["controller"])
    lost = 1 - field(game, record, "arrived", "agent")[..., 0]
    found = [[lost[(fades == fade) & (moves == move)].mean() for move in (1, 2)] for fade in (0, 1)]
    np.testing.assert_allclose(found, losses if csi == "instant" else fading @ losses, atol=0.02)
    np.testing.assert_array_equal(record.energy, np.array([0, 1, 3])[moves])


def test_a_battery_never_gives_what_it_has_not_got():
    game = effcom.make("EnergyHarvesting-v0", battery=2, harvest=0.4)
    record = effcom.rollout(game, "random", 0, 64, 200)
    charge = field(game, record, "charge")[..., 0]
    np.testing.assert_array_equal(record.uses, (charge > 0) & (record.actions["controller"] == 1))
    assert set(np.unique(charge)) == {0, 1, 2}
    check(game, "always", 0.6 / 0.4, 0.4)


@pytest.mark.parametrize(
    ("settings", "delivered"),
    [
        ({"drop": "newest"}, [0, 1, 2, 3, 5]),
        ({"drop": "oldest"}, [0, 1, 3, 5, 8]),
        ({"drop": "oldest", "discipline": "lcfs"}, [0, 2, 4, 6, 9]),
    ],
)
def test_a_full_queue_follows_its_rule(settings, delivered):
    """Sample i is taken at time i. Services take 2.26, and two may wait."""
    timing = {"arrivals": "periodic", "arrival_rate": 1, "service": "deterministic", "service_time": 2.26}
    game = effcom.make("AgeQueue-v0", queue=2, **timing | settings)
    record = effcom.rollout(game, "always", 0, 1, 24)
    now = np.append(0, np.cumsum(record.duration[1:-1, 0]))
    taken = (now - field(game, record, "age")[1:, 0, 0])[np.asarray(record.uses[1:, 0]) > 0]
    assert np.rint(taken[:5]).tolist() == delivered
    assert field(game, record, "backlog").max() == 3
    assert record.metrics["drop_rate"].sum() > 0


@pytest.mark.parametrize("id", ["MarkovTracking-v0", "RandomWalkTracking-v0", "GaussMarkovTracking-v0"])
def test_a_million_slots_of_total_loss(id):
    game = effcom.make(id, channel="packet(1)", max_steps=10**6)
    record = jax.device_get(effcom.rollout(game, "always", 0, 1, 10**6))
    np.testing.assert_array_equal(record.metrics["aoi"][:, 0], np.arange(1, 10**6 + 1))
    assert all(np.isfinite(values).all() for values in record.metrics.values())
    for agent, seen in record.observations.items():
        assert all(edge in game.observation_space(agent) for edge in (seen.min((0, 1)), seen.max((0, 1))))
    if id == "RandomWalkTracking-v0":
        assert set(np.diff(field(game, record, "error").ravel())) == {-1, 0, 1}


def test_memory_does_not_grow_with_the_horizon():
    sizes = [
        sum(leaf.size for leaf in jax.tree.leaves(jax.eval_shape(effcom.make(id, max_steps=steps).start, 0)))
        for id in effcom.ids()
        for steps in (10, 10**7)
    ]
    assert sizes[::2] == sizes[1::2]


@pytest.mark.parametrize("a", [1.2, -30, [[1.5, 1], [0, 1.5]]], ids=str)
def test_an_unstable_source_ends_in_truncation(a):
    score = effcom.evaluate(effcom.make("GaussMarkovTracking-v0", a=a, channel="packet(0.9)"), "always", 64)
    assert (score["metrics"]["diverged"]["mean"], score["truncated"]["mean"]) == (1, 1)
    assert all(math.isfinite(figure["high"]) for figure in score["metrics"].values())


def test_sampling_without_end_in_no_time_is_cut_short():
    score = effcom.evaluate(effcom.make("WienerSampling-v0", service_time=0), "always", 2)
    assert score["uses"]["mean"] == 999


def test_a_frame_shows_the_history_whenever_it_is_drawn():
    env = gym.make("effcom/RandomWalkTracking-v0", channel="packet(0.5)", render_mode="ansi")
    env.reset(seed=0)
    ages = [env.step(slot % 2)[0][env.unwrapped.game.layout("controller")["age"]].item() - 1 for slot in range(10)]
    rows = [line.split() for line in env.render().splitlines()[1:]]
    assert [float(row[3]) for row in rows] == ages
    assert [row[4:] for row in rows] == [[["lost"], ["delivered"]][age == 0] * (at % 2) for at, age in enumerate(ages)]


@pytest.mark.parametrize(
    ("id", "settings", "message"),
    [
        ("MarkovTracking-v0", {"p": 0.6}, "p must be a number from 0 to 0.5"),
        ("MarkovTracking-v0", {"transition": [[0.5, 0.4], [0, 1]]}, "row 0 sums to 0.9"),
        ("MarkovTracking-v0", {"transition": [[1, 0], [1]]}, "equally long rows"),
        ("MarkovTracking-v0", {"transition": np.eye(2), "p": 0.1}, "not both"),
        ("MarkovTracking-v0", {"states": 10**6}, "from 2 to 256"),
        ("MarkovTracking-v0", {"cost": "actuation"}, "needs the matrix"),
        ("MarkovTracking-v0", {"order": "move_first"}, "Did you mean 'move-first'"),
        ("MarkovTracking-v0", {"timing": "simultaneous"}, "set its `order`"),
        ("MarkovTracking-v0", {"feedback": "none", "ack_delay": 1}, 'need feedback="ack"'),
        ("MarkovTracking-v0", {"sampling": "separate", "channel": "bec(2)"}, "needs ideal packets"),
        ("SensorScheduling-v0", {"sources": 3, "success": (0.5, 0.5)}, "each of 3 sources"),
        ("SensorScheduling-v0", {"channel": "bsc(4)"}, "no idle symbol"),
        ("FadingPowerControl-v0", {"gains": (1, 2, 3)}, "must cover"),
        ("AgeQueue-v0", {"arrivals": "at-will", "queue": 3}, "unknown setting 'queue'"),
        ("AgeQueue-v0", {"channel": "delay(1)"}, "events here"),
        ("AgeQueue-v0", {"cost": "aoii"}, "Valid: aoi"),
    ],
)
def test_bad_input_is_refused_when_the_game_is_built(id, settings, message):
    with pytest.raises((ValueError, TypeError), match=message):
        effcom.make(id, **settings)


@pytest.mark.parametrize(
    ("id", "settings"),
    [("WienerSampling-v0", {}), ("AgeQueue-v0", AT_WILL), ("EnergyHarvesting-v0", {"time": "continuous"})],
)
def test_a_random_wait_is_short_beside_the_default_episode(id, settings):
    record = effcom.rollout(effcom.make(id, **settings), "random", 0, 1000, 1)
    assert np.mean(record.truncated) < 0.005
