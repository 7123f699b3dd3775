"""What holds for every kind of channel."""

import re

import numpy as np
import pytest
from gymnasium import spaces

from channel_cases import ONE_SENDER, SEVERAL_SENDERS
from effcom import channels
from effcom.conformance import check_channel
from effcom.conformance.channel_checks import nothing_gets_around_the_channel

BUILT_IN = {name: kind for name, kind in channels.KINDS.items() if kind.__module__.startswith("effcom.")}


def test_the_cases_cover_every_kind():
    elsewhere = {"bsc", "awgn", "bec", "gilbert_elliott", "dead"}  # in test_conformance.py
    assert BUILT_IN.keys() - set(re.findall(r"\w+", str(ONE_SENDER + SEVERAL_SENDERS))) == elsewhere


@pytest.mark.parametrize("spec", ONE_SENDER + SEVERAL_SENDERS)
def test_conformance(spec):
    check_channel(channels.parse(spec).bind(spaces.Discrete(3), "block"))


@pytest.mark.parametrize("name", BUILT_IN)
def test_docstrings_can_fill_the_channel_table(name):
    summary, *others = (" ".join(part.split()) for part in BUILT_IN[name].__doc__.split("\n\n"))
    assert re.fullmatch(r"((?!\. ).)+\.", summary)
    assert sum(part.startswith("Capacity:") for part in others) == 1


@pytest.mark.parametrize(
    "spec",
    [
        "z(n=2, p=0.25)",
        "dmc(matrix=[[0.5, 0.5], [0.0, 1.0]], n=2)",
        "complex_awgn(n=2, snr_db=(0.0, 10.0), input='16qam', output='soft')",
        "rician(n=4, snr_db=3.0, csi='none', coherence=2, correlation=0.5, k_factor=2.0)",
        "packet(loss=(0.1, 0.2), channel=delay(slots=3, channel=bsc(n=1, p=(0.0, 0.5))))",
        "random_delay(service=0.5, queue=3, drop='oldest', channel=collision(channel=perfect()))",
        "snr_trace(start_at=1, values=[1.0, -2.5], n=1, offset_db=0.0)",
    ],
)
def test_a_repr_is_its_own_spec(spec):
    assert repr(channels.parse(spec)) == spec


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ("dmc([[0.5, 0.4], [0, 1]])", "row 0 sums to 0.9"),
        ("dmc([[0.9, 0.3], [0.1, 0.7]])", "transpose it"),
        ("dmc([[1.5, -0.5], [0, 1]])", "row 0 has -0.5"),
        ("dmc([[1], [0, 1]])", "all of one length"),
        ("dmc([[0.5, 0.5]])", "from 2 to 256 rows"),
        ("qsc(q=1)", "q must be a whole number from 2"),
        ("complex_awgn(output=hard)", "needs an input such as"),
        ("complex_awgn(input=qpsk, power=peak)", "power applies to real and complex input"),
        ("rayleigh(n=4, coherence=3)", "must divide n=4"),
        ("rayleigh(correlation=2)", "correlation must be a number from 0 to 1"),
        ("rayleigh(csi=sender)", "Valid: none, receiver, both"),
        ("rayleigh(input=bpsk, output=soft, csi=none)", "needs the channel state"),
        ("rician(k_factor=-1)", "k_factor must be"),
        ("poisson(dark=-1)", "dark must be"),
        ("delay(slots=-1)", "slots must be"),
        ("random_delay(queue=0)", "queue must be"),
        ("collision(adder())", "for one sender"),
        ("collision(delay())", "put the delay outside"),
        ("cascade(bsc(2), bsc(3))", r"puts out MultiBinary\(2\)"),
        ("cascade(bec(2), bsc(2))", "passes on only 'heard'"),
        ("cascade(bsc(), adder())", "has one sender"),
        ("bsc(p=(0.3, 0.1))", r"a range is \(low, high\)"),
        ("bsc(p=(0, 0.1, 0.2))", "a number or a range"),
        ("bsc(p=(0, 2))", "p must be a number from 0 to 1"),
        ("bsc(n=(1, 2))", "n must be a whole number"),
    ],
)
def test_bad_settings(spec, complaint):
    with pytest.raises(ValueError, match=complaint):
        channels.parse(spec)


def test_a_setting_is_found_and_changed_inside_wrappers():
    channel = channels.parse("packet(0.1, cascade(bsc(2, (0, 0.2)), z(2, 0.3)))")
    assert {"loss", "n", "p"} <= set(channel.all_setting_names())
    assert channel.with_setting("p", 0.4) == channels.parse("packet(0.1, cascade(bsc(2, 0.4), z(2, 0.4)))")
    with pytest.raises(ValueError, match="unknown setting 'snr_db'"):
        channel.with_setting("snr_db", 3)


def test_a_channel_that_tells_the_sender_what_was_sent_fails_conformance():
    class Echoing(channels.bsc):
        sender_fields = property(lambda self: {"last": spaces.Box(0, 1, (1,))})

        def start(self, noise):
            return np.zeros(1, np.int8)

        def transmit(self, state, signal, noise):
            return signal.message, super().transmit(state, signal, noise)[1]

        def tell(self, state):
            return state

    with pytest.raises(AssertionError, match="`tell` depends on what was sent"):
        nothing_gets_around_the_channel(Echoing())


def test_a_channel_that_carries_an_unsent_message_fails_conformance():
    class Eavesdropping(channels.bec):
        def transmit(self, state, signal, noise):
            return super().transmit(state, signal._replace(on=True), noise)

    with pytest.raises(AssertionError, match="a silent sender's message"):
        nothing_gets_around_the_channel(Eavesdropping())
