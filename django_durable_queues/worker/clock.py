import time


class Clock:
    """The database's clock, known from its last reading. This machine's own may be wrong."""

    def __init__(self) -> None:
        self.offsets = (0.0, 0.0)

    def set(self, reading: float, asked_at: float) -> None:
        self.offsets = reading - time.monotonic(), reading - asked_at

    def read(self) -> tuple[float, float]:
        """The least and the most that it may read now."""
        now = time.monotonic()
        least, most = self.offsets
        return now + least, now + most
