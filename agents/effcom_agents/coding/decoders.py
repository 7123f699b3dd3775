"""Decisions on what was heard. Ties are split evenly."""

import jax.numpy as jnp
import numpy as np
from gymnasium import spaces
from jax import Array

from effcom import symbols
from effcom.channels import Channel, Letters
from effcom.noise import below
from effcom.settings import Settings, traced

_TABULATED_OUTPUTS = 2**12


class Ties(Settings):
    """For each numbered situation, the options that are equally good."""

    options: np.ndarray = traced()  # [situations, most ties], best options first
    counts: np.ndarray = traced()  # [situations]

    @staticmethod
    def of(best: np.ndarray) -> Ties:
        """From bool[situations, options]."""
        counts = best.sum(1, dtype=np.int32)
        options = np.argsort(~best, axis=1, kind="stable")[:, : counts.max()]
        return Ties(options.astype(np.min_scalar_type(best.shape[1])), counts)

    @staticmethod
    def sure(options: np.ndarray) -> Ties:
        return Ties(options.astype(np.int32)[:, None], np.ones(len(options), np.int32))

    @property
    def random(self) -> bool:
        return self.options.shape[1] > 1

    def pick(self, situation: Array, uniform: Array) -> Array:
        """`uniform` may be empty where there are no ties."""
        place = below(uniform[0], jnp.asarray(self.counts)[situation]) if self.random else 0
        return jnp.asarray(self.options)[situation, place].astype(jnp.int32)

    def outcomes(self, situation: Array) -> tuple[Array, Array]:
        count = jnp.asarray(self.counts)[situation]
        return jnp.asarray(self.options)[situation].astype(jnp.int32), (
            jnp.arange(self.options.shape[1]) < count
        ) / count


class Decision(Settings):
    """From a channel's output to a numbered option."""

    @property
    def random(self) -> bool:
        return True

    def scores(self, output: Array) -> Array:
        raise NotImplementedError

    def pick(self, output: Array, uniform: Array) -> Array:
        scores = self.scores(output)
        best = scores == scores.max()
        return jnp.argmax(jnp.cumsum(best) > below(uniform[0], best.sum())).astype(jnp.int32)

    def outcomes(self, output: Array) -> tuple[Array, Array]:
        scores = self.scores(output)
        best = scores == scores.max()
        return jnp.arange(len(scores), dtype=jnp.int32), best / best.sum()


def _letters_of(output: Array, shown: np.ndarray) -> Array:
    """The letter that each use put out."""
    _, fields, width = shown.shape
    by_use = output.reshape(fields, -1, width).swapaxes(0, 1)
    return jnp.abs(by_use[:, None] - shown).sum((2, 3)).argmin(1)


class Likeliest(Decision):
    """Maximum likelihood, as the channel reckons it."""

    channel: Channel = traced()
    words: np.ndarray = traced()
    uses: tuple[bool, ...]

    def scores(self, output: Array) -> Array:
        return self.channel.likelihoods(output, jnp.asarray(self.words), np.array(self.uses))

    def pick(self, output: Array, uniform: Array) -> Array:
        if self.channel.letters() is not None:
            return super().pick(output, uniform)
        # Here few words tie unless all do, so the first from a random place serves, at a fraction of the cost.
        scores, count = self.scores(output), len(self.words)
        places = np.arange(count, dtype=np.int32) + (shift := below(uniform[0], count))
        last = jnp.where(scores == scores.max(), jnp.where(places >= count, places - count, places), 0).max()
        return jnp.where(last < shift, last + count, last) - shift


class OutputTable(Decision):
    """Any decision on a finite channel, listed for each output word."""

    shown: np.ndarray = traced()
    ties: Ties = traced()
    bits: bool = False  # the output is the letters themselves, so they need no matching

    @staticmethod
    def of(letters: Letters, ties: Ties) -> OutputTable:
        return OutputTable(letters.shown.astype(np.float32), ties, letters.shown.ravel().tolist() == [0, 1])

    @property
    def random(self) -> bool:
        return self.ties.random

    def number(self, output: Array) -> Array:
        letters = output if self.bits else _letters_of(output, self.shown)
        return symbols.number(spaces.MultiDiscrete([len(self.shown)] * len(letters)), letters)

    def pick(self, output: Array, uniform: Array) -> Array:
        return self.ties.pick(self.number(output), uniform)

    def outcomes(self, output: Array) -> tuple[Array, Array]:
        return self.ties.outcomes(self.number(output))


def _log_likelihoods(letters: Letters, codebook: np.ndarray) -> np.ndarray:
    """Whole numbers, so that equally likely codewords tie whatever the order of summation."""
    words = codebook.reshape(len(codebook), -1)
    logs = np.log(letters.matrix.clip(min=1e-30))
    logs = logs - logs.max(0)
    scale = 2**30 / words.shape[1] / max(-logs.min(), 1e-30)
    return np.rint(logs * scale).astype(np.int32)[words].transpose(1, 2, 0)


def likeliest(letters: Letters, codebook: np.ndarray) -> np.ndarray:
    """bool[output words, codewords]: which codewords maximum likelihood may decide on."""
    scores = np.zeros((1, len(codebook)), np.int32)
    for use in _log_likelihoods(letters, codebook):
        scores = (scores[:, None] + use).reshape(-1, len(codebook))
    return scores == scores.max(1, keepdims=True)


def maximum_likelihood(channel: Channel, codebook: np.ndarray, uses: np.ndarray | None = None) -> Decision:
    """From the uses that the mask picks. On a channel with memory, the decision is for its long-run average."""
    letters, uses = channel.letters(), np.ones(channel.uses, bool) if uses is None else uses
    if letters is not None and uses.all() and len(letters.shown) ** channel.uses <= _TABULATED_OUTPUTS:
        return OutputTable.of(letters, Ties.of(likeliest(letters, codebook)))
    return Likeliest(channel, codebook.reshape(-1, *symbols.shape(channel.input_space)), tuple(uses.tolist()))
