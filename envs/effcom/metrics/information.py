"""Entropies of samples, in bits, from their frequencies. A sample is a number or a row of numbers."""

from typing import Any

import numpy as np


def as_rows(name: str, samples: Any, whole: bool = True) -> np.ndarray:
    """[samples, entries]. Frequencies of reals would only count the samples, so `whole` refuses them."""
    rows = np.asarray(samples)
    if not rows.ndim or not rows.size or rows.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be numbers with a row for each sample, got {rows.dtype} of shape {rows.shape}")
    if not np.isfinite(rows).all():
        raise ValueError(f"{name} must be finite, with no NaN")
    if whole and rows.dtype.kind == "f" and (rows != np.rint(rows)).any():
        raise ValueError(f"{name} must be whole numbers: quantise reals first")
    return rows.reshape(len(rows), -1)


def paired(whole: bool = True, **named: Any) -> list[np.ndarray]:
    tables = [as_rows(name, samples, whole) for name, samples in named.items()]
    if len(set(lengths := [len(table) for table in tables])) > 1:
        raise ValueError(f"{' and '.join(named)} need a row each for the same samples, got {lengths} rows")
    return tables


def distinct(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct rows, the number of each sample's row, and how often each comes."""
    return np.unique(rows, axis=0, return_inverse=True, return_counts=True)


def bits(weights: np.ndarray) -> np.ndarray:
    """The entropy of weights along their last axis."""
    from scipy.special import entr

    return entr(weights / weights.sum(-1, keepdims=True)).sum(-1) / np.log(2)


def entropy(samples: Any) -> float:
    return float(bits(distinct(as_rows("samples", samples))[2]))


def mutual_information(first: Any, second: Any) -> float:
    (_, left, lefts), (_, right, rights) = map(distinct, paired(first=first, second=second))
    both = np.unique(left * len(rights) + right, return_counts=True)[1]
    return max(0.0, float(bits(lefts) + bits(rights) - bits(both)))
