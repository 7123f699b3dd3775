"""Channels. Each is an immutable value whose repr parses back: `parse("bsc(n=7, p=0.1)") == bsc(7, 0.1)`."""

from effcom.channels.base import Channel, Letters, Reception, Signal
from effcom.channels.binary import BinaryErasure, BinarySymmetric
from effcom.channels.bursty import GilbertElliott
from effcom.channels.catalogue import KINDS, parse, register
from effcom.channels.gaussian import AdditiveGaussian, snr_db_from_ebn0
from effcom.channels.noiseless import Perfect
from effcom.channels.packets import PacketErasure
from effcom.channels.sending import send
from effcom.channels.wrapping import Dead

perfect = register(Perfect)
bsc = register(BinarySymmetric)
bec = register(BinaryErasure)
awgn = register(AdditiveGaussian)
gilbert_elliott = register(GilbertElliott)
packet = register(PacketErasure)
dead = register(Dead)

__all__ = [
    "KINDS",
    "Channel",
    "Letters",
    "Reception",
    "Signal",
    "awgn",
    "bec",
    "bsc",
    "dead",
    "gilbert_elliott",
    "packet",
    "parse",
    "perfect",
    "register",
    "send",
    "snr_db_from_ebn0",
]
