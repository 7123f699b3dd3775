"""Task-blind codes. A codebook is an array with one channel input for each payload."""

import functools
import math

import numpy as np
from gymnasium import spaces

from effcom import symbols
from effcom.channels import Channel
from effcom.checks import Unsupported

MAX_PAYLOADS = 4096
MAX_LENGTH = 4096
_MOST_PACKED = 256
_HAMMING_7_4 = ("1000110", "0100101", "0010011", "0001111")
# A wrong codeword at distance d is weighed by this to the power d. Minimum distance counts most.
_CONFUSION = 0.3


def best(channel: Channel, payloads: int) -> np.ndarray:
    """The best code found for equally likely payloads. If they do not all fit, neighbours share a word."""
    return _codebook(channel, payloads, protect=True)


def uncoded(channel: Channel, payloads: int) -> np.ndarray:
    """Each payload's digits, high digit first, with any spare uses left idle."""
    return _codebook(channel, payloads, protect=False)


def _codebook(channel: Channel, payloads: int, protect: bool) -> np.ndarray:
    space = channel.input_space
    length = symbols.width(space)
    if payloads > MAX_PAYLOADS or length > MAX_LENGTH:
        raise Unsupported(f"codes are built for {MAX_PAYLOADS:,} payloads and {MAX_LENGTH:,} uses at most")
    real = isinstance(space, spaces.Box)
    if real:
        levels = next(count for count in range(2, payloads + 2) if count**length >= payloads)
    else:
        levels = min(symbols.radices(space))
    needed = next(count for count in range(1, 64) if levels**count >= payloads)
    digits = min(needed, length)
    numbers = np.arange(payloads) * min(levels**digits, payloads) // payloads
    words: np.ndarray = np.zeros((payloads, length), np.int32)
    words[:, :digits] = symbols.word(spaces.MultiDiscrete([levels] * digits), numbers)
    letters = channel.letters()
    if protect and levels == 2:
        words = words[:, :digits] @ linear_generator(length, digits) % 2
    elif protect and letters is not None and len(letters.matrix) == levels and digits == needed:
        words = _spread(words, np.sqrt(letters.matrix) @ np.sqrt(letters.matrix).T)
    if real:
        words = np.linspace(1, -1, levels)[words] * (np.arange(length) < (length if protect else digits))
        if protect and 1 < length < payloads <= _MOST_PACKED:
            words = _pack(words, peak=float(symbols.feature_space(space).high.max()))
        if "average-power" in channel.traits:
            words /= np.sqrt((words**2).mean())
    return words.reshape(payloads, *symbols.shape(space)).astype(symbols.dtype(space))


@functools.cache
def linear_generator(length: int, bits: int) -> np.ndarray:
    """A systematic generator, [bits, length], whose parity columns minimise the union bound, by local search."""
    if (length, bits) == (7, 4):
        return np.array([list(map(int, row)) for row in _HAMMING_7_4])
    columns = symbols.words(spaces.MultiBinary(bits))[1:].astype(np.float32)
    weights = columns @ columns.T % 2  # [column, non-zero message]: what a column adds to a codeword's weight
    generator = np.random.default_rng(0)

    def search() -> tuple[float, list[int]]:
        parity = list(generator.integers(len(columns), size=length - bits))
        total = columns.sum(1) + weights[parity].sum(0)
        improved = True
        while improved:
            improved = False
            for place, old in enumerate(parity):
                total = total - weights[old]
                removed = weights @ _CONFUSION ** (total - total.min())
                if removed.max() > removed[old] * (1 + 1e-4):
                    parity[place], improved = removed.argmax(), True
                total = total + weights[parity[place]]
        return float(np.logaddexp.reduce(total.astype(float) * math.log(_CONFUSION))), parity

    restarts = int(np.clip(2**24 // (weights.size * length), 1, 32))
    _, parity = min(search() for _ in range(restarts))
    return np.hstack([np.eye(bits), columns[parity].T]).astype(int)


def _pack(grid: np.ndarray, peak: float) -> np.ndarray:
    """Points of mean square at most 1, pushed apart. A grid or a binary code leaves room in that ball."""
    own = np.diag(np.full(len(grid), np.inf))

    def squared_gaps(points: np.ndarray) -> np.ndarray:
        return ((points[:, None] - points) ** 2).sum(-1) + own

    def repel(points: np.ndarray) -> np.ndarray:
        for hardness, step in zip(np.geomspace(2, 200, 600), np.geomspace(0.1, 1e-4, 600), strict=True):
            gaps = squared_gaps(points) + 1e-12
            force = (gaps.min() / gaps) ** hardness
            push = force.sum(1)[:, None] * points - force @ points
            points = (points + step * push / np.abs(push).max()).clip(-peak, peak)
            points /= np.sqrt((points**2).mean(1, keepdims=True).clip(min=1))
        return points

    starts = np.random.default_rng(0).uniform(-1, 1, (_MOST_PACKED // len(grid), *grid.shape))
    return max([grid, *map(repel, starts)], key=lambda points: squared_gaps(points).min())


def _spread(words: np.ndarray, overlap: np.ndarray) -> np.ndarray:
    """Change one letter at a time while that lowers the Bhattacharyya bound on block error."""
    cost = np.log(overlap.clip(min=1e-3))
    if (overlap < 1e-12).sum() == overlap.size - len(overlap):
        return words  # a noiseless channel needs no protection
    generator = np.random.default_rng(0)

    def search(book: np.ndarray) -> tuple[float, np.ndarray]:
        improved = True
        while improved:
            improved = False
            for row, place in np.ndindex(book.shape):
                others = np.delete(book, row, axis=0)
                rest = cost[book[row], others].sum(1) - cost[book[row, place], others[:, place]]
                bound = np.exp(cost[:, others[:, place]] + rest - rest.max()).sum(1)
                if bound.min() < bound[book[row, place]] * (1 - 1e-9):
                    book[row, place], improved = bound.argmin(), True
        pairs = cost[book[:, None], book[None]].sum(-1)
        return float(np.logaddexp.reduce(pairs[np.triu_indices(len(book), 1)])), book

    restarts = int(np.clip(2**12 // words.size, 0, 16))
    starts = [words.copy(), *generator.integers(len(overlap), size=(restarts, *words.shape))]
    return min(map(search, starts), key=lambda found: found[0])[1]
