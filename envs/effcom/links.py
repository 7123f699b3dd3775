"""A link at work: one slot's messages through each receiver's copy of the channel, and their acknowledgements."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from effcom import symbols
from effcom.channels import Channel, Signal
from effcom.channels.sending import first_state, receive
from effcom.noise import Draws, Noise
from effcom.task import Gate, Link, Report
from effcom.terms import Terms


class LinkState(NamedTuple):
    channel: Any  # the channel's own state, with a leading receiver axis
    messages: Array  # [senders, ...]: the last ones offered
    output: Array  # f32[receivers, width]
    report: Report
    acks: Any = None  # those still on their way, oldest first, where they are late


def for_receivers(link: Link, draws: Draws) -> Draws:
    return Draws(*(count * len(link.receivers) for count in draws))


def ack_draws(link: Link, terms: Terms) -> Draws:
    return for_receivers(link, Draws(uniform=len(link.senders) * (terms.ack_loss is not None)))


def _by_receiver(link: Link, noise: Noise) -> Noise:
    receivers = len(link.receivers)
    return Noise(*(variates.reshape(receivers, variates.size // receivers) for variates in noise))


def start(link: Link, channel: Channel, noise: Noise, acknowledged: bool, terms: Terms) -> LinkState:
    senders, receivers = len(link.senders), len(link.receivers)
    width, stamp = sum(map(symbols.width, channel.fields.values())), (1 + link.tag,) * bool(link.tag)
    none = jnp.zeros((receivers, senders), bool)
    tag = jnp.zeros((receivers, senders, link.tag), jnp.float32) if link.tag else None
    return LinkState(
        channel=jax.vmap(lambda own: first_state(channel, own, senders, stamp))(_by_receiver(link, noise)),
        messages=jnp.stack([symbols.zero(channel.input_space)] * senders),
        output=jnp.zeros((receivers, width), jnp.float32),
        report=Report(
            sent=jnp.zeros(senders, bool),
            energy=jnp.zeros(senders, jnp.float32),
            delivered=none,
            sent_at=jnp.zeros((receivers, senders), jnp.float32),
            arrived=jnp.zeros(receivers, bool),
            tag=tag,
            acked=none if acknowledged else None,
            acked_tag=tag if acknowledged else None,
        ),
        acks=jax.tree.map(lambda part: jnp.tile(part, (terms.ack_delay,) + (1,) * part.ndim), (none, tag))
        if terms.ack_delay
        else None,
    )


def deliver(
    link: Link, channel: Channel, state: LinkState, messages: Array, gate: Gate, time: Array, noise: Noise
) -> LinkState:
    senders, receivers = len(link.senders), len(link.receivers)
    sent = jnp.broadcast_to(gate.on, senders)
    gains = jnp.broadcast_to(jnp.asarray(gate.gain * gate.power, jnp.float32), (receivers, senders))
    stamp = jnp.append(time, gate.tag) if link.tag else time

    def to_receiver(channel_state: Any, gain: Array, own_noise: Noise) -> tuple[Any, ...]:
        inputs = (messages, sent & (gain > 0), gain)
        if "multiple-access" not in channel.traits:
            inputs = jax.tree.map(lambda value: value[0], inputs)
        channel_state, got = receive(channel, channel_state, Signal(*inputs, stamp), own_noise)
        reports = got.delivered.reshape(senders), got.sent_at.reshape(senders, -1)
        return channel_state, got.output.astype(jnp.float32), got.arrived, *reports

    received = jax.vmap(to_receiver)(state.channel, gains, _by_receiver(link, noise))
    channel_state, output, arrived, delivered, stamps = received
    report = state.report._replace(
        sent=sent,
        energy=jnp.where(sent, gate.power * jax.vmap(channel.energy)(messages), 0).astype(jnp.float32),
        delivered=delivered,
        sent_at=stamps[..., 0],
        arrived=arrived,
        tag=stamps[..., 1:] if link.tag else None,
    )
    return LinkState(channel_state, messages, output, report, state.acks)


def acknowledge(state: LinkState, terms: Terms, noise: Noise) -> LinkState:
    """Tell the senders of what was delivered `ack_delay` slots ago, unless that news is lost."""
    report, waiting = state.report, state.acks
    if report.acked is None:
        return state
    news = report.delivered, report.tag
    if terms.ack_loss is not None:
        news = news[0] & (noise.uniform.reshape(news[0].shape) >= terms.ack_loss), news[1]
    if waiting is not None:
        line = jax.tree.map(lambda old, new: jnp.concatenate([old, new[None]]), waiting, news)
        news, waiting = jax.tree.map(lambda part: part[0], line), jax.tree.map(lambda part: part[1:], line)
    return state._replace(report=report._replace(acked=news[0], acked_tag=news[1]), acks=waiting)
