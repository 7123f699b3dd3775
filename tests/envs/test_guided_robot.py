import itertools

import gymnasium as gym
import numpy as np
import pytest
from scipy import stats

import effcom
from effcom.evaluation.tables import tabulate

UNITS = [(1, 0), (1, 1), (0, 1), (-1, 1), (-1, 0), (-1, -1), (0, -1), (1, -1)]


def test_the_table_matches_the_rules_written_out():
    size, slip = 4, 0.3
    table = tabulate(effcom.make("GuidedRobot-v0", size=size, slip=slip).task)
    going_on, reward = np.zeros((size**4, 16, size**4)), np.zeros((size**4, 16))
    for state, (y, x, goal_y, goal_x) in enumerate(itertools.product(range(size), repeat=4)):
        for move, (dx, dy) in enumerate(UNITS + [(2 * a, 2 * b) for a, b in UNITS]):
            for (ex, ey), chance in [((0, 0), 1 - slip)] + [(unit, slip / 8) for unit in UNITS]:
                to = (x + dx + ex, y + dy + ey)
                to = to if all(0 <= value < size for value in to) else (x, y)
                reward[state, move] += chance * (10 if to == (goal_x, goal_y) else -1)
                if to != (goal_x, goal_y):
                    going_on[state, move, np.ravel_multi_index((to[1], to[0], goal_y, goal_x), (size,) * 4)] += chance
    np.testing.assert_allclose(table.going_on.toarray().reshape(going_on.shape), going_on, atol=1e-12)
    np.testing.assert_allclose(table.reward, reward)


def test_episodes_start_uniformly_on_distinct_cells():
    seen = np.asarray(
        effcom.rollout(effcom.make("GuidedRobot-v0", size=3), "random", 0, 72_000, 1).observations["controller"][0]
    )
    _, counts = np.unique(seen, axis=0, return_counts=True)
    assert len(counts) == 9 * 8
    assert np.abs(seen[:, 4:]).sum(1).all()
    assert stats.chisquare(counts).pvalue > 1e-3
    np.testing.assert_allclose(seen[:, 4:], seen[:, 2:4] - seen[:, :2], atol=1e-6)


def test_a_random_walk_without_a_limit():
    score = effcom.evaluate(effcom.make("GuidedRobot-v0", max_steps=10**9), "random", exact=True)
    assert score["metrics"]["steps"]["mean"] == pytest.approx(111.4, abs=0.05)


def test_one_unnoticed_slot_of_delay_ruins_the_best_moves():
    moves = effcom.team(effcom.make("GuidedRobot-v0", channel="perfect"), "perfect")
    late = effcom.make("GuidedRobot-v0", channel="perfect", timing="simultaneous")
    team = {"controller": moves["controller"], "agent": lambda seen: seen[:16].argmax()}
    exact, sampled = (effcom.evaluate(late, team, 20_000, exact=e)["metrics"]["steps"] for e in (True, False))
    assert exact["mean"] > 40
    assert abs(sampled["mean"] - exact["mean"]) < sampled["high"] - sampled["low"]


def test_text_shows_the_grid_both_words_and_the_move():
    env = gym.make("effcom/GuidedRobot-v0", channel="bsc(n=7, p=1)", size=4, render_mode="ansi")
    env.reset(seed=0)
    seen, *_ = env.step([0, 0, 1, 0, 0, 1, 1])
    *grid, step, sent, heard, move = env.render().splitlines()
    assert (step, sent, heard, move) == ("step  1", "sent  0010011", "heard 1101100", "move  2 (1 north)")
    x, y, goal_x, goal_y = np.rint(seen[:4] * 3).astype(int)
    assert (grid[3 - y].split()[x], grid[3 - goal_y].split()[goal_x]) == ("S", "T")


@pytest.mark.parametrize(
    ("channel", "word", "lines"),
    [
        ("bec(n=4, p=1)", [1, 0, 1, 1], "sent  1011\nheard ????"),
        ("perfect", 12, "sent  12\nheard 12\nmove  12 (2 west)"),
        ("awgn(n=2, snr_db=100)", [0.5, -1], "sent  +0.5 -1.0\nheard +0.5 -1.0"),
    ],
)
def test_words_are_drawn_for_every_kind_of_channel(channel, word, lines):
    frames = {}
    for mode in ("ansi", "rgb_array"):
        env = gym.make("effcom/GuidedRobot-v0", channel=channel, render_mode=mode)
        env.reset(seed=0)
        first = env.render()
        env.step(word)
        frames[mode] = env.render()
        assert not np.array_equal(first, frames[mode])
    assert lines in frames["ansi"]
    assert (frames["rgb_array"].dtype, frames["rgb_array"].shape) == (np.uint8, first.shape)


def test_the_window_shows_the_picture():
    pygame = pytest.importorskip("pygame")
    window, picture = (gym.make("effcom/GuidedRobot-v0", render_mode=mode) for mode in ("human", "rgb_array"))
    for env in (window, picture):
        env.reset(seed=0)
        env.step(np.ones(7))
    np.testing.assert_array_equal(
        pygame.surfarray.array3d(pygame.display.get_surface()).swapaxes(0, 1), picture.render()
    )
    window.close()
    assert not pygame.display.get_init()


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ({"size": 10**6}, "size must be a whole number from 2 to 128, got 1000000"),
        ({"size": 1}, "from 2 to 128"),
        ({"slip": -0.1}, "slip must be a number from 0 to 1"),
        ({"max_steps": 0}, "max_steps must be a whole number from 1"),
        ({"sise": 4}, "unknown setting 'sise'. Did you mean 'size'"),
        ({"chanel": "bsc"}, "Did you mean 'channel'"),
        ({"channel": 0.1}, "a channel is a Channel or a string"),
    ],
)
def test_bad_settings(settings, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        effcom.make("GuidedRobot-v0", **settings)
