"""Channels alone. Each library gets its input in its own array type, made beforehand."""

import itertools

import jax
import numpy as np

from effcom import channels, symbols
from effcom_baselines.bench.timing import Contender

BITS, REALS = 2**22, 2**23
FLIP, SNR_DB = 0.1, 10.0
_NOISE_POWER = 10 ** (-SNR_DB / 10)


def _bits() -> np.ndarray:
    return np.random.default_rng(0).integers(2, size=BITS, dtype=np.int8)


def _reals() -> np.ndarray:
    return np.random.default_rng(0).standard_normal(REALS, np.float32)


def _ours(channel: channels.Channel, values: np.ndarray) -> Contender:
    messages, seeds = jax.device_put(values.reshape(-1, symbols.width(channel.input_space))), itertools.count()
    return Contender(lambda: channels.send(channel, next(seeds), messages).block_until_ready(), values.size)


def our_bsc(n: int) -> Contender:
    return _ours(channels.bsc(n, FLIP), _bits()[: BITS // n * n])


def our_awgn(n: int) -> Contender:
    return _ours(channels.awgn(n, SNR_DB), _reals()[: REALS // n * n])


def our_rayleigh(n: int, coherence: int) -> Contender:
    return _ours(channels.rayleigh(n, SNR_DB, coherence=coherence), _reals()[: REALS // (2 * n) * 2 * n])


def komm_bsc() -> Contender:
    import komm

    channel, bits = komm.BinarySymmetricChannel(FLIP), _bits()
    return Contender(lambda: channel.transmit(bits), BITS)


def komm_awgn() -> Contender:
    import komm

    channel, reals = komm.GaussianChannel(_NOISE_POWER), _reals()
    return Contender(lambda: channel.transmit(reals), REALS)


def sionna_bsc() -> Contender:
    import torch
    from sionna.phy.channel import BinarySymmetricChannel

    channel, bits = BinarySymmetricChannel(), torch.tensor(_bits(), dtype=torch.float32)
    return Contender(lambda: channel(bits, FLIP), BITS)


def sionna_awgn() -> Contender:
    import torch
    from sionna.phy.channel import AWGN

    channel, sent = AWGN(), torch.tensor(_reals().view(np.complex64))
    return Contender(lambda: channel(sent, 2 * _NOISE_POWER), REALS)


def sionna_rayleigh(coherence: int) -> Contender:
    """From its parts, since `FlatFadingChannel` is slower: it takes a matrix product for each symbol."""
    import torch
    from sionna.phy.channel import AWGN, GenerateFlatFadingChannel

    noise, draw = AWGN(), GenerateFlatFadingChannel(1, 1)
    sent = torch.tensor(_reals().view(np.complex64)).reshape(-1, coherence)

    def call() -> tuple[torch.Tensor, torch.Tensor]:
        fades = draw(len(sent))[:, 0]
        return noise(fades * sent, _NOISE_POWER), fades

    return Contender(call, REALS)
