"""How far messages are built from parts that each stand for a part of the meaning."""

import math
from typing import Any

import numpy as np

from effcom.metrics.information import entropy, mutual_information, paired

MAX_SAMPLES = 2**13  # all their pairs are ranked
MAX_SYMBOLS = 2**12


def topographic_similarity(
    meanings: Any, messages: Any, meaning_distance: str = "hamming", message_distance: str = "hamming"
) -> float:
    """Spearman's correlation of the distances between meanings with those between messages (Brighton and Kirby, 2006).

    Distances are named as in SciPy's `pdist`. The result is NaN if either is the same for all pairs.
    """
    from scipy import stats
    from scipy.spatial.distance import pdist

    tables = paired(whole=False, meanings=meanings, messages=messages)
    if not 3 <= len(tables[0]) <= MAX_SAMPLES:
        raise ValueError(f"topographic similarity takes 3 to {MAX_SAMPLES:,} samples, got {len(tables[0]):,}")
    distances = list(map(pdist, tables, (meaning_distance, message_distance), strict=True))
    return float(stats.spearmanr(*distances).statistic) if all(map(np.ptp, distances)) else math.nan


def posdis(meanings: Any, messages: Any) -> float:
    """Positional disentanglement (Chaabouni et al., 2020): 1 if each position speaks of one attribute alone."""
    return _mean_gap(*paired(meanings=meanings, messages=messages))


def bosdis(meanings: Any, messages: Any) -> float:
    """The same for how often each symbol occurs, wherever it stands. Symbol 0 counts like any other."""
    attributes, words = paired(meanings=meanings, messages=messages)
    if len(used := np.unique(words)) > MAX_SYMBOLS:
        raise ValueError(f"bosdis takes up to {MAX_SYMBOLS:,} distinct symbols, got {len(used):,}")
    return _mean_gap(attributes, np.stack([(words == symbol).sum(1) for symbol in used], 1))


def _mean_gap(attributes: np.ndarray, parts: np.ndarray) -> float:
    """Over the parts that vary, what each tells of its best attribute beyond its second best. NaN if none varies."""
    if attributes.shape[1] < 2:
        raise ValueError("disentanglement needs meanings with at least two attributes, a column for each")
    gaps = []
    for part in parts.T:
        if spread := entropy(part):
            *_, second, best = sorted(mutual_information(part, attribute) for attribute in attributes.T)
            gaps.append((best - second) / spread)
    return float(np.mean(gaps)) if gaps else math.nan
