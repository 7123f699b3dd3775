import itertools
import math

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats

from channel_cases import bits, entropy, is_binomial
from effcom import Unsupported, channels
from effcom.channels import awgn, bec, bsc, gilbert_elliott, send

KEY = jax.random.key(0)


@pytest.mark.parametrize("p", [0, 1e-5, 0.1, 0.5, 1])
def test_bsc_flips_bits_independently(p):
    sent = bits(300, 1000, 7)
    heard = np.asarray(send(bsc(7, p), KEY, sent))
    assert (heard.shape, heard.dtype) == (sent.shape, sent.dtype)
    assert is_binomial(heard != sent, p)
    assert is_binomial((heard == sent).all(-1), (1 - p) ** 7)


def test_bec_erases_but_never_flips():
    sent = bits(50_000, 4)
    heard, arrived = np.split(np.asarray(send(bec(4, 0.3), KEY, sent)), 2, axis=-1)
    assert is_binomial(arrived == 0, 0.3)
    np.testing.assert_array_equal(heard, sent * arrived)


@pytest.mark.parametrize("snr_db", [-20, 0, 13])
def test_awgn_noise_power_is_per_real_dimension(snr_db):
    added = np.asarray(send(awgn(4, snr_db), KEY, np.ones((100_000, 4)))) - 1
    assert stats.kstest(added.ravel() * 10 ** (snr_db / 20), "norm").pvalue > 1e-3


def test_uncoded_bpsk_at_0_db_eb_n0():
    sent = bits(1_000_000, 1)
    heard = np.asarray(send(awgn(1, channels.snr_db_from_ebn0(0, 1), "bpsk"), KEY, sent))
    assert is_binomial((heard < 0) != sent, 0.0786496)


@pytest.mark.parametrize(
    ("power", "expected"),
    [
        (None, [[0.6 * 2**0.5, 0.8 * 2**0.5], [0.3, -0.4]]),
        ("peak", [[1, 1], [0.3, -0.4]]),
        ("average", [[3, 4], [0.3, -0.4]]),
    ],
)
def test_power_is_enforced_for_each_message_alone(power, expected):
    channel, sent = awgn(2, 120, power=power), np.array([[3, 4], [0.3, -0.4]])
    np.testing.assert_allclose(send(channel, KEY, sent), expected, atol=1e-4)
    np.testing.assert_allclose(jax.vmap(channel.modulate)(sent), expected, atol=1e-6)
    np.testing.assert_allclose(jax.vmap(channel.energy)(sent), np.square(expected).sum(1), rtol=1e-5)


@pytest.mark.parametrize("n", [3, 20_000])
def test_block_power_holds_for_huge_amplitudes_and_long_words(n):
    sent = np.zeros((2, n), np.float32)
    sent[:, 0] = 1e4, 1e14
    np.testing.assert_allclose(send(awgn(n, 120), KEY, sent)[:, 0], math.sqrt(n), rtol=1e-4)


@pytest.mark.parametrize("snr_db", [-50, 100])
@pytest.mark.parametrize("level", [0.0, 0.5, 3.0])
def test_gradients_are_finite_and_match_plain_arithmetic(snr_db, level):
    message, weights = level * jnp.array([[1.0, -0.5, 0.2]]), jnp.array([1.0, 2.0, 3.0])
    ours = jax.grad(lambda x, snr: send(awgn(3, snr), KEY, x)[0] @ weights, (0, 1))(message, float(snr_db))
    plain = jax.grad(lambda x: x[0] / jnp.sqrt(jnp.maximum(jnp.mean(x**2), 1)) @ weights)(message)
    np.testing.assert_allclose(ours[0], plain, atol=1e-5)
    assert np.isfinite(ours[1])


def test_gilbert_elliott_bursts_follow_the_markov_chain():
    flips = np.asarray(send(gilbert_elliott(12, 0.02, 0.4, 0.1, 0.3), KEY, np.zeros((200_000, 12), int)))
    law, chain, flip = np.array([0.75, 0.25]), np.array([[0.9, 0.1], [0.3, 0.7]]), np.array([0.02, 0.4])
    assert is_binomial(flips[:, 0], law @ flip)
    for lag in (1, 4, 11):
        assert is_binomial(flips[:, 0] & flips[:, lag], (law * flip) @ np.linalg.matrix_power(chain, lag) @ flip)


def test_capacities_against_closed_forms():
    assert [bsc(3, p).capacity() for p in (0, 0.11, 0.5, 1)] == pytest.approx([1, 1 - entropy(0.11), 0, 1])
    assert bec(3, 0.25).capacity() == 0.75
    assert awgn(2, 10 * math.log10(15)).capacity() == pytest.approx(2)
    assert bsc().dead().capacity() == 0
    assert gilbert_elliott(1, 0.1, 0.1).capacity() == pytest.approx(1 - entropy(0.1))
    assert gilbert_elliott(1, 0, 0.5, 0.3, 0.7).capacity() == pytest.approx(1 - entropy(0.15), abs=1e-6)
    assert gilbert_elliott(1, 0, 1, 0.1, 0.3).capacity() == pytest.approx(
        1 - 0.75 * entropy(0.1) - 0.25 * entropy(0.3), abs=1e-6
    )
    assert gilbert_elliott(1, 0.1, 0.3, 1, 1).capacity() == pytest.approx(
        1 - (entropy(0.1) + entropy(0.3)) / 2, abs=1e-5
    )
    with pytest.raises(Unsupported, match="no closed form"):
        awgn(power="peak").capacity()


@pytest.mark.parametrize("snr_db", [-10, 0.187, 8])
def test_bpsk_capacity_against_the_output_entropy(snr_db):
    noise = stats.norm(scale=10 ** (-snr_db / 20))

    def surprise(y):
        density = (noise.pdf(y - 1) + noise.pdf(y + 1)) / 2
        return -density * math.log(density)

    reach = 1 + 10 * noise.std()
    nats = integrate.quad(surprise, -reach, reach)[0] - noise.entropy()
    assert awgn(1, snr_db, "bpsk").capacity() == pytest.approx(nats / math.log(2), abs=1e-7)


def test_gilbert_elliott_capacity_lies_between_the_block_entropy_bounds():
    chain, flip, law = np.array([[0.95, 0.05], [0.2, 0.8]]), np.array([0.01, 0.3]), np.array([0.8, 0.2])

    def next_flip_entropy(paths):
        for _ in range(18):
            paths = np.vstack([paths * flip, paths * (1 - flip)]) @ chain
        chance = paths @ flip / paths.sum(1)
        return paths.sum(1) @ stats.entropy([chance, 1 - chance], base=2)

    low, high = 1 - next_flip_entropy(law[None]), 1 - next_flip_entropy(np.diag(law))
    assert high - low < 1e-4
    assert low - 1e-6 < gilbert_elliott().capacity() < high + 1e-6


def test_a_sweep_is_one_trace_and_can_be_a_vmap():
    traces, sent = [], jnp.zeros((20_000, 2), jnp.int8)

    @jax.jit
    def rate(channel):
        traces.append(1)
        return send(channel, KEY, sent).mean()

    looped = [rate(bsc(2, p)) for p in (0.1, 1, np.float32(0.25), jnp.array(0.5))]
    assert len(traces) == 1
    np.testing.assert_allclose(jax.vmap(lambda p: rate(bsc(2, p)))(jnp.array([0.1, 1, 0.25, 0.5])), looped)


def test_every_kind_of_key_gives_its_own_noise():
    keys = [
        7,
        7 + 2**32,
        jax.random.key(1),
        jax.random.PRNGKey(2),
        jax.random.key(3, impl="rbg"),
        jnp.int32(4),
    ]
    heard = [np.asarray(send(awgn(), key, [[0.0]])) for key in keys]
    assert all(a != b for a, b in itertools.combinations(heard, 2))


def test_no_messages_give_no_output():
    assert send(bsc(7), KEY, np.zeros((0, 7), int)).shape == (0, 7)


@pytest.mark.parametrize(
    ("channel", "messages", "complaint"),
    [
        (bsc(3), [0, 1], r"ends in \(3,\)"),
        (bsc(2), [0, 2], "from 0 to 1"),
        (bsc(2), [0, 0.5], "whole numbers"),
        (bec(2), [0, np.nan], "whole numbers"),
        (awgn(2), [0, np.nan], "finite"),
        (awgn(1), [1j], "real numbers"),
    ],
)
def test_bad_messages(channel, messages, complaint):
    with pytest.raises(ValueError, match=complaint):
        send(channel, KEY, messages)


@pytest.mark.parametrize("text", ["bsc(n=7, p=0.1)", " bsc( 7,.1 ) ", "bsc(p=1e-1, n=7.0,)", "bsc (n = 7,\n p = +0.1)"])
def test_spellings_of_one_channel(text):
    assert channels.parse(text) == bsc(n=7, p=0.1)
    assert repr(channels.parse(text)) == "bsc(n=7, p=0.1)"


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        ("bsc(n=7, p=1.5)", "p must be a number from 0 to 1, got 1.5"),
        ("bsc(n=0)", "n must be a whole number from 1 to"),
        ("bsc(n=2.5)", "n must be a whole number"),
        ("bsc(n=true)", "n must be a whole number"),
        ("bsc(p=nan)", "p must be a number"),
        ("bsc(p=1e-12)", "too close to 0"),
        ("bsc(n=7, p=0,1)", "cannot read"),
        ("bsc(p=0.1, p=0.2)", "named once"),
        ("bcs(n=7)", "Did you mean 'b"),
        ("awgn(snr=3)", "Did you mean 'snr_db'"),
        ("awgn(input=qam)", "Valid: real, bpsk"),
        ("gilbert_elliott(to_bad=0, to_good=0)", "cannot both be 0"),
        ("bsc(n=__import__('os').getpid())", "not expressions"),
        ("bsc(n=9**9**9)", "not expressions"),
        ("bsc(" + "[" * 5000 + "]" * 5000 + ")", "cannot read"),
        ("dead(3)", "takes a channel"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_specs(text, complaint):
    with pytest.raises((ValueError, TypeError), match=complaint):
        channels.parse(text)


PIECES = [
    "bsc",
    "awgn",
    "dead",
    "(",
    ")",
    "n=",
    "p=",
    "7",
    "0.1",
    ",",
    "-",
    "[",
    "]",
    "'",
    "*",
    "\0",
    "1e999",
    "none",
]


@given(st.lists(st.sampled_from(PIECES), max_size=10).map("".join))
def test_any_text_gives_a_channel_or_a_plain_error(text):
    try:
        channel = channels.parse(text)
    except ValueError, TypeError:
        return
    assert channels.parse(repr(channel)) == channel
