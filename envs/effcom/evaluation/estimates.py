"""Means with intervals."""

import math
from collections.abc import Sequence
from typing import TypedDict

import numpy as np


class Estimate(TypedDict):
    mean: float
    low: float
    high: float


def student(mean: float, variance: float, count: int, level: float = 0.95) -> Estimate:
    """Student's interval, from a sample's mean and unbiased variance."""
    from scipy.special import stdtrit

    half = float(stdtrit(count - 1, 0.5 + level / 2)) * math.sqrt(variance / count)
    return Estimate(mean=float(mean), low=float(mean - half), high=float(mean + half))


def of_sample(values: Sequence[float]) -> Estimate:
    return student(float(np.mean(values)), float(np.var(values, ddof=1)), len(values))


def of_share(hits: int, count: int) -> Estimate:
    """Clopper and Pearson's 95% interval, which stays honest when there are few hits or none."""
    from scipy.special import betaincinv

    low = betaincinv(hits, count - hits + 1, 0.025) if hits else 0
    high = betaincinv(hits + 1, count - hits, 0.975) if hits < count else 1
    return Estimate(mean=hits / count, low=float(low), high=float(high))


def effectiveness(value: Estimate, floor: Estimate, perfect: Estimate) -> float | None:
    """(return - floor) / (perfect - floor), or None unless the gap is ten times what the anchors are unsure by."""
    gap = perfect["mean"] - floor["mean"]
    doubt = sum(anchor["high"] - anchor["mean"] + 1e-7 * abs(anchor["mean"]) for anchor in (floor, perfect))
    return (value["mean"] - floor["mean"]) / gap if gap > 10 * doubt else None
