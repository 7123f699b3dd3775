"""Limits and closed forms, in NumPy. Information is in bits."""

from effcom.theory import tracking
from effcom.theory.blahut_arimoto import capacity

__all__ = ["capacity", "tracking"]
