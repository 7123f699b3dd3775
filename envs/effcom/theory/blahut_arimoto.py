"""The capacity of a discrete memoryless channel (Blahut, 1972; Arimoto, 1972)."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

_GAP = 1e-8  # nats between the bounds on the capacity, at which the search ends
_ROUNDS = 500


def transition_matrix(name: str, value: Any) -> np.ndarray:
    """A checked copy, f64[inputs, outputs]."""
    try:
        matrix = np.array(value)
    except ValueError:
        matrix = np.empty(0)
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "biuf":
        raise ValueError(f"{name} must be rows of numbers, all of one length, with a row for each input")
    matrix = matrix.astype(float)
    for index, row in enumerate(matrix):
        if not (row >= 0).all():
            raise ValueError(f"{name} holds probabilities from 0 to 1, but row {index} has {row.min()}")
        if abs(row.sum() - 1) > 1e-6:
            hint = " Its columns do, so transpose it." if np.allclose(matrix.sum(0), 1) else ""
            raise ValueError(
                f"each row of {name} is P(output | input) and must sum to 1, "
                f"but row {index} sums to {row.sum():.9g}.{hint}"
            )
    return matrix


def divergences(matrix: np.ndarray, law: np.ndarray) -> np.ndarray:
    """Nats from each row to the law of the output. Their mean under `law` is the mutual information."""
    from scipy.special import rel_entr

    return rel_entr(matrix, (law @ matrix).clip(min=1e-300)).sum(1)


def capacity(matrix: Any) -> float:
    """Bits per use, to 1e-6, of the channel with `matrix[x, y]` = P(y | x)."""
    matrix = transition_matrix("matrix", matrix)
    matrix = matrix[:, matrix.max(0) > 1e-200] / matrix.sum(1, keepdims=True)
    for law, gains in _input_laws(matrix):
        # For any law, the capacity lies between the mean of the divergences and the largest.
        if gains.max() - law @ gains < _GAP:
            return max(0.0, float(law @ gains) / math.log(2))
    raise ArithmeticError("the bounds on the capacity did not meet")


def _input_laws(matrix: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Better and better laws, each with its divergences."""
    law = even = np.full(len(matrix), 1 / len(matrix))
    for _ in range(_ROUNDS):
        gains = divergences(matrix, law)
        yield law, gains
        law = law * np.exp(gains - gains.max())
        law /= law.sum()
    # Those rounds crawl where rows are nearly alike. Newton steps, kept positive by a fading barrier, do not.
    law = (law + even) / 2
    for barrier in np.geomspace(1, _GAP / 100, 40).repeat(5) / len(law):
        gains = divergences(matrix, law)
        yield law, gains
        joint = law[:, None] * matrix
        curvature = joint / joint.sum(0) @ joint.T + barrier * np.eye(len(law))
        slope = law * (gains - law @ gains) + barrier
        free, outward = np.linalg.solve(curvature, np.stack([slope, law], 1)).T
        step = free - outward * (law @ free) / (law @ outward)
        law = law * (1 + step / max(1, -step.min() / 0.9))
        law /= law.sum()
