"""What the channel tests share."""

import numpy as np
from scipy import stats

from effcom import channels

# Every kind occurs, alone or inside another: each case costs several compilations.
ONE_SENDER = [
    "random_delay(queue=2, channel=cascade(qsc(n=2, q=3), cascade(dmc([[1, 0], [0, 1], [0.5, 0.5]], n=2), z(n=2))))",
    "packet(loss=(0.1, 0.3), channel=cascade(rician(csi=none), rayleigh(correlation=0.5)))",
    "loss_trace([0, 1, 0.5], channel=cascade(snr_trace([5, 9], n=2, csi=none), cascade(complex_awgn(), poisson(n=2))))",
]
SEVERAL_SENDERS = ["delay(channel=collision(perfect))", "adder(n=2)", "gaussian_mac(n=2)"]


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
