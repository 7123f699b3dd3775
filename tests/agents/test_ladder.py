import itertools

import pytest

import effcom
import sketches  # noqa: F401
from effcom import Unsupported

# Mean steps, computed independently from the model.
EXACT = [
    ({}, "perfect", 2.375),
    ({"channel": "bsc(7, 0.05)"}, "separate", 2.51279),
    ({"channel": "bsc(7, 0.1)"}, "separate", 2.91061),
    ({"channel": "bsc(7, 0.2)"}, "separate", 4.82590),
    ({"channel": "bsc(7, 0.05)"}, "aware", 2.49837),
    ({"channel": "bsc(7, 0.1)"}, "aware", 2.85310),
    ({"channel": "bsc(7, 0.2)"}, "aware", 4.52592),
    ({"slip": 0.05}, "perfect", 2.43385),
    ({"slip": 0.05}, "separate", 2.94716),
    ({"slip": 0.05}, "aware", 2.93335),
    ({"channel": "bsc(4, 0.2)"}, "separate", 6.60835),
    ({"channel": "bsc(7, 0.2)"}, "uncoded", 6.60835),
    ({"channel": "bsc(4, 0.2)"}, "aware", 6.07247),
]
BEST_FOUND = {0.05: (2.490, 2.489), 0.1: (2.820, 2.816), 0.2: (4.348, 4.326)}


def steps(team, exact=True, **settings):
    return effcom.evaluate(effcom.make("GuidedRobot-v0", **settings), team, 200_000, exact=exact)["metrics"]["steps"]


def solved_and_simulated(team, **settings):
    exact, sampled = steps(team, **settings)["mean"], steps(team, exact=False, **settings)
    assert abs(sampled["mean"] - exact) < sampled["high"] - sampled["low"]
    return exact


@pytest.mark.parametrize(("settings", "team", "expected"), EXACT)
def test_reference_values(settings, team, expected):
    assert solved_and_simulated(team, **settings) == pytest.approx(expected, abs=6e-6)


@pytest.mark.parametrize("p", BEST_FOUND)
def test_searches_come_within_half_a_percent_of_the_best_known(p):
    for team, best in zip(("tuned", "planned"), BEST_FOUND[p], strict=True):
        assert solved_and_simulated(team, channel=f"bsc(7, {p})") < 1.005 * best


def test_silent_beats_the_best_known_sweep_and_needs_no_channel():
    sweep, game = solved_and_simulated("silent"), effcom.make("GuidedRobot-v0")
    # Each step finds the treasure in at most one of 63 cells.
    assert 32 < sweep < 45.7
    assert steps(effcom.team(game, "silent"))["mean"] == pytest.approx(sweep)
    assert effcom.evaluate(game, "silent", exact=True)["uses"]["mean"] == 0


def test_a_plan_is_called_proved_only_where_the_time_limit_plays_no_part():
    notes = [effcom.team(effcom.make("GuidedRobot-v0", max_steps=limit), "aware").note for limit in (200, 5)]
    assert notes == ["proved for this code", "best found"]


def test_separate_spends_an_average_power_almost_in_full():
    score = effcom.evaluate(effcom.make("GuidedRobot-v0", channel="awgn(1, 20, power=average)"), "separate", 100_000)
    assert 0.97 < score["energy"]["mean"] / score["uses"]["mean"] < 1


@pytest.mark.parametrize(
    "settings",
    [
        {"size": 2},
        {"size": 11, "slip": 0.1},
        {"size": 5, "channel": "bec(6, 0.4)"},
        {"size": 5, "channel": "bsc(2, 0.1)"},
        {"size": 5, "channel": "bsc(13, 0.3)"},
        {"size": 5, "channel": "bsc(7, 0.85)", "messages": "discrete"},
        {"size": 5, "channel": "typewriter(4, 0.3)"},
    ],
    ids=str,
)
def test_the_rungs_are_in_order_for_any_size_and_finite_channel(settings):
    ladder = [steps(team, **settings)["mean"] for team in ("separate", "aware", "tuned")]
    ladder += [solved_and_simulated("planned", **settings), steps("perfect", **settings)["mean"]]
    assert all(lower >= higher - 1e-9 for lower, higher in itertools.pairwise(ladder))
    assert ladder[0] > ladder[3]


def test_ties_in_decoding_are_split_the_same_way_when_solved_and_simulated():
    assert solved_and_simulated("separate", channel="bsc(14, 0.3)") > solved_and_simulated(
        "separate", channel="bec(6, 0.3)"
    )
    assert steps("separate", channel="dead(bsc(7, 0.1))")["mean"] == pytest.approx(steps("random")["mean"])


def test_teams_plan_for_a_delay():
    perfect, separate, aware = (steps(t, False, timing="simultaneous") for t in ("perfect", "separate", "aware"))
    # The first move is blind, and costs about a step.
    assert perfect["mean"] == pytest.approx(3.375, abs=0.1)
    assert perfect["high"] < aware["low"] < aware["high"] < separate["low"]


def test_separate_plays_on_channels_that_cannot_be_planned_for():
    assert steps("separate", False, channel="awgn(2, 40)")["mean"] == pytest.approx(2.375, abs=0.01)
    assert steps("separate", False, channel="gilbert_elliott(7, 0.1, 0.1)", feedback="ack")["mean"] == pytest.approx(
        2.91061, abs=0.02
    )


@pytest.mark.parametrize(
    ("team", "settings", "reason"),
    [
        ("aware", {"channel": "awgn(7)"}, "no 'aware' team: .* finitely many"),
        ("planned", {"timing": "simultaneous"}, "no 'planned' team: the search is for"),
        ("silent", {"size": 100}, "no 'silent' team: .* too large for memory"),
        ("perfect", {}, 'plays on channel="perfect"'),
    ],
)
def test_a_missing_rung_gives_its_reason(team, settings, reason):
    with pytest.raises(Unsupported, match=reason):
        effcom.team(effcom.make("GuidedRobot-v0", **settings), team)
