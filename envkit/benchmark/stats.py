"""The few statistics that a comparison needs."""

from __future__ import annotations

import math
from collections.abc import Sequence
from statistics import fmean, variance

# Student's t at 97.5%, by degrees of freedom.
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262, 2.228)


def percentile(values: Sequence[float], share: float) -> float:
    ordered, place = sorted(values), share * (len(values) - 1)
    low = ordered[math.floor(place)]
    return low + (ordered[math.ceil(place)] - low) * (place % 1)


def paired(differences: Sequence[float]) -> tuple[float, float]:
    """The mean, and half of its 95% interval."""
    error = math.sqrt(variance(differences) / len(differences))
    return fmean(differences), _t(len(differences) - 1) * error


def unpaired(a: Sequence[float], b: Sequence[float]) -> tuple[float, float]:
    """The mean of b less that of a, and half of its 95% interval, by Welch's method."""
    parts = [variance(values) / len(values) for values in (a, b)]
    weights = sum(part**2 / (len(values) - 1) for part, values in zip(parts, (a, b), strict=True))
    freedom = sum(parts) ** 2 / weights if weights else 1
    return fmean(b) - fmean(a), _t(freedom) * math.sqrt(sum(parts))


def _t(freedom: float) -> float:
    whole = max(1, int(freedom + 1e-9))
    return _T[whole - 1] if whole <= len(_T) else 1.96 + 2.7 / whole
