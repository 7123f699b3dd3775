"""`likelihoods` against densities written out by brute force."""

import itertools
import math

import jax
import numpy as np
import pytest
from gymnasium import spaces
from scipy import special, stats

from channel_cases import ONE_SENDER, as_complex
from effcom import Unsupported, channels

WORDS = np.array(list(itertools.product([0, 1], repeat=4)))
REALS = np.random.default_rng(0).uniform(-0.7, 0.7, (6, 8))
QPSK = as_complex(1 - 2 * WORDS) / math.sqrt(2)


def assert_matches(spec, output, words, expected, uses=None, tolerance=1e-3):
    channel = channels.parse(spec)
    uses = np.ones(channel.uses, bool) if uses is None else np.array(uses, bool)
    ours = np.asarray(jax.jit(lambda c, y: c.likelihoods(y, words, uses))(channel, np.array(output, np.float32)))
    np.testing.assert_allclose(ours - ours.mean(), expected - expected.mean(), atol=tolerance)


@pytest.mark.parametrize(
    ("spec", "output", "chances"),
    [
        ("bsc(4, (0, 0.4))", [0, 1, 1, 0], [[0.8, 0.2], [0.2, 0.8], [0.2, 0.8]]),
        ("cascade(z(4, 0.5), bsc(4, 0.1))", [0, 1, 1, 0], [[0.9, 0.5], [0.1, 0.5], [0.1, 0.5]]),
        ("delay(2, bsc(4, 0.2))", [0, 0, 1, 1, 1], [[0.8, 0.2], [0.8, 0.2], [0.2, 0.8]]),
        ("packet(0.5, bsc(4, 0.2))", [0, 0, 0, 0, 0], np.ones((3, 2))),
        ("dead(bsc(4, 0.2))", [0, 1, 1, 0], np.ones((3, 2))),
        ("poisson(4, 3, 0.5, ook)", [0, 2, 7, 1], stats.poisson.pmf([[0], [2], [7]], [0.5, 3.5])),
        ("awgn(4, 0, bpsk)", [0.3, -2, 1, 5], stats.norm.pdf([[0.3], [-2], [1]], [1, -1])),
        ("awgn(4, 0, bpsk, output=soft)", [0.6, -4, 2, 10], stats.norm.pdf([[0.3], [-2], [1]], [1, -1])),
        ("snr_trace([20], n=4, input=bpsk)", [0.3, -2, 1, 5, 0], stats.norm.pdf([[0.3], [-2], [1]], [1, -1])),
        (
            "cascade(bsc(4, 0.2), awgn(4, 0, bpsk))",
            [0.3, -2, 1, 5],
            stats.norm.pdf([[0.3], [-2], [1]], [1, -1]) @ [[0.8, 0.2], [0.2, 0.8]],
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bits_with_the_last_use_left_out(spec, output, chances):
    assert_matches(spec, output, WORDS, np.log(chances)[np.arange(3), WORDS[:, :3]].sum(1), uses=[1, 1, 1, 0])


def test_impossible_words_rank_last_but_stay_finite():
    likelihoods = jax.jit(lambda output: channels.bec(4, 0.5).likelihoods(output, WORDS, np.ones(4, bool)))
    logs = likelihoods(np.array([1, 0, 0, 0, 1, 1, 0, 0]))
    assert np.isfinite(logs).all()
    np.testing.assert_allclose(special.softmax(logs), (WORDS[:, :2] == [1, 0]).all(1) / 4, atol=1e-9)


def test_known_fades():
    output = np.random.default_rng(1).normal(size=12)
    received, fades = np.split(as_complex(output), [4])
    expected = -(abs(received - fades.repeat(2) * as_complex(REALS)) ** 2).sum(1) * 10**0.3
    assert_matches("rayleigh(4, 3, coherence=2)", output, REALS, expected)


@pytest.mark.parametrize(("coherence", "correlation", "k"), [(4, 0, 0), (2, 0.6, 2), (1, 0.9, 1)])
def test_unknown_fades_are_integrated_out(coherence, correlation, k):
    output, blocks = np.random.default_rng(1).normal(size=8), np.arange(4) // coherence
    scatter = correlation ** abs(blocks[:, None] - blocks) / (k + 1)
    expected = []
    for word in as_complex(REALS):
        covariance = scatter * np.outer(word, word.conj()) + np.eye(4) / 10
        error = as_complex(output) - math.sqrt(k / (k + 1)) * word
        expected.append(-(error.conj() @ np.linalg.solve(covariance, error)).real - np.linalg.slogdet(covariance)[1])
    spec = f"rician(4, 10, csi=none, coherence={coherence}, correlation={correlation}, k_factor={k})"
    assert_matches(spec, output, REALS, np.array(expected))


def test_a_relay_that_regroups_bits_is_sampled():
    output, flips = np.array([0.3, -0.8, 1.1, 0.2]), (WORDS[:, None] != WORDS).sum(2)
    relayed = np.exp(-(abs(as_complex(output) - QPSK) ** 2).sum(1))
    expected = np.log((0.25**flips * 0.75 ** (4 - flips)) @ relayed)
    assert_matches("cascade(bsc(4, 0.25), complex_awgn(2, 0, qpsk))", output, WORDS, expected, tolerance=0.15)


def test_a_relay_that_clips_is_sampled():
    output, words, noise = np.array([0.9, -0.2]), REALS[:, :2], stats.norm.ppf((np.arange(9999) + 0.5) / 9999)
    relayed = np.clip(words[..., None] + noise * 10**-0.3, -1, 1)
    expected = np.log(stats.norm.pdf(output[:, None], relayed, 10**-0.5).mean(2)).sum(1)
    assert_matches("cascade(awgn(2, 6), awgn(2, 10, power=peak))", output, words, expected, tolerance=0.1)


@pytest.mark.parametrize("spec", ONE_SENDER)
def test_the_sent_word_is_likelier_than_another(spec):
    channel = channels.parse(spec).bind(spaces.Discrete(3), "block")
    space = channel.input_space
    words = np.stack([np.zeros(space.shape), np.ones(space.shape)]).astype(space.dtype)
    outputs = channels.send_slots(channel, 0, np.broadcast_to(words[:, None], (2, 200, *space.shape))).output
    logs = jax.jit(jax.vmap(jax.vmap(lambda y: channel.likelihoods(y, words, np.ones(channel.uses, bool)))))(outputs)
    for_zeros, for_ones = np.diff(logs).mean((1, 2))
    assert for_zeros < 0 < for_ones


@pytest.mark.parametrize("spec", ["adder(4)", "cascade(gaussian_mac(4), awgn(4))"])
def test_added_signals_have_no_likelihood(spec):
    with pytest.raises(Unsupported, match="several senders"):
        channels.parse(spec).likelihoods(np.zeros(4), WORDS, np.ones(4, bool))
