"""The law of one use of a finite channel, and the likelihoods that follow from it."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array


class Letters(NamedTuple):
    """One use of a finite channel. A slot's uses are numbered as words, first use most significant.

    Write `matrix` as arithmetic on the settings, such as `p * np.eye(2)`, and it works when they are traced too.
    """

    matrix: np.ndarray  # f64[inputs, outputs]: P(output | input)
    shown: np.ndarray  # [outputs, fields, width]: what each output letter puts in each field


def shown_letters(count: int) -> np.ndarray:
    """`Letters.shown` for a channel that puts out bits as they are, and other symbols one-hot."""
    return np.array([[[0.0]], [[1.0]]]) if count == 2 else np.eye(count)[:, None]


def sum_over_uses(table: Array, words: Any) -> Array:
    """[words, ...]: for each word, the sum of `table[use, letter]` over its letters."""
    uses, letters = table.shape[:2]
    chosen = jnp.reshape(words, (-1, uses, 1)) == np.arange(letters)
    return jnp.tensordot(chosen.astype(table.dtype), table, 2, precision="highest")


def letter_likelihoods(letters: Letters, output: Array, words: Array, uses: np.ndarray) -> Array:
    """The logarithms are added as whole numbers, so that equally likely words tie whatever the order of the sum."""
    _, fields, width = letters.shown.shape
    by_use = output.reshape(fields, -1, width).swapaxes(0, 1)
    heard = (by_use[:, None] == letters.shown).all((2, 3)) & uses[:, None]

    matrix = jnp.asarray(letters.matrix, jnp.float32)
    possible = matrix > 0
    logs = jnp.log(jnp.where(possible, matrix / matrix.max(0), 1))
    worst = len(uses) * jnp.maximum(-logs.min(), 1e-6)
    step = worst / 2**30
    table = jnp.stack([jnp.rint(logs / step), ~possible], -1).astype(jnp.int32)
    steps, impossible = sum_over_uses(jnp.tensordot(heard.astype(jnp.int32), table, (1, 1)), words).T
    # An impossible letter costs more than any possible word, yet a finite amount, so that a softmax stays defined.
    return steps.astype(jnp.float32) * step - impossible.astype(jnp.float32) * (worst + 100)
