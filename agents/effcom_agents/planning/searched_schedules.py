"""A fixed sequence of moves for a task that has no table, found by trial on held-out episodes."""

from collections.abc import Callable

import numpy as np
from gymnasium import spaces

from effcom import symbols

_LENGTH = 120  # slots; a multiple of many periods
_OPTIONS = 16


def search(space: spaces.Space, score: Callable[[np.ndarray], float], trials: int) -> tuple[float, np.ndarray]:
    """Constant moves and square waves first, then random changes to stretches of the best."""
    generator, options = np.random.default_rng(0), _options(space)
    slots = np.arange(_LENGTH)
    starts = [np.full(_LENGTH, option) for option in range(len(options))]
    for half in (1, 2, 3, 4, 6, 10, 15, 20, 30) if len(options) > 1 else ():
        # A wave that starts in mid-swing does not drift.
        starts.append(len(options) - 1 - (slots + half // 2) // half % 2)
    best, picks = max(((score(options[picks]), picks) for picks in starts), key=lambda pair: pair[0])
    for _ in range((trials - len(starts)) * (len(options) > 1)):
        first, trial = int(_LENGTH * generator.random() ** 2), picks.copy()
        stretch = slice(first, first + generator.geometric(0.3))
        trial[stretch] = (
            generator.permutation(trial[stretch]) if generator.random() < 0.5 else generator.integers(len(options))
        )
        if (trial != picks).any() and (found := score(options[trial])) > best:
            best, picks = found, trial
    return best, options[picks]


def _options(space: spaces.Space) -> np.ndarray:
    if isinstance(space, spaces.Box):
        rest = np.clip(np.float32(0), space.low, space.high)
        return np.array([rest, space.low, space.high] if symbols.bounded(space).all() else [rest], np.float32)
    if symbols.count(space) <= _OPTIONS:
        return symbols.words(space)
    digits = np.random.default_rng(0).integers(symbols.radices(space), size=(_OPTIONS, symbols.width(space)))
    return digits.reshape(-1, *symbols.shape(space)).astype(symbols.dtype(space))
