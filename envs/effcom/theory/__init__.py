"""Limits from information theory, in NumPy and in bits."""

from effcom.theory.blahut_arimoto import capacity

__all__ = ["capacity"]
