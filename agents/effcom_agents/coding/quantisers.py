"""Scalar quantisers, fitted to samples. Each is its ascending points; a value goes to the nearest."""

import itertools
import math
from collections.abc import Callable, Iterator

import numpy as np

LEVELS = (1, 2, 3, 4, 5, 6, 8, 12, 16, 32, 64, 128, 256)  # the sizes that `allocations` steps through


def nearest(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    return points[np.searchsorted((points[1:] + points[:-1]) / 2, values)]


def error(points: np.ndarray, samples: np.ndarray) -> float:
    return float(np.mean((nearest(points, samples) - samples) ** 2))


def uniform(samples: np.ndarray, levels: int) -> np.ndarray:
    """Equal steps about the mean or the mid-range, with the step of least squared error."""
    low, high = samples.min(), samples.max()
    offsets = np.linspace(-1, 1, levels) * (levels > 1)
    grids = [
        centre + reach * offsets
        for centre in (samples.mean(), (low + high) / 2)
        for reach in (high - low) / 2 * np.geomspace(0.02, 1, 100)
    ]
    return min(grids, key=lambda points: error(points, samples))


def lloyd_max(samples: np.ndarray, levels: int) -> np.ndarray:
    """Each point the mean of its cell, and each border halfway between two points."""
    ordered = np.sort(samples.astype(float))
    sums = np.append(0, ordered.cumsum())

    def settle(points: np.ndarray) -> np.ndarray:
        for _ in range(2000):
            ends = np.concatenate([[0], np.searchsorted(ordered, (points[1:] + points[:-1]) / 2), [len(ordered)]])
            counts, last = np.diff(ends), points
            points = np.sort(np.where(counts > 0, np.diff(sums[ends]) / counts.clip(min=1), points))
            if (points == last).all():
                break
        return points

    starts = [np.quantile(ordered, (np.arange(levels) + 0.5) / levels), uniform(ordered, levels)]
    return min(map(settle, starts), key=lambda points: error(points, ordered))


KINDS = {"lloyd_max": lloyd_max, "uniform": uniform}


def allocations(
    samples: np.ndarray, fit: Callable[[int, int], np.ndarray], distortion: Callable[[np.ndarray], float]
) -> Iterator[tuple[int, ...]]:
    """Levels for each column of `samples`, ever more. Each step goes where a bit lowers `distortion` the most.

    `fit(column, levels)` gives a quantiser, and `distortion` judges all the quantised samples.
    """
    levels, following = [1] * samples.shape[1], dict(itertools.pairwise(LEVELS))

    def refined(current: np.ndarray, column: int, count: int) -> np.ndarray:
        trial = current.copy()
        trial[:, column] = nearest(fit(column, count), samples[:, column])
        return trial

    current = np.broadcast_to(samples.mean(0), samples.shape).copy()
    while growing := [column for column, count in enumerate(levels) if count in following]:
        before = distortion(current)
        gains = [
            (before - distortion(refined(current, column, following[levels[column]])))
            / math.log(following[levels[column]] / levels[column])
            for column in growing
        ]
        column = growing[int(np.argmax(gains))]
        levels[column] = following[levels[column]]
        current = refined(current, column, levels[column])
        yield tuple(levels)
