import pickle

import jax
import numpy as np
from gymnasium.vector.utils import batch_space
from numpy.testing import assert_array_equal

from effcom import channels, symbols
from effcom.actions import concatenated
from effcom.channels import Channel

_MESSAGES = 20_000


def _messages(channel: Channel, seed: int) -> np.ndarray:
    """Two senders' worth on a multiple-access channel."""
    space = batch_space(channel.input_space, 2) if "multiple-access" in channel.traits else channel.input_space
    batch = batch_space(space, _MESSAGES)
    batch.seed(seed)
    return batch.sample()


def is_a_value(channel: Channel) -> None:
    for twin in (
        channels.parse(repr(channel)),
        pickle.loads(pickle.dumps(channel)),
        jax.tree.map(lambda x: x, channel),
    ):
        assert twin == channel, f"{twin} is not {channel}"
        assert hash(twin) == hash(channel)


def output_fits_its_fields(channel: Channel) -> None:
    heard, box = (
        np.asarray(channels.send(channel, 0, _messages(channel, 0))),
        concatenated([*channel.fields.values()]),
    )
    assert next(iter(channel.fields)) == "heard", 'the first field must be "heard"'
    assert heard.shape[1:] == box.shape, f"the output has shape {heard.shape[1:]}, but the fields {box.shape}"
    assert (np.isfinite(heard) & (box.low <= heard) & (heard <= box.high)).all(), "an output left its bounds"


def messages_do_not_affect_each_other(channel: Channel) -> None:
    first, second = _messages(channel, 0), _messages(channel, 1)
    second[::2] = first[::2]
    assert_array_equal(channels.send(channel, 0, first)[::2], channels.send(channel, 0, second)[::2])


def dead_carries_nothing(channel: Channel) -> None:
    dead = channel.dead()
    assert (dead.input_space, dead.fields) == (channel.input_space, channel.fields)
    assert_array_equal(channels.send(dead, 0, _messages(channel, 0)), channels.send(dead, 0, _messages(channel, 1)))


def letters_match_the_simulation(channel: Channel) -> None:
    """Planners and exact evaluation trust `letters`, so it must be the law that `transmit` follows."""
    letters = channel.letters()
    if letters is None:
        return
    sent = _messages(channel, 0)
    heard = np.asarray(channels.send(channel, 0, sent)).reshape(_MESSAGES, letters.shown.shape[1], channel.uses, -1)
    last_sent, last_heard = sent.reshape(_MESSAGES, -1)[:, -1], heard[:, :, -1]
    assert len(letters.matrix) == symbols.radices(channel.input_space)[0]
    for letter, law in enumerate(letters.matrix):
        outputs = last_heard[last_sent == letter]
        shares = (outputs[:, None] == letters.shown).all((2, 3)).mean(0)
        bound = 5 * np.sqrt(law * (1 - law) / len(outputs)) + 1e-12
        assert (np.abs(shares - law) <= bound).all(), f"input {letter} gave {shares}, but `letters` says {law}"


CHANNEL_CHECKS = (
    is_a_value,
    output_fits_its_fields,
    messages_do_not_affect_each_other,
    dead_carries_nothing,
    letters_match_the_simulation,
)
