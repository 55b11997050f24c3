"""Decides when a sender's audio has fallen so far behind that the oldest should go."""

from dataclasses import dataclass

MAX_BEHIND_S = 2.0
_MAX_SLOWNESS = 10  # a longer wait for a packet is more likely the sender's pause than ours


@dataclass
class Backlog:
    """Messages carry no time, so this counts how much slower than real time they are taken while the loop never rests.

    Audio that comes faster than real time is never dropped, nor is any after a stall that the loop can make up.
    """

    behind_s: float = 0.0
    dropped_s: float = 0.0
    """Not yet reported."""
    _taken_at: float = 0.0

    def drops(self, seconds: float, now: float, rested_at: float) -> bool:
        """Whether to drop a message of this length. `rested_at` is when the loop last had nothing to read."""
        if rested_at >= self._taken_at:
            self.behind_s = 0.0
        else:
            self.behind_s += min(now - self._taken_at, _MAX_SLOWNESS * seconds) - seconds
        self._taken_at = now
        if drop := self.behind_s > (0 if self.dropped_s else MAX_BEHIND_S):
            self.dropped_s += seconds
        return drop
