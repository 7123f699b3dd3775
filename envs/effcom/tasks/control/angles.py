"""Trigonometry in plain arithmetic, for NumPy and JAX arrays alike: XLA does not vectorise sin and cos on CPUs."""

import math
from typing import Any


def wrapped(angle: Any) -> Any:
    """The same direction, from -pi to pi."""
    return angle - math.tau * (angle / math.tau).round()


def sin_cos(angle: Any) -> tuple[Any, Any]:
    """For an angle from -pi to pi, to within 1e-6. The series are those of half the angle, where they are short."""
    square, sine, cosine = angle * angle / 4, 1.0, 1.0
    for power in range(12, 0, -2):
        sine = 1 - sine * square * (1 / (power * (power + 1)))
        cosine = 1 - cosine * square * (1 / (power * (power - 1)))
    sine = sine * angle / 2
    return 2 * sine * cosine, 1 - 2 * sine * sine
