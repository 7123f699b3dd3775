import jax
import numpy as np
import pytest
from scipy import stats
from scipy.spatial import distance

from effcom import channels
from effcom_agents.coding import codebooks, decoders


def block_errors(channel, trials=400_000):
    codebook = codebooks.best(channel, 16)
    decision, sent = decoders.maximum_likelihood(channel, codebook), np.arange(trials) % 16
    heard = channels.send(channel, 0, codebook[sent]).astype("float32")
    return np.asarray(jax.vmap(decision.pick)(heard, np.random.default_rng(0).random((trials, 1)))) != sent


def test_seven_bits_get_the_stated_hamming_code():
    rows = codebooks.best(channels.bsc(7), 16)[[8, 4, 2, 1]]
    assert ["".join(map(str, row)) for row in rows] == ["1000110", "0100101", "0010011", "0001111"]


@pytest.mark.parametrize(("p", "expected"), [(0.05, 0.044381), (0.1, 0.149694), (0.2, 0.423283)])
def test_hamming_block_error(p, expected):
    errors = block_errors(channels.bsc(7, p))
    assert stats.binomtest(int(errors.sum()), errors.size, expected).pvalue > 1e-4


@pytest.mark.parametrize(("snr_db", "expected"), [(0, 0.222), (2, 0.091), (4, 0.021)])
def test_soft_hamming_block_error_and_that_real_input_does_no_worse(snr_db, expected):
    assert block_errors(channels.awgn(7, snr_db, "bpsk")).mean() == pytest.approx(expected, abs=0.002)
    assert block_errors(channels.awgn(7, snr_db)).mean() < expected + 0.002


# The largest minimum distance of a binary linear code with 4 information bits; Griesmer's bound is tight here.
@pytest.mark.parametrize(("length", "least"), [(4, 1), (5, 2), (6, 2), (8, 4), (11, 5), (12, 6), (14, 7), (15, 8)])
def test_searched_codes_have_the_best_minimum_distance(length, least):
    assert codebooks.best(channels.bsc(length), 16)[1:].sum(1).min() == least


def test_long_words_decode_to_a_nearest_codeword():
    channel = channels.bsc(40, 0.3)
    codebook, heard = codebooks.best(channel, 16), np.random.default_rng(0).integers(2, size=(500, 40))
    _, chances = jax.vmap(decoders.maximum_likelihood(channel, codebook).outcomes)(heard.astype("float32"))
    distances = (heard[:, None] != codebook).sum(-1)
    nearest = distances == distances.min(1, keepdims=True)
    np.testing.assert_allclose(chances, nearest / nearest.sum(1, keepdims=True), rtol=1e-6)


@pytest.mark.parametrize("power", ["block", "peak", "average"])
@pytest.mark.parametrize("n", [1, 2, 3, 9])
def test_real_codewords_are_distinct_and_within_the_power(n, power):
    channel = channels.awgn(n, power=power)
    codebook = codebooks.best(channel, 16)
    assert len(np.unique(codebook, axis=0)) == 16
    powers = (codebook**2).mean(1)
    assert (powers.mean() if power == "average" else powers.max()) == pytest.approx(1, abs=1e-3)


def test_two_reals_get_nearly_the_best_packing_of_a_disc():
    # 16 equal discs fit in one of 4.6154 times their radius, so their centres are 2 / 3.6154 of its radius apart.
    assert distance.pdist(codebooks.best(channels.awgn(2), 16)).min() > 0.99 * 2**0.5 * 2 / 3.6154
