"""What the channel tests share."""

import numpy as np
from scipy import stats

from effcom import channels

# Every kind occurs, alone or inside another: each case costs several compilations.
ONE_SENDER = [
    "packet(loss=0.3, channel=z(n=4, p=(0.1, 0.3)))",
    "delay(slots=2, channel=cascade(qsc(n=3, q=3), dmc([[1, 0], [0.1, 0.9], [0.5, 0.5]], n=3)))",
    "random_delay(queue=2, channel=perfect)",
    "loss_trace([0, 1, 0.5], channel=poisson(n=2))",
    "cascade(rician(n=1, csi=none), rayleigh(n=1, correlation=0.5))",
    "cascade(snr_trace([1, 5, 9], n=2, csi=both, input=bpsk, output=hard), complex_awgn(1, input=qpsk))",
]
SEVERAL_SENDERS = ["delay(channel=collision(bsc(n=2)))", "adder(n=2)", "gaussian_mac(n=2)"]


def is_binomial(hits, chance):
    return stats.binomtest(int(np.sum(hits)), np.size(hits), chance).pvalue > 1e-4


def follows(values, law, *shape):
    """Whether continuous values have this SciPy law."""
    return stats.kstest(np.ravel(values), law, shape).pvalue > 1e-4


def bits(*shape):
    return np.random.default_rng(0).integers(2, size=shape, dtype=np.int8)


def heard(channel, messages, seed=0):
    return np.asarray(channels.send(channel, seed, messages))


def as_complex(reals):
    return np.ascontiguousarray(reals, float).view(complex)


def entropy(p):
    return stats.entropy([p, 1 - p], base=2)
