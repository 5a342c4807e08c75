"""Rates as text."""

import math


def percent(share: float, decimals: int = 0) -> str:
    """It takes more decimals near the ends, so that 0% means none and 100% means all."""
    if 1e-9 < (gap := min(share, 1 - share)) < 0.01:
        decimals = max(decimals, -2 - math.floor(math.log10(gap)))
    return f"{share:.{decimals}%}"
