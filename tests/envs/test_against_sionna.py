"""Parity with Sionna, which is only in the benchmark's environment."""

import numpy as np
import pytest
from scipy import stats

from channel_cases import as_complex, bits, heard
from effcom import channels

pytest.importorskip("sionna")
torch = pytest.importorskip("torch")
phy = pytest.importorskip("sionna.phy")

SNR_DB, NOISE = 6, 10**-0.6


@pytest.fixture(autouse=True)
def seeded():
    phy.config.seed = 0


def assert_same_law(ours, theirs):
    assert stats.ks_2samp(np.ravel(ours), np.ravel(theirs)).pvalue > 1e-4


@pytest.mark.parametrize(
    ("name", "kind"), [("bsc", "BinarySymmetricChannel"), ("z", "BinaryZChannel"), ("bec", "BinaryErasureChannel")]
)
def test_binary_channels(name, kind):
    sent = bits(100_000, 1)
    ours = heard(f"{name}(1, 0.2)", sent)
    if name == "bec":
        ours = np.where(ours[:, 1:], ours[:, :1], -1)
    theirs = getattr(phy.channel, kind)()(torch.tensor(sent, dtype=torch.float32), 0.2).numpy()
    for bit in (0, 1):
        assert_same_law(ours[sent == bit], theirs[sent == bit])


def test_complex_awgn():
    ours = as_complex(heard(channels.complex_awgn(1, SNR_DB), np.tile([0.6, 0.8], (100_000, 1))))
    theirs = phy.channel.AWGN()(torch.full((100_000,), 0.6 + 0.8j), NOISE).numpy()
    for part in (np.real, np.imag, np.abs):
        assert_same_law(part(ours), part(theirs))


def test_rayleigh():
    ours = as_complex(heard(channels.rayleigh(1, SNR_DB), np.tile([0.6, 0.8], (100_000, 1)))).T
    theirs = phy.channel.FlatFadingChannel(1, 1, return_channel=True)(torch.full((100_000, 1), 0.6 + 0.8j), NOISE)
    theirs = [part.numpy().ravel() for part in theirs]
    for statistic in (lambda y, h: abs(y), lambda y, h: h.real, lambda y, h: (y / h).real, lambda y, h: (y / h).imag):
        assert_same_law(statistic(*ours), statistic(*theirs))


@pytest.mark.parametrize(("name", "width"), [("qpsk", 2), ("16qam", 4), ("64qam", 6), ("256qam", 8)])
def test_qam_points_and_llrs(name, width):
    channel, sent = channels.complex_awgn(1, SNR_DB, name), bits(2000, width)
    points = phy.mapping.Mapper("qam", width)(torch.tensor(sent, dtype=torch.float32)).numpy()
    np.testing.assert_allclose(as_complex(heard(channel.replace(snr_db=120), sent)), points, atol=1e-5)
    raw = torch.tensor(as_complex(heard(channel, sent)), dtype=torch.complex64)
    llrs = phy.mapping.Demapper("app", "qam", width)(raw, torch.tensor(NOISE)).numpy()
    # Sionna's LLR is log P(1) / P(0).
    np.testing.assert_allclose(heard(channel.replace(output="soft"), sent), -llrs, atol=1e-3)
