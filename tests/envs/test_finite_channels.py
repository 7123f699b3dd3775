"""Channels over finite alphabets, photon counting, cascades and ranges."""

import math

import jax
import numpy as np
import pytest
from scipy import optimize, stats

from channel_cases import bits, entropy, follows, heard, is_binomial
from effcom import Unsupported, theory
from effcom.channels import awgn, bsc, cascade, delay, dmc, packet, poisson, qsc, send_slots, z
from effcom.channels.optical import poisson_counts


def best_binary_rate(matrix):
    def information(share):
        law = np.array([1 - share, share])
        return stats.entropy(law @ matrix, base=2) - law @ stats.entropy(matrix, base=2, axis=1)

    return -optimize.minimize_scalar(lambda share: -information(share), bounds=(0, 1)).fun


def test_z_loses_only_ones():
    sent = bits(50_000, 4)
    output = heard(z(4, 0.3), sent)
    assert not output[sent == 0].any()
    assert is_binomial(output[sent == 1] == 0, 0.3)


@pytest.mark.parametrize(
    ("channel", "matrix"),
    [
        (qsc(2, 3, 0.3), np.full((3, 3), 0.15) + 0.55 * np.eye(3)),
        (dmc(skewed := [[0.7, 0.299, 0.001], [0, 0.5, 0.5], [0, 1, 0]], 2), np.array(skewed)),
    ],
    ids=["qsc", "dmc"],
)
def test_letters_follow_their_rows(channel, matrix):
    sent = np.random.default_rng(0).integers(3, size=(100_000, 2))
    output = heard(channel, sent).reshape(-1, 2, 3)
    for (row, column), chance in np.ndenumerate(matrix):
        assert is_binomial(output[sent == row][:, column], chance)


@pytest.mark.parametrize("p", [0, 0.1, 0.5, 0.99, 1])
def test_closed_forms_agree_with_blahut_arimoto(p):
    assert z(1, p).capacity() == pytest.approx(best_binary_rate(np.array([[1, 0], [p, 1 - p]])), abs=1e-7)
    for channel in (z(1, p), qsc(1, 5, p), packet(0.2, bsc(1, p))):
        assert theory.capacity(channel.letters().matrix) == pytest.approx(channel.capacity(), abs=1e-6)


def test_blahut_arimoto_on_known_and_on_hard_matrices():
    assert dmc((np.eye(6) + np.roll(np.eye(6), 1, 1)) / 2).capacity() == pytest.approx(math.log2(3))
    assert dmc([[1, 0], [0.5, 0.5], [0, 1]]).capacity() == pytest.approx(1, abs=1e-6)
    assert dmc([[1, 0], [0.999, 0.001], [0, 1], [0.0001, 0.9999]]).capacity() == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("mean", [0, 0.01, 3, 20, 31.9, 32.1, 500, 1e6])
def test_photon_counts_are_the_poisson_quantiles(mean):
    uniform = np.concatenate([np.linspace(1e-4, 1 - 1e-4, 5000), [1e-7, 1 - 2**-24]]).astype(np.float32)
    counts = np.asarray(jax.jit(poisson_counts)(np.full_like(uniform, mean), uniform))
    assert (stats.poisson.sf(counts, mean) < uniform + 3e-5).all()
    assert (stats.poisson.sf(counts - 1, mean) > uniform - 3e-5).all()
    assert abs(counts[-1] - stats.poisson.ppf(2**-24, mean)) <= 2


def test_a_bright_pulse_is_not_lost_to_rounding():
    means = np.linspace(20, 32, 5002, dtype=np.float32)
    assert np.min(jax.jit(poisson_counts)(means, np.full_like(means, 1 - 2**-24))) > 0


def test_poisson_mean_is_photons_times_intensity_plus_dark():
    counts = heard(poisson(3, 4, 0.5), np.tile([0, 0.5, 7], (50_000, 1)))
    for column, mean in enumerate([0.5, 2.5, 4.5]):
        assert is_binomial(counts[:, column] <= 2, stats.poisson.cdf(2, mean))


def test_on_off_keying_capacity():
    assert poisson(1, 2, 0, "ook").capacity() == pytest.approx(z(1, math.exp(-2)).capacity(), abs=1e-6)
    matrix = stats.poisson.pmf(np.arange(60), [[1], [4]])
    assert poisson(1, 3, 1, "ook").capacity() == pytest.approx(best_binary_rate(matrix), abs=1e-6)
    with pytest.raises(Unsupported, match="ook"):
        poisson().capacity()


def test_two_noisy_hops_add_up():
    flips, sent = cascade(bsc(2, 0.1), bsc(2, 0.2)), bits(50_000, 2)
    assert is_binomial(heard(flips, sent) != sent, 0.26)
    assert flips.capacity() == pytest.approx(1 - entropy(0.26), abs=1e-6)
    noisy = cascade(awgn(2, 10), awgn(2, 0, power="average"))
    assert follows(heard(noisy, np.ones((20_000, 2))), stats.norm(1, math.sqrt(1.1)).cdf)
    assert noisy.capacity() == pytest.approx(math.log2(1 + 1 / 1.1) / 2)


def test_loss_and_delay_move_to_the_outside_of_a_cascade():
    assert cascade(bsc(2), packet(0.3)) == cascade(packet(0.3), bsc(2)) == packet(0.3, bsc(2))
    assert cascade(packet(0.3, bsc(2)), delay(2)) == delay(2, packet(0.3, bsc(2)))


def test_a_range_is_drawn_evenly_and_once_an_episode():
    channel = awgn(500, (0, 20))
    output = np.asarray(send_slots(channel, 0, np.zeros((300, 2, 500))).output)
    snrs_db = -10 * np.log10((output**2).mean(2))
    assert follows(snrs_db[:, 0], stats.uniform(0, 20).cdf)
    assert np.ptp(snrs_db, axis=1).max() < 1.6
    assert channel.nominal == awgn(500, 10)


def test_a_demapper_is_not_told_the_drawn_snr():
    ranged = awgn(1, (0, 20), "bpsk")
    sent = bits(100, 1)
    np.testing.assert_allclose(heard(ranged.replace(output="soft"), sent), 20 * heard(ranged, sent), atol=1e-4)
