"""A link at work: one slot's messages through each receiver's copy of the channel."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from effcom import symbols
from effcom.channels import Channel, Signal
from effcom.channels.sending import first_state, receive
from effcom.noise import Draws, Noise
from effcom.task import Gate, Link, Report


class LinkState(NamedTuple):
    channel: Any  # the channel's own state, with a leading receiver axis
    messages: Array  # [senders, ...]: the last ones offered
    output: Array  # f32[receivers, width]
    arrived: Array  # bool[receivers]
    report: Report


def for_receivers(link: Link, draws: Draws) -> Draws:
    return Draws(*(count * len(link.receivers) for count in draws))


def _by_receiver(link: Link, noise: Noise) -> Noise:
    receivers = len(link.receivers)
    return Noise(*(variates.reshape(receivers, variates.size // receivers) for variates in noise))


def start(link: Link, channel: Channel, noise: Noise) -> LinkState:
    senders, receivers = len(link.senders), len(link.receivers)
    width = sum(map(symbols.width, channel.fields.values()))
    return LinkState(
        channel=jax.vmap(lambda own: first_state(channel, own, senders))(_by_receiver(link, noise)),
        messages=jnp.stack([symbols.zero(channel.input_space)] * senders),
        output=jnp.zeros((receivers, width), jnp.float32),
        arrived=jnp.zeros(receivers, bool),
        report=Report(
            sent=jnp.zeros(senders, bool),
            energy=jnp.zeros(senders, jnp.float32),
            delivered=jnp.zeros((receivers, senders), bool),
            sent_at=jnp.zeros((receivers, senders), jnp.float32),
        ),
    )


def deliver(
    link: Link, channel: Channel, state: LinkState, messages: Array, gate: Gate, time: Array, noise: Noise
) -> LinkState:
    senders, receivers = len(link.senders), len(link.receivers)
    sent = jnp.broadcast_to(gate.on, senders)
    gains = jnp.broadcast_to(jnp.asarray(gate.gain * gate.power, jnp.float32), (receivers, senders))

    def to_receiver(channel_state: Any, gain: Array, own_noise: Noise) -> tuple[Any, ...]:
        inputs = (messages, sent & (gain > 0), gain)
        if "multiple-access" not in channel.traits:
            inputs = jax.tree.map(lambda value: value[0], inputs)
        channel_state, (output, arrived, *reports) = receive(channel, channel_state, Signal(*inputs, time), own_noise)
        return channel_state, output.astype(jnp.float32), arrived, *(report.reshape(senders) for report in reports)

    received = jax.vmap(to_receiver)(state.channel, gains, _by_receiver(link, noise))
    channel_state, output, arrived, delivered, sent_at = received
    energy = jnp.where(sent, gate.power * jax.vmap(channel.energy)(messages), 0).astype(jnp.float32)
    return LinkState(channel_state, messages, output, arrived, Report(sent, energy, delivered, sent_at))
