"""All that stands between a payload and a channel in a separate design."""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols
from effcom.channels import Channel
from effcom.checks import Unsupported
from effcom.settings import Settings, traced
from effcom_agents.coding import codebooks

ON_LOSS = ("guess", "idle", "hold")
PILOT = -1
MAX_ENTRIES = 2**24  # symbols in all codebooks


class Scheme(Settings):
    """A payload becomes digits, and each block of digits a codeword. With no blocks it is sent as it is."""

    books: tuple[np.ndarray, ...] = traced(default=())  # [payloads, width] each: whole messages, zero in other blocks
    points: np.ndarray | None = traced(default=None)  # f32[digits, most levels]: the quantiser of a real payload
    period: int = traced(default=1)  # slots from one message to the next where that is a choice; 0 for never
    leak: float = traced(default=0.0)  # in tracking, the share of the prediction that is taken off before quantising
    blocks: tuple[tuple[int, ...], ...] = ()  # the radices of each block's digits
    owners: tuple[int, ...] = ()  # for each use, its block or PILOT
    sends: str | None = None
    on_loss: str = "guess"

    @staticmethod
    def of_words(channel: Channel, words: np.ndarray) -> Scheme:
        return Scheme((words.reshape(len(words), -1),), blocks=((len(words),),), owners=(0,) * channel.uses)

    def uses_of(self, block: int) -> np.ndarray:
        return np.isin(self.owners, (block, PILOT))

    def scaled(self, factor: float) -> Scheme:
        if factor == 1:  # digits must stay whole numbers
            return self
        return self.replace(books=tuple(book * np.float32(factor) for book in self.books))

    def digits(self, payload: Array) -> Array:
        if self.points is None:
            return jnp.ravel(payload)
        above = jnp.ravel(payload)[:, None] > (self.points[:, 1:] + self.points[:, :-1]) / 2
        return jnp.minimum(above.sum(1, dtype=jnp.int32), np.concatenate(self.blocks, dtype=np.int32) - 1)

    def _values(self, digits: Array) -> Array:
        return digits if self.points is None else jnp.asarray(self.points)[np.arange(len(digits)), digits]

    def rounded(self, payload: Array) -> Array:
        """The payload as it arrives without errors."""
        return self._values(self.digits(payload))

    def encode(self, payload: Array) -> Array:
        """A flat message."""
        digits = self.digits(payload)
        if not self.blocks:
            return digits
        parts = jnp.split(digits, np.cumsum([len(block) for block in self.blocks])[:-1])
        words = [
            jnp.asarray(book)[symbols.number(spaces.MultiDiscrete(list(block)), part)]
            for book, block, part in zip(self.books, self.blocks, parts, strict=True)
        ]
        if len(words) == 1:
            return words[0]
        owners = np.repeat(self.owners, len(words[0]) // len(self.owners)).clip(min=0)
        return jnp.stack(words)[owners, np.arange(len(owners))]

    def payload(self, numbers: Sequence[Any]) -> Array:
        """The flat payload for which these codewords stand."""
        digits = jnp.concatenate(
            [
                jnp.reshape(number, 1) if len(block) == 1 else symbols.word(spaces.MultiDiscrete(list(block)), number)
                for block, number in zip(self.blocks, numbers, strict=True)
            ]
        )
        return self._values(digits)


def is_direct(channel: Channel, payload: spaces.Space) -> bool:
    """Whether the payload needs no code. One symbol gets the identity code, so that a lost one can be guessed."""
    one_symbol = isinstance(payload, spaces.Discrete) and payload.n <= codebooks.MAX_PAYLOADS
    return "payload" in channel.traits and not one_symbol


def data_uses(channel: Channel) -> int:
    return int((~channel.pilots).sum())


def most_bits(channel: Channel) -> float:
    """What a message can tell apart."""
    if codebooks.is_real(channel):
        return math.inf
    return data_uses(channel) * codebooks.per_use(channel) * math.log2(min(symbols.radices(channel.input_space)))


def for_digits(channel: Channel, radices: Sequence[int], code: str = "best") -> Scheme:
    uses, width = data_uses(channel), symbols.width(channel.input_space)
    blocks = _grouped(radices, math.ceil(len(radices) / uses) if code == "pam" else len(radices))
    if len(blocks) > uses:
        raise Unsupported(f"the payload needs {len(blocks)} blocks, and {channel} has {uses} uses for them")
    if sum(map(math.prod, blocks)) * width > MAX_ENTRIES:
        raise Unsupported(f"codebooks may hold {MAX_ENTRIES:,} symbols, and those for {channel} would hold more")
    owners = np.full(channel.uses, PILOT)
    owners[~channel.pilots] = _shares([math.log2(math.prod(block)) for block in blocks], uses)
    columns, books = np.repeat(owners, codebooks.per_use(channel)), []
    for number, block in enumerate(blocks):
        words = codebooks.build(channel, block, code, int((owners == number).sum()))
        book = np.zeros((len(words), width), words.dtype)
        book[:, columns == number] = words
        if codebooks.is_real(channel):
            book[:, columns == PILOT] = codebooks.within_limits(channel, np.ones(1))
        books.append(book)
    return Scheme(tuple(books), blocks=blocks, owners=tuple(owners.tolist()))


def for_points(channel: Channel, points: Sequence[np.ndarray], code: str = "best") -> Scheme:
    """`points` has a quantiser for each entry of a real payload."""
    most = max(map(len, points))
    padded = np.array([np.pad(own, (0, most - len(own)), "edge") for own in points], np.float32)
    return for_digits(channel, [len(own) for own in points], code).replace(points=padded)


def _grouped(radices: Sequence[int], most_digits: int) -> tuple[tuple[int, ...], ...]:
    """As few blocks as maximum likelihood can decode, of about equal size."""
    bits = sum(map(math.log2, radices))
    fewest = max(1, math.ceil(bits / math.log2(codebooks.MAX_PAYLOADS) - 1e-9))
    blocks: list[tuple[int, ...]] = [()]
    for radix in radices:
        held = math.prod(blocks[-1])
        has_its_share = len(blocks) < fewest and math.log2(held) >= bits / fewest
        full = held * radix > codebooks.MAX_PAYLOADS or has_its_share or len(blocks[-1]) >= most_digits
        if full and radix > 1 and held > 1:
            blocks.append(())
        blocks[-1] += (radix,)
    return tuple(blocks)


def _shares(bits: list[float], uses: int) -> list[int]:
    """Each use goes to the block that has the fewest for its bits. That interleaves them, against bursts and fades."""
    given, owners = np.zeros(len(bits)), []
    for _ in range(uses):
        owners.append(int(np.argmin(given / np.maximum(bits, 1e-9))))
        given[owners[-1]] += 1
    return owners
