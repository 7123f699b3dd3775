import itertools
import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import effcom
from effcom import metrics
from sketches import SKETCHES

PAIRS = np.array(list(itertools.product(range(4), repeat=2)))
A, B = PAIRS.T
ROBOT = ("command", "controller", "agent")


def doubt(p):
    return stats.entropy([p, 1 - p], base=2)


def near(estimate, value):
    return abs(estimate["mean"] - value) <= 2 * (estimate["high"] - estimate["mean"]) + 1e-6


@pytest.mark.parametrize(
    ("message", "expected"),
    [((A, B), (1, 1, 0)), ((A, B + 4), (1, 1, 1)), ((A, (A + B) % 4), (0.166667, 0.5, 0.113455))],
)
def test_the_structure_of_three_languages(message, expected):
    measures = (metrics.topographic_similarity, metrics.posdis, metrics.bosdis)
    assert [measure(PAIRS, np.stack(message, 1)) for measure in measures] == pytest.approx(expected, abs=1e-6)


def test_a_constant_part_is_left_out_and_a_constant_language_has_no_structure():
    assert metrics.posdis(PAIRS, np.stack([A, B, 0 * A], 1)) == pytest.approx(1)
    for measure in (metrics.topographic_similarity, metrics.posdis, metrics.bosdis):
        assert math.isnan(measure(PAIRS, np.zeros((16, 2))))


def test_other_distances():
    turned = PAIRS @ np.array([[1, 1], [1, -1]])
    assert metrics.topographic_similarity(PAIRS, turned, "sqeuclidean", "sqeuclidean") == pytest.approx(1)


def test_information_of_known_laws():
    sent, flipped = np.array(list(itertools.product(range(2), [0] * 9 + [1]))).T
    assert metrics.entropy(flipped) == pytest.approx(doubt(0.1))
    assert metrics.mutual_information(sent, sent ^ flipped) == pytest.approx(1 - doubt(0.1))
    assert metrics.mutual_information(PAIRS, A) == pytest.approx(2)
    assert metrics.mutual_information(A, B) == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: metrics.entropy([]), "a row for each sample"),
        (lambda: metrics.entropy([0.5, 1]), "quantise"),
        (lambda: metrics.entropy([np.nan]), "NaN"),
        (lambda: metrics.mutual_information(A, B[1:]), r"\[16, 15\] rows"),
        (lambda: metrics.posdis(A, PAIRS), "two attributes"),
        (lambda: metrics.topographic_similarity(*np.zeros((2, 10**4))), "3 to 8,192 samples"),
        (lambda: metrics.return_lost(SKETCHES["parity"], "random", "mute"), "muted"),
        (lambda: metrics.cross_play(SKETCHES["parity"], ["random"], []), "some but not all"),
        (lambda: metrics.causal_influence(effcom.make("RemoteLQG-v0"), "random"), "moves"),
        (lambda: metrics.causal_influence(effcom.remote("CartPole-v1"), "random"), "outside JAX"),
        (lambda: metrics.return_lost(effcom.make("MarkovTracking-v0"), "always", "scrambled"), "cannot be replaced"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()


def coin(p=0.1, **settings):
    """A fresh fair bit in each of 8 slots, and 1 for guessing it."""
    rewards = np.eye(2)
    return effcom.remote((np.full((2, 2, 2), 0.5), rewards), f"bsc(1, {p})", start=[0.5, 0.5], max_steps=8, **settings)


def speaking(flip=0, listens=True):
    return {
        "controller": lambda seen: seen[1:2].astype(jnp.int8) ^ flip,
        "agent": lambda seen: seen[0].astype(jnp.int32) * listens ^ flip,
    }


@pytest.mark.parametrize("timing", ["turns", "simultaneous"])
def test_a_listener_that_obeys_is_moved_by_all_that_the_channel_carries(timing):
    game = coin(timing=timing)
    (exchange,) = metrics.exchanges(game, speaking())
    assert exchange.message_entropy() == pytest.approx(1, abs=0.001)
    assert exchange.instantaneous_coordination() == pytest.approx(1 - doubt(0.1), abs=0.015)
    influence = metrics.causal_influence(game, speaking(), replays=8192)[ROBOT]
    heeded = 1 if timing == "turns" else 7 / 8  # the last message of an episode comes too late
    assert influence["mean"] == pytest.approx(heeded * (1 - doubt(0.1)), abs=0.04)


def test_an_ignored_message_has_no_influence_even_where_it_predicts_the_move():
    game = coin(agent_sees="everything")
    team = speaking() | {"agent": lambda seen: seen[1].astype(jnp.int32)}
    (exchange,) = metrics.exchanges(game, team)
    assert exchange.instantaneous_coordination() == pytest.approx(1, abs=0.001)
    nothing = {"mean": 0, "low": 0, "high": 0}
    assert metrics.causal_influence(game, team)[ROBOT] == metrics.causal_influence(game, "random")[ROBOT] == nothing
    assert metrics.return_lost(game, team, "scrambled") == metrics.return_lost(game, team) == nothing


def test_silence_is_a_word():
    game = effcom.make("MarkovTracking-v0")
    (exchange,) = metrics.exchanges(game, "randomised(rate=0.25)", slots=256)
    assert exchange.message_entropy() == pytest.approx(doubt(0.25) + 0.25 * math.log2(game.task.size), abs=0.01)
    with pytest.raises(effcom.Unsupported, match="makes no move"):
        metrics.exchanges(coin(), speaking())[0].speaker_consistency()


def test_every_pair_of_a_broadcast_game_is_measured():
    game = SKETCHES["parity"]
    layouts = {agent: game.action_layout(agent) for agent in game.agents}

    def honest(agent):
        return lambda seen: layouts[agent].join(dict.fromkeys(layouts[agent].parts, seen[0]))

    found = metrics.exchanges(game, {agent: honest(agent) for agent in game.agents})
    assert {(one.sender, one.listener) for one in found} == set(itertools.permutations(game.agents, 2))
    assert [one.speaker_consistency() for one in found] == pytest.approx([1] * 6, abs=0.005)


@pytest.mark.parametrize("how", ["muted", "scrambled"])
def test_the_return_lost_is_what_the_channel_gave(how):
    assert near(metrics.return_lost(coin(), speaking(), how), 8 * (0.9 - 0.5))


def test_a_world_outside_jax_is_measured():
    game = effcom.remote("CartPole-v1", "bsc(1, 0)", max_steps=100)
    team = speaking() | {"controller": lambda x: (x[2:3] + 0.5 * x[3:] > 0).astype(jnp.int8)}
    (exchange,) = metrics.exchanges(game, team)
    assert exchange.instantaneous_coordination() == pytest.approx(exchange.message_entropy())
    assert metrics.return_lost(game, team, "scrambled", episodes=32)["low"] > 50


def test_cross_play_of_opposite_conventions():
    table = metrics.cross_play(coin(), [speaking(), speaking(flip=1), speaking(listens=False)])
    expected = [[7.2, 0.8, 4], [0.8, 7.2, 4], [7.2, 0.8, 4]]
    assert all(near(*pair) for rows in zip(table, expected, strict=True) for pair in zip(*rows, strict=True))
