import math

import jax
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from channel_cases import as_complex, bits, entropy, follows, heard, is_binomial
from effcom import Unsupported
from effcom.channels import awgn, rayleigh, rician, send_slots, sending


def fades_by_slot(channel, episodes, slots):
    output = send_slots(channel, 0, np.zeros((episodes, slots, channel.reals))).output
    return as_complex(output[..., channel.reals :])


def test_output_is_the_shown_fade_times_the_symbol_plus_noise():
    sent = np.random.default_rng(0).uniform(-0.7, 0.7, (10_000, 8))
    output, fades = np.split(as_complex(heard(rayleigh(4, 7, coherence=2), sent)), [4], axis=1)
    assert follows(abs(fades) ** 2, "expon")
    assert follows(np.angle(fades), stats.uniform(-math.pi, 2 * math.pi).cdf)
    assert follows(abs(output - fades.repeat(2, 1) * as_complex(sent)) ** 2 * 10**0.7, "expon")


def test_rician_fades_have_a_direct_path_and_unit_power():
    fades = as_complex(heard(rician(k_factor=4), np.zeros((20_000, 2))))[:, 1]
    assert follows(abs(fades), stats.rice(math.sqrt(8), scale=math.sqrt(0.1)).cdf)
    assert fades.mean() == pytest.approx(math.sqrt(0.8), abs=0.01)


@pytest.mark.parametrize("correlation", [0, 0.8, 1])
def test_correlation_decays_geometrically_within_and_across_slots(correlation):
    fades = fades_by_slot(rayleigh(5, coherence=1, correlation=correlation), 20_000, 2).reshape(-1, 10)
    lags = abs(np.arange(10)[:, None] - np.arange(10))
    np.testing.assert_allclose(fades.T @ fades.conj() / len(fades), correlation**lags, atol=0.03)


def test_a_fade_can_last_several_slots():
    fades = fades_by_slot(rayleigh(2, coherence=6), 1, 8).ravel()
    assert np.flatnonzero(np.diff(fades)).tolist() == [2, 5]


@pytest.mark.parametrize(
    ("csi", "fields", "told"),
    [("none", ["heard"], []), ("receiver", ["heard", "fade"], []), ("both", ["heard", "fade"], ["next_fade"])],
)
def test_who_is_shown_the_fade(csi, fields, told):
    channel = rayleigh(csi=csi)
    assert (list(channel.fields), list(channel.sender_fields)) == (fields, told)


def test_coherent_bpsk_error_rate_and_hard_capacity():
    channel, sent = rayleigh(1, 10, "bpsk", output="hard"), bits(200_000, 1)
    flip = (1 - math.sqrt(10 / 11)) / 2
    assert is_binomial(heard(channel, sent) != sent, flip)
    assert channel.capacity() == pytest.approx(1 - entropy(flip), abs=1e-6)
    one_flip = jax.jit(lambda y: channel.likelihoods(y, np.array([[0], [1]]), np.ones(1, bool)))(np.zeros(1))
    assert np.diff(one_flip)[0] == pytest.approx(special.logit(flip), abs=1e-3)


@pytest.mark.parametrize("snr_db", [-10, 0, 25])
def test_ergodic_capacities(snr_db):
    snr = 10 ** (snr_db / 10)
    assert rayleigh(1, snr_db).capacity() == pytest.approx(math.exp(1 / snr) * special.exp1(1 / snr) / math.log(2))
    cutoff = optimize.brentq(lambda g: math.exp(-g) / g - special.exp1(g) - snr, 1e-9, 9)
    filled = rayleigh(1, snr_db, power="average", csi="both").capacity()
    assert filled == pytest.approx(special.exp1(cutoff) / math.log(2), rel=1e-4)
    amplitude = stats.rice(math.sqrt(6), scale=math.sqrt(1 / 8))
    expected = integrate.quad(lambda a: amplitude.pdf(a) * math.log2(1 + snr * a * a), 0, 5)[0]
    assert rician(1, snr_db, k_factor=3).capacity() == pytest.approx(expected, rel=1e-5)


def test_qpsk_capacity_is_the_mean_over_the_fades():
    expected = integrate.quad(lambda g: math.exp(-g) * 2 * awgn(1, 5 + 10 * math.log10(g), "bpsk").capacity(), 0, 25)
    assert rayleigh(1, 5, "qpsk").capacity() == pytest.approx(expected[0], abs=1e-5)


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"csi": "none"}, "does not know the fades"),
        ({"correlation": 1}, "whole episode"),
        ({"n": 2, "input": "bpsk", "output": "hard"}, "hard decisions hide"),
        ({"n": 2, "coherence": 1, "csi": "both"}, "move power"),
    ],
)
def test_unknown_capacities_give_the_reason(settings, reason):
    with pytest.raises(Unsupported, match=reason):
        rayleigh(**settings).capacity()


def test_a_large_batch_is_sent_in_chunks_that_change_nothing(monkeypatch):
    channel, sent = rayleigh(3), np.random.default_rng(0).normal(size=(103, 6))
    whole = heard(channel, sent)
    monkeypatch.setattr(sending, "_CHUNK", 64)
    chunked = jax.jit(lambda messages: sending._send.__wrapped__(channel, np.zeros(2, np.uint32), messages))(sent)
    np.testing.assert_allclose(chunked, whole, atol=1e-5)
