"""Loss, delay and channels that several senders share."""

import collections
import math

import jax
import numpy as np
import pytest
from scipy import stats

from channel_cases import bits, entropy, follows, heard, is_binomial
from effcom import Unsupported, channels
from effcom.channels import adder, awgn, bsc, collision, delay, gaussian_mac, packet, random_delay, send_slots

NUMBERS = np.arange(1.0, 2001)[:, None]  # each slot's message is its own number, from 1


def episode(channel, messages, on=True):
    return jax.device_get(send_slots(channel, 0, messages, on))


def test_packets_are_lost_whole():
    output = heard(packet(0.3, bsc(3, 0)), np.ones((50_000, 3), int))
    assert is_binomial(output[:, -1] == 0, 0.3)
    assert (output == output[:, -1:]).all()
    assert packet(0.3, bsc(3, 0.1)).capacity() == pytest.approx(0.7 * (1 - entropy(0.1)))
    with pytest.raises(Unsupported, match="memory"):
        packet(0.3, channels.gilbert_elliott()).capacity()


@pytest.mark.parametrize(
    "spec", ["packet(1, rayleigh())", "loss_trace([1], channel=bec(2))", "delay(1, packet(1, bsc(2)))", "bec(2, 1)"]
)
def test_a_receiver_cannot_tell_silence_from_loss(spec):
    sent = np.ones((4, 2))
    lost, silent = episode(spec, sent), episode(spec, sent, on=False)
    np.testing.assert_equal(lost[:2], silent[:2])


def test_a_dead_channel_ignores_silence_too():
    dead, sent = random_delay(channel=packet(0.2, awgn())).dead(), np.ones((50, 1))
    talking = episode(dead, sent)
    np.testing.assert_equal(talking, episode(dead, -sent, on=bits(50)))
    assert talking.arrived.any()
    assert not talking.delivered.any()


@pytest.mark.parametrize("slots", [0, 3])
def test_a_fixed_delay_shifts_messages_and_silence(slots):
    on = bits(20) == 1
    output, arrived, delivered, sent_at = episode(delay(slots), NUMBERS[:20], on)
    np.testing.assert_array_equal(output[:, 0], np.pad(NUMBERS[:20, 0] * on, (slots, 0))[:20])
    np.testing.assert_array_equal(delivered, arrived)
    np.testing.assert_array_equal(sent_at[arrived], output[arrived, 0] - 1)


def test_a_fixed_delay_does_not_turn_silence_into_a_noiseless_bit():
    silent = episode(delay(1, awgn()), np.ones((9, 1)), on=False)
    np.testing.assert_equal(silent[:2], episode(delay(1, awgn()), np.zeros((9, 1)))[:2])
    with pytest.raises(ValueError, match="no idle symbol"):
        episode(delay(1, bsc()), bits(9, 1), on=False)


@pytest.mark.parametrize("drop", ["newest", "oldest"])
def test_a_random_delay_is_a_bounded_queue(drop):
    channel, on = random_delay(0.4, 3, drop), bits(len(NUMBERS)) == 1
    served = episode(channel, NUMBERS).arrived  # a queue that is never empty shows each slot's service
    assert is_binomial(served, 0.4)
    queue, expected = collections.deque(maxlen=3), []
    for number, sends, serves in zip(NUMBERS[:, 0], on, served, strict=True):
        if sends and (len(queue) < 3 or drop == "oldest"):
            queue.append(number)
        expected.append(queue.popleft() if serves and queue else 0)
    output, arrived, _, sent_at = episode(channel, NUMBERS, on)
    assert output[:, 0].tolist() == expected
    np.testing.assert_array_equal(sent_at[arrived], output[arrived, 0] - 1)


def test_a_collision_looks_like_silence():
    on = np.random.default_rng(0).random((2000, 3)) < 1 / 3
    output, arrived, delivered, _ = episode(collision(), np.tile([[1.0], [2], [3]], (2000, 1, 1)), on)
    alone = on.sum(1) == 1
    np.testing.assert_array_equal(output, np.stack([on @ [1, 2, 3] * alone, alone], 1))
    np.testing.assert_array_equal(arrived, alone)
    np.testing.assert_array_equal(delivered, on & alone[:, None])


def test_the_adder_counts_ones():
    sent, on = bits(50, 3, 2), np.random.default_rng(1).random((50, 3)) < 0.7
    np.testing.assert_array_equal(episode(adder(2), sent, on).output, (sent * on[..., None]).sum(1))
    with pytest.raises(ValueError, match="senders=2, but 3"):
        heard(adder(2, senders=2), sent)


def test_gaussian_senders_are_each_limited_and_share_one_noise():
    output = heard(gaussian_mac(1, 6), np.tile([[5], [0.5], [-0.2]], (20_000, 1, 1)))
    assert follows(output, stats.norm(1.3, 10**-0.3).cdf)


def test_sum_capacities():
    assert [adder(senders=count).capacity() for count in (1, 2)] == pytest.approx([1, 1.5])
    assert gaussian_mac(1, 0, senders=3).capacity() == pytest.approx(1)
    assert gaussian_mac(1, 10, "complex", senders=2).capacity() == pytest.approx(math.log2(21))
    assert collision(bsc(1, 0.1)).capacity() == pytest.approx(1 - entropy(0.1))
    with pytest.raises(Unsupported, match="set `senders`"):
        adder().capacity()
