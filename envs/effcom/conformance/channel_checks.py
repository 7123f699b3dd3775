import pickle
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from gymnasium.vector.utils import batch_space
from jax import Array
from numpy.testing import assert_array_equal

from effcom import channels, symbols
from effcom.actions import concatenated
from effcom.channels import Channel, Signal
from effcom.channels.sending import first_state, receive
from effcom.noise import Draws, Noise

_MESSAGES = 20_000
_EPISODES, _SLOTS = 16, 12


def _messages(channel: Channel, seed: int, count: int = _MESSAGES) -> np.ndarray:
    """Two senders' worth on a multiple-access channel."""
    space = batch_space(channel.input_space, 2) if "multiple-access" in channel.traits else channel.input_space
    batch = batch_space(space, count)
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


def _episodes(channel: Channel, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Messages and whether each is sent, with leading axes [episodes, slots]."""
    messages = _messages(channel, seed, _EPISODES * _SLOTS)
    messages = messages.reshape(_EPISODES, _SLOTS, *messages.shape[1:])
    on = np.random.default_rng(seed).random(messages.shape[: 2 + ("multiple-access" in channel.traits)]) < 0.6
    return messages, on | ("idle" not in channel.traits)


@jax.jit
def _seen(channel: Channel, messages: Array, on: Array) -> tuple[Array, Array, Array]:
    """Under fixed noise: the receiver's outputs and flags, and what the sender is told."""
    rng = np.random.default_rng(0)

    def drawn(draws: Draws, *axes: int) -> Noise:
        variates = rng.random((*axes, draws.uniform)), rng.standard_normal((*axes, draws.normal))
        return Noise(*(jnp.asarray(part, jnp.float32) for part in variates))

    def slot(state: Any, inputs: tuple[Signal, Noise]) -> tuple[Any, tuple[Array, Array, Array]]:
        state, reception = receive(channel, state, *inputs)
        return state, (reception.output, reception.arrived, channel.tell(state))

    def episode(start: Noise, signals: Signal, noise: Noise) -> tuple[Array, Array, Array]:
        return jax.lax.scan(slot, first_state(channel, start, on.shape[-1]), (signals, noise))[1]

    signals = Signal(messages, on, jnp.ones(on.shape, jnp.float32), jnp.zeros(on.shape[:2], jnp.float32))
    return jax.vmap(episode)(drawn(channel.start_draws, _EPISODES), signals, drawn(channel.draws, _EPISODES, _SLOTS))


def nothing_gets_around_the_channel(channel: Channel) -> None:
    """Over whole episodes, so that a leak through the channel's state shows too."""
    (messages, on), (others, other_on) = _episodes(channel, 0), _episodes(channel, 1)
    output, arrived, told = _seen(channel, messages, on)
    assert told.shape[2] == sum(map(symbols.width, channel.sender_fields.values())), "`tell` must fill `sender_fields`"
    assert_array_equal(told, _seen(channel, others, other_on)[2], "`tell` depends on what was sent")
    unsent_changed = np.where(np.expand_dims(on, tuple(range(on.ndim, messages.ndim))), messages, others)
    for first, second in zip((output, arrived), _seen(channel, unsent_changed, on), strict=False):
        assert_array_equal(first, second, "a silent sender's message changed the output")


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
    nothing_gets_around_the_channel,
    letters_match_the_simulation,
)
