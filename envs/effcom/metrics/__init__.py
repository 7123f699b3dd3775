"""Measures of language: whether a protocol emerged, whether it is listened to, and how it is built."""

from effcom.metrics.ablations import cross_play, return_lost
from effcom.metrics.influence import causal_influence
from effcom.metrics.information import entropy, mutual_information
from effcom.metrics.structure import bosdis, posdis, topographic_similarity
from effcom.metrics.transcripts import Exchange, exchanges

__all__ = [
    "Exchange",
    "bosdis",
    "causal_influence",
    "cross_play",
    "entropy",
    "exchanges",
    "mutual_information",
    "posdis",
    "return_lost",
    "topographic_similarity",
]
