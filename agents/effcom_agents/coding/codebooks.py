"""Task-blind codes for one block. A codebook has a row of channel symbols for each payload."""

import math
from collections.abc import Sequence

import numpy as np
from gymnasium import spaces

from effcom import symbols
from effcom.channels import Channel
from effcom.checks import Unsupported
from effcom_agents.coding import binary_codes

MAX_PAYLOADS = 4096
MAX_LENGTH = 4096
CODES = (*binary_codes.FAMILIES, "pam", "uncoded")
_MOST_PACKED = 256


def per_use(channel: Channel) -> int:
    """Symbols of a message in each use: two reals on a complex channel, or the bits of a constellation point."""
    return symbols.width(channel.input_space) // channel.uses


def is_real(channel: Channel) -> bool:
    return isinstance(channel.input_space, spaces.Box)


def build(channel: Channel, radices: Sequence[int], code: str = "best", uses: int | None = None) -> np.ndarray:
    """A code in `uses` uses for equally likely words of digits. If they do not all fit, neighbours share a word."""
    payloads, length = math.prod(radices), (channel.uses if uses is None else uses) * per_use(channel)
    if payloads > MAX_PAYLOADS or length > MAX_LENGTH:
        raise Unsupported(f"a block holds {MAX_PAYLOADS:,} payloads and {MAX_LENGTH:,} symbols at most")
    if is_real(channel):
        return within_limits(channel, _amplitudes(channel, radices, length, code))
    if code == "pam":
        raise Unsupported(f'code="pam" needs a channel that takes amplitudes, and {channel} does not')
    words = _words(payloads, length, min(symbols.radices(channel.input_space)), code)
    letters = channel.letters()
    fits = len(np.unique(words, axis=0)) == payloads
    if code == "best" and letters is not None and len(letters.matrix) > 2 and fits and payloads <= _MOST_PACKED:
        words = _spread(words, np.sqrt(letters.matrix) @ np.sqrt(letters.matrix).T)
    return words.astype(symbols.dtype(channel.input_space))


def within_limits(channel: Channel, amplitudes: np.ndarray) -> np.ndarray:
    """Amplitudes of mean square 1 as the channel takes them: as intensities, or as halves of complex symbols."""
    if symbols.feature_space(channel.input_space).low.min() >= 0:
        return ((amplitudes + 1) / 2).astype(np.float32)
    return (amplitudes / math.sqrt(per_use(channel))).astype(np.float32)


def _digits_needed(payloads: int, levels: int) -> int:
    return next(count for count in range(1, 64) if max(levels, 2) ** count >= payloads)


def _words(payloads: int, length: int, levels: int, code: str) -> np.ndarray:
    digits = min(_digits_needed(payloads, levels), length)
    numbers = np.arange(payloads) * min(levels**digits, payloads) // payloads
    plain = symbols.word(spaces.MultiDiscrete([levels] * digits), numbers)
    if code == "uncoded":
        return np.pad(plain, ((0, 0), (0, length - digits)))
    if levels == 2:
        return plain @ binary_codes.FAMILIES[code](length, digits) % 2
    if code not in ("best", "repetition"):
        raise Unsupported(f'code="{code}" is binary, and here each symbol must take {levels} values')
    return plain[:, np.arange(length) % digits]


def _amplitudes(channel: Channel, radices: Sequence[int], length: int, code: str) -> np.ndarray:
    payloads = math.prod(radices)
    if code == "pam" and len(radices) <= length:
        digits, top = symbols.words(spaces.MultiDiscrete(list(radices))), np.array(radices) - 1
        words = ((2 * digits - top) / top.clip(min=1))[:, np.arange(length) % len(radices)]
    else:
        levels = next(count for count in range(2, payloads + 2) if count**length >= payloads)
        words = np.linspace(-1, 1, levels)[_words(payloads, length, levels, "repetition" if code == "pam" else code)]
        if code == "uncoded":
            words[:, _digits_needed(payloads, levels) :] = 0
    box = symbols.feature_space(channel.input_space)
    if code == "best" and 1 < length < payloads <= _MOST_PACKED:
        words = _pack(words, peak=float(box.high.max()))
    return words / np.sqrt((words**2).mean()) if "average-power" in channel.traits and words.any() else words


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
