"""Channels. Each is an immutable value whose repr parses back: `parse("bsc(n=7, p=0.1)") == bsc(7, 0.1)`."""

from effcom.channels.base import Channel, Reception, Signal
from effcom.channels.binary import BinaryErasure, BinarySymmetric, ZChannel
from effcom.channels.bursty import GilbertElliott
from effcom.channels.cascades import Cascade
from effcom.channels.catalogue import KINDS, parse, register
from effcom.channels.delays import FixedDelay, RandomDelay
from effcom.channels.discrete import DiscreteMemoryless, QarySymmetric
from effcom.channels.fading import Rayleigh, Rician
from effcom.channels.gaussian import AdditiveGaussian, ComplexGaussian, snr_db_from_ebn0
from effcom.channels.letters import Letters
from effcom.channels.multiple_access import BinaryAdder, Collision, GaussianMultipleAccess
from effcom.channels.noiseless import Perfect
from effcom.channels.optical import Poisson
from effcom.channels.packets import PacketErasure
from effcom.channels.relaxation import straight_through
from effcom.channels.sending import send, send_slots
from effcom.channels.traces import LossTrace, SnrTrace
from effcom.channels.wrapping import Dead

perfect = register(Perfect)
bsc = register(BinarySymmetric)
bec = register(BinaryErasure)
z = register(ZChannel)
qsc = register(QarySymmetric)
dmc = register(DiscreteMemoryless)
gilbert_elliott = register(GilbertElliott)
awgn = register(AdditiveGaussian)
complex_awgn = register(ComplexGaussian)
rayleigh = register(Rayleigh)
rician = register(Rician)
poisson = register(Poisson)
packet = register(PacketErasure)
delay = register(FixedDelay)
random_delay = register(RandomDelay)
loss_trace = register(LossTrace)
snr_trace = register(SnrTrace)
collision = register(Collision)
adder = register(BinaryAdder)
gaussian_mac = register(GaussianMultipleAccess)
cascade = register(Cascade)
dead = register(Dead)

__all__ = [
    "KINDS",
    "Channel",
    "Letters",
    "Reception",
    "Signal",
    "adder",
    "awgn",
    "bec",
    "bsc",
    "cascade",
    "collision",
    "complex_awgn",
    "dead",
    "delay",
    "dmc",
    "gaussian_mac",
    "gilbert_elliott",
    "loss_trace",
    "packet",
    "parse",
    "perfect",
    "poisson",
    "qsc",
    "random_delay",
    "rayleigh",
    "register",
    "rician",
    "send",
    "send_slots",
    "snr_db_from_ebn0",
    "snr_trace",
    "straight_through",
    "z",
]
