"""Rate limits within one process."""

from time import monotonic


class LocalRates:
    """A bucket for each key, which holds a minute's worth and refills evenly."""

    def __init__(self) -> None:
        self._full_at: dict[str, float] = {}

    async def take(self, key: str, per_minute: int) -> float:
        now = monotonic()
        debt = max(self._full_at.get(key, now) - now, 0) + 60 / per_minute
        if debt > 60.000001:
            return debt - 60
        self._full_at[key] = now + debt
        return 0
