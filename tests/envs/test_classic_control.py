"""The cart-pole and the pendulum against Gymnasium's own, and the drawings of all three plants."""

import gymnasium as gym
import jax
import numpy as np
import pytest
from scipy import stats

import effcom
from effcom.tasks.control import angles

CART, PENDULUM, LQG = "RemoteCartPole-v0", "RemotePendulum-v0", "RemoteLQG-v0"
OBEY = {CART: lambda heard: heard[:2].argmax(), PENDULUM: lambda heard: heard[:1], LQG: lambda heard: heard[:1]}


def remote(id, **settings):
    return gym.make(f"effcom/{id}", **{"channel": "perfect", "partner": {"agent": OBEY[id]}} | settings)


def gymnasium_state(seen):
    return np.array(seen if len(seen) == 4 else [np.arctan2(seen[1], seen[0]), seen[2]], float)


def side_by_side(ours, theirs, choose, seeds, resync):
    """Each step's observation and flags, having checked them against Gymnasium's."""
    for seed in seeds:
        seen, _ = ours.reset(seed=seed)
        theirs.reset(seed=seed)
        theirs.unwrapped.state, ended = gymnasium_state(seen), False
        while not ended:
            if resync:  # both plants are unstable, so over long episodes rounding alone would part them
                theirs.unwrapped.state = gymnasium_state(seen)
            action = choose(seen)
            seen, reward, terminated, truncated, _ = ours.step(action)
            expected, paid, *flags, _ = theirs.step(action)
            np.testing.assert_allclose([*seen, reward], [*expected, paid], rtol=2e-6, atol=3e-6 if resync else 1e-4)
            assert [terminated, truncated] == flags
            assert seen in ours.observation_space
            ended = terminated or truncated
            yield (*seen, terminated, truncated)


def test_the_cart_pole_is_gymnasiums_to_every_kind_of_ending():
    ours, theirs, random = remote(CART), gym.make("CartPole-v1"), np.random.default_rng(0)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
    falls = np.array(list(side_by_side(ours, theirs, lambda _: random.integers(2), range(20), resync=False)))
    assert set(np.sign(falls[falls[:, 4] == 1, 2])) == {-1, 1}
    for lean in (-0.05, 0, 0.05):  # a pole held at a lean drives the cart off that end of the track

        def hold(seen, lean=lean):
            return int(seen[2] + 0.3 * seen[3] + (lean == 0) * 0.05 * seen[1] > lean)

        steps = list(side_by_side(ours, theirs, hold, [0], resync=True))
        assert steps[-1][0] * np.sign(lean) > 2.4 if lean else len(steps) == 500


@pytest.mark.parametrize("g", [10.0, 3.7])
def test_the_pendulum_is_gymnasiums_at_every_angle_and_speed(g):
    ours, theirs, random = remote(PENDULUM, g=g), gym.make("Pendulum-v1", g=g), np.random.default_rng(0)
    assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)

    def pump(seen):
        return np.float32([np.sign(seen[2]) * random.uniform(-1, 4)])  # also past the torque's bounds

    steps = np.array(list(side_by_side(ours, theirs, pump, range(6), resync=True)))
    assert (len(steps), steps[:, 2].min(), steps[:, 2].max()) == (6 * 200, -8, 8)
    list(side_by_side(remote(PENDULUM, g=g, max_steps=15), gym.make("Pendulum-v1", 15, g=g), pump, range(6), False))


@pytest.mark.parametrize(("id", "reach"), [(CART, [0.05] * 4), (PENDULUM, [np.pi, 1])])
def test_starts_are_uniform_and_independent(id, reach):
    seen = np.asarray(effcom.rollout(effcom.make(id), "random", 0, 20_000, 1).observations["controller"][0])
    shares = gymnasium_state(seen.T).T / reach
    counts, _ = np.histogramdd(shares, 4, [(-1, 1)] * len(reach))
    assert counts.sum() == len(seen)
    assert stats.chisquare(counts.ravel()).pvalue > 1e-3
    assert stats.kstest(shares.ravel(), "uniform", (-1, 2)).pvalue > 1e-3


def test_the_series_match_sine_and_cosine():
    angle = np.linspace(-np.pi, np.pi, 100_001, dtype=np.float32)
    exact = np.sin(angle, dtype=float), np.cos(angle, dtype=float)
    np.testing.assert_allclose(jax.jit(angles.sin_cos)(angle), exact, rtol=0, atol=1e-6)


@pytest.mark.parametrize(
    ("id", "channel", "word", "lines"),
    [
        (CART, "bsc(n=2, p=1)", [1, 0], "step  1\nsent  10\nheard 01\nmove  1 (right)\n"),
        (PENDULUM, "perfect", [2.0], "step  1\nsent  +2.0\nheard +2.0\nmove  +2.00 N m\n"),
        (LQG, "packet(loss=1)", [1.5], "step  1\nsent  +1.5\nheard nothing\nmove  +0.00\n"),
    ],
)
def test_drawings_show_the_world_both_words_and_the_move(id, channel, word, lines):
    for mode in ("rgb_array", "ansi"):
        env = remote(id, channel=channel, render_mode=mode)
        env.reset(seed=1)
        other = env.render()
        env.reset(seed=0)
        first = env.render()
        seen, *_ = env.step(word)
        assert not np.array_equal(first, other)
        assert not np.array_equal(first, env.render())
        assert np.shape(first) == np.shape(env.render())
    assert env.render().endswith(lines)
    assert f"{seen[-1]:+.2f}" in env.render().removesuffix(lines)


@pytest.mark.parametrize(("id", "name"), [(CART, "max_steps"), (PENDULUM, "max_steps"), (PENDULUM, "g")])
def test_bad_settings(id, name):
    with pytest.raises(ValueError, match=f"{name} must be a"):
        effcom.make(id, **{name: -1})
