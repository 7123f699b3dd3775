"""A team's words, with what each makes its listener do: as tables and as a picture."""

import io
import math
from typing import NamedTuple

import matplotlib
import numpy as np
from matplotlib.figure import Figure

from effcom import Unsupported
from effcom.metrics import Exchange
from effcom.metrics.information import distinct
from effcom.rendering import as_text
from effcom_baselines.terminal import print_table

_MOST_SHOWN = 32  # words, and moves
_BINS = 16
_MOST_PANELS = 12


class Codebook(NamedTuple):
    title: str
    words: list[str]  # the commonest first
    shares: np.ndarray
    moves: list[str]
    replies: np.ndarray  # [words, moves]: each move's share of the replies to a word


def _binned(values: np.ndarray) -> np.ndarray:
    """Reals that take many values, rounded to a grid over their range."""
    if values.dtype.kind != "f" or len(distinct(values)[0]) <= _MOST_SHOWN:
        return values
    step = np.ptp(values) / _BINS
    return np.rint(values / step) * step + 0.0


def _commonest(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A sample of each of the commonest rows, and bool[those rows, samples]: where each comes."""
    _, numbers, counts = distinct(rows)
    found = numbers == np.argsort(-counts, kind="stable")[:_MOST_SHOWN, None]
    return found.argmax(1), found


def codebook(exchange: Exchange) -> Codebook:
    exchange = exchange._replace(messages=_binned(exchange.messages), replies=_binned(exchange.replies))
    (words, said), (moves, made) = _commonest(exchange.said), _commonest(exchange.replies)
    order = sorted(range(len(moves)), key=lambda index: exchange.replies[moves[index]].tolist())
    return Codebook(
        f"{exchange.sender} to {exchange.listener} on {exchange.link}",
        [as_text(exchange.messages[at]) if exchange.sent[at] else "silence" for at in words],
        said.mean(1),
        [as_text(exchange.replies[at]) for at in moves[order]],
        said.astype(float) @ made[order].T / said.sum(1, keepdims=True),
    )


def print_codebook(exchange: Exchange) -> None:
    book = codebook(exchange)
    rows = [
        (word, f"{share:.1%}", ", ".join(f"{book.moves[at]} ({row[at]:.0%})" for at in np.argsort(-row)[:3] if row[at]))
        for word, share, row in zip(book.words, book.shares, book.replies, strict=True)
    ]
    print_table(("word", "share", "commonest moves"), rows, f"{book.title}, in {len(exchange.sent):,} slots")
    for measure in (exchange.message_entropy, exchange.speaker_consistency, exchange.instantaneous_coordination):
        try:
            print(f"{measure.__name__.replace('_', ' ')}: {measure():.3f} bits")
        except ValueError:  # it has no moves of its own, or they or its words are reals
            continue
    print()


def protocol_plot(exchanges: list[Exchange]) -> bytes:
    if not 0 < len(exchanges) <= _MOST_PANELS:
        raise Unsupported(f"a plot shows 1 to {_MOST_PANELS} pairs of sender and listener, got {len(exchanges)}")
    books, columns = list(map(codebook, exchanges)), min(len(exchanges), 3)
    rows, height = math.ceil(len(books) / columns), 1.6 + 0.2 * max(len(book.words) for book in books)
    with matplotlib.rc_context({"text.parse_math": False}):
        figure = Figure(figsize=(1 + 5.5 * columns, rows * height), layout="constrained")
        for index, book in enumerate(books):
            axes = figure.add_subplot(rows, columns, index + 1)
            image = axes.imshow(book.replies, cmap="Blues", vmin=0, vmax=1, aspect="auto")
            labels = [f"{word} ({share:.0%})" for word, share in zip(book.words, book.shares, strict=True)]
            axes.set_yticks(range(len(labels)), labels, fontsize=8)
            axes.set_xticks(range(len(book.moves)), book.moves, fontsize=8, rotation=90 * (len(book.moves[0]) > 2))
            axes.set(title=book.title, xlabel="the listener's next move", ylabel="word (share)")
        figure.colorbar(image, ax=figure.axes, label="share of the replies")
        figure.savefig(picture := io.BytesIO(), format="png", dpi=130)
    return picture.getvalue()
