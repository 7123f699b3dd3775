"""Bits per use under Gaussian noise, for a receiver that knows the SNR. In NumPy."""

import math
from typing import NamedTuple

import numpy as np

from effcom.channels.modulation import Constellation
from effcom.theory.blahut_arimoto import divergences

_SPLINE_KNOTS = 400


class SnrLaw(NamedTuple):
    snrs: np.ndarray  # linear
    chances: np.ndarray

    @staticmethod
    def constant(snr: float) -> SnrLaw:
        return SnrLaw(np.array([snr]), np.ones(1))


def shannon(law: SnrLaw, dimensions: int) -> float:
    return float(law.chances @ np.log1p(law.snrs)) * dimensions / math.log(4)


def water_filling(law: SnrLaw, dimensions: int) -> float:
    """With the sender spending a mean power of 1 where the SNR is best."""
    order = np.argsort(-law.snrs)
    snrs, chances = law.snrs[order], law.chances[order]
    level = ((1 + np.cumsum(chances / snrs)) / np.cumsum(chances)).min()
    return shannon(SnrLaw((level * snrs - 1).clip(min=0), chances), dimensions)


def soft_rate(constellation: Constellation, law: SnrLaw, dimensions: int) -> float:
    """The mutual information between equally likely points and the raw output."""
    from scipy.interpolate import CubicSpline
    from scipy.special import logsumexp

    points = constellation.points
    size, axes = points.shape
    noise = np.stack(np.meshgrid(*[np.linspace(-8, 8, 65)] * axes), -1).reshape(-1, axes)
    density = np.exp(-(noise**2).sum(1) / 2)
    gaps = (points[:1] if constellation.is_psk else points)[:, None] - points

    def rate(log_snr: float) -> float:
        scaled = gaps * math.sqrt(dimensions * math.exp(log_snr))
        doubt = logsumexp(-(scaled @ noise.T) - (scaled**2).sum(-1, keepdims=True) / 2, axis=1).mean(0)
        return constellation.copies * (math.log(size) - np.average(doubt, weights=density)) / math.log(2)

    logs = np.log(law.snrs)
    if len(logs) <= _SPLINE_KNOTS:
        return float(law.chances @ [rate(log) for log in logs])
    knots = np.linspace(logs.min(), logs.max(), _SPLINE_KNOTS)
    return float(law.chances @ CubicSpline(knots, [rate(knot) for knot in knots])(logs))


def hard_rate(constellation: Constellation, law: SnrLaw, dimensions: int) -> float:
    """The mutual information between equally likely points and the nearest ones, if each use draws its own SNR."""
    size, axes = constellation.points.shape
    snrs = dimensions * law.snrs
    each = _line_decisions(constellation.points[:, 0], snrs) if axes == 1 else _circle_decisions(size, snrs)
    if constellation.copies == 1:
        matrix = np.tensordot(law.chances, each, 1)
    else:
        matrix = np.einsum("s,sac,sbd->abcd", law.chances, each, each, optimize=True).reshape(size**2, -1)
    return float(divergences(matrix, np.full(len(matrix), 1 / len(matrix))).mean()) / math.log(2)


def _line_decisions(levels: np.ndarray, precisions: np.ndarray) -> np.ndarray:
    """[SNRs, sent, decided]. A precision is 1 over the noise on one real."""
    from scipy.special import ndtr

    levels = np.sort(levels)
    borders = np.concatenate([[-np.inf], (levels[1:] + levels[:-1]) / 2, [np.inf]])
    return np.diff(ndtr((borders - levels[:, None]) * np.sqrt(precisions)[:, None, None]))


def _circle_decisions(size: int, precisions: np.ndarray) -> np.ndarray:
    """The same for PSK, from Craig's integral for the chance that noise turns a point by more than an angle."""
    from scipy.special import roots_legendre

    nodes, weights = roots_legendre(400)
    angles = np.arange(1, size, 2)[:, None] * np.pi / size
    sweep = (np.pi - angles) * (nodes + 1) / 2
    exponents = -((np.sin(angles) / np.sin(sweep)) ** 2) / 2
    beyond = (
        np.stack([np.exp(exponents * precision) @ weights for precision in precisions]) * (1 - angles.T / np.pi) / 2
    )
    by_steps = -np.diff(beyond, prepend=1, append=0).clip(max=0)
    by_steps[:, 1:-1] /= 2  # either way round
    turn = np.abs(np.arange(size)[:, None] - np.arange(size))
    return by_steps[:, np.minimum(turn, size - turn)]
