"""Each slot's open turn: where it is, what the stream model has heard of it, and what has been announced."""

from typing import NamedTuple

import numpy as np

from edged.arrays import Floats, Indices
from edged.calibration.logistic import sigmoid
from edged.engine.changes import LOOKBACK_STEPS, Evidence
from edged.events import State
from edged.speakers.confidence import Match

# All of these count steps of speech.
ANNOUNCE_STEPS = 3  # less is a click or a breath
NAME_STEPS = 5
UNKNOWN_STEPS = 15
REPEAT_STEPS = 10

# A decision is a speaker's index, or one of these.
_UNANNOUNCED, _PENDING, _UNKNOWN = -3, -2, -1


class Decision(NamedTuple):
    slot: int
    start: int
    end: int
    """`start` and `end` count steps as they leave the tracker, and samples as they leave the engine."""
    final: bool
    state: State
    closest: str | None
    confidence: float
    stamp: float = 0.0


class Turns:
    def __init__(self, capacity: int, width: int) -> None:
        self.evidence = Evidence(capacity, width)
        self.start = np.zeros(capacity, np.intp)
        self.spoken = np.zeros((capacity, LOOKBACK_STEPS + 1), np.intp)
        """The numbers in the stream of the last steps of speech, newest first."""
        self.decided = np.full(capacity, _UNANNOUNCED)
        self._repeat_at = np.zeros(capacity, np.intp)
        self._names: list[str] = []

    def use_names(self, names: list[str]) -> None:
        """Open turns keep their names, unless those have gone."""
        indices = {name: index for index, name in enumerate(names)}
        named = self.decided >= 0
        self.decided[named] = [indices.get(self._names[old], _UNANNOUNCED) for old in self.decided[named]]
        self._names = names

    def add(self, slots: Indices, numbers: Indices, embeddings: Floats) -> tuple[Floats, Indices, Floats]:
        """Takes a step of speech for each slot, and returns what `Evidence.add` does."""
        totals, steps, cosines = self.evidence.add(slots, embeddings)
        self.spoken[slots, 1:] = self.spoken[slots, :-1]
        self.spoken[slots, 0] = numbers
        starting = steps == 1
        self.start[slots[starting]] = numbers[starting]
        return totals, steps, cosines

    def decide(self, slots: Indices, steps: Indices, match: Match) -> Indices:
        """A name once given is kept while it is more likely right than wrong, so that it does not flicker."""
        before = self.decided[slots]
        named = np.where(match.closest == before, match.log_odds, match.margin) >= 0
        nameless = np.where((steps < UNKNOWN_STEPS) & (before < _UNKNOWN), _PENDING, _UNKNOWN)
        return np.where(named & (steps >= NAME_STEPS), match.closest, nameless)

    def announce(self, slots: Indices, steps: Indices, match: Match, decided: Indices) -> list[Decision]:
        """Reports the decisions that are new, or have not been repeated for a while."""
        due = (steps >= ANNOUNCE_STEPS) & ((decided != self.decided[slots]) | (steps >= self._repeat_at[slots]))
        if not due.any():
            return []
        slots, decided = slots[due], decided[due]
        self.decided[slots], self._repeat_at[slots] = decided, steps[due] + REPEAT_STEPS
        return self._report(slots, self.spoken[slots, 0], match.closest[due], match.log_odds[due], decided, False)

    def conclude(self, slots: Indices, steps: Indices, match: Match, tail_steps: Indices | int = 0) -> list[Decision]:
        """Reports turns as ended, before their last `tail_steps` steps if those are the next speaker's."""
        decided = np.maximum(self.decide(slots, steps, match), _UNKNOWN)
        decisions = self._report(slots, self.spoken[slots, tail_steps], match.closest, match.log_odds, decided, True)
        self.decided[slots] = _UNANNOUNCED
        self.start[slots] = self.spoken[slots, tail_steps - 1]
        return decisions

    def _report(
        self, slots: Indices, last: Indices, closest: Indices, log_odds: np.ndarray, decided: Indices, final: bool
    ) -> list[Decision]:
        columns = (slots, self.start[slots], last + 1, decided, closest, sigmoid(log_odds))
        return [
            Decision(slot, start, end, final, _state(decision), self._names[index] if self._names else None, chance)
            for slot, start, end, decision, index, chance in zip(*(column.tolist() for column in columns), strict=True)
        ]


def _state(decision: int) -> State:
    return "identified" if decision >= 0 else "pending" if decision == _PENDING else "unknown"
