"""Sums each turn's embeddings, and finds where the speaker changed without a pause."""

from collections.abc import Sequence

import numpy as np

from edged.arrays import Floats, Indices

LOOKBACK_STEPS = 24
"""A change can be placed this many steps of speech back."""
MIN_SIDE_STEPS = 6
"""The speech that a change needs on each side."""
FULL_STEPS = 60
"""Older evidence fades over about this many steps, so a turn never counts as longer."""

_FADE = np.float32(1 - 1 / FULL_STEPS)
TAIL_STEPS = np.arange(1, LOOKBACK_STEPS + 1)


Numbers = np.ndarray | float


def change_terms(cosine: Numbers, head_steps: Numbers, tail_steps: Numbers) -> np.ndarray:
    """[..., terms]: what the score of a change is a weighted sum of. Short stretches agree less."""
    head_steps, tail_steps = np.clip(head_steps, 1, FULL_STEPS), np.minimum(tail_steps, LOOKBACK_STEPS)
    sizes = np.broadcast_arrays(1.0, 1 / np.sqrt(head_steps), 1 / np.sqrt(tail_steps), 1 / tail_steps)
    return np.stack([*sizes, *(cosine * size for size in sizes)], axis=-1)


def change_score(weights: Sequence[float], cosine: float, head_steps: float, tail_steps: float) -> float:
    return float(change_terms(cosine, head_steps, tail_steps) @ weights)


class Evidence:
    """For each slot, the turn's sum and the sum of each of its last 1, 2, ... steps, which are its tails.

    The turn less a tail is a head. A head and a tail that point different ways are different speakers.
    """

    def __init__(self, capacity: int, width: int) -> None:
        self.steps = np.zeros(capacity, np.intp)
        self.total = np.zeros((capacity, width), np.float32)
        self._tails = np.zeros((capacity, LOOKBACK_STEPS, width), np.float32)

    def clear(self, slots: Indices) -> None:
        self.steps[slots] = 0
        self.total[slots] = 0

    def add(self, slots: Indices, embeddings: Floats) -> tuple[Floats, Indices, Floats]:
        """Adds a step. Returns each turn's sum, its steps, and the cosine of each head and tail [slots, lookback]."""
        self.total[slots] = total = _FADE * self.total[slots] + embeddings
        self.steps[slots] = steps = self.steps[slots] + 1
        tails = np.empty((len(slots), *self._tails.shape[1:]), np.float32)
        tails[:, 0] = 0
        np.multiply(self._tails[slots, :-1], _FADE, out=tails[:, 1:])
        tails += embeddings[:, None]
        self._tails[slots] = tails
        heads = total[:, None] - tails
        return (
            total,
            steps,
            np.vecdot(heads, tails) / np.sqrt(np.vecdot(heads, heads) * np.vecdot(tails, tails) + 1e-12),
        )

    def tails(self, slots: Indices, tail_steps: Indices) -> Floats:
        return self._tails[slots, tail_steps - 1]

    def split(self, slots: Indices, tail_steps: Indices) -> tuple[Floats, Indices]:
        """Makes a tail each slot's turn, and returns the sum and steps of the head before it."""
        tails = self.tails(slots, tail_steps)
        heads = self.total[slots] - tails, self.steps[slots] - tail_steps
        self.total[slots], self.steps[slots] = tails, tail_steps
        return heads


class ChangeScorer:
    """Scores each place in the lookback. The score is linear in the cosine, so the rest is tabulated by turn length."""

    def __init__(self, weights: Sequence[float]) -> None:
        head_steps = np.arange(FULL_STEPS + LOOKBACK_STEPS + 1)[:, None] - TAIL_STEPS
        at_zero, at_one = (change_terms(cosine, head_steps, TAIL_STEPS) @ weights for cosine in (0.0, 1.0))
        self._slopes = at_one - at_zero
        self._offsets = np.where(np.minimum(head_steps, TAIL_STEPS) >= MIN_SIDE_STEPS, at_zero, -np.inf)

    def __call__(self, cosines: Floats, steps: Indices) -> np.ndarray:
        """[slots, lookback], positive at a change."""
        rows = np.minimum(steps, len(self._slopes) - 1)
        return np.asarray(self._slopes[rows] * cosines + self._offsets[rows])
