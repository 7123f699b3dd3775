"""Gray-labelled constellations of unit mean energy. PAM and QAM have the labels of 5G NR."""

import functools
import math
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols

REAL_INPUTS = ("real", "bpsk", "4pam", "8pam", "16pam")
COMPLEX_INPUTS = ("complex", "bpsk", "qpsk", "8psk", "16psk", "16qam", "64qam", "256qam", "1024qam")
ALL_INPUTS = tuple(dict.fromkeys(REAL_INPUTS + COMPLEX_INPUTS))


class Constellation(NamedTuple):
    """QAM is two copies of a PAM, one on each axis, which take a symbol's bits in turn."""

    points: np.ndarray  # f64[labels, 1 or 2]: one copy, in the order of the labels
    copies: int = 1

    @property
    def _label_space(self) -> spaces.Space:
        return spaces.MultiBinary(len(self.points).bit_length() - 1)

    @property
    def labels(self) -> np.ndarray:
        """[labels, bits of one copy]."""
        return symbols.words(self._label_space)

    @property
    def bits(self) -> int:
        """In one symbol."""
        return self.copies * symbols.width(self._label_space)

    @property
    def is_psk(self) -> bool:
        return bool(np.ptp(np.linalg.norm(self.points, axis=1)) < 1e-9)

    @property
    def neighbours(self) -> tuple[float, float]:
        """The least distance between points, and the mean number of points at that distance for each bit."""
        gaps = np.linalg.norm(self.points[:, None] - self.points, axis=2)
        least = gaps[gaps > 0].min()
        return float(least), float(np.isclose(gaps, least).sum() / self.labels.size)

    def modulate(self, bits: Array) -> Array:
        """From a message's bits to its reals."""
        if self.points.shape == (2, 1):
            level = np.float32(self.points[0, 0])
            return jnp.where(bits != 0, -level, level)
        by_copy = jnp.reshape(bits != 0, (-1, self.labels.shape[1], self.copies)).swapaxes(1, 2)
        return jnp.asarray(self.points, jnp.float32)[symbols.number(self._label_space, by_copy)].ravel()

    def _closeness(self, matched: Array, strength: Any) -> Array:
        """[uses, copies, labels]: minus half the squared distance to each faded point, up to a constant."""
        points = self.points.astype(np.float32)
        along = (matched.reshape(-1, self.copies, 1, points.shape[1]) * points).sum(-1)
        # Rounding would make equal energies differ, which matters once they are multiplied by a high SNR.
        energies = np.zeros(len(points), np.float32) if self.is_psk else (points**2).sum(1)
        return along - jnp.reshape(strength, (-1, 1, 1)) * energies / 2

    def llrs(self, matched: Array, strength: Any, variance: Any) -> Array:
        """log P(0) / P(1) for each bit, from conj(fade) * output, |fade|^2 and the noise on one real."""
        logs = (self._closeness(matched, strength) / variance)[:, None]
        zero, one = (
            jax.nn.logsumexp(logs + np.where(bit == self.labels.T, 0, -np.inf).astype(np.float32)[:, None], -1)
            for bit in (0, 1)
        )
        return (zero - one).ravel()

    def nearest(self, matched: Array, strength: Any) -> Array:
        """The bits of the nearest points."""
        return (
            symbols.word(self._label_space, self._closeness(matched, strength).argmax(-1)).swapaxes(1, 2).ravel() == 1
        )


@functools.cache
def constellation(name: str, dimensions: int) -> Constellation:
    size = {"bpsk": 2, "qpsk": 4}.get(name) or int(name[:-3])
    if name == "qpsk" or name.endswith("qam"):
        return Constellation(_pam(math.isqrt(size)) / math.sqrt(2), copies=2)
    if dimensions == 1:
        return Constellation(_pam(size))
    places = np.arange(size)
    angles = 2 * np.pi * np.argsort(places ^ places >> 1) / size
    return Constellation(np.stack([np.cos(angles), np.sin(angles)], 1).round(15))


def _pam(size: int) -> np.ndarray:
    """Each further bit, put in front, picks the side of zero on which the levels so far are mirrored."""
    levels = np.zeros(1)
    while len(levels) < size:
        levels = np.concatenate([len(levels) - levels, levels - len(levels)])
    return (levels / np.sqrt((levels**2).mean()))[:, None]
