"""95% confidence intervals that remain valid for a few trials, and for trials that all agree."""

import math
from collections.abc import Sequence

Z = 1.959964
DRAWS = 4000


def share_interval(count: int, total: int) -> tuple[float, float]:
    """Return the Wilson interval for `count` successes out of `total`."""
    centre = (count + Z**2 / 2) / (total + Z**2)
    half = Z * math.sqrt(count * (total - count) / total + Z**2 / 4) / (total + Z**2)
    return max(0, round(centre - half, 6)), min(1, round(centre + half, 6))


def mean_interval(scores: Sequence[float]) -> tuple[float, float]:
    """Return a Bayesian bootstrap interval for the mean score, with half a trial added at 0 and half at 1.

    A plain bootstrap of equal scores would claim certainty. For scores of only 0 and 1, this is the Jeffreys interval.
    """
    import numpy as np

    values, counts = np.unique(scores, return_counts=True)
    weights = np.random.default_rng(0).dirichlet([*counts, 0.5, 0.5], DRAWS)
    low, high = np.quantile(weights @ np.array([*values, 0, 1]), [0.025, 0.975]).round(6)
    mean = round(math.fsum(scores) / len(scores), 12)
    return min(float(low), mean), max(float(high), mean)
