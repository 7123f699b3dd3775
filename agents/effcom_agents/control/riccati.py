"""The theory of a linear plant with a quadratic cost, in float64: gains, and what their loops settle to."""

from typing import NamedTuple

import numpy as np

from effcom.checks import Unsupported
from effcom.tasks.control.lqg import RemoteLQG
from effcom.tasks.control.matrices import full

_ITERATIONS, _DIVERGED = 100_000, 1e18
_MARGIN = 10


def radius(matrix: np.ndarray) -> float:
    return float(np.abs(np.linalg.eigvals(matrix)).max())


def _stationary(source: np.ndarray, *terms: tuple[float, np.ndarray]) -> np.ndarray:
    """The X that equals `source` plus chance * M X M' for each (chance, M)."""
    step = np.sum([chance * np.kron(matrix, matrix) for chance, matrix in terms], axis=0)
    if radius(step) >= 1:
        raise Unsupported("the loop has a mode that is unstable and that q does not charge for: make q definite")
    return np.linalg.solve(np.eye(len(step)) - step, source.ravel()).reshape(source.shape)


class Plant(NamedTuple):
    a: np.ndarray
    b: np.ndarray
    q: np.ndarray
    r: np.ndarray
    w: np.ndarray  # the covariance of the noise
    bound: float

    @staticmethod
    def of(task: RemoteLQG) -> Plant:
        a, b, q, sigma = (full(value, task.states) for value in (task.a, task.b, task.q, task.sigma))
        return Plant(a, b, q, full(task.r, task.controls), sigma @ sigma.T, task.bound)

    def gain(self, loss: float = 0.0) -> np.ndarray:
        """The best K for u = -K x, if u is zero instead with probability `loss`: the modified Riccati equation."""
        a, b, value = self.a, self.b, self.q
        for _ in range(_ITERATIONS):
            gain = np.linalg.solve(self.r + b.T @ value @ b, b.T @ value @ a)
            # A sum of positive terms, which rounding cannot make indefinite as it can the textbook difference.
            closed = a - b @ gain
            controlled = gain.T @ self.r @ gain + closed.T @ value @ closed
            before, value = value, self.q + loss * a.T @ value @ a + (1 - loss) * controlled
            size = np.abs(value).max()
            if np.abs(value - before).max() <= 1e-12 * size:
                return gain
            if size > _DIVERGED:
                break
        if loss:
            self.gain()  # the plant itself may be at fault
            raise Unsupported(f"a loss of {loss:g} is past the critical loss of this plant, or too near it: lower it")
        raise Unsupported("the Riccati equation does not settle: b must reach every mode of a that is not stable")

    def check_direct(self, gain: np.ndarray, loss: float = 0.0) -> None:
        """`_check_bound`, for u = -K x, or zero with probability `loss`."""
        state = _stationary(self.w, (loss, self.a), (1 - loss, self.a - self.b @ gain))
        self._check_bound(state, gain)

    def check_estimated(self, gain: np.ndarray, kept: float, delayed: bool) -> None:
        """`_check_bound`, for u = -K (an estimate of x), if a slot's message leaves the share `kept` of its error."""
        unheard = _stationary(self.w, (kept, self.a))
        error = unheard if delayed else kept * unheard
        news = self.a @ error @ self.a.T + self.w - error
        self._check_bound(error + _stationary(news, (1, self.a - self.b @ gain)), gain)

    def _check_bound(self, state: np.ndarray, gain: np.ndarray) -> None:
        """The theory knows no clipping, so a loop with this covariance must neither meet it nor gain by meeting it."""
        control = gain @ state @ gain.T
        needed = max(state.diagonal().max(), control.diagonal().max())
        cost = np.trace(self.q @ state) + np.trace(self.r @ control)
        growths, modes = np.linalg.eig(self.a)
        for mode in modes.T[np.abs(growths) >= 1]:
            # Left to run away, the mode would rest at the bound and pay this much times its square.
            price = (mode.conj() @ self.q @ mode).real / np.abs(mode).max() ** 2
            needed = max(needed, cost / max(price, 1e-30))
        if self.bound < _MARGIN * needed**0.5:
            raise Unsupported(
                f"clipping at bound={self.bound:g} would change the problem: "
                f"raise bound above {_MARGIN * needed**0.5:.3g}, or lower sigma"
            )
