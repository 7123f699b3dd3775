import math

import jax
import numpy as np
import pytest
from scipy import special, stats

from channel_cases import as_complex, bits, entropy, follows, heard, is_binomial
from effcom import Unsupported, channels, symbols
from effcom.channels import complex_awgn
from effcom.channels.modulation import COMPLEX_INPUTS, REAL_INPUTS


def labels_and_points(channel):
    labels = symbols.words(channel.input_space)
    return labels, np.asarray(jax.jit(jax.vmap(channel.modulate))(labels), float)


def test_complex_noise_is_split_between_the_axes():
    output = heard(complex_awgn(2, 3), np.zeros((20_000, 4)))
    assert follows(abs(as_complex(output)) ** 2, stats.expon(scale=10**-0.3).cdf)
    assert complex_awgn(2, 10 * math.log10(15)).capacity() == pytest.approx(4)


@pytest.mark.parametrize(("power", "expected"), [("peak", [0.6, 0.8, 0, 0]), ("block", [0.72**0.5, 1.28**0.5, 0, 0])])
def test_complex_power_is_for_each_symbol(power, expected):
    np.testing.assert_allclose(complex_awgn(2, power=power).modulate(np.array([3, 4, 0, 0])), expected, atol=1e-6)


@pytest.mark.parametrize(
    "channel",
    [*(channels.awgn(input=name) for name in REAL_INPUTS[1:]), *(complex_awgn(input=n) for n in COMPLEX_INPUTS[1:])],
    ids=repr,
)
def test_constellations_have_unit_energy_and_gray_labels(channel):
    labels, points = labels_and_points(channel)
    assert (points**2).sum(1).mean() == pytest.approx(1)
    gaps = np.linalg.norm(points[:, None] - points, axis=2) + 9 * np.eye(len(points))
    first, second = np.nonzero(gaps < 1.001 * gaps.min())
    assert ((labels[first] != labels[second]).sum(1) == 1).all()


@pytest.mark.parametrize("name", ["8psk", "16qam"])
def test_soft_and_hard_output_against_brute_force(name):
    channel = complex_awgn(1, 4, name)
    labels, points = labels_and_points(channel)
    sent = bits(200, labels.shape[1])
    logs = -((heard(channel, sent)[:, None] - points) ** 2).sum(2) * 10**0.4
    zero, one = (special.logsumexp(logs[..., None], 1, b=labels == bit) for bit in (0, 1))
    np.testing.assert_allclose(heard(channel.replace(output="soft"), sent), zero - one, atol=1e-4)
    np.testing.assert_array_equal(heard(channel.replace(output="hard"), sent), labels[logs.argmax(1)])


def test_16qam_symbol_error_rate():
    sent = bits(100_000, 4)
    wrong = heard(complex_awgn(1, 12, "16qam", output="hard"), sent) != sent
    assert is_binomial(wrong.any(1), 1 - (1 - 1.5 * stats.norm.sf(math.sqrt(10**1.2 / 5))) ** 2)


@pytest.mark.parametrize("name", ["8psk", "16qam"])
def test_mutual_information_against_sampling(name):
    channel, rng = complex_awgn(1, 6, name), np.random.default_rng(0)
    _, points = labels_and_points(channel)
    sent = np.arange(160_000) % len(points)
    output = points[sent] + rng.normal(0, math.sqrt(10**-0.6 / 2), (len(sent), 2))
    logs = special.log_softmax(-((output[:, None] - points) ** 2).sum(2) * 10**0.6, axis=1)
    soft = math.log2(len(points)) + logs[np.arange(len(sent)), sent].mean() / math.log(2)
    joint = stats.contingency.crosstab(sent, logs.argmax(1)).count
    hard = stats.entropy(joint.sum(0), base=2) - stats.entropy(joint, base=2, axis=1).mean()
    assert channel.mutual_information() == pytest.approx(soft, abs=0.01)
    assert channel.replace(output="hard").mutual_information() == pytest.approx(hard, abs=0.01)


def test_capacity_is_claimed_only_where_even_inputs_reach_it():
    assert complex_awgn(1, 3, "qpsk").capacity() == pytest.approx(2 * channels.awgn(1, 3, "bpsk").capacity())
    flip = stats.norm.sf(math.sqrt(2))
    assert complex_awgn(1, 0, "bpsk", output="hard").capacity() == pytest.approx(1 - entropy(flip))
    with pytest.raises(Unsupported, match="mutual_information"):
        complex_awgn(input="16qam").capacity()
